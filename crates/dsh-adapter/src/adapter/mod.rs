//! What the plugin and the command line can both ask for.

mod account;
mod agent;
mod chat;
mod check;
mod circumstances;
mod command;
mod configure;
mod doctor;
pub(crate) mod jobs;
mod model;
pub(crate) mod overview;
pub(crate) mod panel;
mod password;
pub(crate) mod picker;
mod quota;
mod report;
pub(crate) mod sandbox;
mod search;
mod status;
pub(crate) mod turn_watch;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use agy_runtime::agents::Agents;
use agy_runtime::context::Context;
use agy_runtime::driver::{Drivers, Stream};
use agy_runtime::home::Home;
use agy_runtime::progress::{Reporter, reporting};
use agy_runtime::searches::Searches;
use agy_runtime::server::sign_in::is_signed_in;
use agy_runtime::server::{Class, install, locate, machine};
use agy_runtime::sessions::Sessions;
use agy_runtime::settings::{Layers, Settings, ToolPolicy};
use agy_runtime::shared::Shared;
use agy_runtime::store::format::Format;
use agy_runtime::store::last_quota::Account;
use agy_runtime::store::spare_recipe::Recipe;
use agy_runtime::system::Executable;
pub use check::{Check, Verdict};
pub use command::{Command, Event, Outcome};
pub use configure::{KEY_FIELD, Saved};
pub use doctor::Findings;
use dsh_turn::conversation::{GenerationId, system_prompt};
use dsh_turn::failure::{Code, Failure};
use dsh_turn::progress::Progress;
use dsh_turn::request::DEFAULT_MODEL;
use dsh_turn::text;
pub use model::Model;
pub use quota::Usage;
use serde_json::{Map, Value};
pub use status::Status;
use tokio_util::sync::DropGuard;

use crate::host::request::{ReplayState, WireRequest};

/// Google's server, started when it is first needed.
///
/// Call [`shut_down`](Self::shut_down) before the runtime ends, so that the server can exit in
/// good order. Either way, no process is left.
#[derive(Clone)]
pub struct Adapter {
    pub(crate) context: Arc<Context>,
    pub(crate) drivers: Drivers,
    pub(crate) agents: Agents,
    sessions: Sessions,
    searches: Searches,
    layers: Shared<Layers>,
    remembered: Remembered,
    reloading: Arc<tokio::sync::Mutex<()>>,
    _shuts_down: Arc<DropGuard>,
}

/// What has happened since the start. The page shows each part only while it is true.
#[derive(Clone, Default)]
struct Remembered {
    /// The latest of each kind.
    jobs: Shared<BTreeMap<jobs::Task, Shared<jobs::Job>>>,
    panels: Shared<panel::Panels>,
    answers: Shared<circumstances::Answers>,
    /// When Google was last asked unbidden for each account's quota.
    quota_asked: Shared<BTreeMap<Account, Instant>>,
    /// The last sign-out that this process knows of.
    sign_out: Shared<Option<u64>>,
    /// How many turns have ended, and are not yet noted here and in the store.
    unnoted_endings: Shared<usize>,
}

/// What [`Command::Clean`] removed.
#[derive(Clone, Debug, serde::Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Cleaned {
    /// Servers of other versions, and the remains of broken downloads.
    pub removed: Vec<PathBuf>,
    /// Their size.
    pub bytes_freed: u64,
}

impl fmt::Display for Cleaned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.removed.is_empty() {
            return f.write_str("There is no other server to remove.");
        }
        self.removed.iter().try_for_each(|path| writeln!(f, "Removed {}", path.display()))?;
        write!(f, "Freed {} MB.", self.bytes_freed.div_ceil(1_000_000))
    }
}

