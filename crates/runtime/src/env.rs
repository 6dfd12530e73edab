//! Our own environment, and which of its variables are secret.

use std::ffi::OsStr;
use std::path::Path;

const SECRET_WORDS: [&str; 4] = ["KEY", "PASSWORD", "SECRET", "TOKEN"];
/// These hold one of those words, and name no secret. Git fails if a `GIT_CONFIG_KEY_n` is missing.
const LOOKALIKES: [&str; 5] = ["GIT_CONFIG_KEY_", "KEYBOARD", "KEYCHAIN", "KEYRING", "TOKENIZER"];

/// A variable, unless it is blank.
pub fn inherited(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Judges by the name, given in upper case, as DSH does for its own children. A path only tells
/// where a secret is kept, and a program that lacks it may turn to another account.
pub(crate) fn is_secret(name: &str, value: &OsStr) -> bool {
    let name = LOOKALIKES.iter().fold(name.to_owned(), |name, word| name.replace(word, "_"));
    let path = Path::new(value);
    SECRET_WORDS.iter().any(|word| name.contains(word)) && !(path.is_absolute() && path.exists())
}

/// Whether the user's CLI may choose its account by this variable, named in upper case.
pub(crate) fn is_for_the_cli(name: &str) -> bool {
    agy_programs::cli::ACCOUNT_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// The mirror's address can hold a password, and only we use it.
pub(crate) fn is_for_the_mirror(name: &str) -> bool {
    name.starts_with("AGY_ACP_DOWNLOAD_")
}

/// What a command gets from our shell: as under DSH's own, the user's variables without the secrets.
#[cfg(unix)]
pub(crate) fn for_commands() -> Vec<(std::ffi::OsString, std::ffi::OsString)> {
    let is_withheld = |name: &str, value: &OsStr| is_secret(name, value) || is_for_the_mirror(name);
    std::env::vars_os()
        .filter(|(name, value)| !is_withheld(&name.to_string_lossy().to_ascii_uppercase(), value))
        .collect()
}

#[test]
fn only_a_variable_that_holds_a_secret_is_one() {
    let file = std::env::current_exe().unwrap();
    for name in ["GITHUB_TOKEN", "PGPASSWORD", "APIKEY", "KEYRING_PASSWORD", "SECRET_KEY_BASE"] {
        assert!(is_secret(name, "/looks/like/a/path".as_ref()), "{name}");
    }
    for name in ["GIT_CONFIG_KEY_12", "PYTHON_KEYRING_BACKEND", "TOKENIZERS_PARALLELISM"] {
        assert!(!is_secret(name, "value".as_ref()), "{name}");
    }
    for name in ["GIT_SSL_KEY", "AWS_WEB_IDENTITY_TOKEN_FILE", "PASSWORD_STORE_DIR"] {
        assert!(!is_secret(name, file.as_ref()), "{name}");
    }
}
