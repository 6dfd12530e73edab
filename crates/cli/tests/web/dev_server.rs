//! A dev server holds nothing up: Chromium and real DSH, with Google's real engine or the simulated CLI.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde_json::json;
use testkit::dsh::Dsh;
use testkit::engine::{Engine, Reply};
use testkit::sim::act::{self, Run};
use testkit::sim::{Script, Sim, step};
use testkit::{Shape, wait_for};

use crate::browser::Browser;
use crate::ui::{COMPOSER, STOP, button};

const SERVE: &str = "Start the dev server.";
const HEADER: &str = "Make the header blue.";
const FOOTERS: &str = "Add two footers.";
const CORRECTION: &str = "Stop, put them in one file.";
const SERVER: &str = "sh serve.sh";
const JOBS: &str = "role=button[name=/1 background job running/]";

fn work_beside_a_server(dsh: &Dsh, mut page: Browser, project: &Path) {
    let is_serving = || dsh.processes().iter().any(|it| it.command == SERVER);
    let script = r#"while :; do echo "serving $(cat *.txt | tr '\n' ' ')"; sleep 1; done"#;
    fs_err::write(project.join("serve.sh"), script).unwrap();
    page.click(&button("Standard mode"));
    page.click("text=Antigravity agent");
    page.see(&button("Antigravity agent"));

    page.send(SERVE);
    page.click(&button("Allow once"));
    page.see_text("It is serving.");
    wait_for("the server", || is_serving().then_some(()));
    page.see(JOBS);
    page.send(HEADER);
    page.see_text("It is blue.");

    page.send(FOOTERS);
    wait_for("the first footer", || project.join("footer-1.txt").exists().then_some(()));
    page.fill(COMPOSER, CORRECTION);
    page.call(COMPOSER, "press", json!(["Control+Enter"]));
    page.see_text("They are in one file.");
    page.see_none(STOP);

    page.click(JOBS);
    page.click("role=button[name=/^Show live output of sh serve/]");
    page.see_text("serving one both blue");
    page.portray("dev-server");
    assert!(is_serving());
    page.click("role=button[name=/^Stop task sh serve/]");
    page.click("role=button[name=/onfirm/]");
    page.see_none(JOBS);
    wait_for("the server to end", || (!is_serving()).then_some(()));
}

#[test]
fn on_the_server_two_changes_and_a_correction_are_made_while_it_serves() {
    let project = Arc::new(OnceLock::<PathBuf>::new());
    let its_project = project.clone();
    let engine = Engine::new(Shape::V1_5_2, move |request| {
        let folder = its_project.get().unwrap();
        let write = |file: &str, text: &str| Reply::write_file(&folder.join(file), text);
        let run = Reply::run_command(SERVER, folder).with("WaitMsBeforeAsync", 500);
        let has_called = |part: &str| request.count(part) > 0;
        match request.user_texts().last().map(String::as_str) {
            Some(SERVE) if !has_called(SERVER) => run,
            Some(SERVE) => Reply::text("It is serving."),
            Some(HEADER) if !has_called("header.txt") => write("header.txt", "blue"),
            Some(HEADER) => Reply::text("It is blue."),
            Some(FOOTERS) if !has_called("footer-1.txt") => write("footer-1.txt", "one"),
            Some(CORRECTION) if !has_called("footers.txt") => write("footers.txt", "both"),
            Some(CORRECTION) => Reply::text("They are in one file."),
            _ => Reply::hang(),
        }
    });
    let dsh =
        Dsh::new().with_server(engine.command()).with_settings(json!({"cancelGraceMs": 10_000}));
    let web = dsh.web();
    let page = Browser::visit(&dsh, &web);
    work_beside_a_server(&dsh, page, project.get_or_init(|| web.workspace.clone()));
    assert_eq!(engine.last_request().user_texts(), [SERVE, HEADER, FOOTERS, CORRECTION]);
}

#[test]
fn on_the_cli_two_changes_and_a_correction_are_made_while_it_serves() {
    let server = Run {
        line: SERVER.into(),
        ms: 3_600_000,
        is_background: true,
        is_daemon: true,
        ..Run::default()
    };
    let script = Script { runs_commands: true, ..Script::new() }
        .on(CORRECTION, [act::create("footers.txt", "both\n")])
        .on(SERVE, [server.into()])
        .on("Started", [step::text("It is serving.")])
        .on(HEADER, [act::create("header.txt", "blue\n")])
        .on("Wrote: header", [step::text("It is blue.")])
        .on(FOOTERS, [act::create("footer-1.txt", "one\n")])
        .on("Wrote: footer-1", [step::silence()])
        .on("Wrote: footers", [step::text("They are in one file.")]);
    let sim = Sim::new(script);
    let dsh = Dsh::new().with_settings(json!({"agentCommand": sim.cli(), "warmStart": false}));
    let web = dsh.web();
    let page = Browser::visit(&dsh, &web);
    work_beside_a_server(&dsh, page, &web.workspace);
    assert_eq!(sim.log().prompts(), [SERVE, HEADER, FOOTERS, CORRECTION]);
    sim.assert_clean();
}
