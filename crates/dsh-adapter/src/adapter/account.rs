//! The account: signing in and out, and its models.

use crate::text;
use serde_json::json;

use super::{Adapter, Model};
use crate::context::{Doing, LastSeen};
use crate::failure::{Code, Failure};
use crate::google::models::ModelCatalog;
use crate::google::sign_in_link;
use crate::home_state::SignIn;
use crate::log::Timed;
use crate::pool::Purpose;
use crate::progress::{Progress, Reporter, reporting};
use crate::session::{Session, SessionSpec};
use crate::store::{last_quota, model_catalog};

impl Adapter {
    pub(super) async fn login(&self, on_progress: impl FnMut(Progress)) -> Result<(), Failure> {
        let reporter = Reporter::default();
        reporting(&reporter, on_progress, self.session(Purpose::Conversation, &reporter))
            .await
            .map(drop)
    }

    pub(super) async fn complete_login(&self, pasted_address: &str) -> Result<(), Failure> {
        let failed = |message| Failure::new(Code::AuthRequired, message);
        let link = self.context.state.sign_in_link().ok_or_else(|| {
            failed(text!(
                "No sign-in is waiting. Start one with `login`.",
                "没有正在等待的登录，这个地址可能已经用过了。请用 `login` 重新开始。"
            ))
        })?;
        let redirect = sign_in_link::redirect_to_replay(&link, pasted_address)?;
        let config =
            ureq::Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
        let agent = config
            .timeout_global(Some(self.context.settings().request_timeout))
            .build()
            .new_agent();
        match self.context.unblock(move |_| agent.get(redirect.as_str()).call()).await {
            Ok(_) => Ok(()),
            Err(_) => Err(failed(text!(
                "Google's server no longer waits for that sign-in. Start another with `login`.",
                "Google 的服务端已不再等待那次登录。请用 `login` 重新开始。"
            ))),
        }
    }

    /// It needs no account, so that a sign-in which is no longer chosen can be forgotten too.
    pub(super) async fn logout(&self) -> Result<(), Failure> {
        // It ends a sign-in that is under way.
        self.restart().await;
        let reporter = Reporter::default();
        let (_seat, server) =
            self.unless_held_up(self.pool.seat(Purpose::SideCall, &reporter)).await?;
        let outcome = match self
            .context
            .in_time(Doing::SigningOut, Timed::call("logout", server.client.logout()))
            .await
        {
            Ok(Ok(())) => Ok(()),
            Ok(Err(acp_driver::Error::Agent(_))) if !server.announces("/auth/logout") => {
                let folder = self.context.home.server_data();
                let message = text!(
                    "This server has no way to sign out. To forget the sign-in, delete {}.",
                    "这个服务端无法退出登录。要清除登录状态，请删除 {}。",
                    folder.display()
                );
                Err(Failure::new(Code::SessionFailed, message))
            }
            Ok(Err(error)) => Err(server.failure(Doing::SigningOut, error).await),
            Err(too_slow) => Err(too_slow),
        };
        self.restart().await;
        if outcome.is_ok() {
            self.forget_account().await;
        }
        outcome
    }

    /// The next account may have another plan, other models and its own quota.
    async fn forget_account(&self) {
        self.context.last_seen.update(|seen| {
            *seen = LastSeen { server_version: seen.server_version.take(), ..LastSeen::default() };
        });
        self.context.state.sign_in.set(SignIn::Untried);
        self.context.state.forget_account();
        let forgotten = self.context.unblock(|context| {
            last_quota::save(context, Vec::new());
            model_catalog::save(context, &ModelCatalog::default())
        });
        if forgotten.await {
            self.context.tell_host("modelsChanged", json!({})).await;
        }
    }

    /// It neither downloads nor signs in.
    pub(super) async fn models(&self) -> Result<Vec<Model>, Failure> {
        self.unless_held_up(self.session(Purpose::SideCall, &Reporter::default())).await?;
        let catalog = self.context.unblock(model_catalog::load).await;
        Ok(catalog.models.into_iter().map(Model::of).collect())
    }

    /// A sign-in or a download can take many minutes, so a command says so and does not wait.
    pub(super) async fn unless_held_up<T>(
        &self,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        tokio::select! {
            biased;
            link = self.context.state.sign_in.until(SignIn::link) => {
                Err(Failure::new(Code::AuthRequired, text!(
        "Finish signing in first: {link}",
        "请先完成登录：{link}")))
            }
            _ = self.context.state.download.until(Option::clone) => {
                let message = text!(
        "Google's server is still being downloaded. Try again when it is there.",
        "Google 的服务端还在下载。请在下载完成后再试。");
                Err(Failure::new(Code::InstallFailed, message))
            }
            outcome = work => outcome,
        }
    }

    /// A session that will see no model call, and has no prompt of ours.
    pub(super) async fn session(
        &self,
        purpose: Purpose,
        reporter: &Reporter,
    ) -> Result<Session, Failure> {
        let spec = SessionSpec { purpose, system_prompt: String::new(), resume: None };
        Session::open(&self.context, &self.pool, &spec, reporter).await
    }
}
