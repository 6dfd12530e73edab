//! Removing the plugin on DSH's Plugins page.

use serde_json::json;
use testkit::sim::{Script, Sim};
use testkit::wait_for;

use crate::browser::Browser;
use crate::dsh_on;
use crate::ui::{COMPOSER, button};

#[test]
fn dsh_stays_usable_though_agent_mode_was_its_default_and_no_process_is_left() {
    let sim = Sim::new(Script::new());
    let dsh = dsh_on(&sim)
        .with_settings(json!({"personalAsProvider": false}))
        .with_env("DEEPSEEK_API_KEY", "unused");
    let web = dsh.web();
    let mut page = Browser::visit(&dsh, &web);
    page.see(&button("Antigravity agent"));
    page.send("Hello");
    page.see_text("ACP_OK");

    page.click(&button("Plugins"));
    page.click(&button("View Google Antigravity"));
    page.click("role=button[name=/^Uninstall/]");
    page.click("role=dialog >> role=button[name=/^Uninstall/]");
    let is_ours = |it: &testkit::dsh::Process| {
        it.command.ends_with(" sidecar") || it.command.contains("sim-server")
    };
    wait_for("our processes to end", || (!dsh.processes().iter().any(is_ours)).then_some(()));
    page.see_none(&button("View Google Antigravity"));

    // The old conversation has no model now, which `Browser::reload` would wait for.
    page.call("", "reload", json!([]));
    page.see_text("ACP_OK");
    page.click(&format!("{} >> nth=-1", button("New session")));
    page.see(&button("Standard mode"));
    page.fill(COMPOSER, "Still here");
    page.see("role=button[name=/^Select model.*DeepSeek/i]");
}
