//! What the plugin and the command line can both ask for.

mod account;
mod chat;
mod check;
mod doctor;
mod model;
mod report;
mod status;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use chat::{Chat, Reading};
pub use check::Checked;
pub use doctor::{Check, Verdict};
use duplex_rpc::Peer;
pub use model::Model;
pub use report::report;
pub use status::Status;

use crate::failure::{Code, Failure};
use crate::google::auth_method;
use crate::google::locate::{self, Program};
use crate::home::{self, Home};
use crate::progress::{Progress, Reporter};
use crate::runtime::context::Context;
use crate::runtime::pool::Pool;
use crate::runtime::router::{Router, Services};
use crate::runtime::spare::Spare;
use crate::runtime::{install, ledger, scratch, unblock};
use crate::settings::Settings;

/// Google's server, started when it is first needed.
///
/// Call [`shut_down`](Self::shut_down) before the runtime ends, so that the server can exit in
/// good order. Either way, no process is left.
#[derive(Clone)]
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
        Self::around(Arc::new(Context::new(settings, home, host)))
    }

    fn around(context: Arc<Context>) -> Self {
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
    ///
    /// Dropping the future stops the turn.
    pub async fn ask(
        &self,
        model: Option<&str>,
        prompt: &str,
        on_progress: impl FnMut(Progress),
        mut on_text: impl FnMut(&str),
    ) -> Result<(), Failure> {
        let mut chat = Chat::new(self, model);
        chat.say(prompt);
        let on_text = |text: &str| {
            on_text(text);
            Reading::GoOn
        };
        chat.answer(on_progress, on_text).await.map(drop)
    }

    /// Downloads the server into the cache, or checks and repairs the one that is there.
    pub async fn install(&self, on_progress: impl FnMut(Progress)) -> Result<Program, Failure> {
        let reporter = Reporter::default();
        let work = async {
            let program = install::download(&self.context, &reporter).await?;
            if install::is_damaged(&self.context, &program).await {
                install::download(&self.context, &reporter).await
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
        if auth_method::stored_method(home).as_deref() == Some(settings.auth.id())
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

/// Without what it has seen, such as a sign-in link.
impl fmt::Debug for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Adapter").field("home", &self.context.home).finish_non_exhaustive()
    }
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
