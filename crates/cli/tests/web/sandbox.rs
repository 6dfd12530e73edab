//! The agent's commands from end to end: Chromium, real DSH with its sandbox, and Google's real engine.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::json;
use tempfile::TempDir;
use testkit::dsh::Dsh;
use testkit::engine::{Engine, Reply};
use testkit::{Shape, assert_says};

use crate::browser::{Browser, PHONE, WIDE};
use crate::ui::{button, field};

const APPROVAL: &str = r#"role=group[name="Approval details"]"#;

#[test]
fn a_bug_is_fixed_with_no_click_and_only_the_person_lets_a_command_out_of_the_sandbox() {
    let replies = Arc::<Mutex<VecDeque<Reply>>>::default();
    let script = Arc::clone(&replies);
    let engine = Engine::new(Shape::V1_5_2, move |request| {
        // A model call that a message cancels must not use up a reply.
        let is_cancelled = request.new_result().is_some_and(|it| it.contains("Denied by user"));
        let next = (!is_cancelled).then(|| script.lock().unwrap().pop_front());
        next.flatten().unwrap_or_else(Reply::hang)
    });
    let dsh =
        Dsh::new().with_server(engine.command()).with_settings(json!({"cancelGraceMs": 10_000}));
    let web = dsh.web();
    let mut page = Browser::visit(&dsh, &web);
    page.click(&button("Standard mode"));
    page.click("text=Antigravity agent");
    page.see(&button("Antigravity agent"));

    let project = &web.workspace;
    let run = |line: &str| Reply::run_command(line, project);
    let edit = |file: &str, old, new| Reply::replace_in_file(&project.join(file), old, new);
    let begin = |page: &mut Browser, words: &str, calls: Vec<Reply>, answer: &str| {
        *replies.lock().unwrap() = calls.into_iter().chain([Reply::text(answer)]).collect();
        page.send(words);
    };

    begin(&mut page, "Look around", vec![run("ls")], "It is empty.");
    assert_says(&page.see(APPROVAL), &["Once one has, commands run in the sandbox"]);
    page.click(&button("Allow once"));
    page.see_text("It is empty.");

    fs_err::write(project.join("sum.sh"), "sum() { echo $(($1 - $2)); }\n").unwrap();
    let test = ". ./sum.sh; test $(sum 2 3) = 5";
    let commit = "git add . && git -c user.name=A -c user.email=a@a.test commit -qm Fix";
    // As in the benchmark, there are 25 actions, of which 13 are commands.
    let mut task = vec![run(test), edit("sum.sh", "$1 - $2", "$1 + $2")];
    let looks = ["ls", "cat sum.sh", "grep -rn sum .", "wc -l sum.sh"];
    task.extend(
        looks
            .iter()
            .cycle()
            .take(8)
            .flat_map(|line| [run(line), Reply::view_file(project.join("sum.sh"))]),
    );
    task.extend(
        ["a.md", "b.md", "c.md"].map(|name| Reply::write_file(&project.join(name), "A note.")),
    );
    task.extend([test, "git init -qb main", commit, "git log --format=%s > log"].map(run));
    assert_eq!(task.len(), 25);
    begin(&mut page, "Fix it", task, "Fixed.");
    page.see_text("Fixed.");
    assert_eq!(fs_err::read_to_string(project.join("log")).unwrap(), "Fix\n");

    let outside = TempDir::new_in("/var/tmp").unwrap();
    let file = outside.path().join("note");
    let write = format!("touch {}", file.display());
    begin(&mut page, "Leave a note", vec![run(&write); 3], "The note is there.");
    page.see(&format!("{APPROVAL} >> text={write}"));
    assert_says(&page.see(APPROVAL), &["The sandbox denied it a write"]);
    page.fill(&field("Or tell the agent what to do instead"), "Are you sure?");
    page.portray("sandbox-approval");
    page.click(&button("Reject and send"));
    engine.wait_for_request(|request| request.prompt().contains("Are you sure?"));
    page.see(&format!("{}:not([aria-disabled=true])", "button:text('Always allow')"));
    assert!(!file.exists());
    page.click(&button("Always allow"));
    page.see_text("The note is there.");
    assert!(file.exists());
    page.click(&button("Remembered: 1"));
    assert_says(&page.see("role=dialog"), &[&write, "outside the sandbox"]);
    page.click(&button("Withdraw"));
    page.see_text("Nothing is remembered");
    page.click(&format!("role=dialog >> {}", button("Close")));

    let rules = format!(".agents/{}rules.md", "a-folder-with-a-long-name/".repeat(8));
    fs_err::create_dir_all(project.join(&rules).parent().unwrap()).unwrap();
    fs_err::write(project.join(&rules), "Be brief.\n").unwrap();
    let server = "echo $((6 * 7)) requests served; sleep 981";
    begin(
        &mut page,
        "Serve it",
        vec![edit(&rules, "brief", "kind"), run(server)],
        "It is stopped.",
    );
    page.resize(PHONE);
    assert_says(&page.see(&format!("{APPROVAL} >> .agy-removed")), &["Be brief."]);
    assert_says(&page.see(&format!("{APPROVAL} >> .agy-added")), &["Be kind."]);
    assert_says(&page.see(APPROVAL), &["edit rules.md, in"]);
    page.see_whole(&format!("{APPROVAL} >> p"));
    page.resize(WIDE);
    page.portray("sandbox-diff");
    page.click(&button("Allow once"));
    page.click("role=button[name=/1 background job running/]");
    page.click("role=button[name=/^Show live output of echo/]");
    page.see_text("42 requests served");
    page.portray("sandbox-job");
    page.click("role=button[name=/^Stop task echo/]");
    page.click("role=button[name=/onfirm/]");
    page.see_text("It is stopped.");
    engine.wait_for_request(|request| request.count("The user stopped this command") > 0);

    page.open_settings("Antigravity");
    page.see_text("The agent's commands run in DSH's sandbox");
}
