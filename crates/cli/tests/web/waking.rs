//! The server starts, and the session resumes, while the user types.

use testkit::dsh::Signal;
use testkit::sim::{Sim, step};

use crate::browser::Browser;
use crate::ui::COMPOSER;
use crate::{dsh_on, script};

#[test]
fn typing_after_a_restart_resumes_the_session_that_then_answers() {
    let script = script().once("Hello", [step::text("Hi there")]);
    let sim = Sim::new(script.once("Go on", [step::text("Gladly")]));
    let dsh = dsh_on(&sim);
    let web = dsh.web();
    let mut page = Browser::visit(&dsh, &web);
    page.send("Hello");
    page.see("role=button[name=/^Completed in/]");
    drop(page);
    web.process.signal(Signal::Term);
    web.process.wait();
    dsh.assert_no_processes();

    let web = dsh.web();
    let mut page = Browser::visit(&dsh, &web);
    page.click("role=treeitem[name=/^(Hello|A title)/]");
    page.see_text("Hi there");
    assert_eq!(sim.log().sessions_resumed(), 0);
    page.fill(COMPOSER, "Go");
    sim.wait_until("the resume", |log| log.sessions_resumed() == 1);
    page.send("Go on");
    page.see_text("Gladly");
    assert_eq!(sim.log().sessions_resumed(), 1);
}
