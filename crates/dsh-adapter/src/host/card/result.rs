//! How a card closes.

use dsh_turn::agent::{Action, Call, Denial, Hunk, Outcome, Todo};
use dsh_turn::{Text, text};
use serde::Serialize;
use serde_json::{Value, json};

use super::document::{self, Review};

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CardResult {
    text: Text,
    is_error: bool,
    meta: Option<Value>,
    /// For the shim to store as an attachment.
    image: Option<Value>,
    /// For DSH's to-do panel.
    todos: Option<Vec<Todo>>,
    review: Option<Review>,
    /// DSH draws an unanswered question by this code of its error.
    code: Option<&'static str>,
}

pub(crate) fn result(call: Option<&Call>, outcome: Outcome) -> CardResult {
    let nothing = Action::Questions(Vec::new());
    let action = call.map_or(&nothing, |call| &call.action);
    let said = |text| CardResult { text, ..CardResult::default() };
    // In DSH's folded row, an error takes the place of the command or the file.
    let failed = |why: Text| {
        let subject = super::title(action)
            .map(|it| if it.is_empty() { it.into() } else { format!(" — {it}") });
        CardResult {
            is_error: true,
            ..said(Text { en: why.en + &subject.en, zh: why.zh + &subject.zh })
        }
    };
    let written = call.filter(|_| outcome.has_run());
    let mut result = match outcome {
        Outcome::Done(_) | Outcome::StillRunning if matches!(action, Action::Read { .. }) => {
            match call.and_then(document::read) {
                Some((text, meta)) => CardResult { meta: Some(meta), ..said(Text::verbatim(text)) },
                None => said(text!("The agent read this file.", "智能体读取了这个文件。")),
            }
        }
        Outcome::Done(text) => said(Text::verbatim(text)),
        Outcome::Changed(diff) => {
            let path = action.path().unwrap_or_default();
            let hunk = |it: &Hunk| json!({"path": path, "oldText": it.old_text(), "newText": it.new_text()});
            let diffs = Vec::from_iter(diff.hunks.iter().map(hunk));
            CardResult { meta: Some(json!({"diffs": diffs})), ..said(Text::verbatim(path)) }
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
        Outcome::StillRunning => {
            said(text!("It went on in the background.", "它已转到后台继续运行。"))
        }
        Outcome::Postponed => {
            said(text!("This was put off to a later card.", "这一项已推迟到后面的卡片。"))
        }
        Outcome::Failed(why) if why.trim().is_empty() => failed(text!("It failed.", "执行失败。")),
        Outcome::Failed(why) => failed(Text::verbatim(why)),
        Outcome::Refused => failed(text!("You refused it.", "你拒绝了这个操作。")),
        Outcome::Denied(why) => failed(denial(why)),
        Outcome::Unanswered | Outcome::NeverRan if action.is_question() => CardResult {
            code: Some("ASK_CANCELLED"),
            ..failed(text!("It was not answered.", "没有回答。"))
        },
        Outcome::Unanswered => {
            failed(text!("Nobody answered, so it was not allowed.", "没有人回应，因此未获允许。"))
        }
        Outcome::NeverRan => failed(text!("It never ran.", "它没有运行。")),
        Outcome::Stopped if action.starts_work() => {
            failed(text!("It was stopped, if it had not finished.", "如果它尚未完成，则已被停止。"))
        }
        Outcome::Stopped => failed(text!("It was stopped while it ran.", "它在运行中被停止。")),
        Outcome::Unknown => {
            failed(text!("The agent did not say how this ended.", "智能体没有说明这个操作的结果。"))
        }
    };
    (result.todos, result.review) =
        (written.and_then(document::todos), written.and_then(document::review));
    if let (Action::Subagents(all), false) = (action, result.is_error) {
        result.text = Text::lines([Text::verbatim(super::tasks(all)), result.text]);
    }
    if call.is_some_and(|call| call.ran_unasked) {
        // Only an error shows in the folded row.
        let mark = text!("It ran without asking.", "它未经询问就运行了。");
        result = match action {
            Action::Command { .. } => {
                let CardResult { text, .. } = failed(mark);
                CardResult { text: Text::lines([text, result.text]), is_error: true, ..result }
            }
            _ => CardResult { text: mark + result.text, ..result },
        };
    }
    result
}

fn denial(why: Denial) -> Text {
    match why {
        Denial::ReadOnly => {
            text!("Denied, because DSH is in Read Only.", "DSH 处于只读模式，因此已拒绝。")
        }
        Denial::Credentials => {
            text!(
                "Denied, because the file holds a sign-in or a key.",
                "这个文件存有登录凭据或密钥，因此已拒绝。"
            )
        }
        Denial::Unreliable => text!(
            "Denied, because Google's engine did not say what would really run. Have the agent do \
             this itself.",
            "Google 的引擎没有说明实际会执行什么，因此已拒绝。请让智能体自己来做这件事。"
        ),
    }
}
