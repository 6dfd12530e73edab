//! A `config` that is not a map, as YAML makes of a missing space or a stray dash.

use serde_json::json;
use testkit::assert_says;
use testkit::dsh::{CURRENT, Dsh, OLDEST};
use testkit::sim::Sim;

use crate::browser::Browser;
use crate::ui::{PICKER, button};
use crate::{dsh_on, script, with_quiet_sign_in};

const NO_SPACE: &str = "proxy:http://me:hunter2@127.0.0.1:9";

#[test]
fn it_fails_the_turn_with_the_cure_and_without_the_value() {
    for version in [CURRENT, OLDEST] {
        for config in [json!(NO_SPACE), json!([{"proxy": "http://me:hunter2@127.0.0.1:9"}])] {
            let run = Dsh::on(version).with_settings(config).headless("Hello");
            assert_says(run.failure(), &["ACP_INVALID_SETTING", "a space after the colon"]);
            assert!(!format!("{run:?}").contains("hunter2"), "{run:?}");
        }
    }
}

#[test]
fn the_provider_stays_listed_and_answers_once_it_is_mended() {
    let sim = Sim::new(script());
    let mut dsh = dsh_on(&sim).with_settings(json!(NO_SPACE));
    let web = dsh.web();
    let mut page = Browser::visit(&dsh, &web);
    page.send("Hello");
    page.see_text("a space after the colon");

    page.open_settings("Models");
    page.see("role=dialog >> role=listitem >> text=Google Antigravity");
    page.click(&format!("role=dialog >> {}", button("Antigravity settings")));
    page.see("role=dialog >> role=alert >> text=a space after the colon");
    page.portray("wrong-settings");
    page.click("role=checkbox[name=/web search/]");
    page.click(&button("Save"));
    page.see_text("Saved.");
    let patch = fs_err::read_to_string(dsh.home().join("profiles/web/cordis.patch.yml")).unwrap();
    assert!(
        patch.contains("webSearch") && !patch.contains("hunter2") && !patch.contains("'0'"),
        "{patch}"
    );
    page.close_settings();

    dsh.change_settings(with_quiet_sign_in(json!({"models": "listed-by-hand"})));
    page.open_menu("Model");
    page.see_text("listed-by-hand");
    page.click(PICKER);
    page.see_none("role=menu");
    page.send("Hello again");
    page.see_text("ACP_OK");
}
