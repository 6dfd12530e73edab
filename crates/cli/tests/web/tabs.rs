//! What is shown is so in every tab, whichever of them changed it.

use serde_json::json;
use testkit::assert_says;
use testkit::sim::{Sim, browse, step};

use crate::browser::Browser;
use crate::ui::{DOCK, SIGN_IN, button, field};
use crate::{dsh_on, script};

#[test]
fn two_tabs_agree_on_the_sign_in_whoever_begins_cancels_or_ends_it() {
    let script = script().times(2, "Take long", [step::text("On and on"), step::silence()]);
    let sim = Sim::new(script.on("Again", [step::text("Here again")]).signed_out());
    let dsh = dsh_on(&sim);
    let web = dsh.web();
    let mut page = Browser::visit(&dsh, &web);
    page.send("Hello");
    browse(&page.sign_in_link()).unwrap();
    page.see_text("ACP_OK");
    let busy = step::api_error(503, "UNAVAILABLE", "No capacity available");
    sim.edit(|script| script.times(4, "", [busy]));
    page.send("Busy");
    page.see(&format!("{DOCK} >> text=/DSH tries again in \\d+ s/"));
    page.see("text=ACP_OK >> nth=1");
    page.send("Take long");
    page.see_text("On and on");

    page.switch_tab();
    page.wait_until_loaded();
    page.open_settings("Antigravity");
    page.see_text("Signed in: Personal");
    page.click(&button("Stop the server"));
    assert_says(&page.confirmations()[0], &["ends the answers", "Stop the server?"]);
    page.switch_tab();
    page.see_text("You stopped the server, which ended this answer");
    page.see_none(DOCK);
    page.send("Take long");
    sim.wait_until("the second long answer", |log| {
        log.prompts().iter().filter(|it| it.contains("Take long")).count() == 2
    });

    page.switch_tab();
    page.see(&button("Stop the server"));
    page.click(&button("Sign out"));
    assert_eq!(
        page.confirmations()[1..],
        ["Signing out ends the answers that are under way. Sign out?"]
    );
    page.see_text("Not signed in");
    page.click(&button("Sign in"));
    let link = page.sign_in_link();

    // A prompt in the old conversation waits for that very sign-in, and can call it off.
    page.switch_tab();
    page.see_text("You signed out, which ended this answer");
    page.send("Again");
    assert_eq!(page.sign_in_link(), link);
    page.click(&format!("{SIGN_IN} >> {}", button("Cancel")));
    page.see_text("The sign-in was cancelled");
    page.see_none(SIGN_IN);
    page.switch_tab();
    page.see_none(SIGN_IN);
    page.see(&button("Sign in"));

    page.switch_tab();
    page.send("Again");
    browse(&page.sign_in_link()).unwrap();
    page.see_text("Here again");
    page.switch_tab();
    page.see_text("Signed in: Personal");
    assert!(!page.see("role=dialog").contains("Signed out"));
    page.see_none("role=dialog >> role=alert");

    page.switch_tab();
    page.send("/antigravity logout");
    page.switch_tab();
    page.see_text("Not signed in");
}

#[test]
fn the_form_shows_what_the_file_means_and_keeps_what_was_typed() {
    let sim = Sim::new(script());
    let dsh = dsh_on(&sim)
        .with_settings(json!({"webSearch": "off", "warm_start": true, "contextWindow": "many"}));
    let web = dsh.web();
    let mut page = Browser::visit(&dsh, &web);
    page.open_settings("Antigravity");
    page.see("role=checkbox[name=/web search/][checked=false]");
    page.see(&format!("{}[aria-invalid=true]", "input[value=many]"));

    page.fill(&field("Context window, in tokens"), "90000");
    page.fill(&field("Proxy"), "http://me:hunter2@127.0.0.1:9");
    page.close_settings();
    page.see(&format!("{DOCK} >> text=are not saved yet"));
    page.open_settings("Antigravity");
    page.click(&button("Save"));
    page.see_text("Saved.");
    assert_eq!(page.call("", "evaluate", json!(["document.activeElement.textContent"])), "Save");
    page.see_text("Did you mean warmStart?");

    page.reload();
    page.open_settings("Antigravity");
    page.see(r#"input[value="http://me:********@127.0.0.1:9"]"#);
    page.click("text=All other settings");
    page.see(r#"input[value="90000"]"#);
}
