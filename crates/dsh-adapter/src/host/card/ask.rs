//! What the person is asked about a call.

use std::path::Path;

use dsh_turn::agent::{Action, Actor, Call, Change, Edit, FileFacts, Grant, Hindrance, Reason};
use dsh_turn::{Text, text};
use serde::Serialize;
use serde_json::Value;

use super::{confirmation, questions};
use crate::host::markdown;

/// What the shim puts to the person.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Ask {
    /// `detail` is Markdown.
    Questions { questions: Vec<Value>, detail: Option<Text> },
    /// The panel shows these words above the call's `command` argument, and offers to remember `always`.
    #[serde(untagged)]
    Approval { approval: Text, always: Option<ShownGrant> },
}

/// A grant as the page lists it, and hands it back.
#[derive(Debug, Serialize)]
pub(crate) struct ShownGrant {
    grant: Grant,
    words: Text,
}

impl From<Grant> for ShownGrant {
    fn from(grant: Grant) -> Self {
        Self { words: grant.words(), grant }
    }
}

/// `unsent` is what the person typed for a question that takes only its options.
pub(crate) fn ask(call: &Call, unsent: Option<String>, is_chinese: bool) -> Ask {
    let refusal = unsent.map(|typed| {
        text!(
            "Only one of the options can be the answer, so this was not sent. You can send it as a \
             message afterwards.\n{}\n\n",
            "回答只能是其中一个选项，因此下面的内容没有发送。你可以稍后把它作为消息发送。\n{}\n\n",
            markdown::block(&typed)
        )
    });
    match &call.action {
        Action::Questions(all) => {
            let mark = all.iter().all(|it| !it.takes_text).then(only_options);
            let detail = [refusal, mark].into_iter().flatten().reduce(std::ops::Add::add);
            Ask::Questions { questions: questions(all), detail }
        }
        Action::Confirm(it) => {
            let quoted = Text::lines(it.quoted.iter().cloned()).map(markdown::block);
            let detail = refusal.unwrap_or_default()
                + Text::lines([it.explanation.clone(), quoted, only_options()]);
            Ask::Questions { questions: vec![confirmation(it, is_chinese)], detail: Some(detail) }
        }
        _ => Ask::Approval {
            approval: wish(call)
                + call.file.as_ref().map(|it| caveats(call, it)).unwrap_or_default(),
            always: call.clearance.grant.clone().map(ShownGrant::from),
        },
    }
}

/// DSH gives every question a text box. Our page hides the box of one that has this very markup.
fn only_options() -> Text {
    text!("\n###### _**Pick one of these answers.**_", "\n###### _**请从以下回答中选择一个。**_")
}

fn who(actor: &Actor) -> Text {
    match actor {
        Actor::Agent => text!("Antigravity", "Antigravity 智能体"),
        Actor::Subagent(Some(role)) => text!("The subagent “{role}”", "子智能体“{role}”"),
        Actor::Subagent(None) => text!("A subagent", "一个子智能体"),
        Actor::Either => text!("Antigravity, or a subagent of it,", "Antigravity 或它的子智能体"),
    }
}

/// The file's name comes first, since a narrow panel may cut a long path off.
fn file(path: &str) -> Text {
    let path = Path::new(path);
    match path.file_name().zip(path.parent()) {
        Some((name, folder)) => {
            text!("{}, in {}", "{}（位于 {}）", name.display(), folder.display())
        }
        None => Text::verbatim(path.display().to_string()),
    }
}

