//! Agent mode from end to end: Chromium, real DSH, and Google's real engine with its own tools on,
//! or the simulated CLI.

use std::path::Path;

use serde_json::json;
use testkit::dsh::{Dsh, Signal, Web};
use testkit::engine::{Engine, Reply};
use testkit::sim::act::{self, Run};
use testkit::sim::{Model, Script, Sim, step};
use testkit::{PNG, Shape, assert_says};

use crate::browser::Browser;
use crate::ui::{DOCK, PILL, STOP, button};

const TASK: &str = "add() gets sums wrong. Fix it, add a test and run it.";
const APPROVAL: &str = r#"role=group[name="Approval details"]"#;
const BROKEN: &str = "export const add = (a, b) => a - b;\n";
const TEST: &str =
    "import { add } from './add.mjs';\nconsole.log(add(2, 3) === 5 ? '1 passed' : '1 failed');\n";
const REPORT: &str = "`add()` subtracted. I fixed it, and the new test in `add.test.mjs` passes. \
    You refused the clean-up, so `notes.txt` is still there.";
const PROMPTS: [&str; 4] =
    [TASK, "Ask me something.", "Wait for a long time.", "What did I ask first?"];

/// The person's part, which is the same on both programs. Returns the page after the restart.
fn work_with_the_agent(
    dsh: &Dsh,
    web: Web,
    mut page: Browser,
    is_running: impl Fn() -> bool,
) -> (Web, Browser) {
    let project = web.workspace.clone();
    page.see(&format!("{APPROVAL} >> text=node add.test.mjs"));
    assert_says(&page.see(APPROVAL), &["outside DSH's sandbox"]);
    page.portray("agent-approval");
    page.click(&button("Allow once"));
    page.see(&format!("{APPROVAL} >> text=rm notes.txt"));
    page.click(&button("Reject"));
    page.see("role=button[name=/^Completed in/]");
    let on_disk = |name| fs_err::read_to_string(project.join(name)).unwrap();
    assert_eq!(
        ["add.mjs", "add.test.mjs", "notes.txt"].map(on_disk),
        [&BROKEN.replace('-', "+"), TEST, "Keep me."]
    );
    assert_eq!(fs_err::read_dir(&project).unwrap().count(), 3, "something appeared unasked");
    see_the_cards(&mut page);
    page.portray("agent");

    page.send(PROMPTS[1]);
    page.see_text("Tabs or spaces?");
    page.portray("agent-question");
    page.click("role=radio[name=/Spaces/]");
    page.click(&button("Submit"));
    page.see_text("Spaces it is.");

    page.send(PROMPTS[2]);
    page.click(&button("Allow once"));
    testkit::wait_for("the command", || is_running().then_some(()));
    page.click(STOP);
    testkit::wait_for("the command to end", || (!is_running()).then_some(()));
    page.see_none(STOP);
    page.send("/logout");
    page.see_text("you are still signed in");

    drop(page);
    web.process.signal(Signal::Term);
    web.process.wait();
    dsh.assert_no_processes();
    let web = dsh.web();
    let mut page = Browser::open(dsh, &web.url, "en-US");
    page.wait_until_loaded();
    page.click("role=treeitem[name=/^add.. gets sums/]");
    see_the_cards(&mut page);
    page.send(PROMPTS[3]);
    page.see_text("You asked about add().");
    assert!(!page.see("body").contains("does not know"));
    (web, page)
}

fn see_the_cards(page: &mut Browser) {
    page.click("role=button[name=/^Completed in/] >> nth=0");
    page.unfold_tools();
    let shown = page.see("body");
    assert_says(
        &shown,
        &[
            "add.mjs",
            "a - b",
            "a + b",
            "add.test.mjs",
            "1 passed",
            "You refused it. — rm notes.txt",
        ],
    );
}

fn furnish(project: &Path) {
    fs_err::write(project.join("add.mjs"), BROKEN).unwrap();
    fs_err::write(project.join("notes.txt"), "Keep me.").unwrap();
}

