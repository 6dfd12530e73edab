//! The account: signing in and out, its models and its quota.

use super::{Adapter, Model, reporting};
use crate::conversation::system_prompt;
use crate::failure::{Code, Failure};
use crate::google::sign_in_link;
use crate::log::Timed;
use crate::progress::{Progress, Reporter};
use crate::runtime::session::{Session, SessionSpec};
use crate::runtime::{Purpose, catalog, server, unblock};

impl Adapter {
    /// Signs in, unless the user already is. The link comes as [`Progress::SignIn`].
    pub async fn login(&self, on_progress: impl FnMut(Progress)) -> Result<(), Failure> {
        let reporter = Reporter::default();
        let spec = SessionSpec { is_attended: true, ..spec(Purpose::Conversation) };
        reporting(
            &reporter,
            on_progress,
            Session::open(&self.context, &self.pool, &spec, &reporter),
        )
        .await
        .map(drop)
    }

    /// Completes a [`login`](Self::login) whose browser runs on another machine, given the address
    /// of the page that failed to load there.
    pub async fn complete_login(&self, pasted_address: &str) -> Result<(), Failure> {
        let failed = |message: String| Failure::new(Code::AuthRequired, message);
        let link = self.context.observed.borrow().sign_in_link.clone();
        let link = link
            .ok_or_else(|| failed("No sign-in is waiting. Start one with `login`.".to_owned()))?;
        let redirect = sign_in_link::redirect_to_replay(&link, pasted_address)?;
        let config =
            ureq::Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
        let agent =
            config.timeout_global(Some(self.context.settings.request_timeout)).build().new_agent();
        match unblock(move || agent.get(redirect.as_str()).call()).await {
            Ok(_) => Ok(()),
            Err(_) => Err(failed(
                "Google's server no longer waits for that sign-in. Start another with `login`."
                    .to_owned(),
            )),
        }
    }

    /// Has the server forget the sign-in, and ends every session.
    pub async fn logout(&self) -> Result<(), Failure> {
        const DOING: &str = "signing out";
        // A sign-in that is under way would keep a side call waiting.
        self.pool.restart().await;
        let reporter = Reporter::default();
        let mut seat = self.pool.seat(Purpose::SideCall, &reporter).await?;
        let server = seat.server(&reporter).await?;
        let outcome = match tokio::time::timeout(
            self.context.settings.request_timeout,
            Timed::call("logout", server.client.logout()),
        )
        .await
        {
            Ok(Ok(())) => Ok(()),
            Ok(Err(acp_driver::Error::Agent(_))) if !server.announces("/auth/logout") => {
                let folder = self.context.home.server_data();
                let message = format!(
                    "This server has no way to sign out. To forget the sign-in, delete {}.",
                    folder.display()
                );
                Err(Failure::new(Code::SessionFailed, message))
            }
            Ok(Err(error)) => Err(server.failure(DOING, error).await),
            Err(_) => Err(server::too_slow(&self.context, DOING)),
        };
        self.context.observed.send_modify(|observed| observed.plan = None);
        self.pool.restart().await;
        outcome
    }

    /// Asks the server which models the account is offered. It neither downloads nor signs in.
    pub async fn models(&self) -> Result<Vec<Model>, Failure> {
        self.unattended_session().await?;
        Ok(catalog::stored(&self.context).models.into_iter().map(Model::of).collect())
    }

    /// Google's report of the five-hour and the weekly quota.
    pub(crate) async fn usage(&self) -> Result<String, Failure> {
        self.unattended_session().await?.usage().await
    }

    async fn unattended_session(&self) -> Result<Session, Failure> {
        Session::open(&self.context, &self.pool, &spec(Purpose::SideCall), &Reporter::default())
            .await
    }
}

/// A session that will see no model call.
fn spec(purpose: Purpose) -> SessionSpec {
    SessionSpec { purpose, system_prompt: system_prompt(None), resume: None, is_attended: false }
}
