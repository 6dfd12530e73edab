//! DSH's default model, also after the plugin is removed on DSH's Plugins page.

use serde_json::json;
use testkit::sim::{Script, Sim};
use testkit::wait_for;

use crate::browser::Browser;
use crate::ui::{COMPOSER, button};
use crate::{dsh_on, saved_choice};

#[test]
fn standard_mode_keeps_dshs_own_model_and_no_pick_or_process_outlasts_the_plugin() {
    let sim = Sim::new(Script::new());
    let dsh = dsh_on(&sim)
        .with_settings(json!({"personalAsProvider": false}))
        .with_row(saved_choice("gemini-3.6-flash", "low"))
        .with_env("DEEPSEEK_API_KEY", "unused");
    let web = dsh.web();
    let mut page = Browser::visit(&dsh, &web);
    let model = |name: &str| format!("role=button[name=/^Select model.*{name}/i]");
    let patch =
        || fs_err::read_to_string(dsh.home().join("profiles/web/cordis.patch.yml")).unwrap();
    let wait_for_pick = |model: &str| {
        let is_ours = |it: &String| it.contains(model) && !it.contains("agent-default-model");
        wait_for("the pick in our own row", || Some(patch()).filter(is_ours))
    };
    // An earlier release left this pick in DSH's row.
    wait_for_pick("gemini-3.6-flash");
    page.see(&model("3.6"));

    page.open_settings("Antigravity");
    page.see_text("headless runs and editors keep DSH's own default model");
    page.close_settings();
    page.click(&button("Antigravity agent"));
    page.click("role=menuitem[name=/^Standard mode/]");
    page.see(&model("DeepSeek"));
    page.click(&button("Standard mode"));
    page.click("role=menuitem[name=/^Antigravity agent/]");
    page.see(&model("3.6"));
    page.send("Hello");
    page.see_text("ACP_OK");
    page.pick("Model", "Gemini 3.1 Pro");
    wait_for_pick("gemini-3.1-pro");
    page.click(&format!("{} >> nth=-1", button("New session")));
    page.see_none("text=ACP_OK");
    page.see(&model("3.1 Pro"));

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
    page.click("role=treeitem >> text=Hello");
    page.see_text("ACP_OK");
    page.click(&format!("{} >> nth=-1", button("New session")));
    page.see(&button("Standard mode"));
    page.fill(COMPOSER, "Still here");
    page.see(&model("DeepSeek"));
}

#[test]
fn entering_agent_mode_leaves_the_users_default_model_alone() {
    let sim = Sim::new(Script::new());
    let own = json!({"provider": "deepseek-official", "model": "deepseek-flash", "reasoningEffort": "low"});
    let dsh = dsh_on(&sim)
        .with_row(json!({"id": "agent-default-model", "config": own}))
        .with_env("DEEPSEEK_API_KEY", "unused");
    let web = dsh.web();
    let mut page = Browser::visit(&dsh, &web);
    let model = |name: &str| format!("role=button[name=/^Select model.*{name}/i]");
    for (from, to, shown) in [
        ("Standard mode", "Antigravity agent", "default"),
        ("Antigravity agent", "Standard mode", "DeepSeek"),
        ("Standard mode", "Antigravity agent", "default"),
    ] {
        page.click(&button(from));
        page.click(&format!("role=menuitem[name=/^{to}/]"));
        page.see(&model(shown));
    }
    page.send("Hello");
    page.see_text("ACP_OK");
    let patch = fs_err::read_to_string(dsh.home().join("profiles/web/cordis.patch.yml")).unwrap();
    assert!(patch.contains("deepseek-flash") && !patch.contains("pickedModel"), "{patch}");
}
