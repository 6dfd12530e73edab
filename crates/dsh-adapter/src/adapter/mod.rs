//! What the plugin and the command line can both ask for.

mod doctor;
mod status;

use std::path::PathBuf;
use std::sync::Arc;

pub use doctor::{Check, Verdict};
use duplex_rpc::Peer;
use serde_json::json;
pub use status::Status;

use crate::conversation::system_prompt;
use crate::failure::{Code, Failure};
use crate::google::locate::{self, Program};
use crate::google::models::Model;
use crate::google::sign_in;
use crate::home::{self, Home};
use crate::host::chunk::{Chunk, Finish};
use crate::host::request::WireRequest;
use crate::progress::{Progress, Reporter};
use crate::runtime::context::Context;
use crate::runtime::pool::Pool;
use crate::runtime::router::{Router, Services};
use crate::runtime::session::{Plan, Session};
use crate::runtime::spare::Spare;
use crate::runtime::{Purpose, catalog, ledger, scratch, server, unblock};
use crate::settings::Settings;

/// Google's server, started when it is first needed.
///
/// Call [`shut_down`](Self::shut_down) before the runtime ends, so that the server can exit in
/// good order. Either way, no process is left.
#[derive(Clone, Debug)]
pub struct Adapter {
    pub(crate) context: Arc<Context>,
    pub(crate) router: Router,
    pool: Pool,
    spare: Spare,
}

/// What [`Adapter::clean`] removed.
#[derive(Clone, Debug, serde::Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Cleaned {
    /// Servers of other versions, and the remains of broken downloads.
    pub removed: Vec<PathBuf>,
    /// Their size.
    pub bytes_freed: u64,
}