fn wish(call: &Call) -> Text {
    let outside = text!("It runs outside DSH's sandbox.", "它在 DSH 的沙箱之外运行。");
    let Text { en, zh } = match &call.action {
        Action::Command { folder: Some(folder), .. } => {
            text!("run this command in {folder}.", "在 {folder} 中运行这条命令。")
                + why_it_asks(call, outside)
        }
        Action::Command { folder: None, .. } => {
            text!("run this command in the project's folder.", "在项目目录中运行这条命令。")
                + why_it_asks(call, outside)
        }
        Action::Edit(Edit { path, change, .. }) => {
            let (Text { en, zh }, before) =
                (file(path), call.file.as_ref().and_then(|it| it.before.as_deref()));
            match (change, before) {
                (Change::Write(_), Some("")) => text!("create {en}.", "创建 {zh}。"),
                (Change::Write(_), _) => {
                    text!("replace all that is in {en}.", "替换 {zh}的全部内容。")
                }
                (Change::Append(_), _) => {
                    text!("add to the end of {en}.", "在 {zh}的末尾追加内容。")
                }
                (Change::Replace(_), _) => text!("edit {en}.", "修改 {zh}。"),
            }
        }
        Action::Read { path } | Action::Image { path } => {
            let Text { en, zh } = file(path);
            text!("read {en}.", "读取 {zh}。")
        }
        Action::Search { .. } => text!("search the web for this.", "在网上搜索以下内容。"),
        Action::Mcp { server: Some(server), tool, .. } => {
            text!(
                "use the tool {tool} of the MCP server {server}.",
                "使用 MCP 服务器 {server} 的工具 {tool}。"
            ) + outside
        }
        Action::Mcp { server: None, tool, .. } => {
            text!(
                "use {tool}, which names an MCP server and its tool.",
                "使用 {tool}（MCP 服务器名及其工具名）。"
            ) + outside
        }
        Action::Subagents(_) => text!("give this task to a subagent.", "把这项任务交给子智能体。"),
        Action::Timer { .. } => {
            text!("have its model called again later, by a timer.", "用定时器在稍后再次调用模型。")
        }
        other => {
            let Text { en, zh } = super::title(other);
            text!("use {en}.", "使用 {zh}。") + outside
        }
    };
    let Text { en: who_en, zh: who_zh } = who(&call.actor);
    Text { en: format!("{who_en} wants to {en}"), zh: format!("{who_zh}想{zh}") }
}

fn why_it_asks(command: &Call, outside: Text) -> Text {
    match command.clearance.ruling.as_ref().and_then(|ruling| ruling.question.as_ref()) {
        None | Some(Reason::Access) => outside,
        Some(Reason::Denied) => text!(
            "The sandbox denied it a write, or something else that it needs. If you allow it, it runs \
             outside DSH's sandbox.",
            "沙箱拒绝了它的写入，或它需要的其他东西。如果你允许，它将在 DSH 的沙箱之外运行。"
        ),
        Some(Reason::Hindrance(doubt @ (Hindrance::Unproven | Hindrance::Unaccounted))) => {
            text!("It may run outside DSH's sandbox.", "它可能在 DSH 的沙箱之外运行。")
                + doubt.words()
        }
        Some(Reason::Hindrance(hindrance)) => outside + hindrance.words(),
    }
}

fn caveats(call: &Call, file: &FileFacts) -> Text {
    let is_guess = matches!(call.action, Action::Edit(_)) && file.preview.is_none();
    let caveats = [
        file.leads_to
            .as_ref()
            .map(|real| text!("A link leads from there to {real}.", "那里的链接指向 {real}。")),
        file.is_hard_linked.then(|| {
            text!(
                "The file is a hard link, so it also changes under its other names, which may lie \
                 outside the project.",
                "这个文件是硬链接，它的其他名字下的内容也会改变，而那些名字可能在项目之外。"
            )
        }),
        file.has_other_encoding.then(|| {
            text!(
                "The file is not plain UTF-8, and the agent will rewrite its encoding: a BOM is \
                 dropped, and other text may be garbled.",
                "这个文件不是纯 UTF-8，智能体会改写它的编码：BOM 会被去掉，其他文字可能变成乱码。"
            )
        }),
        is_guess.then(|| {
            text!(
                "This is the change as it was asked for, since it could not be tried on the file.",
                "这是智能体所请求的修改，因为无法在文件上预演它。"
            )
        }),
    ];
    caveats.into_iter().flatten().fold(Text::default(), std::ops::Add::add)
}
