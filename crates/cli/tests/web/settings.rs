//! The user's patch and DSH's credentials, as they reach the plugin through real DSH.

use serde_json::json;
use testkit::dsh::{Dsh, SHELL_TOOL};
use testkit::sim::{Script, Sim, step};
use testkit::{assert_says, wait_for};

use crate::browser::Browser;
use crate::ui::{button, field};
use crate::{dsh_on, last_model, saved_choice, script, sidecar_in, with_quiet_sign_in};

fn sidecars(dsh: &Dsh) -> Vec<u32> {
    let processes = dsh.processes().into_iter();
    processes.filter(|process| process.command.ends_with(" sidecar")).map(|it| it.pid).collect()
}

/// Saves the user's patch, and waits until the plugin has taken it up.
fn save(dsh: &mut Dsh, settings: serde_json::Value) {
    let remembered = dsh.home().join("dsh-antigravity-acp/settings.json");
    let before = fs_err::read(&remembered).unwrap();
    dsh.change_settings(with_quiet_sign_in(settings));
    wait_for("the new settings", || (fs_err::read(&remembered).unwrap() != before).then_some(()));
}

fn store_key(dsh: &Dsh) {
    let credentials = json!({"version": 1, "refs": {"GEMINI_API_KEY": "stored-key-7a7a"}});
    // DSH refuses a file that others can read, and a temporary file is private.
    let file = tempfile::NamedTempFile::new_in(dsh.home()).unwrap();
    fs_err::write(&file, credentials.to_string()).unwrap();
    file.persist(dsh.home().join(".credentials.yaml")).unwrap();
}

fn keys_given(sim: &Sim) -> Vec<String> {
    let launches = sim.log().launches().into_iter();
    launches.filter_map(|mut launch| launch.env.remove("GEMINI_API_KEY")).collect()
}

#[test]
fn a_saved_patch_takes_effect_in_the_same_sidecar() {
    let script =
        ["first", "second", "third", "fourth"].into_iter().fold(script(), |script, nth| {
            script.once(&format!("The {nth} question"), [step::text(format!("The {nth} answer"))])
        });
    let script = script.once("Move up", [step::call("working_directory", json!({"cd": ".."}))]);
    let echo = json!({"command": "echo the tool ran", "description": "Say a word"});
    let slowly = [step::text("On and on"), step::wait_for("saved"), step::call(SHELL_TOOL, echo)];
    // DSH folds all but the last answer of a finished turn, so this one follows the tool's result.
    let script = script.once("Take your time", slowly);
    let sim = Sim::new(script.once("the tool ran", [step::text("Done at last")]));
    let mut dsh = dsh_on(&sim);
    store_key(&dsh);
    let web = dsh.web();
    let mut page = Browser::visit(&dsh, &web);
    let ask = |page: &mut Browser, nth: &str| {
        page.send(&format!("The {nth} question"));
        page.see_text(&format!("The {nth} answer"));
    };

    ask(&mut page, "first");
    sim.wait_until("the conversation's and the title's session", |log| log.sessions_opened() >= 2);

    page.send("Move up");
    page.see_text("ACP_OK");

    let mut settings = json!({"defaultModel": "gemini-3.6-flash-low"});
    let sidecar = sidecars(&dsh);
    save(&mut dsh, settings.clone());
    page.see("role=button[name=/^Select model.*effort Low/]");
    ask(&mut page, "second");
    assert_eq!(last_model(&sim), "gemini-3.6-flash-low");

    // A turn that runs ends where it began, tool calls and all.
    page.send("Take your time");
    page.see_text("On and on");
    settings["models"] = json!(["listed-by-hand"]);
    save(&mut dsh, settings.clone());
    sim.open_gate("saved");
    page.see_text("Done at last");
    ask(&mut page, "third");
    let held = sim.log().model_calls().pop().unwrap().held_text();
    assert_says(&held, &["The first answer"]);
    let (_, directory) = held.rsplit_once("DSH's working directory is ").unwrap();
    assert!(directory.starts_with(&json!(web.workspace.parent()).to_string()), "{directory}");
    page.open_menu("Model");
    page.see_text("listed-by-hand");
    page.choose("Default (Gemini 3.6 Flash)");

    assert_eq!(keys_given(&sim), [""; 0]);
    sim.edit(Script::signed_out);
    settings["auth"] = "gemini-api-key".into();
    save(&mut dsh, settings);
    ask(&mut page, "fourth");
    assert_says(&keys_given(&sim)[0], &["7a7a"]);
    page.send("/antigravity status");
    assert!(!page.see_text("Sign-in: gemini-api-key").contains("7a7a"));

    assert_eq!(sidecars(&dsh), sidecar);

    drop((page, web));
    dsh.assert_no_processes();
    sim.assert_clean();
}

