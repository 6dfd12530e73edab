//! A person's message, and what must not be sent in its place.

use std::path::PathBuf;

use serde::Deserialize;

use crate::failure::{Code, Failure};
use crate::history::Image;
use crate::text;

/// The engine keeps only the first 192,000 bytes of a message, its own wrapping included.
const MAX_BYTES: usize = 180_000;

/// What a person typed and attached.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message {
    pub text: String,
    pub images: Vec<Image>,
    pub files: Vec<PathBuf>,
}

/// Why DSH asks for the agent's next step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Cause {
    /// A person has typed.
    Person,
    /// The turn goes on after a card.
    Card,
    /// The turn was opened to show what the agent did with no prompt open.
    Agent,
    /// A goal, a schedule, a subagent or a program wants a turn.
    Other,
}

impl Cause {
    /// The refusal of [`Cause::Other`].
    pub fn refusal() -> Failure {
        let message = text!(
            "Nothing was sent: the Antigravity agent takes only what a person types in DSH's web \
             UI. Goals, schedules, subagents, reviews, compactions, headless runs and the SDK need \
             a conversation in another mode.",
            "没有发送任何内容：Antigravity 智能体只接受人在 DSH 网页界面中输入的内容。目标、定时任务、子智能体、审查、压缩、headless 运行和 SDK 请在其他模式的对话中使用。"
        );
        Failure::new(Code::PersonOnly, message)
    }
}

impl Message {
    /// The words, and then the path of each file on a line of its own.
    pub fn whole_text(&self) -> String {
        let words = Some(self.text.clone()).filter(|text| !text.is_empty());
        let paths = self.files.iter().map(|file| file.display().to_string());
        words.into_iter().chain(paths).collect::<Vec<_>>().join("\n")
    }

    /// Fails if the program would cut it, or take it for a command that the person may not mean.
    pub(super) fn check(&self) -> Result<(), Failure> {
        let command = self.text.split_whitespace().next().unwrap_or_default().to_lowercase();
        let (code, message) = match command.as_str() {
            "/goal" | "/schedule" => return Err(Cause::refusal()),
            "/logout" => (
                Code::PersonOnly,
                text!(
                    "Nothing was sent, and you are still signed in. To sign out, run `/antigravity \
                     logout`, or `/logout` in your own Antigravity CLI.",
                    "没有发送任何内容，你仍处于登录状态。要退出登录，请运行 `/antigravity logout`，或在你自己的 Antigravity CLI 中运行 `/logout`。"
                ),
            ),
            "/compact" => (
                Code::PersonOnly,
                text!(
                    "Nothing was sent: the Antigravity agent compacts its own history when it needs \
                     to. To start afresh, begin a new conversation.",
                    "没有发送任何内容：Antigravity 智能体会在需要时自行压缩历史。要重新开始，请新建对话。"
                ),
            ),
            _ if self.whole_text().len() > MAX_BYTES => (
                Code::InvalidRequest,
                text!(
                    "Nothing was sent: Google's agent would cut a message of over {MAX_BYTES} \
                     bytes. Attach the text as a file instead.",
                    "没有发送任何内容：Google 的智能体会截断超过 {MAX_BYTES} 字节的消息。请改为把这段文字作为文件附上。"
                ),
            ),
            _ => return Ok(()),
        };
        Err(Failure::new(code, message))
    }
}
