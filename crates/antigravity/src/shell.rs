//! How Google's engine starts a command: as `bash -c LINE`, or on macOS `zsh -c LINE`.

/// Only the agent's commands have this variable. An MCP server that starts through a shell does not.
pub const COMMAND_VARIABLE: &str = "ANTIGRAVITY_TRAJECTORY_ID";
/// Holds the session's id, or for a subagent's command an id that we never see elsewhere.
pub const SESSION_VARIABLE: &str = "ANTIGRAVITY_CONVERSATION_ID";

/// The engine sets these so that no command waits in a pager.
pub const PLAIN_TERMINAL: [(&str, &str); 4] =
    [("TERM", "dumb"), ("PAGER", "cat"), ("GIT_PAGER", "cat"), ("JJ_PAGER", "cat")];

/// Whether the shell got `line` because the agent asked to run `requested`.
///
/// For a persistent terminal the engine puts lines in front, which load and save its variables.
pub fn is_line_of(line: &str, requested: &str) -> bool {
    line.strip_suffix(requested).is_some_and(|front| {
        front.is_empty() || (front.starts_with("trap '") && front.ends_with("; } 2>/dev/null; "))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_the_requested_one_or_that_in_a_persistent_terminal() {
        let persistent =
            r#"trap 'declare -p > "F" 2>/dev/null' EXIT; { [ -f "F" ] && . "F"; } 2>/dev/null; ls"#;
        assert!(is_line_of("ls", "ls") && is_line_of(persistent, "ls"));
        assert!(!is_line_of("rm a; ls", "ls") && !is_line_of(persistent, "s"));
    }
}
