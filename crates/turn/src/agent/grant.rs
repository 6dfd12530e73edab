//! What the person can have remembered of an approval, for one conversation.
//!
//! Each request has one [`Grant`], and a remembered grant covers the requests whose grant is equal.

use serde::{Deserialize, Serialize};

use super::{Action, Reason, Ruling};
use crate::{Text, text};

/// Programs that only read, or run the project's own checks, so that any arguments will do.
const PLAIN_PROGRAMS: &str = "cat cmp cut df diff du echo eslint file grep head jest ls mypy nl \
    printf ps pwd pytest realpath stat tail tsc vitest wc which";

/// Programs whose subcommands come in groups, such as `gh pr view` and `gh pr merge`.
const GROUPED_PROGRAMS: &str = "aws az docker gcloud gh glab helm kubectl podman terraform";

/// With one of these anywhere in it, a line deletes, overwrites, publishes, or runs whatever it is
/// given. Letter case does not count.
const SENSITIVE_WORDS: &str = "\
    awk bash busybox bunx cmd command dash deno dlx doas env eval exec find fish lua nice node nohup \
    npx osascript perl php powershell pwsh python ruby sed setsid sh source ssh start stdbuf su \
    sudo time timeout uvx watch x xargs zsh \
    chgrp chmod chown cp curl dd del erase kill killall ln mkfs mv pkill rd reboot remove-item rm \
    rmdir rsync scp shred shutdown tar tee truncate unlink wget \
    api apply branch checkout clean config delete deploy destroy down drop filter-branch gc \
    prune publish purge push rebase reflog remove reset restore rmi stash switch uninstall \
    unpublish update-ref \
    -d -f --amend --delete --discard-changes --exec --force --hard --output --prune --upload-pack";

/// Outside letters and digits, all that a simple command may hold. Any other character may redirect,
/// expand or start something, in one shell or another.
const PLAIN_CHARACTERS: &str = " -_./:=,+@'\"";

/// It is stored: see `docs/stored-formats.md` before changing it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Grant {
    /// Any simple command that begins with this program and subcommand.
    Program { words: Vec<String>, folder: String },
    /// Exactly this line.
    Line { line: String, folder: String },
    /// Exactly this line, outside the sandbox after the sandbox has denied it.
    Outside { line: String, folder: String },
    /// A tool of an MCP server. With no `server`, the name holds both.
    Tool { server: Option<String>, name: String },
}

impl Grant {
    /// `None` for a request that does not ask, or that always must.
    pub fn for_request(action: &Action, ruling: Option<&Ruling>, project: &str) -> Option<Self> {
        match action {
            Action::Command { line, folder, .. } => {
                let folder = folder.as_deref().unwrap_or(project);
                Some(match ruling?.question.as_ref()? {
                    Reason::Denied => Self::Outside { line: line.clone(), folder: folder.into() },
                    Reason::Access | Reason::Hindrance(_) => Self::for_command(line, folder),
                })
            }
            Action::Mcp { server, tool, .. } => {
                Some(Self::Tool { server: server.clone(), name: tool.clone() })
            }
            _ => None,
        }
    }

    /// The same words can do something else in another folder, so a grant holds for one.
    pub fn for_command(line: &str, folder: &str) -> Self {
        match program_and_subcommand(line) {
            Some(words) => Self::Program { words, folder: folder.to_owned() },
            None => Self::Line { line: line.to_owned(), folder: folder.to_owned() },
        }
    }

    /// What it covers.
    pub fn words(&self) -> Text {
        match self {
            Self::Program { words, folder } => {
                let words = words.join(" ");
                text!("“{words} …” in {folder}", "在 {folder} 中运行“{words} …”")
            }
            Self::Line { line, folder } => {
                text!("exactly “{line}” in {folder}", "在 {folder} 中原样运行“{line}”")
            }
            Self::Outside { line, folder } => text!(
                "exactly “{line}” in {folder}, outside the sandbox",
                "在 {folder} 中、沙箱之外原样运行“{line}”"
            ),
            Self::Tool { server: Some(server), name } => {
                text!("the tool “{name}” of “{server}”", "“{server}”的工具“{name}”")
            }
            Self::Tool { server: None, name } => text!("the tool “{name}”", "工具“{name}”"),
        }
    }
}

