//! How the user starts our binary. It is seldom on the `PATH`, so advice can't just give its name.

use std::sync::OnceLock;

static COMMAND: OnceLock<String> = OnceLock::new();

/// What to type in a terminal, before a command such as `login`.
pub fn get() -> &'static str {
    COMMAND.get().map_or("dsh-antigravity-acp", String::as_str)
}

/// For the binary, when it starts. Only the first call counts.
pub fn set(command: String) {
    COMMAND.get_or_init(|| command);
}
