//! What the plugin and the command line can both ask for.

mod account;
mod doctor;
mod model;
mod status;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

pub use doctor::{Check, Verdict};
use duplex_rpc::Peer;
pub use model::Model;
use serde_json::json;
pub use status::Status;

use crate::failure::{Code, Failure};
use crate::google::auth_method;
use crate::google::locate::{self, Program};
use crate::home::{self, Home};
use crate::host::chunk::{Chunk, Finish};
use crate::host::picker::DEFAULT_MODEL;
use crate::host::request::WireRequest;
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
    ///
    /// Dropping the future stops the turn.
    pub async fn ask(
        &self,
        model: Option<&str>,
        prompt: &str,
        mut on_progress: impl FnMut(Progress),
        mut on_text: impl FnMut(&str),
    ) -> Result<(), Failure> {
        let id = fastrand::u64(..);
        let request = json!({
            "model": model.unwrap_or(DEFAULT_MODEL),
            "sessionId": id.to_string(),
            "messages": [{"role": "user", "content": [{"type": "text", "text": prompt}]}],
        });
        let request: WireRequest =
            serde_json::from_value(request).expect("the request above is well formed");
        let mut chunks =
            self.router.generate(id, request.normalise(self.context.settings.tool_policy)?);
        let _closing = CloseOnDrop(&self.router, id.to_string());
        loop {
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
        }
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

/// Ends a conversation, and any turn that it is in.
struct CloseOnDrop<'a>(&'a Router, String);

impl Drop for CloseOnDrop<'_> {
    fn drop(&mut self) {
        self.0.close(std::mem::take(&mut self.1));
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
