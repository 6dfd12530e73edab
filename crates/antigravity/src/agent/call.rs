//! Reads an action and its outcome from the fields of an ACP tool call.

use dsh_turn::agent::{
    Action, Change, Diff, Edit, Outcome, Replacement, Subagent, Todo, TodoStatus,
};
use serde_json::{Value, json};

use crate::search::Found;

/// The CLI puts lines of its own before a command's output.
const OUTPUT_HEADING: &str = "Command output:\n";
/// The names under which a model's call gives its file.
const PATH_NAMES: [&str; 3] = ["TargetFile", "Path", "AbsolutePath"];
/// The same in a step that the engine has begun.
const STEP_PATH_NAMES: [&str; 2] = ["absolute_path", "file_path"];

/// The server asks its questions as calls with such an id.
pub(super) fn is_question(call: &Value) -> bool {
    call["toolCallId"].as_str().is_some_and(|id| id.starts_with("interaction_"))
}

pub(super) fn action(call: &Value) -> Action {
    let known = match (call["kind"].as_str().unwrap_or_default(), name(call)) {
        _ if is_question(call) || call["name"] == "ask_question" => {
            Some(Action::Questions(Vec::new()))
        }
        _ if is_mcp(call) => Some(mcp(call)),
        ("read", _) => path(call).map(|path| Action::Read { path }),
        ("edit", _) => edit(call).map(Action::Edit),
        ("execute", _) => command(&call["rawInput"]),
        (_, crate::search::TOOL) => {
            text(&call["rawInput"]["query"]).map(|query| Action::Search { query })
        }
        (_, "invoke_subagent" | "start_subagent") => subagents(&call["rawInput"]),
        (_, "update_steps") => todos(&call["rawInput"]),
        (_, "schedule") => Some(timer(&call["rawInput"])),
        _ => None,
    };
    known.unwrap_or_else(|| other(call))
}

/// The action that a request is for. The engine can give a subagent's request the arguments of its
/// parent's step with the same number. Those have the names of a step, which no request has otherwise.
pub(super) fn requested_action(call: &Value) -> Action {
    let has_any = |names: &[&str]| names.iter().any(|name| !call["rawInput"][name].is_null());
    let is_of_a_step = has_any(&["command_line", "working_dir"]) || has_any(&STEP_PATH_NAMES);
    let unreliable = Action::Unreliable { is_command: false };
    match call["kind"].as_str() {
        _ if name(call) == "call_mcp_tool" && is_of_a_step => unreliable,
        // Any other MCP call has its tool's arguments, under any name.
        _ if is_mcp(call) => mcp(call),
        Some("execute") if !has_any(&["CommandLine"]) => Action::Unreliable { is_command: true },
        Some("execute") => action(call),
        // An MCP call can come with no mark, and `file_path` is a common argument.
        Some("other") if !has_any(&["command_line"]) => action_to_ask_about(call),
        _ if is_of_a_step && !has_any(&PATH_NAMES) => unreliable,
        Some("edit") if named_paths(call).next().is_none() && has_any(&["query", "url"]) => {
            unreliable
        }
        _ => action_to_ask_about(call),
    }
}

fn action_to_ask_about(call: &Value) -> Action {
    match action(call) {
        // This asks only whether it may ask. The question itself comes later.
        Action::Questions(_) => other(call),
        action => action,
    }
}

