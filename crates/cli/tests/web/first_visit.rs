//! From signed out to signed in, and what the UI shows on the way.

use serde_json::json;
use testkit::dsh::Signal;
use testkit::sim::{Model, Script, Sim, browse, redirect_address, step};
use testkit::{QUOTA, assert_says};

use crate::browser::Browser;
use crate::ui::{NOTICE_CARD, PICKER, SIGN_IN_CARD, button};
use crate::{dsh_on, last_model, saved_choice, script};

fn link_on_card(page: &mut Browser) -> String {
    let link = format!("{SIGN_IN_CARD} >> role=link[name=/accounts.google.com/]");
    serde_json::from_value(page.call(&link, "getAttribute", json!(["href"]))).unwrap()
}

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

    // The first turn waits behind the card, and goes on by itself.
    page.send("Hello");
    let link = link_on_card(&mut page);
    assert_eq!(sim.log().links(), [&*link]);
    assert_says(&page.see(SIGN_IN_CARD), &["This plugin is unofficial"]);
    browse(&link).unwrap();
    page.see_text("Hi there");
    page.see_none(SIGN_IN_CARD);
    assert_eq!(last_model(&sim), "gemini-3.6-flash-low");

    // The picker follows the catalog with no reload of the page.
    page.open_menu("Model");
    page.see(r#"role=menuitemradio[name="Gemini 3.6 Flash (Low)"]"#);
    sim.edit(|script| {
        let models = [script.models, Model::family("gemini-4", "Gemini 4", &["low"])].concat();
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

    page.send("/antigravity usage");
    page.see_text("Weekly Limit Remaining: 87%");
    page.send("/antigravity logout");
    page.see_text("Signed out.");

    // With the browser on another machine, its last address is pasted into the card.
    page.send("/antigravity login");
    let address = redirect_address(&link_on_card(&mut page)).unwrap();
    page.type_in_card(SIGN_IN_CARD, "done");
    assert_says(&page.see(&format!("{SIGN_IN_CARD} >> pre")), &["address"]);
    page.type_in_card(SIGN_IN_CARD, &address);
    assert_says(&page.see(NOTICE_CARD), &["You are signed in."]);
    page.dismiss_card(NOTICE_CARD);
    page.see_none(SIGN_IN_CARD);
    page.send(&format!("/antigravity login {address}"));
    page.see_text("No sign-in is waiting");

    page.click(&button("Account menu"));
    page.click(r#"role=menuitem[name="Settings"]"#);
    page.click(&button("Models"));
    page.see("role=dialog >> role=listitem >> text=Google Antigravity");

    drop(page);
    web.process.signal(Signal::Term);
    web.process.wait();
    let stored = format!("{:?}", dsh.record().of_type("command/run"));
    assert_says(&stored, &["antigravity"]);
    assert!(!stored.contains("simulated-code"), "the sign-in's code was stored: {stored}");
    sim.assert_clean();
    dsh.assert_no_processes();
}
