//! How far a command is confined, and what can stand in the way.

use std::path::PathBuf;

use serde::Serialize;

use crate::{Text, text};

/// The modes of DSH's sandbox, under DSH's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SandboxMode {
    ReadOnly,
    WorkspaceWrite,
}

/// What a command runs with, the least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rights {
    Confined(SandboxMode),
    /// The person allowed this line. It gets no input, which would be more than they saw.
    Approved,
    /// Full access.
    Full,
}

/// Why commands can't be confined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hindrance {
    Windows,
    NoSandbox,
    PartialSandbox,
    /// Our shell's files could not be made, for this reason.
    NoShell(String),
    /// This file of our shell is gone or has changed.
    Damaged(PathBuf),
    /// A confined command could write this path, which decides what runs unconfined.
    Writable(PathBuf),
    /// No command of this build of Google's program has come through our shell yet.
    Unproven,
    /// A command of this build has run without our shell. The proof is kept in this file.
    Bypassed(PathBuf),
    /// The last command has not reached our shell, and may be running without it.
    Unaccounted,
}

impl Hindrance {
    /// The cause, and its cure if it has one.
    pub fn words(&self) -> Text {
        match self {
            Self::Windows => {
                text!("Commands cannot be confined on Windows.", "在 Windows 上无法限制命令。")
            }
            Self::NoSandbox => text!(
                "DSH has no sandbox here. On Linux, install bubblewrap and restart DSH.",
                "DSH 在这里没有可用的沙箱。在 Linux 上，请安装 bubblewrap 并重启 DSH。"
            ),
            Self::PartialSandbox => text!(
                "DSH's sandbox is only partial here. On Linux, install bubblewrap and restart DSH.",
                "DSH 的沙箱在这里只能部分生效。在 Linux 上，请安装 bubblewrap 并重启 DSH。"
            ),
            Self::NoShell(error) => text!(
                "The plugin's shell could not be set up: {error}. Mend that, and restart DSH.",
                "无法准备插件的 shell：{error}。请解决后重启 DSH。"
            ),
            Self::Damaged(file) => text!(
                "{}, a file of the plugin's shell, is gone or has changed. Restart DSH.",
                "插件 shell 的文件 {} 已丢失或被改动。请重启 DSH。",
                file.display()
            ),
            Self::Writable(path) => text!(
                "A confined command could change {}, and so leave the sandbox. Work in a folder \
                 that does not contain it.",
                "受限的命令可以改动 {}，从而脱离沙箱。请在不包含它的目录中工作。",
                path.display()
            ),
            Self::Unproven => text!(
                "No command of this version of Google's program has come through the plugin's \
                 shell yet. Once one has, commands run in the sandbox without asking.",
                "这个版本的 Google 程序还没有命令经过插件的 shell。一旦有命令经过，之后的命令就会在沙箱中运行，不再询问。"
            ),
            Self::Bypassed(proof) => text!(
                "This version of Google's program has run a command without the plugin's shell. \
                 Turn off the program's own sandbox if it is on, delete {}, and restart DSH.",
                "这个版本的 Google 程序曾绕过插件的 shell 运行命令。如果开启了该程序自带的沙箱，请关闭它，然后删除 {} 并重启 DSH。",
                proof.display()
            ),
            Self::Unaccounted => text!(
                "The last command has not reached the plugin's shell.",
                "上一条命令还没有到达插件的 shell。"
            ),
        }
    }
}

/// DSH's signs of a denial, each with the same error under a Chinese locale.
const TRANSLATIONS: [(&str, &str); 4] = [
    ("read-only file system", "只读文件系统"),
    ("permission denied", "权限不够"),
    ("operation not permitted", "不允许的操作"),
    ("device or resource busy", "设备或资源忙"),
];

/// Git says this of an upstream that it can't store, and exits with 0 all the same.
const SIGNS_IN_A_SUCCESS: [&str; 2] = ["could not write config file", "不能写入配置文件"];

