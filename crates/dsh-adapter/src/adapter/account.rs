//! The account: signing in and out, and its models.

use agy_programs::agent::Program;
use agy_programs::models::ModelCatalog;
use agy_programs::sign_in_link;
use agy_runtime::context::{Doing, LastSeen};
use agy_runtime::log::Timed;
use agy_runtime::progress::{Reporter, reporting};
use agy_runtime::sessions::{ProviderSession, Spec};
use agy_runtime::settings::AuthMethod;
use agy_runtime::store::{last_quota, model_catalog, sign_ins};
use dsh_turn::failure::{Code, Failure};
use dsh_turn::progress::Progress;
use dsh_turn::request::Kind;
use dsh_turn::text;

use super::{Adapter, Model};

impl Adapter {
    pub(super) async fn login(&self, on_progress: impl FnMut(Progress)) -> Result<(), Failure> {
        let reporter = Reporter::default();
        reporting(
            &reporter,
            on_progress,
            self.sessions.acquire(&Spec::of(Kind::Conversation), &reporter),
        )
        .await
        .map(drop)
    }

    pub(super) async fn complete_login(&self, pasted_address: &str) -> Result<(), Failure> {
        let failed = |message| Failure::new(Code::AuthRequired, message);
        let link = self.context.state.sign_in_link().ok_or_else(|| {
            failed(text!(
                "No sign-in is waiting, so that address may be used already. Start one with `login`.",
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
        if self.context.settings().auth.is_some_and(|auth| auth.uses_a_browser()) {
            self.context.state.sign_outs.update(|count| *count += 1);
        }
        // It ends a sign-in that is under way.
        self.sessions.end_servers().await;
        let (_seat, server) = self.context.unless_held_up(self.sessions.server()).await?;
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
        self.sessions.end_servers().await;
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
        // Our own servers have ended already, so `reload` must not take this for another's sign-out.
        let turn = self.reloading.lock().await;
        let forgotten = self.context.unblock(|context| {
            sign_ins::note_sign_out(context);
            for method in AuthMethod::ALL.iter().filter(|method| method.uses_a_browser()) {
                last_quota::forget(context, method.id());
            }
            let has_changed =
                model_catalog::save(context, Program::Server, &ModelCatalog::default());
            (has_changed, sign_ins::last_sign_out(context))
        });
        let (has_other_models, sign_out) = forgotten.await;
        self.remembered.sign_out.set(Some(sign_out));
        drop(turn);
        if has_other_models {
            self.context.host.note_models_changed().await;
        }
    }

    /// It neither downloads nor signs in.
    pub(super) async fn session_for_a_command(&self) -> Result<ProviderSession, Failure> {
        self.context
            .unless_held_up(self.sessions.acquire(&Spec::of(Kind::Command), &Reporter::default()))
            .await
    }

    /// The CLI's, for a user who has chosen nothing else.
    pub(super) async fn models(&self) -> Result<Vec<Model>, Failure> {
        let settings = self.context.settings();
        let catalog = if settings.auth.is_none() && settings.agent_command.is_some() {
            self.ask_cli_for_models().await?
        } else {
            self.session_for_a_command().await?;
            self.context.unblock(model_catalog::load).await
        };
        Ok(catalog.models.into_iter().map(Model::of).collect())
    }
}
