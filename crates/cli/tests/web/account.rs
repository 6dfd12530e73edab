//! From the README's command and an empty home to an answer, with one choice on the way.

use serde_json::json;
use testkit::dsh::Dsh;
use testkit::engine::{Engine, Reply};
use testkit::sim::{Sim, browse};
use testkit::{Shape, assert_says, tools};

use crate::browser::{Browser, PHONE, WIDE};
use crate::ui::{DOCK, button};
use crate::{dsh_on, script};

#[test]
fn one_choice_in_the_browser_answers_the_waiting_prompt_and_serves_headless_too() {
    let engine = Engine::new(Shape::V1_5_2, |request| match request.new_result() {
        None => Reply::call("read", json!({"file_path": "a.txt"})),
        Some(read) => Reply::text(if read.contains("otters") { "About otters." } else { "Lost." }),
    });
    let engine = engine.signed_out();
    let dsh = Dsh::new().without_account().with_server(engine.command());
    dsh.install_by_readme(&tools::tarball(), "").answer();
    let web = dsh.web();
    let mut page = Browser::visit(&dsh, &web);
    fs_err::write(web.workspace.join("a.txt"), "otters").unwrap();
    page.see(&format!("{DOCK} >> text=Which Google account"));
    page.send("What is a.txt about?");
    page.portray("question");
    page.click("role=radio[name=/^Gemini API key/]");
    assert_eq!(engine.launches(), 0);
    page.enter("API key", "typed-key-6e6e");
    page.see_text("About otters.");
    page.see_none(DOCK);
    drop((page, web));

    dsh.write("a.txt", "otters");
    assert_eq!(dsh.headless("What is a.txt about?").answer(), "About otters.");
    assert_eq!(engine.received("authenticate"), [json!({"methodId": "gemini-api-key"})]);
}

#[test]
fn a_personal_sign_in_is_offered_dshs_tools_only_below_what_google_has_said() {
    let sim = Sim::new(script().signed_out());
    let dsh = dsh_on(&sim).without_account();
    let web = dsh.web();
    let mut page = Browser::visit(&dsh, &web);
    page.send("Hello");
    page.click("role=radio[name=/^Personal Google account/]");
    page.click(&button("Use this account"));
    let accept = button("Accept the risk, and use DSH's tools");
    page.see(&accept);
    page.resize(PHONE);
    page.see_whole(&button("Use the Antigravity agent"));
    page.resize(WIDE);
    assert_says(&page.see(DOCK), &["Google has said", "suspend", "Accept the risk"]);
    page.portray("question-personal");
    assert_eq!(sim.log().launches().len(), 0);
    page.click(&accept);
    browse(&page.sign_in_link()).unwrap();
    page.see_text("ACP_OK");
}