/// Looks for the signs of a sandbox's denial in output that comes in pieces.
#[derive(Debug, Default)]
pub struct DenialScan {
    signs: Vec<String>,
    /// The end of the last piece, where a sign may have begun.
    rest: String,
    has_found: bool,
    has_failed_in_part: bool,
}

impl DenialScan {
    pub fn new(signs: &[String]) -> Self {
        let mut signs: Vec<_> = signs.iter().map(|sign| sign.to_lowercase()).collect();
        for (english, chinese) in TRANSLATIONS {
            if signs.iter().any(|sign| sign == english) {
                signs.push(chinese.to_owned());
            }
        }
        Self { signs, ..Self::default() }
    }

    pub fn read(&mut self, piece: &str) {
        // An unconfined command has no signs, so its output need not be searched.
        if self.signs.is_empty() {
            return;
        }
        let signs = self.signs.iter().map(String::as_str).chain(SIGNS_IN_A_SUCCESS);
        let longest = signs.map(str::len).max().unwrap_or_default();
        let text = std::mem::take(&mut self.rest) + &piece.to_ascii_lowercase();
        self.has_found |= self.signs.iter().any(|sign| text.contains(sign));
        self.has_failed_in_part |= SIGNS_IN_A_SUCCESS.iter().any(|sign| text.contains(sign));
        self.rest = text[text.floor_char_boundary(text.len().saturating_sub(longest))..].to_owned();
    }

    /// As in DSH, a command that succeeded was not denied, whatever else it printed.
    pub fn was_denied(&self, exit_code: u8) -> bool {
        self.has_found && (exit_code != 0 || self.has_failed_in_part)
    }
}

/// The lines that our shell adds to a command's output. The model reads them, so each states a fact
/// and gives no instruction.
pub mod note {
    use std::path::Path;

    use super::{Hindrance, SandboxMode};

    pub const STOPPED: &str = "[The user stopped this command.]";
    pub const NOT_ALLOWED: &str = "[Not run: this command was not allowed.]";
    pub const KILLED: &str = "[The command in the background has ended.]";

    pub fn not_run(hindrance: &Hindrance) -> String {
        match hindrance {
            Hindrance::NoShell(error) => format!("[Not run: {error}.]"),
            _ => "[Not run: this command was not approved, and no sandbox is available.]".into(),
        }
    }

    pub fn denied(mode: SandboxMode) -> String {
        let limit = match mode {
            SandboxMode::ReadOnly => "no file can be written",
            SandboxMode::WorkspaceWrite => {
                "only the workspace can be written, without its hooks and git configuration"
            }
        };
        format!(
            "[This command ran in a sandbox, where {limit}. If the same command line is run again, \
             the user is asked whether it may run outside the sandbox.]"
        )
    }

    pub fn released(job: u64, log: &Path) -> String {
        format!(
            "[This command is still running in the background. Its output, and at its end its exit \
             code, go to {}. The command line `kill %{job}`, with nothing else in it, ends it.]",
            log.display()
        )
    }

    /// The job that `line` ends, if it is the line that [`released`] names.
    pub fn job_killed_by(line: &str) -> Option<u64> {
        line.trim().strip_prefix("kill %")?.parse().ok()
    }

    pub fn exited(code: u8) -> String {
        format!("[exit code: {code}]")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_denial_is_found_wherever_the_output_is_cut_and_in_either_language() {
        for output in ["touch: 'a': Read-only file system\r\n", "touch: 无法创建 'a': 只读文件系统"]
        {
            for (cut, _) in output.char_indices() {
                let mut scan = DenialScan::new(&["read-only file system".into()]);
                scan.read(&output[..cut]);
                scan.read(&output[cut..]);
                scan.read("more");
                assert!(scan.was_denied(1) && !scan.was_denied(0), "{output} at {cut}");
            }
        }
        let mut scan = DenialScan::new(&["read-only file system".into()]);
        scan.read("Permission denied 权限不够");
        assert!(!scan.was_denied(1));
    }
}
