//! What the user is told when something goes wrong.

use serde::Serialize;

/// Ends the message of a failure that may be our bug.
pub(crate) const REPORT_IT: &str =
    "If it persists, put what `/antigravity report` prints in a bug report.";

/// A failure with a stable code, and a message that names the cause and the next step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{}: {message}", code.as_str())]
#[non_exhaustive]
pub struct Failure {
    /// The kind of failure.
    pub code: Code,
    /// The cause and the next step.
    pub message: String,
}

impl Failure {
    pub(crate) fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    /// The message without our cure, where it quotes Google.
    pub(crate) fn googles_words(&self) -> &str {
        &self.message[self.message.find("Google says: ").unwrap_or(0)..]
    }

    pub(crate) fn disposed() -> Self {
        Self::new(
            Code::Disposed,
            "The Antigravity plugin was stopped or reloaded. Send the message again.",
        )
    }

    pub(crate) fn bug() -> Self {
        let message = "The plugin met a bug of its own. Send the message again, and put what \
            `/antigravity report` prints in a bug report.";
        Self::new(Code::Bug, message)
    }

    pub(crate) fn storage(error: std::io::Error) -> Self {
        Self::new(
            Code::Storage,
            format!(
                "{error}. Check that DSH's home folder is writable and that its disk has room."
            ),
        )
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
            #[cfg(test)]
            const ALL: &[Self] = &[$(Self::$variant),*];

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
    /// The user has not chosen an account.
    NoAccount = "ACP_NO_ACCOUNT",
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
    /// The model keeps replying with nothing, or with a tool call that cannot be run.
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
fn the_troubleshooting_page_has_every_code_and_says_which_are_retried() {
    let policy: serde_json::Value =
        serde_json::from_str(include_str!("../plugin/retry-policy.json")).unwrap();
    let retried = policy["retryableCodes"].as_array().unwrap();
    assert!(retried.iter().all(|name| Code::ALL.iter().any(|code| name == code.as_str())));

    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/troubleshooting.md");
    let page = fs_err::read_to_string(page).unwrap();
    for code in Code::ALL.iter().map(|code| code.as_str()) {
        let answer = if retried.contains(&code.into()) { "yes" } else { "no" };
        assert!(page.contains(&format!("| `{code}` | {answer} |")), "{code}: {answer}");
    }
}