#[test]
fn a_saved_model_and_effort_resolve_and_headless_keeps_no_spare() {
    for (model, effort, has_catalog, answers) in [
        ("gemini-3.7-flash-low", "high", false, "gemini-3.7-flash-low"),
        // The family has no such effort, and DSH refuses one that is not declared.
        ("gemini-3.1-pro", "max", true, "gemini-pro-agent"),
    ] {
        let sim = Sim::new(script());
        let dsh = dsh_on(&sim).with_row(saved_choice(model, effort));
        if has_catalog {
            sidecar_in(&dsh).command("models").unwrap();
        }
        assert_eq!(dsh.headless("Hello").answer(), "ACP_OK");
        assert_eq!(last_model(&sim), answers);

        // Headless may end before a spare opens, but its recipe is stored first.
        assert!(!dsh.home().join("dsh-antigravity-acp/spare.json").exists());
    }
}

#[test]
fn the_page_runs_check_and_turns_the_search_off() {
    let sim = Sim::new(Script::new().obeying_check());
    let dsh = dsh_on(&sim);
    let web = dsh.web();
    let mut page = Browser::visit(&dsh, &web);
    page.open_settings("Antigravity");
    page.click(&button("Run check"));
    page.see_text("behaves as the plugin expects");
    let lines = page.see(r#"role=region[name="Troubleshooting"] >> role=list"#);
    assert_says(&lines, &["a search"]);
    assert!(!lines.contains("Failed"), "{lines}");
    page.call("text=behaves as the plugin expects", "scrollIntoViewIfNeeded", json!([]));
    page.portray("page-check");

    page.click("role=checkbox[name=/web search/]");
    page.click(&button("Save"));
    page.see_text("Saved.");
    page.click(&button("Run doctor"));
    page.see("text=/the defaults, but for .*webSearch/");
}

#[test]
fn what_is_typed_outlasts_a_late_reply() {
    let sim = Sim::new(script());
    let dsh = dsh_on(&sim);
    store_key(&dsh);
    let web = dsh.web();
    let mut page = Browser::visit(&dsh, &web);
    page.open_settings("Antigravity");
    page.see(&field("Proxy"));

    page.with_requests_held(|page| {
        page.click("role=radio[name=/^Gemini API key/]");
        page.fill(&field("API key"), "typed-key-8d8d");
    });
    page.see_text("GEMINI_API_KEY is in DSH's credentials");
    let key = page.call(&field("API key"), "inputValue", json!([]));

    page.with_requests_held(|page| {
        page.enter("Proxy", "127.0.0.1:7890");
        page.fill(&field("Mirror for the download"), "server.zip");
    });
    page.see(r#"input[value="http://127.0.0.1:7890"]"#);
    let mirror = page.call(&field("Mirror for the download"), "inputValue", json!([]));

    assert_eq!([key, mirror], ["typed-key-8d8d", "server.zip"]);
    // The mirror is not saved yet.
    page.see_text("not saved yet");
}
