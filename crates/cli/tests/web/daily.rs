//! A day's work in agent mode, on each of Google's programs.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde_json::json;
use testkit::dsh::{Dsh, Signal, Web};
use testkit::engine::{Engine, Reply};
use testkit::sim::{Script, Sim, TerminalConversation, act, step};
use testkit::{Shape, assert_says};

use crate::browser::{Browser, PHONE, WIDE};
use crate::ui::{COMPOSER, STOP, button};

const PLAN: &str = "# Mend the sums\n\nMake `add()` add.\n";
const APPROVED: &str = "I approve the plan. Go ahead.";
const NOTES_SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/web/notes_server.mjs");
/// On a phone that panel covers the conversation.
const CLOSE_SIDE_PANEL: &str = "Collapse right sidebar";
const LINK: &str = "role=button[name=/the sums file/]";

fn with_mcp_servers(dsh: Dsh) -> Dsh {
    let row = |name: &str, command: &str| {
        let config = json!({"transport": "stdio", "serverName": name, "command": command, "args": [NOTES_SERVER], "env": {"NOTES_TOKEN": "notes-token-123"}});
        json!({"id": name, "name": "@deepseek-ai/dsh-mcp-client", "config": config})
    };
    dsh.with_row(json!({"insert": [row("notes", "node"), row("broken", "false")]}))
}

fn report(project: &Path) -> String {
    format!("It is in [the sums file](file://{}/add.mjs).", project.display())
}

fn begin(dsh: &Dsh, web: &Web) -> Browser {
    let skill = web.workspace.join(".dsh/skills/tidy");
    fs_err::create_dir_all(&skill).unwrap();
    fs_err::write(skill.join("SKILL.md"), "---\nname: tidy\ndescription: Tidies up.\n---\nTidy.")
        .unwrap();
    fs_err::write(web.workspace.join("add.mjs"), "export const marker = 'sums';\n").unwrap();
    let mut page = Browser::visit(dsh, web);
    page.click(&button("Standard mode"));
    page.click("text=Antigravity agent");
    page.see(&button("Antigravity agent"));
    page
}

/// A menu that is open keeps the entries that it had when it opened.
fn open_menu(page: &mut Browser) {
    testkit::wait_for("the agent's commands and DSH's skills", || {
        page.fill(COMPOSER, "x");
        page.see_none("role=listbox");
        page.fill(COMPOSER, "/");
        let menu = page.see("role=listbox");
        let has_plan = menu.contains("Plan carefully") || menu.contains("Run /plan.");
        (has_plan && menu.contains("Tidies up.")).then_some(())
    });
}

fn see_whole_on_a_phone(page: &mut Browser, selector: &str) {
    page.resize(PHONE);
    page.see_whole(selector);
    page.resize(WIDE);
}

fn see_ring(page: &mut Browser) {
    page.call("role=img[name=/^Context: /]", "waitFor", json!([]));
}

fn plan_and_build(page: &mut Browser) {
    open_menu(page);
    page.see_text("goes without the MCP server broken");
    page.see_none("text=goes without the MCP server notes");
    page.send("/plan the sums");
    page.see("[data-plan-review-key] >> text=Mend the sums");
    page.click(&button(CLOSE_SIDE_PANEL));
    let approve = "[data-plan-review-key] >> role=button[name=/^Approve/]";
    see_whole_on_a_phone(page, approve);
    page.portray("daily-plan");
    page.click(approve);
    page.see_text(APPROVED);
    let request = page.see("text=wants to use");
    assert!(request.contains("notes") && request.contains("lookup"), "{request}");
    page.portray("daily-mcp");
    page.click(&button("Allow once"));
    page.click(LINK);
    page.see_none(STOP);
    page.see_text("export const marker");
    see_ring(page);
    page.see_none("role=button[name=/^Plan mode on/]");
}

