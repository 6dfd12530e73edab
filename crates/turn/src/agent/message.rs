//! A person's message, and what must not be sent in its place.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use crate::failure::{Code, Failure};
use crate::history::Image;
use crate::{Text, text};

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
    /// Whether it mentions another of DSH's conversations, of which the text has only the title.
    pub has_mention: bool,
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
        let first = self.text.split_whitespace().next().unwrap_or_default().to_lowercase();
        if let Some(why) = first.strip_prefix('/').and_then(refusal_of_command) {
            return Err(Failure::new(Code::PersonOnly, why));
        }
        if self.whole_text().len() > MAX_BYTES {
            let why = text!(
                "Nothing was sent: Google's agent would cut a message of over {MAX_BYTES} bytes. \
                 Attach the text as a file instead.",
                "没有发送任何内容：Google 的智能体会截断超过 {MAX_BYTES} 字节的消息。请改为把这段文字作为文件附上。"
            );
            return Err(Failure::new(Code::InvalidRequest, why));
        }
        Ok(())
    }
}

/// The command with which `text` begins, if its name is one that DSH's menu can hold.
pub fn command_name(text: &str) -> Option<&str> {
    let name = text.split_whitespace().next()?.strip_prefix('/')?;
    let is_allowed = |it: char| matches!(it, 'a'..='z' | '0'..='9' | '_' | '-');
    (name.starts_with(|it: char| it.is_ascii_lowercase()) && name.chars().all(is_allowed))
        .then_some(name)
}

/// Why this command of the agent's is not sent, if it is not.
pub fn refusal_of_command(name: &str) -> Option<Text> {
    Some(match name {
        "goal" => text!(
            "Nothing was sent: `/goal` has the agent go on by itself, turn after turn, and Google \
             allows a client only work that a person drives. Send the task as a message.",
            "没有发送任何内容：`/goal` 会让智能体一轮接一轮地自行运行，而 Google 只允许客户端执行由人驱动的工作。请把任务作为普通消息发送。"
        ),
        "schedule" => text!(
            "Nothing was sent: `/schedule` has the agent run when nobody is there, and Google allows \
             a client no scheduled jobs. Use it in your own Antigravity CLI.",
            "没有发送任何内容：`/schedule` 会让智能体在无人时运行，而 Google 不允许客户端运行定时任务。请在你自己的 Antigravity CLI 中使用它。"
        ),
        "logout" => text!(
            "Nothing was sent, and you are still signed in. To sign out, run `/antigravity logout`, \
             or `/logout` in your own Antigravity CLI.",
            "没有发送任何内容，你仍处于登录状态。要退出登录，请运行 `/antigravity logout`，或在你自己的 Antigravity CLI 中运行 `/logout`。"
        ),
        _ => return None,
    })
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
