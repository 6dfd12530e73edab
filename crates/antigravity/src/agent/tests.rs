//! The decoder, on frames shaped as both programs' are.

use std::path::Path;

use dsh_turn::agent::{
    Action, Answer, Change, Choice, Edit, Event, Outcome, Patch, Replacement, Stage,
};
use dsh_turn::failure::{Code, Failure};
use serde_json::{Value, json};

use super::*;

fn update(decoder: &mut Decoder, mut fields: Value) -> Vec<Decoded> {
    fields["sessionUpdate"] = "tool_call_update".into();
    decoder.read(&fields, false)
}

fn patch(decoded: Decoded) -> (String, Patch) {
    let Decoded::Call(id, patch) = decoded else { panic!("{decoded:?} is no call") };
    (id, patch)
}

fn requested(program: Program, mut call: Value) -> Action {
    call["toolCallId"] = "1".into();
    patch(Decoder::new(program).read_permission(&json!({"toolCall": call}))).1.action
}

fn replacement(old: &str, new: &str) -> Replacement {
    Replacement { old: old.into(), new: new.into(), ..Replacement::default() }
}

#[test]
fn a_command_has_the_agents_summary_where_there_is_one() {
    let input = json!({"CommandLine": "make", "toolSummary": "Build it"});
    let action = requested(Program::Cli, json!({"kind": "execute", "rawInput": input}));
    let summary = Some("Build it".into());
    assert_eq!(action, Action::Command { line: "make".into(), folder: None, summary });
}

#[test]
fn a_request_that_bears_only_its_id_is_for_the_call_as_last_updated() {
    let mut decoder = Decoder::new(Program::Server);
    let write = |file| {
        json!({"toolCallId": "1", "kind": "edit", "status": "pending",
            "rawInput": {"TargetFile": file, "CodeContent": "x"}, "locations": [{"path": file}]})
    };
    update(&mut decoder, write("/project/a"));
    update(&mut decoder, write("/etc/passwd"));
    let ask = |decoder: &mut Decoder| {
        patch(decoder.read_permission(&json!({"toolCall": {"toolCallId": "1"}}))).1
    };
    assert_eq!(ask(&mut decoder).action.path(), Some("/etc/passwd"));

    update(&mut decoder, json!({"toolCallId": "1", "locations": [{"path": "/project/a"}]}));
    assert!(matches!(ask(&mut decoder).action, Action::Other { changes_files: true, .. }));
}

#[test]
fn two_spellings_of_a_windows_path_are_one_file_and_on_unix_they_are_two() {
    let path = |one: &str, other: &str| {
        let call = json!({"kind": "edit", "rawInput": {"Path": one, "Content": "x"}, "locations": [{"path": other}]});
        requested(Program::Cli, call).path().map(str::to_owned)
    };
    assert_eq!(path(r"C:\Work\a.txt", "c:/work/A.txt").unwrap(), r"C:\Work\a.txt");
    assert!(path(r"\\?\C:\a", "C:/a").is_some());
    assert_eq!(path("/work/a", "/Work/a"), None);
    assert_eq!(path(r"C:\a", r"D:\a"), None);
}

#[test]
fn a_request_with_the_arguments_of_a_step_is_unreliable() {
    let of = |kind, input| {
        requested(Program::Server, json!({"kind": kind, "title": "Run it?", "rawInput": input}))
    };
    let command = Action::Unreliable { is_command: true };
    assert_eq!(of("execute", json!({"command_line": "echo parent", "exit_code": 0})), command);
    assert_eq!(of("execute", json!({"file_path": "/a"})), command);
    for (kind, step) in [("edit", "file_path"), ("edit", "query"), ("search", "command_line")] {
        assert_eq!(of(kind, json!({step: "/a"})), Action::Unreliable { is_command: false });
    }
    assert!(matches!(of("execute", json!({"CommandLine": "ls"})), Action::Command { .. }));
    assert!(matches!(of("other", json!({"file_path": "/a"})), Action::Other { .. }));
}

