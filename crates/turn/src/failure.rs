//! What the user is told when something goes wrong.

use std::fmt;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::scrub::scrub;
use crate::{Text, text};

/// A failure with a stable code, and words that name the cause and the next step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The kind of failure.
    pub code: Code,
    /// The cause and the next step, in our words.
    pub text: Text,
    /// What Google said, without secrets.
    pub said: Option<String>,
}

impl Failure {
    /// A failure that Google has said nothing about.
    pub fn new(code: Code, text: Text) -> Self {
        Self { code, text, said: None }
    }

    /// Adds Google's words. They can quote a proxy's password or a token, so they are scrubbed.
    #[must_use]
    pub fn quoting(self, said: &str) -> Self {
        Self { said: Some(scrub(said.trim())).filter(|said| !said.is_empty()), ..self }
    }

    /// Our words, and then Google's.
    pub fn whole(&self) -> Text {
        let quote =
            self.said.as_ref().map(|said| text!("Google says: {said}", "Google 的原话：{said}"));
        self.text.clone() + quote.unwrap_or_default()
    }

    /// [`whole`](Self::whole), in English.
    pub fn message(&self) -> String {
        self.whole().en
    }

    pub fn disposed() -> Self {
        Self::new(
            Code::Disposed,
            text!(
                "The Antigravity plugin was stopped or reloaded. Send the message again.",
                "Antigravity 插件已停止或重新加载。请重新发送消息。"
            ),
        )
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
    /// The agent's own rules let an edit through that DSH's access mode forbids.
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