fn other(call: &Value) -> Action {
    let mut input = call["rawInput"].clone();
    if input.as_object().is_none_or(|fields| fields.is_empty()) && !call["content"].is_null() {
        input = json!({"content": call["content"]});
    }
    let changes_files = matches!(call["kind"].as_str(), Some("edit" | "delete" | "move"))
        || diffs(call).next().is_some();
    Action::Other { name: name(call).to_owned(), input, changes_files }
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

fn command(input: &Value) -> Option<Action> {
    let field = |names: &[&str]| {
        names.iter().filter_map(|name| text(&input[name])).find(|it| !it.trim().is_empty())
    };
    Some(Action::Command {
        line: field(&["CommandLine", "command_line"])?,
        folder: field(&["Cwd", "working_dir"]),
        summary: field(&["toolSummary"]),
    })
}

/// A command's title is its line, which may begin as a tool's name does.
fn is_mcp(call: &Value) -> bool {
    let has_its_name = name(call) == "call_mcp_tool" || name(call).starts_with("mcp_");
    call["_meta"]["mcp"].is_object() || has_its_name && call["kind"] != "execute"
}

fn mcp(call: &Value) -> Action {
    let (input, meta) = (&call["rawInput"], &call["_meta"]["mcp"]);
    let (server, tool, input) = match name(call) {
        _ if meta.is_object() => {
            (&meta["server"], &meta["tool"], input.get("arguments").unwrap_or(input))
        }
        "call_mcp_tool" => (&input["ServerName"], &input["ToolName"], &input["Arguments"]),
        joined => (&Value::Null, &json!(joined.trim_start_matches("mcp_")), input),
    };
    Action::Mcp {
        server: text(server),
        tool: text(tool).unwrap_or("?".into()),
        input: input.clone(),
    }
}

/// The server lists several in one call, and the CLI has one.
fn subagents(input: &Value) -> Option<Action> {
    let listed = input["Subagents"].as_array().map_or(std::slice::from_ref(input), Vec::as_slice);
    let subagent = |it: &Value| {
        let role = text(&it["Role"]).or(text(&it["TypeName"])).unwrap_or("?".into());
        Some(Subagent { role, task: text(&it["Prompt"])? })
    };
    listed.iter().map(subagent).collect::<Option<_>>().map(Action::Subagents)
}

fn todos(input: &Value) -> Option<Action> {
    let todo = |step: &Value| {
        let status = match step["status"].as_str() {
            Some("done" | "completed") => TodoStatus::Completed,
            Some("in_progress") => TodoStatus::InProgress,
            _ => TodoStatus::Pending,
        };
        Some(Todo { content: text(&step["title"])?, status })
    };
    input["steps"].as_array()?.iter().map(todo).collect::<Option<_>>().map(Action::Todos)
}

fn timer(input: &Value) -> Action {
    Action::Timer {
        task: text(&input["Prompt"]).unwrap_or_default(),
        is_standing: input["IsDaemon"] == true,
        input: input.clone(),
    }
}

fn named_paths(call: &Value) -> impl Iterator<Item = &str> {
    let named = PATH_NAMES.iter().chain(&STEP_PATH_NAMES).map(|name| &call["rawInput"][name]);
    let of_blocks = items(&call["locations"]).chain(diffs(call)).map(|it| &it["path"]);
    named.chain(of_blocks).filter_map(Value::as_str)
}

/// The call's file, if all its fields name the same one. The access table trusts it.
pub(super) fn path(call: &Value) -> Option<String> {
    let mut paths = named_paths(call).map(as_the_engine_reads);
    let first = paths.next()?;
    paths.all(|other| is_same_file(&other, &first)).then_some(first)
}

/// On Unix too the engine takes a file URL and either slash, and it drops `..` with no regard to links.
fn as_the_engine_reads(path: &str) -> String {
    let path = match path.strip_prefix("file://") {
        Some(encoded) => percent_encoding::percent_decode_str(encoded).decode_utf8_lossy(),
        None => path.into(),
    };
    if !path.starts_with('/') || path.starts_with("//?/") {
        return path.into();
    }
    let mut names = Vec::new();
    for name in path.split(['/', '\\']) {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            name => names.push(name),
        }
    }
    format!("/{}", names.join("/"))
}

/// Another version of the engine may take such a path for another file, so it is shown as it came.
fn is_ambiguous(path: &str) -> bool {
    let is_url = path.starts_with("file://");
    is_url && path.contains('%')
        || (is_url || path.starts_with('/')) && (path.contains('\\') || path.contains("/../"))
}

/// Windows takes either slash and either case, and the engine uses all of them.
pub(super) fn is_same_file(one: &str, other: &str) -> bool {
    let on_windows = |path: &str| {
        let path = path.replace('\\', "/").to_lowercase();
        let path = path.strip_prefix("//?/").unwrap_or(&path);
        matches!(path.as_bytes(), [b'a'..=b'z', b':', b'/', ..]).then(|| path.to_owned())
    };
    one == other || on_windows(one).is_some_and(|one| Some(one) == on_windows(other))
}

fn edit(call: &Value) -> Option<Edit> {
    let input = &call["rawInput"];
    let replacement = |it: &Value| {
        let number = |name| it[name].as_u64().map(|number| number as usize);
        Some(Replacement {
            old: text(&it["TargetContent"]).or(text(&it["Target"]))?,
            new: text(&it["ReplacementContent"]).or(text(&it["Replacement"]))?,
            lines: number("StartLine").zip(number("EndLine")).map(|(first, last)| first..=last),
            replaces_all: it["AllowMultiple"] == true,
        })
    };
    let of_diff = |it: &Value| {
        let (old, new) = (text(&it["oldText"])?, text(&it["newText"])?);
        Some(Replacement { old, new, ..Replacement::default() })
    };
    let whole = text(&input["CodeContent"]).or(text(&input["Content"]));
    // The engine ignores the arguments of the other tools, and no field says for sure which this is.
    let kinds =
        [whole.is_some(), replacement(input).is_some(), input["ReplacementChunks"].is_array()];
    if kinds.into_iter().filter(|it| *it).count() > 1 || named_paths(call).any(is_ambiguous) {
        return None;
    }
    let change = match (whole, &Vec::from_iter(diffs(call))[..]) {
        (Some(text), _) if input["Append"] == true => Change::Append(text),
        (Some(text), _) => Change::Write(text),
        _ if replacement(input).is_some() => Change::Replace(Vec::from_iter(replacement(input))),
        _ if input["ReplacementChunks"].is_array() => Change::Replace(
            items(&input["ReplacementChunks"]).map(replacement).collect::<Option<_>>()?,
        ),
        (None, []) => return None,
        (None, [only]) if only["oldText"].is_null() => Change::Write(text(&only["newText"])?),
        (None, all) => Change::Replace(all.iter().copied().map(of_diff).collect::<Option<_>>()?),
    };
    let asks_for_review = input["ArtifactMetadata"]["RequestFeedback"] == true;
    Some(Edit { path: path(call)?, change, asks_for_review })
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
        Action::Edit(asked) if diffs(end).next().is_none() => Outcome::Changed(asked.as_asked()),
        Action::Edit(_) => {
            let side = |diff: &Value, name| text(&diff[name]).unwrap_or_default();
            let told =
                diffs(end).map(|it| Diff::between(&side(it, "oldText"), &side(it, "newText")));
            Outcome::Changed(told.collect())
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
