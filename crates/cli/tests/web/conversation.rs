//! One conversation from end to end: Chromium, real DSH, Google's real engine, a scripted model.

use std::collections::HashSet;

use serde_json::json;
use testkit::dsh::{Dsh, SHELL_TOOL};
use testkit::engine::{Engine, Gate, Reply, in_order};
use testkit::{Shape, assert_says};

use crate::browser::Browser;
use crate::ui::{DOCK, RESULT, STOP, button};

const TASK: &str = "Sum up notes.txt in summary.md, then delete the notes.";
const SUMMARY: &str = "Ship on Friday";
const REPORT: &str = "I wrote `summary.md`:\n\n\
    - **Release:** ship on Friday, once the Windows build is green.\n\
    - **Docs:** the quick start still needs its Chinese version.\n\n\
    You refused the deletion, so `notes.txt` is still there.";

/// A command that leaves the sandbox, which takes the user's approval.
fn needing_approval(command: &str, description: &str) -> Reply {
    let arguments = json!({
        "command": command,
        "description": description,
        "sandbox_permissions": "danger-full-access",
        "justification": description,
    });
    Reply::call(SHELL_TOOL, arguments)
}

#[test]
fn a_user_picks_a_model_approves_refuses_stops_and_asks_for_the_status() {
    let rest_of_sentence = Gate::default();
    let engine = Engine::new(
        Shape::V1_5_2,
        in_order([
            Reply::text("I'll read the notes")
                .then(Reply::wait(&rest_of_sentence))
                .then(Reply::text(" first."))
                .then(Reply::call("read", json!({"file_path": "notes.txt"}))),
            needing_approval(&format!("echo '{SUMMARY}' > summary.md"), "Write the summary"),
            needing_approval("rm notes.txt", "Delete the notes"),
            Reply::text(REPORT),
            Reply::text("Once upon a time").then(Reply::hang()),
            Reply::text("Here is the plan."),
        ]),
    )
    .with_titles(Reply::text("Summary of the notes"));
    let dsh = Dsh::new().with_server(engine.command());
    let web = dsh.web();
    let mut page = Browser::visit(&dsh, &web);
    fs_err::write(web.workspace.join("notes.txt"), "Ship on Friday. Translate the quick start.")
        .unwrap();

    // The start page shows no command's result, so it comes above the composer.
    page.send("/antigravity models");
    page.see(&format!("{DOCK} >> text=gemini-3.1-pro: Gemini 3.1 Pro"));
    page.portray("start-page-result");
    page.dismiss_dock();
    page.pick("Model", "Gemini 3.8 Flash");
    page.open_menu("Effort");
    assert_eq!(page.choices(), ["Low", "Medium", "High"]);
    page.choose("Low");

    page.send(TASK);
    assert_eq!(page.see_text("I'll read the notes"), "I'll read the notes");
    rest_of_sentence.open();
    page.see_text("I'll read the notes first.");
    for (what, decision) in [("Write the summary", "Allow once"), ("Delete the notes", "Reject")] {
        page.see(&format!(r#"role=group[name="Approval details"] >> text={what}"#));
        page.click(&button(decision));
    }
    page.see_text("is still there");
    assert_says(&fs_err::read_to_string(web.workspace.join("summary.md")).unwrap(), &[SUMMARY]);
    assert!(web.workspace.join("notes.txt").exists());
    let request = engine.last_request();
    assert_eq!((request.model(), &*request.effort()), ("gemini-3.8-flash", "low"));
    assert_says(request.results()[0], &["Translate the quick start"]);
    assert_says(request.results()[2], &["reject"]);

    page.click("role=button[name=/^Completed in/]");
    page.click("role=button[name=/^Ran commands/]");
    page.see_text("Summary of the notes");
    page.pick("Effort", "Medium");

    page.send("Tell a long story.");
    page.see_text("Once upon a time");
    page.click(STOP);
    page.see_text("Stopped");
    let request = engine.last_request();
    assert_eq!((request.model(), &*request.effort()), ("gemini-3.8-flash", "medium"));

    page.pick("Model", "Gemini 3.1 Pro");
    page.send("/plan Plan the release.");
    page.see_text("Here is the plan.");
    assert_eq!(engine.last_request().model(), "gemini-3.1-pro");
    assert_says(&engine.last_request().prompt().to_lowercase(), &["plan mode"]);
    assert_eq!(engine.received("session/cancel").len(), 1);
    assert_eq!(engine.last_request().count(TASK), 1);
    let prompts = engine.received("session/prompt");
    let sessions: HashSet<_> = prompts.iter().map(|prompt| &prompt["sessionId"]).collect();
    assert_eq!((prompts.len(), sessions.len()), (4, 2), "three turns in one, and the title's");

    page.send("/antigravity status");
    let status = page.see(&format!("{RESULT} >> text=Last turn >> xpath=../.."));
    page.portray("status-result");
    assert_says(&status, &["Last turn (extend)"]);
    assert_says(&status, &["Server version: 1.5.2"]);
    assert_says(&page.see("body"), &["Once upon a time"]);
    assert!(!page.see("body").to_lowercase().contains("cancelled"));

    drop((page, web));
    dsh.assert_no_processes();
}