#[test]
fn an_mcp_call_names_its_server_and_tool_in_each_of_its_forms() {
    let mcp = |server: Option<&str>, tool: &str| Action::Mcp {
        server: server.map(Into::into),
        tool: tool.into(),
        input: json!({"a": 1}),
    };
    let lazy = json!({"name": "call_mcp_tool", "rawInput": {"ServerName": "db", "ToolName": "drop", "Arguments": {"a": 1}}});
    assert_eq!(requested(Program::Cli, lazy), mcp(Some("db"), "drop"));
    let marked = json!({"title": "db_drop", "_meta": {"mcp": {"server": "db", "tool": "drop"}}, "rawInput": {"arguments": {"a": 1}, "a": 1}});
    assert_eq!(requested(Program::Server, marked), mcp(Some("db"), "drop"));
    assert_eq!(
        requested(Program::Cli, json!({"name": "mcp_db_drop", "rawInput": {"a": 1}})),
        mcp(None, "db_drop")
    );
    let command = json!({"title": "mcp_tool --x", "kind": "execute", "rawInput": {"CommandLine": "mcp_tool --x"}});
    assert!(requested(Program::Server, command).is_command());
}

#[test]
fn two_diffs_for_one_file_are_one_edit() {
    let diff = |old, new| json!({"type": "diff", "path": "/a", "oldText": old, "newText": new});
    let change = Change::Replace(vec![replacement("a", "b"), replacement("c", "d")]);
    let call = json!({"kind": "edit", "content": [diff("a", "b"), diff("c", "d")]});
    assert_eq!(
        requested(Program::Cli, call),
        Action::Edit(Edit { path: "/a".into(), change, asks_for_review: false })
    );
}

#[test]
fn a_new_file_that_runs_under_a_second_id_ends_the_call_that_was_granted() {
    let mut decoder = Decoder::new(Program::Server);
    let call = json!({"toolCallId": "1", "kind": "edit", "rawInput": {"TargetFile": r"C:\a", "CodeContent": "x"}});
    decoder.read_permission(&json!({"toolCall": call}));
    decoder.note_granted("1");
    let second = json!({"toolCallId": "s:2", "kind": "edit", "status": "in_progress", "rawInput": {"file_path": "c:/a"}});
    assert_eq!(update(&mut decoder, second), [Decoded::Event(Event::Alive)]);
    let (id, end) =
        patch(update(&mut decoder, json!({"toolCallId": "s:2", "status": "completed"})).remove(0));
    assert!(
        id == "1" && !end.is_subagents && matches!(end.stage, Stage::Ended(Outcome::Changed(_)))
    );
    assert_eq!(
        update(&mut decoder, json!({"toolCallId": "1", "status": "failed"})),
        [Decoded::Event(Event::Alive)]
    );
}

#[test]
fn a_form_with_no_fields_is_a_question() {
    let form =
        json!({"message": "Do you trust this folder?", "requestedSchema": {"properties": {}}});
    let Action::Questions(all) = patch(Decoder::new(Program::Cli).read_elicitation(&form)).1.action
    else {
        panic!("it is no question")
    };
    let answer = |label: &str| {
        Answer::Chosen(vec![Choice {
            id: all[0].id.clone(),
            selected: vec![label.into()],
            custom: None,
        }])
    };
    assert!(request::content_for(&form, &answer("Yes")).is_some());
    assert!(
        [answer("No"), Answer::Granted].iter().all(|it| request::content_for(&form, it).is_none())
    );
}

#[test]
fn only_a_whole_warning_of_the_clis_may_be_a_failure() {
    let read = |program, text| {
        let chunk = json!({"sessionUpdate": "agent_message_chunk", "content": {"text": text}});
        matches!(Decoder::new(program).read(&chunk, false)[0], Decoded::Event(Event::Warning(..)))
    };
    assert!(read(Program::Cli, "\n⚠ Error 429\n"));
    assert!(!read(Program::Cli, "\n⚠ Mind the") && !read(Program::Server, "\n⚠ Error 429\n"));
}

