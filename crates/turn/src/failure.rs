//! What the user is told when something goes wrong.

use std::fmt;
use std::ops::Add;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::scrub::scrub;
use crate::{Text, command_line, text};

/// A failure with a stable code. It holds its parts, and [`words`](Self::words) joins them last,
/// when it is known where the user will read them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The kind of failure.
    pub code: Code,
    /// The cause in our words, with any cure that is the same on every [`Occasion`].
    pub text: Text,
    /// A cure that is not.
    pub next_step: Option<NextStep>,
    /// What Google said, without secrets.
    pub said: Option<String>,
    /// The last lines that the program printed, without secrets.
    pub last_words: Option<String>,
}

/// What the user should do, where the right words depend on the [`Occasion`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NextStep {
    /// The cause was passing.
    TryAgain,
    /// The cause may be passing, or a bug.
    TryAgainOrReport,
    /// The agent has the message, and may have acted on it.
    GoOn,
    /// The cause is unknown.
    Diagnose,
}

/// Where the user reads of a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// In place of the answer to a message.
    Turn,
    /// In the result of a command, or on the settings page. No message was involved.
    Command,
    /// In a row of `doctor`, which must not advise running `doctor`.
    Doctor,
}

impl NextStep {
    fn words(self, occasion: Occasion) -> Text {
        match (self, occasion) {
            (Self::TryAgain, Occasion::Turn) => {
                text!("Send the message again.", "请重新发送消息。")
            }
            (Self::TryAgain, _) => text!("Try again.", "请再试一次。"),
            (Self::TryAgainOrReport, _) => Self::TryAgain.words(occasion) + report_it(),
            (Self::GoOn, _) => text!("Send a message to go on.", "请发送一条消息以继续。"),
            (Self::Diagnose, Occasion::Doctor) => text!(
                "`{0} install` repairs a damaged server. If that does not help, put \
                 this output in a bug report.",
                "`{0} install` 可以修复损坏的服务端。如果仍然不行，请把这段输出附在问题报告中。",
                command_line::get()
            ),
            (Self::Diagnose, _) => text!(
                "Run `/antigravity doctor`, and if that finds no cure, put what `/antigravity \
                 report` prints in a bug report.",
                "请运行 `/antigravity doctor`；如果仍无法解决，请把 `/antigravity report` 的输出附在问题报告中。"
            ),
        }
    }
}

impl Failure {
    /// A failure that Google has said nothing about.
    pub fn new(code: Code, text: Text) -> Self {
        Self { code, text, next_step: None, said: None, last_words: None }
    }

    /// Adds what the user should do.
    #[must_use]
    pub fn advising(self, next_step: NextStep) -> Self {
        Self { next_step: Some(next_step), ..self }
    }

    /// Adds Google's words. They can quote a proxy's password or a token, so they are scrubbed.
    #[must_use]
    pub fn quoting(self, said: &str) -> Self {
        Self { said: scrubbed(said), ..self }
    }

    /// Adds the last lines that the program printed, scrubbed likewise.
    #[must_use]
    pub fn with_last_words(self, lines: &str) -> Self {
        Self { last_words: scrubbed(lines), ..self }
    }

    /// Our words, and then Google's.
    pub fn words(&self, occasion: Occasion) -> Text {
        let is_unsent =
            occasion == Occasion::Turn && matches!(self.code, Code::NoAccount | Code::PersonalUse);
        let parts = [
            is_unsent.then(|| text!("Nothing was sent.", "没有发送任何内容。")),
            Some(self.text.clone()),
            self.next_step.map(|step| step.words(occasion)),
            self.said.as_ref().map(|said| text!("Google says: {said}", "Google 的原话：{said}")),
            self.last_words
                .as_ref()
                .map(|it| text!("Its last words:\n{it}", "它最后的输出：\n{it}")),
        ];
        parts.into_iter().flatten().fold(Text::default(), Add::add)
    }

    /// The [`words`](Self::words) for a turn.
    pub fn whole(&self) -> Text {
        self.words(Occasion::Turn)
    }

    /// [`whole`](Self::whole), in English.
    pub fn message(&self) -> String {
        self.whole().en
    }

    pub fn disposed() -> Self {
        let cause = text!(
            "The Antigravity plugin was stopped or reloaded.",
            "Antigravity 插件已停止或重新加载。"
        );
        Self::new(Code::Disposed, cause).advising(NextStep::TryAgain)
    }

    pub fn stopped() -> Self {
        Self::new(Code::Aborted, text!("It was stopped.", "已停止。"))
    }

    pub fn declined() -> Self {
        Self::new(
            Code::Refused,
            text!(
                "The model declined to answer. Rephrase the request.",
                "模型拒绝回答。请换一种说法。"
            ),
        )
    }

    pub fn bug() -> Self {
        Self::new(
            Code::Bug,
            text!(
                "The plugin met a bug of its own. Send the message again, and put what \
             `/antigravity report` prints in a bug report.",
                "插件自身出了错。请重新发送消息，并把 `/antigravity report` 的输出附在问题报告中。"
            ),
        )
    }

    pub fn storage(error: std::io::Error) -> Self {
        Self::new(
            Code::Storage,
            text!(
                "{error}. Check that DSH's home folder is writable and that its disk has room.",
                "{error}。请确认 DSH 的主目录可写，且磁盘还有空间。"
            ),
        )
    }
}

fn scrubbed(words: &str) -> Option<String> {
    Some(scrub(words.trim())).filter(|words| !words.is_empty())
}

/// Ends the words of a failure that may be our bug.
pub fn report_it() -> Text {
    text!(
        "If it persists, put what `/antigravity report` prints in a bug report.",
        "如果问题持续，请把 `/antigravity report` 的输出附在问题报告中。"
    )
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code.as_str(), self.whole())
    }
}

