//! A person's message, and what must not be sent in its place.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use crate::failure::{Code, Failure};
use crate::history::Image;
use crate::text;

/// The engine keeps only the first 192,000 bytes of a message, its own wrapping included.
const MAX_BYTES: usize = 180_000;

/// What a person typed and attached.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message {
    /// DSH's id of it.
    pub id: String,
    pub text: String,
    pub images: Vec<Image>,
    pub files: Vec<PathBuf>,
}

/// Where DSH says that a message came from.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Source {
    kind: String,
    /// Only the web UI gives a message one.
    rpc_id: Option<Value>,
    /// A remote guest has one.
    principal: Option<Value>,
}

/// Why DSH asks for the agent's next step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A person has typed.
    Person,
    /// A person has pressed Continue under a failure.
    Continue,
    /// The turn goes on after a card.
    Card,
    /// We opened the turn, to show what happened outside one.
    Agent,
    /// A goal, a schedule, a subagent or a program wants a turn.
    Other,
}

impl Source {
    pub fn is_typed(&self) -> bool {
        self.kind == "user" && self.rpc_id.is_some() && self.principal.is_none()
    }
}

impl Cause {
    /// `sources` are those of the messages that are new in this step. `number` counts the steps of
    /// the turn from 1, and is absent for a side call and for a retry.
    pub fn of(number: Option<u32>, sources: &[&Source]) -> Self {
        let has = |kind| sources.iter().any(|it| it.kind == kind && it.principal.is_none());
        match number {
            None => Self::Other,
            _ if sources.iter().any(|source| source.is_typed()) => Self::Person,
            Some(1) if has("retry") => Self::Continue,
            Some(1) if has("antigravity") => Self::Agent,
            Some(1) => Self::Other,
            Some(_) => Self::Card,
        }
    }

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

    /// What the person means by DSH's Continue button, which itself has no words.
    pub(super) fn to_continue() -> Self {
        Self { text: "Continue.".into(), ..Self::default() }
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

#[test]
fn only_the_web_uis_own_user_counts_as_a_person() {
    use serde_json::json;

    let cause = |number, source: Value| Cause::of(number, &[&Source::deserialize(source).unwrap()]);
    let typed = json!({"kind": "user", "rpcId": "1"});
    assert_eq!(cause(Some(1), typed.clone()), Cause::Person);
    assert_eq!(cause(Some(3), typed.clone()), Cause::Person);
    assert_eq!(cause(None, typed), Cause::Other);
    assert_eq!(cause(Some(1), json!({"kind": "user"})), Cause::Other);
    assert_eq!(cause(Some(1), json!({"kind": "user", "rpcId": 1, "principal": {}})), Cause::Other);
    assert_eq!(cause(Some(1), json!({"kind": "goal", "rpcId": "1"})), Cause::Other);
    assert_eq!(cause(Some(1), json!({"kind": "retry"})), Cause::Continue);
    assert_eq!(cause(Some(1), json!({"kind": "antigravity"})), Cause::Agent);
    assert_eq!(cause(Some(2), json!({"kind": "time-context"})), Cause::Card);
}