#[test]
fn a_personal_sign_in_leads_to_the_agent_which_works_asks_stops_and_goes_on_after_a_restart() {
    let project = std::sync::Arc::new(std::sync::OnceLock::<std::path::PathBuf>::new());
    let its_project = project.clone();
    let mut replies = 0;
    let engine = Engine::new(Shape::V1_5_2, move |request| {
        let (folder, file) =
            (its_project.get().unwrap(), |name| its_project.get().unwrap().join(name));
        let run = |line| Reply::run_command(line, folder);
        replies += 1;
        match replies {
            1 => Reply::thought("The sign may be wrong.").then(Reply::view_file(file("add.mjs"))),
            2 => Reply::replace_in_file(&file("add.mjs"), "a - b", "a + b"),
            3 => Reply::write_file(&file("add.test.mjs"), TEST),
            4 => run("node add.test.mjs"),
            5 => run("rm notes.txt"),
            6 => Reply::text(REPORT),
            7 => Reply::function(
                "ask_question",
                json!({"questions": [{"question": "Tabs or spaces?", "options": ["Tabs", "Spaces"], "is_multi_select": false}]}),
            ),
            8 if request.new_result().is_some_and(|it| it.contains("Spaces")) => {
                Reply::text("Spaces it is.")
            }
            9 => run("sleep 987"),
            _ if request.prompt().contains(PROMPTS[3]) && request.count(TASK) == 1 => {
                Reply::text("You asked about add().")
            }
            _ => Reply::hang(),
        }
    });
    // Where DSH has no sandbox, every command asks. `sandbox.rs` has the other case.
    let programs = tempfile::tempdir().unwrap();
    let broken = programs.path().join("bwrap");
    #[cfg(unix)]
    std::os::unix::fs::symlink(which::which("false").unwrap(), &broken).unwrap();
    let dsh = Dsh::new().without_account().with_server(engine.command()).with_program(&broken);
    let web = dsh.web();
    let mut page = Browser::visit(&dsh, &web);
    furnish(project.get_or_init(|| web.workspace.clone()));
    page.send(TASK);
    page.click("role=radio[name=/^Personal Google account/]");
    page.click(&button("Use this account"));
    page.see(&button("Use the Antigravity agent"));
    assert_says(
        &page.see(DOCK),
        &["Use the Antigravity agent", "Google has said", "Accept the risk"],
    );
    page.click(&button("Use the Antigravity agent"));

    let is_running = || dsh.processes().iter().any(|it| it.command.contains("sleep 987"));
    let (_web, mut page) = work_with_the_agent(&dsh, web, page, is_running);
    let prompts = engine.received("session/prompt").into_iter().map(|mut it| it["prompt"].take());
    let typed = PROMPTS.map(|text| json!([{"type": "text", "text": text}]));
    assert_eq!(Vec::from_iter(prompts.filter(|it| it[0]["text"] != "/usage")), typed);
    assert_eq!(engine.title_requests().len(), 0);
    assert!(!engine.last_request().system().contains("DSH"));

    page.click(&format!("{} >> nth=-1", button("New session")));
    page.see(&format!("role=button >> text={}", "Antigravity agent"));
}

#[test]
fn the_users_own_cli_is_offered_and_does_the_same_and_shows_what_it_does_unprompted() {
    let held = |line: &str, gate: &str| Run {
        line: line.into(),
        gate: Some(gate.into()),
        ..Run::default()
    };
    let work = [
        act::read("add.mjs"),
        act::edit("add.mjs", "a - b", "a + b"),
        act::create("add.test.mjs", TEST),
        act::run("node add.test.mjs", "1 passed\n", 0),
        act::run("rm notes.txt", "", 0),
    ];
    let script = Script::new()
        .on(TASK, work)
        .on(PROMPTS[1], [act::ask("Tabs or spaces?", &["Tabs", "Spaces"])])
        .on("Answer: Spaces", [step::text("Spaces it is.")])
        .on(PROMPTS[2], [held("sleep 987", "never").into()])
        .on(PROMPTS[3], [step::text("You asked about add().")])
        .on(
            "Build it",
            [Run { is_background: true, is_daemon: true, ..held("make", "built") }.into()],
        )
        .on("Started", [step::text("It is building.")])
        .on(
            "Ran: make",
            [
                act::search("otters", "Yes.\n\nSources:\n[1] [Otter facts](http://a.test/)"),
                act::draw(PNG),
                act::create(".git/config", "[core]\nbare = false\n"),
            ],
        )
        .on("Wrote", [step::text("All done.")]);
    let models = [script.models.clone(), Model::family("claude-5", "Claude 5", &[])].concat();
    let sim = Sim::new(Script { models, cli_version: "1.5.0".into(), ..script });
    let dsh = Dsh::new().without_account().with_program(&sim.cli());
    let web = dsh.web();
    let mut page = Browser::visit(&dsh, &web);
    furnish(&web.workspace);
    page.send(TASK);
    page.see(&format!("{DOCK} >> text=is version 1.5.0"));
    sim.edit(|script| Script { cli_version: Script::new().cli_version, ..script });
    page.see(&button("Use your Antigravity CLI 1.5.18"));
    page.portray("question-cli");
    page.click(&button("Use your Antigravity CLI 1.5.18"));

    let is_running = || {
        sim.log().acted().contains(&"sleep 987".into())
            && sim.log().messages("session/cancel").is_empty()
    };
    let (_web, mut page) = work_with_the_agent(&dsh, web, page, is_running);
    page.see(&format!("{PILL} >> text=71% left"));
    page.pick("Model", "Claude 5");
    page.see(&format!("{PILL} >> text=33% left"));

    page.send("Build it");
    page.click(&button("Allow once"));
    page.see_text("It is building.");
    page.see_none(STOP);
    sim.open_gate("built");
    for request in ["otters", "generate_image", "+ bare = false"] {
        page.see(&format!("{APPROVAL} >> text={request}"));
        page.portray("agent-edit-approval");
        page.click(&button("Allow once"));
    }
    page.see_text("All done.");
    page.see_none(STOP);
    page.click("role=button[name=/^Completed in/] >> nth=-1");
    page.unfold_tools();
    page.see("role=link[name=/Otter facts/]");
    page.see("img[src^='blob:'], img[src^='data:image/png']");
    page.portray("agent-unprompted");
    assert_eq!(sim.log().prompts(), [&PROMPTS[..], &["Build it"]].concat());
    assert_eq!(sim.log().model_calls().pop().unwrap().model, "claude-5");
    sim.assert_clean();
}