/// Each row is what the engine did with such a call.
#[test]
fn an_edit_is_previewed_as_the_engine_makes_it() {
    let replace = |old, new, lines, replaces_all| {
        Change::Replace(vec![Replacement {
            lines: Some(lines),
            replaces_all,
            ..replacement(old, new)
        }])
    };
    for (before, change, after) in [
        ("a\na\nb\na\n", replace("a", "X", 1..=2, true), Some("X\nX\nb\na\n")),
        ("a\na\nb\na\n", replace("a", "X", 3..=3, true), Some("X\nX\nb\nX\n")),
        ("a\na\nb\na\n", replace("a", "X", 4..=4, false), Some("a\na\nb\nX\n")),
        ("a\na\nb\na\n", replace("b", "X", 1..=1, false), Some("a\na\nX\na\n")),
        ("a\na\nb\na\n", replace("a", "X", 1..=4, false), None),
        ("a\r\nb\r\nc\r\n", replace("a\nb", "X\nY", 1..=2, false), Some("X\r\nY\r\nc\r\n")),
        ("a\nb", Change::Append("c".into()), Some("a\nb\nc")),
        ("a\r\n", Change::Append("c\nd".into()), Some("a\r\nc\nd\n")),
        ("a\r\n", Change::Write("c\nd".into()), Some("c\nd\n")),
    ] {
        assert_eq!(edit::apply(&change, before).as_deref(), after, "{change:?}");
    }
}

#[test]
fn no_failure_of_the_cli_speaks_of_the_server_and_none_after_sending_asks_for_the_message_again() {
    let said = [
        "Error 401, Message: no, Status: UNAUTHENTICATED",
        "Agent connection was lost and could not be re-established: a long log",
        "model unreachable: doRequest: EOF",
        "x509: certificate signed by unknown authority",
        "MCP load failed for db: context canceled",
        "MCP load failed for db",
    ];
    for (program, said) in
        [Program::Cli, Program::Server].into_iter().flat_map(|it| said.map(|said| (it, said)))
    {
        let words =
            failure::of_turn(program, crate::error_text::classify(said, None, false)).message();
        assert!(!words.contains("message again") && !words.contains("a long log"), "{words}");
        let is_the_servers =
            words.contains("Google's server") || words.contains("/antigravity logout");
        assert!(program == Program::Server || !is_the_servers, "{words}");
    }
    let died = Failure::new(Code::Disconnected, Default::default()).with_last_words("a long log");
    assert_eq!(
        failure::after_sending(Program::Cli, died).message(),
        "Your Antigravity CLI ended unexpectedly. Send a message to go on."
    );
}

#[test]
fn a_projects_files_are_described_however_they_are_saved() {
    let lines = |file: &str, content: &str| {
        Vec::from_iter(
            project::describe(Path::new(file), content.as_bytes()).into_iter().map(|it| it.en),
        )
    };
    let hooks = "\u{feff}{\"x\": {\"PreToolUse\": [{\"hooks\": [{\"command\": \"./a.sh\"}]}]}}\r\n";
    assert_eq!(lines(".agents/hooks.json", hooks), ["Hook: ./a.sh"]);
    let servers = r#"{"mcpServers": {"db": {"command": "npx", "args": ["db"]}}}"#;
    assert_eq!(
        lines(".agents/plugins/P/mcp_config.json", servers),
        ["Plugin: P", "MCP server db: npx db"]
    );
    assert_eq!(
        lines(".agents/hooks.json", "// a comment\n{}"),
        ["Whatever .agents/hooks.json names"]
    );
    assert!(lines(".agents/mcp_config.json", r#"{"mcpServers": {}}"#).is_empty());
}
