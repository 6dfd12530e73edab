//! Reads an action and its outcome from the fields of an ACP tool call.

use dsh_turn::agent::{Action, Diff, Outcome};
use serde_json::{Value, json};

use crate::search::Found;

/// The CLI puts lines of its own before a command's output.
const OUTPUT_HEADING: &str = "Command output:\n";

/// The server asks its questions as calls with such an id.
pub(super) fn is_question(call: &Value) -> bool {
    call["toolCallId"].as_str().is_some_and(|id| id.starts_with("interaction_"))
}

pub(super) fn action(call: &Value) -> Action {
    let input = |names: &[&str]| names.iter().find_map(|name| text(&call["rawInput"][name]));
    let kind = call["kind"].as_str().unwrap_or_default();
    let known = match kind {
        _ if is_question(call) || call["name"] == "ask_question" => {
            Some(Action::Questions(Vec::new()))
        }
        "read" => path(call).map(|path| Action::Read { path }),
        "edit" => diff(call).map(Action::Edit),
        "execute" => input(&["CommandLine", "command_line"])
            .filter(|line| !line.trim().is_empty())
            .map(|line| Action::Command { line, folder: input(&["Cwd", "working_dir"]) }),
        _ if name(call) == crate::search::TOOL => {
            input(&["query"]).map(|query| Action::Search { query })
        }
        _ => None,
    };
    known.unwrap_or_else(|| {
        let mut input = call["rawInput"].clone();
        if input.as_object().is_none_or(|fields| fields.is_empty()) && !call["content"].is_null() {
            input = json!({"content": call["content"]});
        }
        let changes_files =
            matches!(kind, "edit" | "delete" | "move") || diffs(call).next().is_some();
        Action::Other { name: name(call).to_owned(), input, changes_files }
    })
}

fn name(call: &Value) -> &str {
    let name = call["name"].as_str().or(crate::permission::titled_tool(call));
    name.or(call["kind"].as_str()).unwrap_or("?")
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn diffs(call: &Value) -> impl Iterator<Item = &Value> {
    items(&call["content"]).filter(|block| block["type"] == "diff")
}

/// The call's file, if all its fields name the same one. The access table trusts it.
pub(super) fn path(call: &Value) -> Option<String> {
    const NAMES: [&str; 5] = ["TargetFile", "Path", "AbsolutePath", "absolute_path", "file_path"];
    let blocks = items(&call["locations"]).chain(diffs(call)).map(|it| &it["path"]);
    let mut paths = NAMES.iter().map(|name| &call["rawInput"][name]).chain(blocks).filter_map(text);
    let first = paths.next()?;
    paths.all(|other| other == first).then_some(first)
}

fn diff(call: &Value) -> Option<Diff> {
    let (path, input) = (path(call)?, &call["rawInput"]);
    let (old, new) = match Vec::from_iter(diffs(call))[..] {
        [diff] => (&diff["oldText"], &diff["newText"]),
        [] if input["Target"].is_string() => (&input["Target"], &input["Replacement"]),
        _ => return None,
    };
    Some(Diff { path, old_text: text(old), new_text: text(new)? })
}

/// `end` is the update that says `completed` or `failed`.
pub(super) fn outcome(action: &Action, end: &Value) -> Outcome {
    let (output, blocks) = (&end["rawOutput"], || items(&end["content"]).map(|it| &it["content"]));
    let in_blocks: Vec<_> = blocks().filter_map(|block| block["text"].as_str()).collect();
    let said = match output {
        _ if !in_blocks.is_empty() => in_blocks.join("\n"),
        Value::Object(fields) if !fields.is_empty() => {
            text(&output["output"]).unwrap_or_else(|| format!("{output:#}"))
        }
        _ => text(output).unwrap_or_default(),
    };
    if let Some(code) = output["exitCode"].as_i64().or(output["exit_code"].as_i64()) {
        let of_cli = output["output"]
            .as_str()
            .map(|all| all.split_once(OUTPUT_HEADING).map_or(all, |it| it.1));
        let printed = output["combinedOutput"].as_str().or(of_cli).unwrap_or_default();
        return Outcome::Exited { code, output: printed.replace("\r\n", "\n") };
    }
    if end["status"] == "failed" {
        return Outcome::Failed(said);
    }
    match action {
        Action::Search { .. } => {
            let sources = Found::read(&said, usize::MAX).sources.into_iter();
            Outcome::Found { sources: sources.map(|it| (it.title, it.url)).collect(), text: said }
        }
        Action::Edit(asked) => {
            let told = diffs(end).next().and_then(|_| diff(end));
            Outcome::Changed(told.unwrap_or_else(|| asked.clone()))
        }
        _ => Outcome::Done(said),
    }
}

/// The pictures in a call's last update, which get cards of their own.
pub(super) fn images(end: &Value) -> impl Iterator<Item = (Action, Outcome)> {
    let blocks = items(&end["content"]).map(|it| &it["content"]).filter(|it| it["type"] == "image");
    blocks.filter_map(|block| {
        let path = text(&end["rawOutput"]["imagePath"]).unwrap_or_else(|| "image".to_owned());
        let (base64, media_type) = (text(&block["data"])?, text(&block["mimeType"])?);
        Some((Action::Image { path }, Outcome::Image { base64, media_type }))
    })
}
