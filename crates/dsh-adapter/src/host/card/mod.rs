//! The agent's actions as calls of DSH's own tools, since DSH picks a card by the tool's name.
//!
//! This file has a card's arguments, `ask` what the person is asked, and `result` how it closes.

mod ask;
mod document;
mod result;

use dsh_turn::agent::{
    Action, Actor, Call, Change, Confirmation, Diff, Edit, Hunk, Question, Subagent,
};
use dsh_turn::{Text, text};
use serde_json::{Value, json};

pub(crate) use self::ask::{Ask, ShownGrant, ask};
pub(crate) use self::result::result;
use super::links::{self, Links};

/// The tool and its arguments. DSH's approval panel shows the argument `command`, whichever tool it is.
pub(crate) fn call(call: &Call, is_chinese: bool) -> (&'static str, Value) {
    if let Some(document) = document::call(call) {
        return document;
    }
    let described = |title: Text| (owner(&call.actor) + title).in_language(is_chinese).to_owned();
    let plain = |title: Text, body: String| {
        ("antigravity", json!({"description": described(title), "command": body}))
    };
    match &call.action {
        Action::Read { path } => ("read", json!({"file_path": path})),
        Action::Image { path } => ("read_image", json!({"file_path": path})),
        Action::Edit(edit) => edit_call(edit, call),
        Action::Command { line, folder, summary } => {
            let mut arguments = json!({"command": line, "description": described(Text::verbatim(summary.as_deref().unwrap_or(line.trim())))});
            if let Some(folder) = folder {
                arguments["workdir"] = json!(folder);
            }
            ("bash", arguments)
        }
        Action::Search { query } => ("web_search", json!({"queries": [query], "command": query})),
        Action::Questions(all) => ("ask_user_question", json!({"questions": questions(all)})),
        Action::Confirm(it) => {
            ("ask_user_question", json!({"questions": [confirmation(it, is_chinese)]}))
        }
        Action::Subagents(all) => plain(title(&call.action), tasks(all)),
        Action::Mcp { input, .. } | Action::Timer { input, .. } | Action::Other { input, .. } => {
            plain(title(&call.action), fields_of(input))
        }
        Action::Unreliable { .. } | Action::Todos(_) => plain(title(&call.action), String::new()),
    }
}

/// What marks a card as a subagent's.
fn owner(actor: &Actor) -> Text {
    match actor {
        Actor::Subagent(Some(role)) => text!("Subagent “{role}”:", "子智能体“{role}”："),
        Actor::Subagent(None) => text!("Subagent:", "子智能体："),
        Actor::Agent | Actor::Either => Text::default(),
    }
}

fn tasks(all: &[Subagent]) -> String {
    Vec::from_iter(all.iter().map(|it| format!("{}: {}", it.role, it.task))).join("\n\n")
}

/// A paragraph with the files that a question links, if it links any.
pub(super) fn links_in_question(call: &Call) -> String {
    let Action::Questions(all) = &call.action else { return String::new() };
    let texts = all.iter().flat_map(|it| [&it.text].into_iter().chain(&it.options));
    let found = Vec::from_iter(texts.flat_map(|text| links::take_out(text).1));
    if found.is_empty() {
        String::new()
    } else {
        format!("\n\n{}", Links::whole(&found.join(" · ")))
    }
}

/// What a folded row calls the action.
pub(super) fn title(action: &Action) -> Text {
    match action {
        Action::Command { line: it, .. }
        | Action::Edit(Edit { path: it, .. })
        | Action::Read { path: it }
        | Action::Image { path: it }
        | Action::Search { query: it }
        | Action::Mcp { server: None, tool: it, .. }
        | Action::Other { name: it, .. } => Text::verbatim(it),
        Action::Mcp { server: Some(server), tool, .. } => {
            Text::verbatim(format!("{server}: {tool}"))
        }
        Action::Subagents(all) => {
            let roles = Vec::from_iter(all.iter().map(|it| it.role.as_str())).join(", ");
            text!("Subagent: {roles}", "子智能体：{roles}")
        }
        Action::Todos(_) => text!("The to-do list", "待办列表"),
        Action::Timer { task, .. } => text!("Timer: {task}", "定时器：{task}"),
        Action::Unreliable { is_command: true } => text!("A subagent's command", "子智能体的命令"),
        Action::Unreliable { is_command: false } => text!("A subagent's action", "子智能体的操作"),
        Action::Questions(_) | Action::Confirm(_) => Text::default(),
    }
}

/// The change that the file will get or, where that can't be told, the one that was asked for.
fn preview(edit: &Edit, call: &Call) -> Diff {
    call.file.as_ref().and_then(|file| file.preview.clone()).unwrap_or_else(|| edit.as_asked())
}

fn edit_call(edit: &Edit, call: &Call) -> (&'static str, Value) {
    let (diff, path) = (preview(edit, call), &edit.path);
    let has_text =
        call.file.as_ref().and_then(|it| it.before.as_deref()).is_some_and(|it| !it.is_empty());
    match &edit.change {
        Change::Write(content) if !has_text => {
            ("write", json!({"file_path": path, "content": content, "command": diff.unified()}))
        }
        _ => {
            let old = Vec::from_iter(diff.hunks.iter().filter_map(Hunk::old_text)).join("\n");
            let new = Vec::from_iter(diff.hunks.iter().map(Hunk::new_text)).join("\n");
            (
                "edit",
                json!({"file_path": path, "old_string": old, "new_string": new, "command": diff.unified()}),
            )
        }
    }
}

fn fields_of(input: &Value) -> String {
    let plain = |value: &Value| value.as_str().map_or_else(|| format!("{value:#}"), str::to_owned);
    match input {
        Value::Object(fields) => {
            Vec::from_iter(fields.iter().map(|(name, value)| format!("{name}: {}", plain(value))))
                .join("\n")
        }
        Value::Null => String::new(),
        other => plain(other),
    }
}

fn questions(all: &[Question]) -> Vec<Value> {
    let question = |Question { id, text, options, takes_several, .. }: &Question| {
        let options: Vec<_> = options.iter().map(|label| json!({"label": label})).collect();
        json!({"id": id, "question": links::take_out(text).0, "options": options, "multiSelect": takes_several})
    };
    all.iter().map(question).collect()
}

/// DSH's card starts on the first option, so that is the one which does no harm.
fn confirmation(Confirmation { question, yes, no, .. }: &Confirmation, is_chinese: bool) -> Value {
    let options = [no, yes].map(|label| json!({"label": label.in_language(is_chinese)}));
    json!({"id": "confirm", "question": question.in_language(is_chinese), "options": options})
}
