//! What every task may use: the settings, the folders, the system, and the line to DSH.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use deferred_mcp::Bridge;
use dsh_turn::agent::Hindrance;
use dsh_turn::failure::{Code, Failure};
use dsh_turn::scrub::Secrets;
use dsh_turn::{Text, text};
use serde_json::Value;
use tokio::sync::{OnceCell, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::env::inherited;
use crate::home::Home;
use crate::home_state::{HomeState, SignIn};
use crate::host::{Host, NoHost};
use crate::recording::Recording;
use crate::settings::{AuthMethod, Settings};
use crate::shared::Shared;
use crate::system::shell::Shell;
use crate::system::{CliFile, HEADROOM, Later, System};
use crate::time;

/// Enough for a write. A request to the network is not waited out.
const LAST_WORK: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub struct Context {
    settings: Shared<Arc<Settings>>,
    pub home: Home,
    /// Whether the files of an earlier release have moved to where we read them.
    pub(crate) migration: Result<(), Failure>,
    pub system: Arc<dyn System>,
    pub host: Arc<dyn Host>,
    /// Whether more may follow the first conversation.
    pub host_stays_up: bool,
    pub recording: Option<Recording>,
    pub last_seen: Shared<LastSeen>,
    pub state: HomeState,
    /// Counts the changes of settings or key after which a server is started another way.
    pub(crate) launch_changes: Shared<u64>,
    /// What the user's CLI last said of its version.
    pub(crate) cli_version: tokio::sync::Mutex<Option<CliVersion>>,
    /// The ids of the processes that keep commands in the background. Those end with their
    /// conversations, and not with the program that started them.
    pub(crate) released: Shared<BTreeSet<u32>>,
    is_attended: AtomicBool,
    pub shutdown: CancellationToken,
    blocking: TaskTracker,
    bridge: OnceCell<Bridge>,
    shell: OnceCell<Result<Arc<dyn Shell>, Hindrance>>,
}

#[derive(Clone, Debug)]
pub(crate) struct CliVersion {
    pub(crate) file: CliFile,
    pub(crate) asked_at: Instant,
    pub(crate) version: Result<String, Failure>,
}

/// For the status. No decision depends on it.
#[derive(Clone, Debug, Default)]
pub struct LastSeen {
    pub server_version: Option<String>,
    pub answer: Option<Timing>,
    /// The `usage` of the last prompt, which sums all its model calls.
    pub usage: Option<Value>,
}

#[derive(Clone, Debug, Default)]
pub struct Timing {
    pub step: Option<&'static str>,
    pub sent: Option<Duration>,
    pub first_text: Option<Duration>,
    pub total: Duration,
}

/// What was asked of Google's server, for the words of a failure.
#[derive(Clone, Copy, Debug)]
pub enum Doing {
    SigningIn,
    SigningOut,
    Opening,
    Configuring,
    Answering,
    ReportingQuota,
}

impl Doing {
    pub(crate) fn words(self) -> Text {
        match self {
            Self::SigningIn => text!("signing in", "登录"),
            Self::SigningOut => text!("signing out", "退出登录"),
            Self::Opening => text!("opening a session", "打开会话"),
            Self::Configuring => {
                text!("setting the model, its effort or the mode", "设置模型、思考强度或模式")
            }
            Self::Answering => text!("answering", "回答"),
            Self::ReportingQuota => text!("reporting the quota", "报告额度"),
        }
    }
}

impl Context {
    pub fn new(settings: Settings, home: Home, system: Arc<dyn System>) -> Self {
        Self::sharing(Shared::new(Arc::new(settings)), home, system)
    }

    pub(crate) fn sharing(
        settings: Shared<Arc<Settings>>,
        home: Home,
        system: Arc<dyn System>,
    ) -> Self {
        Self {
            settings,
            home,
            migration: Ok(()),
            system,
            host: Arc::new(NoHost),
            host_stays_up: false,
            recording: None,
            last_seen: Shared::default(),
            state: HomeState::default(),
            launch_changes: Shared::default(),
            cli_version: Default::default(),
            released: Shared::default(),
            is_attended: AtomicBool::new(true),
            shutdown: CancellationToken::new(),
            blocking: TaskTracker::new(),
            bridge: OnceCell::new(),
            shell: OnceCell::new(),
        }
    }

    /// The settings as they are now.
    pub fn settings(&self) -> Arc<Settings> {
        self.settings.read(Arc::clone)
    }

    /// Returns those that they replace.
    pub fn replace_settings(&self, settings: Settings) -> Arc<Settings> {
        self.settings.update(|current| std::mem::replace(current, Arc::new(settings)))
    }

    pub async fn until_settings(&self, are_wanted: impl Fn(&Settings) -> bool) {
        self.settings.until(|settings| are_wanted(settings).then_some(())).await;
    }

    /// Whether a person would see a sign-in link.
    pub fn is_attended(&self) -> bool {
        self.is_attended.load(Ordering::Relaxed)
    }

    pub fn set_attended(&self, is_attended: bool) {
        self.is_attended.store(is_attended, Ordering::Relaxed);
    }

    /// Runs blocking work off the runtime's only thread. It runs even if the future is dropped.
    pub fn unblock<T: Send + 'static, W: FnOnce(&Self) -> T + Send + 'static>(
        self: &Arc<Self>,
        work: W,
    ) -> impl Future<Output = T> + use<T, W> {
        let (context, (sender, outcome)) = (self.clone(), oneshot::channel());
        let running = self.blocking.token();
        self.system.run_blocking(Box::new(move || drop((sender.send(work(&context)), running))));
        // The work has panicked, and its caller does the same.
        async { outcome.await.unwrap_or_else(|gone| std::panic::resume_unwind(Box::new(gone))) }
    }

    /// The exit would cut short a write that nobody awaits.
    pub async fn finish_blocking_work(&self) {
        self.blocking.close();
        time::within(LAST_WORK, self.blocking.wait()).await;
    }

    pub async fn probe_disk(self: &Arc<Self>) -> io::Result<()> {
        self.unblock(|it| it.system.replace(&it.home.disk_probe(), &vec![b' '; HEADROOM])).await
    }

    /// The failure, if the disk of DSH's home is full. The server never says so itself.
    pub(crate) async fn full_disk(self: &Arc<Self>) -> Option<Failure> {
        let error = self.probe_disk().await.err()?;
        matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
            .then(|| Failure::storage(error))
    }

    /// A sign-in or a download can take many minutes, so a command says so and does not wait.
    pub async fn unless_held_up<T>(
        &self,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        tokio::select! {
            biased;
            link = self.state.sign_in.until(SignIn::link) => {
                let message = text!("Finish signing in first: {link}", "请先完成登录：{link}");
                Err(Failure::new(Code::AuthRequired, message))
            }
            _ = self.state.download.until(Option::clone) => {
                let message = text!(
                    "Google's server is still being downloaded. Try again when it is there.",
                    "Google 的服务端还在下载。请在下载完成后再试。"
                );
                Err(Failure::new(Code::InstallFailed, message))
            }
            outcome = work => outcome,
        }
    }

    /// Why a task ended without an answer.
    pub(crate) fn vanished(&self) -> Failure {
        if self.shutdown.is_cancelled() { Failure::disposed() } else { Failure::bug() }
    }

    /// Awaits a request to the server, in which we are `doing` something.
    pub async fn in_time<T>(
        &self,
        doing: Doing,
        request: impl Future<Output = T>,
    ) -> Result<T, Failure> {
        time::within(self.settings().request_timeout, request).await.ok_or_else(|| {
            let seconds = self.settings().request_timeout.as_secs_f32();
            let Text { en, zh } = doing.words();
            let message = text!(
                "Google's server took over {seconds} s {en}. Check your network and `proxy`, \
                 or raise `requestTimeoutMs`.",
                "Google 的服务端{zh}用时超过 {seconds} 秒。请检查网络和 `proxy`，或调高 `requestTimeoutMs`。"
            );
            Failure::new(Code::Timeout, message)
        })
    }

    /// A failure is final, since a program that was started without our shell never finds it.
    pub(crate) async fn shell(self: &Arc<Self>) -> Result<Arc<dyn Shell>, Hindrance> {
        self.shell.get_or_init(|| self.unblock(|it| it.system.open_shell())).await.clone()
    }

    pub(crate) async fn bridge(&self) -> Result<&Bridge, Failure> {
        self.bridge.get_or_try_init(|| self.system.listen()).await.map_err(|error| {
            let message = text!(
                "DSH's tools cannot be served on 127.0.0.1: {error}. Let this program listen on \
                 loopback.",
                "无法在 127.0.0.1 上提供 DSH 的工具：{error}。请允许此程序监听本机回环地址。"
            );
            Failure::new(Code::McpUnsupported, message)
        })
    }

    /// Awaits a question to [`host`](Self::host), for no longer than any other request.
    pub async fn ask_host<T>(&self, question: Later<Option<T>>) -> Option<T> {
        time::within(self.settings().request_timeout, question).await?
    }

    /// The key that the account of `settings` asks for, if it asks for one.
    pub async fn api_key(&self, settings: &Settings) -> Option<String> {
        let name = settings.key_variable()?;
        if let Some(saved) = settings.saved_key() {
            return Some(saved.to_owned());
        }
        let of_dsh = self.ask_host(self.host.credential(name)).await;
        let of_dsh = of_dsh.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        of_dsh.or_else(|| inherited(name))
    }

    /// All that [the settings know](Settings::secrets), and the key that DSH keeps for the account.
    pub async fn secrets(&self) -> Secrets {
        let settings = self.settings();
        let mut secrets = settings.secrets();
        secrets.extend(self.api_key(&settings).await);
        secrets.extend(self.state.mcp_servers.read(|servers| servers.secrets()));
        secrets
    }

    /// The chosen account, if it has the key or the project that it needs.
    pub async fn usable_account(&self) -> Result<AuthMethod, Failure> {
        let settings = self.settings();
        let account = settings.account()?;
        settings.check_credentials(self.api_key(&settings).await.is_some()).map(|()| account)
    }
}
