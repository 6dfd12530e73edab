//! What is stored of the present accounts' quota, as it stands at this moment.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use agy_programs::agent::Program;
use agy_programs::models::ModelCatalog;
use agy_programs::quota::{Group, Limit, group_of};
use agy_runtime::context::Context;
use agy_runtime::settings::Settings;
use agy_runtime::store::last_quota::{self, LastQuota};
use agy_runtime::store::model_catalog;
use agy_runtime::{time, window};
use dsh_turn::request::DEFAULT_MODEL;
use serde::Serialize;
use serde_json::{Value, json};

use crate::adapter::circumstances::Circumstances;

/// With no more than this left of a limit, the user is warned.
const LOW_PERCENT: u8 = 15;

pub(in crate::adapter) struct Quotas(BTreeMap<Program, Quota>);

pub(in crate::adapter) struct Quota {
    last: LastQuota,
    pub(in crate::adapter) catalog: ModelCatalog,
    settings: Arc<Settings>,
    now: u64,
}

/// A quota as the page draws it.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::adapter) struct QuotaView {
    /// Google's last figures.
    quota: Option<Value>,
    /// The ids in the picker that Google would refuse.
    spent_models: Vec<String>,
    /// The same for a reader: the name of each group, or else of the model.
    spent_names: BTreeSet<String>,
}

impl Quotas {
    /// It blocks.
    pub(in crate::adapter) fn load(context: &Context, now: &Circumstances) -> Self {
        let quota = |program| Quota {
            last: (now.account(program))
                .map(|account| last_quota::load(context, program, &account))
                .unwrap_or_default(),
            catalog: model_catalog::of(context, program),
            settings: now.settings.clone(),
            now: time::seconds_now(),
        };
        Self(Program::ALL.map(|program| (program, quota(program))).into())
    }

    pub(in crate::adapter) fn of(&self, program: Program) -> &Quota {
        &self.0[&program]
    }
}

impl Quota {
    pub(in crate::adapter) fn is_spent(&self, picked: &str) -> bool {
        self.last.is_spent(self.meant_by(picked), self.now)
    }

    pub(in crate::adapter) fn spent_models(&self) -> Vec<String> {
        self.models(|picked| self.is_spent(picked))
    }

    pub(in crate::adapter) fn has_figures(&self, groups: &[Group]) -> bool {
        self.last.groups == groups
    }

    pub(in crate::adapter) fn view(&self) -> QuotaView {
        let LastQuota { asked_at, groups, .. } = &self.last;
        let shown: Vec<_> = groups.iter().map(|group| self.group(group)).collect();
        let name = |picked: &String| {
            let model = self.meant_by(picked);
            let own = self.catalog.find(model).map_or(model, |(family, _)| &family.name);
            group_of(groups, model).map_or(own, |group| &group.name).to_owned()
        };
        let spent_models = self.spent_models();
        QuotaView {
            quota: (!groups.is_empty()).then(|| json!({"askedAt": asked_at, "groups": shown})),
            spent_names: spent_models.iter().map(name).collect(),
            spent_models,
        }
    }

    fn meant_by<'a>(&'a self, picked: &'a str) -> &'a str {
        window::meant_by(&self.settings, &self.catalog, picked)
    }

    /// Those that `are_wanted` of the ids which the picker may hold.
    fn models(&self, are_wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let offered = self.catalog.models.iter().flat_map(|model| {
            let with_effort =
                model.efforts.iter().map(|effort| format!("{}-{}", model.id, effort.id));
            with_effort.chain([model.id.clone()])
        });
        let refused = self.last.refusals.iter().map(|refusal| refusal.model.clone());
        let listed = self.settings.models.iter().cloned().chain([DEFAULT_MODEL.to_owned()]);
        let ids: BTreeSet<_> = offered.chain(refused).chain(listed).collect();
        ids.into_iter().filter(|id| are_wanted(id)).collect()
    }

    fn group(&self, group: &Group) -> Value {
        let has_reset = |limit: &Limit| limit.resets_at.is_some_and(|time| time <= self.now);
        let limit = |limit: &Limit| {
            let mut shown = json!(limit);
            shown["hasReset"] = has_reset(limit).into();
            shown["isLow"] = (limit.percent_left <= LOW_PERCENT && !has_reset(limit)).into();
            shown
        };
        let covers =
            |picked: &str| group_of(&self.last.groups, self.meant_by(picked)) == Some(group);
        let tightest = group.limits.iter().min_by_key(|it| (has_reset(it), it.percent_left));
        json!({
            "name": group.name,
            "models": self.models(covers),
            "limits": group.limits.iter().map(limit).collect::<Vec<_>>(),
            "tightest": tightest.map(limit),
        })
    }
}

#[test]
fn the_tightest_limit_warns_until_it_resets() {
    let limit = |period: &str, percent_left, time| Limit {
        period: period.to_owned(),
        percent_left,
        resets_at: Some(time),
    };
    let limits = vec![limit("Weekly", 40, 900), limit("Five Hour", LOW_PERCENT, 100)];
    let group = Group { name: "Gemini Models".into(), limits };
    let last = LastQuota { groups: vec![group.clone()], ..LastQuota::default() };
    let catalog = ModelCatalog { default_model: "gemini-4".into(), ..ModelCatalog::default() };
    let mut quota = Quota { last, catalog, settings: Arc::default(), now: 0 };
    for (now, period, is_low) in [(99, "Five Hour", true), (100, "Weekly", false)] {
        quota.now = now;
        let shown = quota.group(&group);
        assert_eq!(shown["tightest"]["period"], period);
        assert_eq!(shown["tightest"]["isLow"], is_low);
        assert_eq!(shown["models"], json!([DEFAULT_MODEL]));
    }
}
