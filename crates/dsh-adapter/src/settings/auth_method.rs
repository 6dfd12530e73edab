//! Google's four ways to sign in.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AuthMethod {
    Personal,
    Business,
    ApiKey,
    AgentPlatform,
}

impl AuthMethod {
    pub(crate) const ALL: [Self; 4] =
        [Self::Personal, Self::Business, Self::ApiKey, Self::AgentPlatform];

    pub(crate) fn id(self) -> &'static str {
        match self {
            Self::Personal => "oauth-personal",
            Self::Business => "oauth-business",
            Self::ApiKey => "gemini-api-key",
            Self::AgentPlatform => "agent-platform",
        }
    }

    /// The variable that the server reads this method's key from.
    pub(crate) fn key_variable(self) -> Option<&'static str> {
        match self {
            Self::ApiKey => Some("GEMINI_API_KEY"),
            Self::AgentPlatform => Some("GOOGLE_API_KEY"),
            Self::Personal | Self::Business => None,
        }
    }
}
