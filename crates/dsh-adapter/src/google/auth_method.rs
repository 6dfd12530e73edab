//! Google's four ways to sign in, and where the server notes the chosen one.

use std::io;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::home::{self, Home};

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

    /// Whether the server's `used` does.
    pub(crate) fn counts_cache_twice(self) -> bool {
        self.key_variable().is_none()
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

fn settings_file(home: &Home) -> PathBuf {
    home.server_data().join("settings.json")
}

fn server_settings(home: &Home) -> Value {
    let text = fs_err::read_to_string(settings_file(home)).unwrap_or_default();
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .ok()
        .filter(Value::is_object)
        .unwrap_or_else(|| json!({}))
}

/// The method of the last sign-in. Whether its token is still good, only the server knows.
pub(crate) fn stored_method(home: &Home) -> Option<String> {
    server_settings(home)["auth"]["type"].as_str().map(str::to_owned)
}

/// `oauth-business` reads its project from the server's settings alone.
pub(crate) fn store_project(home: &Home, project: &str, location: &str) -> io::Result<()> {
    let mut settings = server_settings(home);
    let gcp = json!({"project": project, "location": location});
    if settings["gcp"] == gcp {
        return Ok(());
    }
    settings["gcp"] = gcp;
    home::replace(&settings_file(home), settings.to_string().as_bytes())
}