impl Adapter {
    /// Starts nothing yet. It follows the account that was chosen for `home`, and the settings
    /// that DSH last gave the plugin. `overrides` outranks both.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn new(overrides: Map<String, Value>, home: Home) -> Self {
        let context = machine::context(Settings::default(), home);
        let layers = Layers::of_flags(overrides, Settings::last_given(&context.home));
        Self::around(context, layers)
    }

    /// Like [`new`](Self::new), but under `row`, which is the plugin's `config` in one profile.
    pub fn of_profile(row: Value, home: Home) -> Self {
        Self::around(machine::context(Settings::default(), home), Layers::of_row(row))
    }

    /// Says that no person would see a sign-in link, so that what needs one fails at once.
    pub fn leave_unattended(&self) {
        self.context.set_attended(false);
    }

    pub(crate) fn around(context: Context, layers: Layers) -> Self {
        let context = Arc::new(context);
        let sessions = Sessions::start(context.clone());
        let searches = Searches::new(context.clone(), sessions.clone());
        let drivers = Drivers::new(context.clone(), sessions.clone());
        let _shuts_down = Arc::new(context.shutdown.clone().drop_guard());
        let (layers, reloading) = (Shared::new(layers), Arc::default());
        let agents = Agents::new(context.clone(), sessions.clone());
        Self {
            context,
            drivers,
            agents,
            sessions,
            searches,
            layers,
            remembered: Remembered::default(),
            reloading,
            _shuts_down,
        }
    }

    pub(crate) fn generate(
        &self,
        id: GenerationId,
        mut request: WireRequest,
    ) -> Result<Stream, Failure> {
        let settings = self.context.settings();
        settings.provider_account()?;
        let policy = settings.tool_policy;
        if policy != ToolPolicy::Bridge && request.withhold_tools() && policy == ToolPolicy::Reject
        {
            let message = text!(
                "This request offers tools, and `toolPolicy` is `reject`. Set it to \
                `bridge` to use DSH's tools, or to `text-only` to answer without them.",
                "这个请求带有工具，而 `toolPolicy` 是 `reject`。把它设为 `bridge` 可使用 DSH 的工具，设为 `text-only` 则不用工具作答。"
            );
            return Err(Failure::new(Code::UnsupportedOption, message));
        }
        let is_reviewed = request.is_reviewed;
        let mut request = request.normalise()?;
        // Here, so that a live session sees a change of the setting as a change of model.
        if let Some(meant) = &settings.default_model
            && request.setup.selection.model == DEFAULT_MODEL
        {
            request.setup.selection.model.clone_from(meant);
        }
        if is_reviewed && !request.setup.tools.published().is_empty() {
            self.sessions.expect_reviews(request.setup.selection.clone());
        }
        Ok(self.drivers.generate(id, request))
    }

    /// Downloads the server into the cache, or checks and repairs the one that is there.
    async fn install(&self, on_progress: impl FnMut(Progress)) -> Result<Executable, Failure> {
        let reporter = Reporter::default();
        let work = async {
            let program = install::download(&self.context, &reporter).await?;
            Ok(install::repair(&self.context, &program, &reporter).await?.unwrap_or(program))
        };
        reporting(&reporter, on_progress, work).await
    }

    /// Removes servers of other versions, expired transcripts and temp folders left by a crash.
    async fn clean(&self) -> Result<Cleaned, Failure> {
        let keep = locate::archive(&self.context.settings())?;
        let cleaned = self.context.unblock(move |context| {
            context.system.tidy();
            locate::cache(&context.home).clean(&keep)
        });
        let cleaned = cleaned.await.map_err(|error| {
            let message = text!(
                "The cache could not be cleaned: {error}. {}",
                "无法清理缓存：{error}。{}",
                error.hint()
            );
            Failure::new(Code::Storage, message)
        })?;
        Ok(Cleaned { removed: cleaned.removed, bytes_freed: cleaned.bytes_freed })
    }

    /// Starts the server ahead of the first turn, if that needs neither a download nor a sign-in.
    pub(crate) async fn warm(&self) {
        self.learn_cli_models().await;
        if !self.may_work_ahead() || !is_signed_in(&self.context).await {
            return;
        }
        let ready = self.context.unblock(|context| {
            let can_start = matches!(context.system.find_server(), Ok(Some(_)));
            can_start.then(|| Recipe::load(context, &Recipe::file(context)))
        });
        if let Some(recipe) = ready.await {
            self.sessions.warm(Class::Conversations);
            if let Some(recipe) = recipe {
                self.sessions.learn(recipe);
            }
            self.sessions.expect_conversation();
        }
    }

    /// The user is typing in `conversation`, whose last answer bears `replay_state`.
    pub(crate) async fn wake(
        &self,
        conversation: String,
        replay_state: &Value,
        system: Option<&str>,
    ) {
        if !self.may_work_ahead() {
            return;
        }
        let Some(session) = ReplayState::session_in(replay_state) else { return self.warm().await };
        let given = system.map(|system| system_prompt(Some(system), agy_programs::dialect::TAGS));
        if let Some(system_prompt) = given.or_else(|| self.sessions.system_prompt()) {
            self.drivers.wake(conversation, session, system_prompt);
        }
    }

    fn may_work_ahead(&self) -> bool {
        let settings = self.context.settings();
        settings.warm_start && settings.provider_account().is_ok()
    }

    pub(crate) async fn restart(&self) {
        self.sessions.end_all().await;
    }

    /// Ends every turn and every process, and removes their temp folders.
    pub async fn shut_down(&self) {
        self.context.shutdown.cancel();
        self.sessions.end_all().await;
        self.context.finish_blocking_work().await;
    }
}

/// Without what it has seen, such as a sign-in link.
impl fmt::Debug for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Adapter").field("home", &self.context.home).finish_non_exhaustive()
    }
}