/// `None` for a line that is compound or destructive, or whose start does not say what it does.
fn program_and_subcommand(line: &str) -> Option<Vec<String>> {
    line.chars().all(|it| it.is_alphanumeric() || PLAIN_CHARACTERS.contains(it)).then_some(())?;
    let words = shlex::split(line)?;
    let program = words.first().filter(|program| !program.contains('='))?;
    if is_among(PLAIN_PROGRAMS, program) {
        return Some(vec![program.clone()]);
    }
    if words.iter().any(|word| is_among(SENSITIVE_WORDS, &bare_name(word))) {
        return None;
    }
    let count = if is_among(GROUPED_PROGRAMS, &bare_name(program)) {
        1 + words[1..].iter().take_while(|word| is_subcommand(word)).count().max(2)
    } else if words.get(1)? == "run" {
        // The next word names the script.
        3
    } else {
        2
    };
    let start = words.get(..count)?;
    start[1..].iter().all(|word| is_subcommand(word)).then(|| start.to_vec())
}

fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// `/usr/bin/Python3.12` is `python`, and `--force=yes` is `--force`.
fn bare_name(word: &str) -> String {
    let word = word.split('=').next().unwrap_or(word).to_lowercase();
    let name = word.rsplit('/').next().unwrap_or(&word).trim_end_matches(".exe");
    let name = if name.starts_with("--force") { "--force" } else { name };
    name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.').to_owned()
}

fn is_subcommand(word: &str) -> bool {
    word.starts_with(|it: char| it.is_ascii_lowercase())
        && word.chars().all(|it| it.is_ascii_alphanumeric() || "-_:".contains(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_simple_command_is_known_by_its_program_and_subcommand() {
        let table = [
            ("ls -la src", "ls"),
            ("grep -rn 'rm 汉' .", "grep"),
            ("git status --short", "git status"),
            ("  git  commit -m \"Fix the sum\"", "git commit"),
            ("cargo test --workspace", "cargo test"),
            ("npm run test:unit -- --watch=false", "npm run test:unit"),
            ("gh pr view 1", "gh pr view"),
            ("gcloud compute instances list --limit=1", "gcloud compute instances list"),
            ("./gradlew build", "./gradlew build"),
        ];
        for (line, start) in table {
            assert_eq!(program_and_subcommand(line).unwrap().join(" "), start);
        }
    }

    #[test]
    fn anything_compound_destructive_or_unclear_is_known_only_exactly() {
        let compound = ["ls; rm a", "ls && rm a", "ls | sh", "ls > a", "ls\nrm a", "ls &", "ls *"];
        let expanding = ["ls $(rm a)", "ls \"`rm a`\"", "ls $A", "ls <(rm a)", "ls ~", "ls 'a"];
        let destructive = [
            "rm build",
            "/bin/RM build",
            "git push origin",
            "git add --force=1 a",
            "git tag -d v1",
        ];
        let wrapping =
            ["sudo ls", "A=b make test", "python3.12 manage", "uv run python", "npm x a"];
        let unclear = [
            "git -c a=b status",
            "make",
            "gh pr --repo=a view",
            "npm run",
            "./ls -l",
            "sort a.txt",
            "",
            "ls\\",
        ];
        let all = [&compound[..], &expanding, &destructive, &wrapping, &unclear].concat();
        for line in all {
            let exact = Grant::Line { line: line.into(), folder: "/a".into() };
            assert_eq!(Grant::for_command(line, "/a"), exact);
        }
    }

    #[test]
    fn a_grant_holds_for_one_folder() {
        assert_eq!(Grant::for_command("make test A", "/a"), Grant::for_command("make test", "/a"));
        assert_ne!(Grant::for_command("make test", "/a"), Grant::for_command("make test", "/b"));
    }
}