fn restart(dsh: &Dsh, web: Web, page: Browser, title: &str) -> (Web, Browser) {
    drop(page);
    web.process.signal(Signal::Term);
    web.process.wait();
    let web = dsh.web();
    let mut page = Browser::visit(dsh, &web);
    page.click(&format!("role=treeitem[name=/{title}/]"));
    page.see_text(APPROVED);
    page.see(LINK);
    see_ring(&mut page);
    page.see_text("Mend the sums");
    page.click("role=button[name=/^Completed in/] >> nth=1");
    page.click("role=button[name=/updated the plan/i]");
    page.unfold_tools();
    let shown = page.see("body");
    assert_says(&shown, &["Write the fix", "export const marker", "lookup"]);
    assert!(!shown.contains("Tools updated") && !shown.contains(r#""description""#), "{shown}");
    page.portray("daily-restarted");
    (web, page)
}

#[test]
fn a_days_work_on_googles_engine() {
    let project = Arc::new(OnceLock::<PathBuf>::new());
    let (its_project, mut replies) = (project.clone(), 0);
    let engine = Engine::new(Shape::V1_5_2, move |request| {
        let project = its_project.get().unwrap();
        let artifact = |name: &str, content: &str| {
            let told = format!("{} {}", request.system(), request.prompt());
            let mut words = told.split(|it: char| it.is_whitespace() || it == '`');
            let folder = words.find(|it| {
                it.starts_with('/')
                    && Path::new(it).parent().is_some_and(|it| it.ends_with("brain"))
            });
            let file = Path::new(folder.expect("the engine names its folder")).join(name);
            let about = json!({"Summary": "A document", "UserFacing": true, "RequestFeedback": name == act::PLAN});
            Reply::write_file(&file, content).with("ArtifactMetadata", about)
        };
        replies += 1;
        match replies {
            1 => artifact(act::PLAN, PLAN),
            2 => Reply::text("Please review the plan."),
            3 => artifact("task.md", "- `[x]` Read the notes\n- `[/]` Write the fix\n"),
            4 => Reply::view_file(project.join("add.mjs")),
            5 => Reply::function(
                "call_mcp_tool",
                json!({"ServerName": "notes", "ToolName": "lookup", "Arguments": {}}),
            ),
            6 => Reply::text(report(project)),
            7 => Reply::function(
                "ask_question",
                json!({"questions": [{"question": "Tabs or spaces?", "options": ["Tabs", "Spaces"], "is_multi_select": false}]}),
            ),
            _ => Reply::text("All tidy."),
        }
    });
    let dsh = with_mcp_servers(Dsh::new().with_server(engine.command()));
    let web = dsh.web();
    project.get_or_init(|| web.workspace.clone());
    let mut page = begin(&dsh, &web);
    plan_and_build(&mut page);
    assert_eq!(engine.last_request().count("add, never subtract"), 1);

    let (web, mut page) = restart(&dsh, web, page, "plan the sums");
    open_menu(&mut page);
    page.send("/tidy it");
    page.see("role=radio[name=/Spaces/]");
    page.see_none("[data-question-key] >> role=textbox");
    see_whole_on_a_phone(&mut page, &button("Submit"));
    page.portray("daily-question");
    page.click("[data-question-key] header button >> nth=-1");
    page.see_text("All tidy.");
    let prompts =
        engine.received("session/prompt").into_iter().map(|mut it| it["prompt"][0]["text"].take());
    let skill = format!("/tidy it\n{}", web.workspace.join(".dsh/skills/tidy/SKILL.md").display());
    assert_eq!(
        Vec::from_iter(prompts.filter(|it| it != "/usage")),
        ["/plan the sums", APPROVED, &skill]
    );
}

#[test]
fn a_days_work_on_the_cli_which_also_compacts_and_imports() {
    let sim = Sim::new(Script::new());
    let dsh = with_mcp_servers(Dsh::new().with_settings(json!({"agentCommand": sim.cli()})));
    let web = dsh.web();
    let build = [
        act::steps(&[("Read the notes", "done"), ("Write the fix", "in_progress")]),
        act::read("add.mjs"),
        act::tool("mcp_notes_lookup"),
        act::subagent("Tester", Default::default(), []),
    ];
    let earlier = TerminalConversation {
        id: "earlier".into(),
        cwd: web.workspace.clone(),
        title: "From yesterday".into(),
        turns: 3,
    };
    sim.edit(|script| {
        Script { terminal: vec![earlier], ..script }
            .on("/plan", [act::title("Mending sums"), act::artifact(act::PLAN, PLAN)])
            .on(APPROVED, build)
            .on("Reported", [step::text(report(&web.workspace))])
            .on("Used", [step::thought("The tester is at work.")])
            .on("And now", [step::text("Going on.")])
    });
    let mut page = begin(&dsh, &web);
    plan_and_build(&mut page);
    let opened = sim.log().messages("session/new").pop().unwrap().message["params"].to_string();
    assert!(opened.contains("notes-token-123") && !opened.contains("broken"), "{opened}");
    page.click(&button(CLOSE_SIDE_PANEL));
    page.portray("daily-built");
    page.send("/compact ");
    page.see_text("The agent has run /compact.");

    page.click(&format!("{} >> nth=-1", button("New session")));
    page.click("role=button[name=/^(Standard mode|Antigravity agent)$/]");
    page.click("text=DSH shows and approves each step");
    page.click("role=button[name=/^Continue a conversation from your terminal/]");
    page.see(&button("From yesterday"));
    page.portray("daily-terminal");
    page.click(&button("From yesterday"));
    page.see_text("Answer 3 is in");
    page.portray("daily-imported");
    page.send("And now?");
    page.see_text("Going on.");
    page.see_none(STOP);

    let (_web, mut page) = restart(&dsh, web, page, "Mending sums");
    assert_says(&page.see(".agy-call:has-text('Subagent: Tester')"), &["Tester: Help"]);
    page.click("role=treeitem[name=/From yesterday/]");
    page.see_text("Question 1");
    page.send("Still there?");
    page.see_text("ACP_OK");
    let log = sim.log();
    assert_eq!(log.prompts(), ["/plan the sums", APPROVED, "/compact", "And now?", "Still there?"]);
    assert_eq!(log.messages("session/prompt")[4].message["params"]["sessionId"], "earlier");
    sim.assert_clean();
}
