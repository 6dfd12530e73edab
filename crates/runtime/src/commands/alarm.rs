//! Why the agent was stopped, when the sandbox has not held.

use std::path::PathBuf;

use dsh_turn::failure::{Code, Failure};
use dsh_turn::text;

const MAX_NAMED: usize = 10;

pub(super) fn bypassed(line: &str) -> Failure {
    let message = text!(
        "The agent was stopped, because this command did not come through the plugin's shell, and so \
         may have run outside the sandbox: {line}\nCheck what it did. Commands now ask first.",
        "智能体已被停止，因为这条命令没有经过插件的 shell，可能已在沙箱之外运行：{line}\n请检查它做了什么。之后的命令会先询问。"
    );
    Failure::new(Code::AccessExceeded, message)
}

pub(super) fn planted(files: &[PathBuf]) -> Failure {
    let mut names = Vec::from_iter(files.iter().take(MAX_NAMED).map(|it| it.display().to_string()));
    if files.len() > MAX_NAMED {
        names.push(format!("… (+{})", files.len() - MAX_NAMED));
    }
    let message = text!(
        "The agent was stopped, because these files changed while its command ran, and git or the \
         agent may run what is in them outside the sandbox. Look at them before you go on, and \
         undo what you do not want: {}",
        "智能体已被停止，因为它的命令运行期间这些文件发生了变化，而 git 或智能体可能在沙箱之外运行其中的内容。请先查看它们再继续，并撤销你不想要的改动：{}",
        names.join(", ")
    );
    Failure::new(Code::AccessExceeded, message)
}
