//! The agent's actions as calls of DSH's own tools, since DSH picks a card by the tool's name.

use dsh_turn::agent::{Action, Diff, Outcome, Question};
use dsh_turn::history::ToolCall;
use dsh_turn::{Text, text};
use serde::Serialize;
use serde_json::{Value, json};

/// What the shim puts to the person.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Ask {
    /// DSH shows these words above the call's `command` argument.
    Approval(Text),
    Questions {
        questions: Vec<Value>,
        detail: Option<Text>,
    },
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CardResult {
    text: Text,
    is_error: bool,
    meta: Option<Value>,
    /// For the shim to store as an attachment.
    image: Option<Value>,
}

pub(crate) fn call(id: String, action: &Action, is_chinese: bool) -> ToolCall {
    let (name, arguments) = match action {
        Action::Read { path } => ("read", json!({"file_path": path})),
        Action::Image { path } => ("read_image", json!({"file_path": path})),
        Action::Edit(diff @ Diff { path, old_text: Some(old), new_text }) => (
            "edit",
            json!({"file_path": path, "old_string": old, "new_string": new_text, "command": lines_of(diff)}),
        ),
        Action::Edit(diff @ Diff { path, old_text: None, new_text }) => {
            ("write", json!({"file_path": path, "content": new_text, "command": lines_of(diff)}))
        }
        Action::Command { line, folder } => {
            let mut arguments = json!({"command": line, "description": line.trim()});
            if let Some(folder) = folder {
                arguments["workdir"] = json!(folder);
            }
            ("bash", arguments)
        }
        Action::Search { query } => ("web_search", json!({"queries": [query], "command": query})),
        Action::Questions(all) => ("ask_user_question", json!({"questions": questions(all)})),
        Action::Notice(Text { en, zh }) => {
            ("antigravity", json!({"description": if is_chinese { zh } else { en }}))
        }
        Action::Other { name, input, .. } => {
            ("antigravity", json!({"description": name, "command": fields_of(input)}))
        }
    };
    ToolCall { id, name: name.to_owned(), arguments: arguments.to_string() }
}

fn lines_of(Diff { old_text, new_text, .. }: &Diff) -> String {
    let removed = old_text.iter().flat_map(|text| text.lines()).map(|line| format!("- {line}"));
    removed.chain(new_text.lines().map(|line| format!("+ {line}"))).collect::<Vec<_>>().join("\n")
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
        json!({"id": id, "question": text, "options": options, "multiSelect": takes_several})
    };
    all.iter().map(question).collect()
}

pub(crate) fn ask(action: &Action, unsent: Option<String>) -> Ask {
    let outside = text!("It runs outside DSH's sandbox.", "它在 DSH 的沙箱之外运行。");
    Ask::Approval(match action {
        Action::Questions(all) => {
            let detail = unsent.map(|typed| {
                // Indented, it is shown as it is and not as Markdown.
                let typed: String = typed.lines().map(|line| format!("\n    {line}")).collect();
                text!(
                    "Google's server takes only one of these options, so this was not sent. You can \
                     send it as a message afterwards.\n{typed}",
                    "Google 的服务端只接受这些选项之一，因此下面的内容没有发送。你可以稍后把它作为消息发送。\n{typed}"
                )
            });
            return Ask::Questions { questions: questions(all), detail };
        }
        Action::Command { folder: Some(folder), .. } => {
            text!(
                "Antigravity wants to run this command in {folder}.",
                "Antigravity 想在 {folder} 中运行这条命令。"
            ) + outside
        }
        Action::Command { folder: None, .. } => {
            text!(
                "Antigravity wants to run this command in the project's folder.",
                "Antigravity 想在项目目录中运行这条命令。"
            ) + outside
        }
        Action::Edit(Diff { path, old_text: Some(_), .. }) => {
            text!(
                "Antigravity wants to make this edit to {path}.",
                "Antigravity 想对 {path} 做如下修改。"
            )
        }
        Action::Edit(Diff { path, old_text: None, .. }) => text!(
            "Antigravity wants to write {path} whole, replacing whatever it holds.",
            "Antigravity 想写入整个 {path}，原有内容会被替换。"
        ),
        Action::Read { path } | Action::Image { path } => {
            text!("Antigravity wants to read {path}.", "Antigravity 想读取 {path}。")
        }
        Action::Search { .. } => text!(
            "Antigravity wants to search the web for this.",
            "Antigravity 想在网上搜索以下内容。"
        ),
        Action::Other { name, .. } => {
            text!("Antigravity wants to use {name}.", "Antigravity 想使用 {name}。") + outside
        }
        Action::Notice(text) => text.clone(),
    })
}

