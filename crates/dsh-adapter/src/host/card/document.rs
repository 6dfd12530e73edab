//! The calls that DSH shows as a document of its own: a to-do list, a plan, and a file that was read.

use std::path::Path;

use dsh_turn::agent::{Action, Call, Place, Todo};
use dsh_turn::{Text, text};
use serde::Serialize;
use serde_json::{Value, json};

use crate::host::links::{self, Links};

/// DSH's own `read` shows no more than this.
const MAX_LINES: usize = 2_000;
const MAX_BYTES: usize = 50_000;
const CHECKLIST: &str = "task.md";

/// What the shim puts to the person once the turn has ended.
#[derive(Debug, Serialize)]
pub(super) struct Review {
    plan: String,
    question: Text,
    approve: Text,
    /// What approving sends, as the person's message.
    message: Text,
}

/// The name and the new text of the artifact that the call writes.
fn artifact(call: &Call) -> Option<(&str, &str)> {
    let Action::Edit(edit) = &call.action else { return None };
    let file = call.file.as_ref().filter(|file| file.place == Place::Artifact)?;
    Some((Path::new(&edit.path).file_name()?.to_str()?, file.content.as_deref()?))
}

pub(super) fn todos(call: &Call) -> Option<Vec<Todo>> {
    let mut todos = match &call.action {
        Action::Todos(all) => all.clone(),
        _ => {
            let (_, list) = artifact(call).filter(|(name, _)| *name == CHECKLIST)?;
            Some(Todo::all_in(list)).filter(|all| !all.is_empty() && review(call).is_none())?
        }
    };
    todos.iter_mut().for_each(|todo| todo.content = links::take_out(&todo.content).0);
    Some(todos)
}

pub(super) fn review(call: &Call) -> Option<Review> {
    let asks = matches!(&call.action, Action::Edit(edit) if edit.asks_for_review);
    let (name, plan) = artifact(call).filter(|_| asks)?;
    Some(Review {
        plan: titled(plan, name),
        question: text!("Approve this plan?", "批准这个计划吗？"),
        approve: text!("Approve", "批准"),
        message: text!("I approve the plan. Go ahead.", "我批准这个计划，请开始执行。"),
    })
}

/// DSH keeps a plan's card only if the plan begins with a title.
fn titled(plan: &str, name: &str) -> String {
    let plan = Links::whole(plan);
    if plan.trim_start().starts_with("# ") { plan } else { format!("# {name}\n\n{plan}") }
}

/// The tool and its arguments, if the call is a list or a plan.
pub(super) fn call(call: &Call) -> Option<(&'static str, Value)> {
    if let Some(todos) = todos(call) {
        return Some(("todo_write", json!({"todos": todos})));
    }
    let plan = match &call.action {
        // Some models only announce their plan, and go on.
        Action::Other { name, input, .. } if name == "exit_plan_mode" => {
            titled(input["plan"].as_str()?, "Plan")
        }
        _ => review(call)?.plan,
    };
    Some(("exit_plan_mode", json!({"plan": plan})))
}

/// The text and the metadata of a read's card.
pub(super) fn read(call: &Call) -> Option<(String, Value)> {
    let (path, content) = (call.action.path()?, call.file.as_ref()?.content.as_deref()?);
    let content = content.trim_start_matches('\u{feff}');
    let mut bytes = 0;
    let fitting = content.lines().take(MAX_LINES).take_while(|line| {
        bytes += line.len();
        bytes <= MAX_BYTES
    });
    let lines =
        (1..).zip(fitting).map(|(number, text): (u32, _)| json!({"number": number, "text": text}));
    let (lines, total) = (Vec::from_iter(lines), content.lines().count());
    // DSH draws the card from the metadata, but only if the text has this frame.
    let count = lines.len();
    let text = format!(
        "<path>{path}</path>\n<type>file</type>\n<content>\n({count} of {total} lines)\n</content>"
    );
    let mut meta = json!({"path": path, "offset": 1, "lines": lines, "totalLines": total});
    if let Some(language) = Path::new(path).extension().and_then(|it| it.to_str()) {
        meta["lang"] = language.into();
    }
    Some((text, meta))
}