impl std::error::Error for Failure {}

impl Serialize for Failure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (Text { en, zh }, mut map) = (self.whole(), serializer.serialize_map(Some(3))?);
        map.serialize_entry("code", &self.code)?;
        map.serialize_entry("message", &en)?;
        map.serialize_entry("zh", &zh)?;
        map.end()
    }
}

macro_rules! codes {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// The error codes that DSH shows.
        ///
        /// DSH's own `AUTH` and `QUOTA` are absent: its web UI replaces their message with stock
        /// text.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Code {
            $($(#[$doc])* $variant,)*
        }

        impl Code {
            /// Every code.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The code as DSH prints it.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

codes! {
    /// The user stopped the turn.
    Aborted = "ABORTED",
    /// The agent did something unasked that DSH's access mode forbids, or would do so.
    AccessExceeded = "ACP_ACCESS_EXCEEDED",
    /// Google's API refused the request.
    Api = "ACP_API_ERROR",
    /// Nobody is signed in, or signing in failed.
    AuthRequired = "ACP_AUTH_REQUIRED",
    /// The conversation no longer fits; DSH compacts it and goes on.
    ContextWindowExceeded = "CONTEXT_WINDOW_EXCEEDED",
    /// The server ended unexpectedly.
    Disconnected = "ACP_DISCONNECTED",
    /// The plugin was stopped or reloaded.
    Disposed = "ACP_DISPOSED",
    /// The model ended its turn without a word.
    EmptyResponse = "EMPTY_RESPONSE",
    /// Google does not serve this account or region.
    Ineligible = "ACP_INELIGIBLE",
    /// The server could not be found, downloaded or unpacked.
    InstallFailed = "ACP_INSTALL_FAILED",
    /// The account is not offered this model.
    InvalidModel = "ACP_INVALID_MODEL",
    /// DSH's request is malformed or past a limit.
    InvalidRequest = "ACP_INVALID_REQUEST",
    /// A setting has a value that it does not accept.
    InvalidSetting = "ACP_INVALID_SETTING",
    /// The server cannot run on this machine.
    LaunchFailed = "ACP_LAUNCH_FAILED",
    /// The server cannot use DSH's tools.
    McpUnsupported = "ACP_MCP_UNSUPPORTED",
    /// The server ran one of its own tools.
    NativeTools = "ACP_NATIVE_TOOLS_UNSUPPORTED",
    /// The proxy or the certificates keep the server from reaching Google.
    NetworkSetup = "ACP_NETWORK_SETUP",
    /// Google no longer serves this version of its server, or this model.
    NoLongerSupported = "ACP_NO_LONGER_SUPPORTED",
    /// The user has not chosen an account.
    NoAccount = "ACP_NO_ACCOUNT",
    /// Agent mode was given something other than a person's message.
    PersonOnly = "ACP_PERSON_ONLY",
    /// The user has not agreed to DSH's tools and prompts on a personal sign-in.
    PersonalUse = "ACP_PERSONAL_USE",
    /// The account's quota is used up.
    Quota = "ACP_QUOTA_EXHAUSTED",
    /// Google asks for a slower pace.
    RateLimit = "RATE_LIMIT",
    /// The model declined to answer.
    Refused = "ACP_REFUSED",
    /// Google's service failed or has no capacity.
    Server = "SERVER",
    /// The conversation already has a request under way.
    SessionBusy = "ACP_SESSION_BUSY",
    /// The server refused to open or configure a session.
    SessionFailed = "ACP_SESSION_FAILED",
    /// Too many turns are waiting.
    SessionLimit = "ACP_SESSION_LIMIT",
    /// The plugin's folders cannot be written.
    Storage = "ACP_STORAGE_FAILED",
    /// The server stayed silent past a deadline.
    Timeout = "ACP_TIMEOUT",
    /// DSH's tools cannot be published.
    ToolCatalogInvalid = "ACP_TOOL_CATALOG_INVALID",
    /// The history ends with a tool call that has no result.
    ToolResultsMissing = "ACP_TOOL_RESULTS_MISSING",
    /// A connection on the way to Google broke.
    Transport = "TRANSPORT",
    /// `toolPolicy` or the server's version rules the request out.
    UnsupportedOption = "UNSUPPORTED_OPTION",
    /// Google seems to refuse DSH's prompts on a personal sign-in.
    UseRefused = "ACP_USE_REFUSED",
    /// The model keeps replying with nothing, without end, or with a call that cannot be run.
    ModelOutput = "ACP_MODEL_OUTPUT",
    /// The plugin itself went wrong.
    Bug = "ACP_PLUGIN_BUG",
}

impl Serialize for Code {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

#[test]
fn the_words_fit_the_occasion() {
    let failure = |code| Failure::new(code, Text::verbatim("Cause."));
    let unknown = failure(Code::SessionFailed).advising(NextStep::Diagnose);
    let unknown = unknown.quoting("Run doctor").with_last_words("key=secret");
    let words = unknown.words(Occasion::Doctor);
    assert!(words.en.ends_with("bug report. Google says: Run doctor Its last words:\n[hidden]"));
    assert!(!words.zh.contains("/antigravity doctor"));
    assert!(unknown.whole().zh.contains("/antigravity doctor"));

    let passing = failure(Code::Disconnected).advising(NextStep::TryAgain);
    assert_eq!(passing.message(), "Cause. Send the message again.");
    assert_eq!(passing.words(Occasion::Command).en, "Cause. Try again.");
    assert_eq!(failure(Code::NoAccount).message(), "Nothing was sent. Cause.");
    assert_eq!(failure(Code::NoAccount).words(Occasion::Command).en, "Cause.");
}
