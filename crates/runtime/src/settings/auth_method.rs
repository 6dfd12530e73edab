//! Google's four ways to sign in.

/// A kind of account, which is a value of the setting `auth`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AuthMethod {
    /// A personal Google account, signed in with a browser.
    Personal,
    /// Gemini Enterprise, signed in with a browser.
    Business,
    /// A key of the Gemini API.
    ApiKey,
    /// Google Cloud, with a key or default credentials.
    AgentPlatform,
}

impl AuthMethod {
    /// In the order in which they are offered.
    pub const ALL: [Self; 4] = [Self::Personal, Self::Business, Self::ApiKey, Self::AgentPlatform];

    /// Its name, for the setting and for Google's server.
    pub fn id(self) -> &'static str {
        match self {
            Self::Personal => "oauth-personal",
            Self::Business => "oauth-business",
            Self::ApiKey => "gemini-api-key",
            Self::AgentPlatform => "agent-platform",
        }
    }

    /// The variable that the server reads this method's key from.
    pub fn key_variable(self) -> Option<&'static str> {
        match self {
            Self::ApiKey => Some("GEMINI_API_KEY"),
            Self::AgentPlatform => Some("GOOGLE_API_KEY"),
            Self::Personal | Self::Business => None,
        }
    }

    /// Whether a person has to sign in before it can be used.
    pub fn uses_a_browser(self) -> bool {
        self.key_variable().is_none()
    }
}