impl Adapter {
    /// Starts nothing yet.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn new(settings: Settings, home: Home) -> Self {
        Self::with_host(settings, home, None)
    }

    pub(crate) fn with_host(settings: Settings, home: Home, host: Option<Peer>) -> Self {
        if host.is_some() {
            // A home that can't be written is reported by the first turn.
            let _ = settings.remember(&home);
        }
        let context = Arc::new(Context::new(settings, home, host));
        let pool = Pool::start(context.clone());
        let spare = Spare::start(context.clone(), pool.clone());
        let router = Router::start(Services {
            context: context.clone(),
            pool: pool.clone(),
            spare: spare.clone(),
        });
        Self { context, router, pool, spare }
    }

    /// Streams the answer to one prompt, without tools. It downloads and signs in as needed.
    pub async fn ask(
        &self,
        model: Option<&str>,
        prompt: &str,
        mut on_progress: impl FnMut(Progress),
        mut on_text: impl FnMut(&str),
    ) -> Result<(), Failure> {
        let id = fastrand::u64(..);
        let request = json!({
            "model": model.unwrap_or(catalog::DEFAULT_MODEL),
            "sessionId": id.to_string(),
            "messages": [{"role": "user", "content": [{"type": "text", "text": prompt}]}],
        });
        let request: WireRequest =
            serde_json::from_value(request).expect("the request above is well formed");
        let mut chunks =
            self.router.generate(id, request.normalise(self.context.settings.tool_policy)?);
        let outcome = loop {
            match chunks.recv().await {
                Some(Chunk::Progress(progress)) => on_progress(progress),
                Some(Chunk::TextDelta { text, .. }) => on_text(&text),
                Some(Chunk::Finish {
                    reason: Finish::Error { failure } | Finish::Aborted { failure },
                    ..
                }) => break Err(failure),
                Some(Chunk::Finish { .. }) => break Ok(()),
                Some(_) => {}
                None => break Err(Failure::disposed()),
            }
        };
        self.router.close(id.to_string());
        outcome
    }

    /// Downloads the server into the cache, or checks and repairs the one that is there.
    pub async fn install(&self, on_progress: impl FnMut(Progress)) -> Result<Program, Failure> {
        let reporter = Reporter::default();
        let work = async {
            let program = server::install(&self.context, &reporter).await?;
            if server::is_damaged(&self.context, &program).await {
                server::install(&self.context, &reporter).await
            } else {
                Ok(program)
            }
        };
        reporting(&reporter, on_progress, work).await
    }

    /// Removes servers of other versions, expired transcripts and temp folders left by a crash.
    pub async fn clean(&self) -> Result<Cleaned, Failure> {
        self.tidy().await;
        let installer = locate::installer(&self.context.settings, &self.context.home);
        let keep = locate::archive(&self.context.settings)?;
        let cleaned = unblock(move || installer.clean(&keep)).await.map_err(|error| {
            Failure::new(
                Code::Storage,
                format!("The cache could not be cleaned: {error}. {}", error.hint()),
            )
        })?;
        Ok(Cleaned { removed: cleaned.removed, bytes_freed: cleaned.bytes_freed })
    }

    pub(crate) async fn tidy(&self) {
        let context = self.context.clone();
        unblock(move || {
            scratch::sweep(&context.home);
            ledger::expire(&context.home, &context.settings);
        })
        .await;
    }

    /// Signs in, unless the user already is. The link comes as [`Progress::SignIn`].
    pub async fn login(&self, on_progress: impl FnMut(Progress)) -> Result<(), Failure> {
        let reporter = Reporter::default();
        let plan = Plan { is_attended: true, ..plan(Purpose::Conversation) };
        reporting(
            &reporter,
            on_progress,
            Session::open(&self.context, &self.pool, &plan, &reporter),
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
        let redirect = sign_in::redirect_to_replay(&link, pasted_address)?;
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
            server.client.logout(),
        )
        .await
        {
            Ok(Ok(())) => Ok(()),
            Ok(Err(acp_driver::Error::Agent(_))) if !server.announces("/auth/logout") => {
                let folder = sign_in::folder(&self.context.home);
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
        Ok(catalog::stored(&self.context).models)
    }

    /// Google's report of the five-hour and the weekly quota.
    pub(crate) async fn usage(&self) -> Result<String, Failure> {
        self.unattended_session().await?.command("/usage").await
    }

    async fn unattended_session(&self) -> Result<Session, Failure> {
        Session::open(&self.context, &self.pool, &plan(Purpose::SideCall), &Reporter::default())
            .await
    }

    /// Starts the server ahead of the first turn, if that needs neither a download nor a sign-in.
    pub(crate) fn warm(&self, host_stays_up: bool) {
        let Context { settings, home, .. } = &*self.context;
        if !settings.warm_start {
            return;
        }
        let wants_spares = host_stays_up && settings.reuse_sessions;
        if wants_spares {
            self.spare.enable();
        }
        if sign_in::stored_method(home).as_deref() == Some(settings.auth.id())
            && matches!(locate::find(settings, home), Ok(Some(_)))
        {
            self.pool.warm();
            if wants_spares && let Some(recipe) = home::load(&home.spare_recipe()) {
                self.spare.prepare(recipe);
            }
        }
    }

    pub(crate) async fn restart(&self) {
        self.pool.restart().await;
    }

    /// Ends every turn and every process, and removes their temp folders.
    pub async fn shut_down(&self) {
        self.router.stop();
        self.pool.shut_down().await;
    }
}

/// A session that will see no model call.
fn plan(purpose: Purpose) -> Plan {
    Plan { purpose, system_prompt: system_prompt(None), resume: None, is_attended: false }
}

/// Awaits `work`, passing on what it tells `reporter`.
async fn reporting<T>(
    reporter: &Reporter,
    mut on_progress: impl FnMut(Progress),
    work: impl Future<Output = T>,
) -> T {
    let mut steps = reporter.subscribe();
    let mut work = std::pin::pin!(work);
    loop {
        tokio::select! {
            biased;
            outcome = &mut work => return outcome,
            Ok(()) = steps.changed() => {
                let step = steps.borrow_and_update().clone();
                step.into_iter().for_each(&mut on_progress);
            }
        }
    }
}
