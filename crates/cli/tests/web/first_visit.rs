//! From signed out to signed in, and what the UI shows on the way.

use serde_json::json;
use testkit::dsh::Signal;
use testkit::sim::{Model, Script, Sim, browse, redirect_address, step};
use testkit::{QUOTA, assert_says};

use crate::browser::Browser;
use crate::ui::{COMPOSER, DOCK, PICKER, PILL, RESULT, SIGN_IN, STOP, button};
use crate::{dsh_on, last_model, saved_choice, script};

#[test]
fn the_ui_shows_the_sign_in_the_catalog_and_our_errors() {
    let quota = format!("{QUOTA} Your limit will reset in 4 days, 23 hours.");
    let script =
        script().on("Use it up", [step::error_text(quota)]).on("", [step::text("Hi there")]);
    let sim = Sim::new(script.signed_out());
    let dsh = dsh_on(&sim).with_row(saved_choice("gemini-3.6-flash-low", "high"));
    let web = dsh.web();
    let mut page = Browser::visit(&dsh, &web);

    // Looking at the picker starts nothing.
    page.open_menu("Model");
    assert_eq!(page.choices(), ["Antigravity default", "gemini-3.6-flash-low"]);
    page.click(PICKER);
    page.see_none("role=menu");
    assert_eq!(sim.log().launches().len(), 0);

    // On the start page, the reply to a wrong address stands below the sign-in.
    page.send("/antigravity login");
    page.see(SIGN_IN);
    page.send("/antigravity login mistyped");
    page.see(&format!("{DOCK} >> text=Paste the whole address"));
    page.portray("sign-in-wrong-address");
    page.click(&format!("{SIGN_IN} >> {}", button("Cancel")));
    page.see_none(SIGN_IN);

    // The first turn waits, with Stop in reach and a draft kept, and goes on by itself.
    page.send("Hello");
    let link = page.sign_in_link();
    assert_eq!(sim.log().links()[1..], [&*link]);
    page.see(STOP);
    page.portray("sign-in");
    page.fill(COMPOSER, "A draft");
    browse(&link).unwrap();
    page.see_text("Hi there");
    page.see_none(SIGN_IN);
    assert_eq!(page.see(COMPOSER), "A draft");
    page.see(&format!("{PILL} >> text=64% left"));
    assert_eq!(last_model(&sim), "gemini-3.6-flash-low");

    // The picker follows the catalog with no reload of the page.
    page.open_menu("Model");
    page.see(r#"role=menuitemradio[name="Gemini 3.6 Flash (Low)"]"#);
    sim.edit(|script| {
        let models = [
            script.models,
            Model::family("gemini-4", "Gemini 4", &["low"]),
            Model::family("claude-5", "Claude 5", &[]),
        ]
        .concat();
        Script { models, ..script }
    });
    page.choose("Gemini 3.1 Pro");
    page.send("/antigravity models");
    page.see_text("gemini-4: Gemini 4");
    page.pick("Model", "Gemini 4");

    page.send("Use it up");
    let failure = page.see("role=status >> text=quota is used up");
    assert_says(&failure, &["will reset in 4 days, 23 hours"]);
    assert_eq!(last_model(&sim), "gemini-4-low");
    page.see(&format!("{DOCK} >> text=Wait for the quota to reset"));
    page.see(&format!("{PILL} >> text=No quota"));
    page.portray("quota-spent");
    page.pick("Model", "Claude 5");
    page.see_none(DOCK);
    page.see_none("text=No quota");
    assert_eq!(page.see(PILL), "Quota", "Google has given no figures for this model's group");
    page.pick("Model", "Gemini 3.1 Pro");
    page.see(&format!("{DOCK} >> text=Wait for the quota to reset"));
    page.click(PILL);
    assert_says(&page.see("role=dialog"), &["Weekly limit", "87% left", "Asked "]);
    page.portray("quota");
    page.call("role=dialog", "press", json!(["Escape"]));
    page.see_none("role=dialog");

    page.send("/antigravity usage");
    page.see_text("Weekly Limit Remaining: 87%");
    assert!(!page.see(RESULT).contains(['*', '#']));
    page.portray("usage-result");
    page.send("/antigravity logout");
    page.see_text("Signed out.");
    page.see_none(PILL);

    // With the browser on another machine, its last address is pasted above the composer.
    page.send("/antigravity login");
    let address = redirect_address(&page.sign_in_link()).unwrap();
    page.click("text=DSH runs on another machine?");
    page.enter("Address of the last page", "done");
    page.see(&format!("{SIGN_IN} >> role=alert"));
    page.portray("sign-in-elsewhere");
    page.enter("Address of the last page", &address);
    page.see(&format!("{DOCK} >> text=Signed in."));
    page.dismiss_dock();
    page.send(&format!("/antigravity login {address}"));
    page.see_text("No sign-in is waiting");

    page.click(&button("Plugins"));
    page.see_text("through Google's own ACP server. Unofficial.");
    page.call("text=ACP server. Unofficial.", "scrollIntoViewIfNeeded", json!([]));
    page.portray("plugins");

    drop(page);
    web.process.signal(Signal::Term);
    web.process.wait();
    let history = format!("{:?}", dsh.record().of_type("assistant/message"));
    assert_says(&history, &["Hi there"]);
    assert!(!history.contains("Google"), "progress was stored: {history}");
    let stored = format!("{:?}", dsh.record().of_type("command/run"));
    assert_says(&stored, &["antigravity"]);
    assert!(!stored.contains("simulated-code"), "the sign-in's code was stored: {stored}");
    sim.assert_clean();
    dsh.assert_no_processes();
}