#[test]
fn picked_from_the_menu_it_takes_attachments_and_no_review_title_or_other_model() {
    let script = Script::new()
        .on("Edit it", [act::create("a.txt", "new text")])
        .on("Wrote", [step::text("Written.")])
        .on("Spend", [step::text("So far, so good."), step::error_text(testkit::QUOTA)]);
    let sim = Sim::new(script);
    let review = json!({"id": "auto-review", "name": "@deepseek-ai/dsh-experimental-auto-review"});
    let dsh = crate::dsh_on(&sim)
        .with_row(json!({"insert": [review]}))
        .with_env("DEEPSEEK_API_KEY", "unused");
    let web = dsh.web();
    let mut page = Browser::visit(&dsh, &web);
    page.click(&button("Standard mode"));
    assert!(page.see_text("DSH shows and approves each step").is_ascii());
    page.portray("agent-menu");
    page.click("text=Antigravity agent");
    page.see(&button("Antigravity agent"));

    dsh.write("notes.txt", "A file");
    dsh.write("square.png", PNG);
    let files = ["notes.txt", "square.png"].map(|name| dsh.workspace().join(name));
    page.call("input[type=file]", "setInputFiles", json!([files]));
    page.send("Look at these");
    page.see_text("ACP_OK");
    let prompt = sim.log().messages("session/prompt").remove(0).message["params"]["prompt"].take();
    let (words, path) = prompt[0]["text"].as_str().unwrap().split_once('\n').unwrap();
    assert_eq!((words, &*fs_err::read_to_string(path).unwrap()), ("Look at these", "A file"));
    assert_eq!(prompt[1]["type"], "image");

    page.send("/permission auto");
    page.see("role=button[name=/^Access mode, current: Auto/]");
    page.send("Edit it");
    page.see(&format!("{APPROVAL} >> text=+ new text"));
    page.click(&button("Allow once"));
    page.see_text("Written.");

    page.send("Spend it");
    assert_says(&page.see("role=status >> text=quota is used up"), &["So far, so good."]);
    page.click("role=button[name=/^Branch/] >> nth=0");
    page.see_none("text=quota is used up");
    let warning = format!("{DOCK} >> text=does not know the earliest messages");
    page.see(&warning);
    page.send("In the branch");
    page.click("role=radio[name=/Send it/]");
    page.portray("agent-branch");
    page.click(&button("Submit"));
    testkit::wait_for("the branch's prompt", || {
        sim.log().prompts().contains(&"In the branch".into()).then_some(())
    });
    page.see_none(STOP);
    page.see(&warning);

    page.open_menu("Model");
    page.click("role=menuitemradio[name=/DeepSeek/i] >> nth=0");
    page.send("To another model");
    page.see_text("Pick a model under Google Antigravity");
    let prompts: Vec<_> = sim.log().prompts().into_iter().filter(|it| it != "/usage").collect();
    assert_eq!(prompts[1..], ["Edit it", "Spend it", "In the branch"]);
    sim.assert_clean();
}
