//! The state that the web page draws. Reading it starts nothing and downloads nothing.

use serde_json::{Value, json};

use super::Adapter;
use crate::context::Context;
use crate::env::inherited;
use crate::failure::Failure;
use crate::google::models::ModelCatalog;
use crate::google::quota::{Group, Limit};
use crate::host::request::DEFAULT_MODEL;
use crate::outside::Reach;
use crate::progress::Progress;
use crate::server::proxy;
use crate::session::window;
use crate::settings::AuthMethod;
use crate::store::last_quota::{self, LastQuota};
use crate::store::{model_catalog, server_settings};

/// With no more than this left of a limit, the user is warned.
const LOW_PERCENT: u8 = 15;

impl Adapter {
    pub(crate) async fn overview(&self) -> Value {
        let context = &self.context;
        let auth = context.settings().auth;
        let mut overview = context.unblock(stored).await;
        let sign_in = (context.sign_in_link.get())
            .map(|link| Progress::SignIn { link, personal: auth == AuthMethod::Personal });
        overview["progress"] = json!(sign_in.or(context.download.get()).map(|it| it.for_page()));
        overview["isRunning"] = (self.pool.census().processes > 0).into();
        overview["usesKey"] = auth.key_variable().is_some().into();
        overview["hasKey"] = context.api_key().await.is_some().into();
        context.last_seen.read(|seen| {
            overview["serverVersion"] = json!(seen.server_version);
            overview["plan"] = json!(seen.plan);
        });
        overview
    }

    /// Only a browser sign-in has a quota. A failure leaves the last answer in place.
    pub(crate) async fn refresh_quota(&self) {
        let has_sign_in = self.context.settings().auth.key_variable().is_none()
            && self.context.unblock(server_settings::is_signed_in).await;
        if has_sign_in {
            let _ = self.usage().await;
        }
    }

    /// Tries `typed` in the place of the setting `proxy`.
    pub(crate) async fn reach_google(&self, typed: Option<&str>) -> Result<Reach, Failure> {
        let variables = proxy::variables(typed, inherited)?;
        let proxy = variables.into_iter().find(|(name, _)| name == "HTTPS_PROXY");
        let Ok(proxy) = proxy.and_then(|(_, url)| url).map(|url| url.parse()).transpose() else {
            return Ok(Reach::NoProxyThere);
        };
        Ok(self.context.unblock(move |it| it.outside.reach_google(proxy.as_ref())).await)
    }
}

fn stored(context: &Context) -> Value {
    let (settings, outside) = (&context.settings(), &context.outside);
    let (server, catalog) = (outside.find_server(), model_catalog::load(context));
    let default_model = window::meant_by(settings, &catalog, DEFAULT_MODEL);
    json!({
        "version": crate::VERSION,
        "server": server.as_ref().ok(),
        "problem": server.as_ref().err(),
        "auth": settings.auth.id(),
        "isSignedIn": server_settings::is_signed_in(context),
        "models": catalog.models.iter().map(|model| &model.name).collect::<Vec<_>>(),
        "quota": last_quota::load(context)
            .map(|it| quota(&it, &catalog, default_model, last_quota::seconds_now())),
    })
}

fn quota(last: &LastQuota, catalog: &ModelCatalog, default_model: &str, now: u64) -> Value {
    let has_reset = |limit: &Limit| limit.resets_at.is_some_and(|time| time <= now);
    let limit = |limit: &Limit| {
        let mut shown = json!(limit);
        shown["hasReset"] = has_reset(limit).into();
        shown["isLow"] = (limit.percent_left <= LOW_PERCENT && !has_reset(limit)).into();
        shown
    };
    let group = |group: &Group| {
        let ids = catalog.models.iter().map(|model| model.id.as_str());
        let mut models: Vec<_> = ids.filter(|id| group.covers(id)).collect();
        models.extend(group.covers(default_model).then_some(DEFAULT_MODEL));
        let tightest = group.limits.iter().min_by_key(|it| (has_reset(it), it.percent_left));
        json!({
            "name": group.name,
            "models": models,
            "limits": group.limits.iter().map(limit).collect::<Vec<_>>(),
            "tightest": tightest.map(limit),
        })
    };
    json!({"askedAt": last.asked_at, "groups": last.groups.iter().map(group).collect::<Vec<_>>()})
}

#[test]
fn the_tightest_limit_warns_until_it_resets() {
    let limit = |period: &str, percent_left, time| Limit {
        period: period.to_owned(),
        percent_left,
        resets_at: Some(time),
    };
    let mut last = LastQuota::default();
    let limits = vec![limit("Weekly", 40, 900), limit("Five Hour", LOW_PERCENT, 100)];
    last.groups.push(Group { name: "Gemini Models".into(), limits });
    for (now, period, is_low) in [(99, "Five Hour", true), (100, "Weekly", false)] {
        let group = &quota(&last, &ModelCatalog::default(), "gemini-4", now)["groups"][0];
        assert_eq!(group["tightest"]["period"], period);
        assert_eq!(group["tightest"]["isLow"], is_low);
        assert_eq!(group["models"], json!([DEFAULT_MODEL]));
    }
}