pub(crate) fn result(action: &Action, outcome: Outcome) -> CardResult {
    let said = |text| CardResult { text, ..CardResult::default() };
    // In DSH's folded row, an error takes the place of the command or the file.
    let subject = match action {
        Action::Command { line: it, .. }
        | Action::Edit(Diff { path: it, .. })
        | Action::Read { path: it }
        | Action::Search { query: it }
        | Action::Other { name: it, .. } => format!(" — {it}"),
        _ => String::new(),
    };
    let failed =
        |why: Text| CardResult { is_error: true, ..said(why.map(|why| format!("{why}{subject}"))) };
    match outcome {
        Outcome::Done(_) | Outcome::StillRunning if matches!(action, Action::Read { .. }) => {
            said(text!("The agent does not pass on what it read.", "智能体不会转述它读到的内容。"))
        }
        Outcome::Done(text) => said(Text::verbatim(text)),
        Outcome::Changed(diff) => {
            let text = Text::verbatim(&diff.path);
            CardResult { meta: Some(json!({"diffs": [diff]})), ..said(text) }
        }
        Outcome::Exited { code, output } => {
            said(Text::verbatim(format!("{}\n[exit code: {code}]", output.trim_end_matches('\n'))))
        }
        Outcome::Found { text, sources } => {
            let sources: Vec<_> =
                sources.iter().map(|(title, url)| json!({"title": title, "url": url})).collect();
            let answer = text.rsplit_once("Sources:").map_or(&*text, |(answer, _)| answer).trim();
            let meta = json!({"sources": sources, "truncated": false, "answer": answer});
            CardResult { meta: Some(meta), ..said(Text::verbatim(text)) }
        }
        Outcome::Image { base64, media_type } => {
            let path = if let Action::Image { path } = action { path } else { "" };
            let envelope = format!(
                "<path>{path}</path>\n<type>image</type>\n<content>\n{media_type}\n</content>"
            );
            let image = Some(json!({"base64": base64, "mediaType": media_type}));
            CardResult {
                meta: Some(json!({"path": path})),
                image,
                ..said(Text::verbatim(envelope))
            }
        }
        Outcome::Answered(choices) => said(Text::verbatim(json!({"answers": choices}).to_string())),
        Outcome::StillRunning => said(text!(
            "Still running. Another card will show how it ends.",
            "仍在运行。结束后会在另一张卡片中显示结果。"
        )),
        Outcome::Failed(why) if why.trim().is_empty() => failed(text!("It failed.", "执行失败。")),
        Outcome::Failed(why) => failed(Text::verbatim(why)),
        Outcome::Refused => failed(text!("You refused it.", "你拒绝了这个操作。")),
        Outcome::Denied => {
            failed(text!("Denied, because DSH is in Read Only.", "DSH 处于只读模式，因此已拒绝。"))
        }
        Outcome::Unanswered => {
            failed(text!("Nobody answered, so it was not allowed.", "没有人回应，因此未获允许。"))
        }
        Outcome::Unknown => {
            failed(text!("The agent did not say how this ended.", "智能体没有说明这个操作的结果。"))
        }
    }
}
