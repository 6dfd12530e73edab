//! The user's patch and DSH's credentials, as they reach the plugin through real DSH.

use serde_json::json;
use testkit::dsh::Dsh;
use testkit::sim::{Script, Sim, step};
use testkit::{assert_says, wait_for};

use crate::browser::Browser;
use crate::ui::{button, field};
use crate::{dsh_on, last_model, saved_choice, script, sidecar_in, with_quiet_sign_in};

fn sidecars(dsh: &Dsh) -> Vec<u32> {
    let processes = dsh.processes().into_iter();
    processes.filter(|process| process.command.ends_with(" sidecar")).map(|it| it.pid).collect()
}

/// Saves the settings, and waits until one new sidecar has taken the place of all that ran.
fn reload(dsh: &mut Dsh, sim: &Sim, settings: serde_json::Value) {
    let (old_sidecars, old_servers) = (sidecars(dsh), sim.alive());
    assert_eq!((old_sidecars.len(), old_servers.is_empty()), (1, false));
    dsh.change_settings(with_quiet_sign_in(settings));
    wait_for("the old processes to give way", || {
        let now = sidecars(dsh);
        let servers_gone = sim.alive().iter().all(|pid| !old_servers.contains(pid));
        (now.len() == 1 && now != old_sidecars && servers_gone).then_some(())
    });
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
fn saving_the_settings_reloads_the_plugin_and_leaves_no_process() {
    let script =
        ["first", "second", "third", "fourth"].into_iter().fold(script(), |script, nth| {
            script.once(&format!("The {nth} question"), [step::text(format!("The {nth} answer"))])
        });
    let script = script.once("Move up", [step::call("working_directory", json!({"cd": ".."}))]);
    let sim = Sim::new(script.once(
        "Take your time",
        [
            step::text("On and on"),
            step::wait_for("saved"),
            step::call("glob", json!({"pattern": "*"})),
            step::text("Done at last"),
        ],
    ));
    let mut dsh = dsh_on(&sim);
    store_key(&dsh);
    let web = dsh.web();
    let mut page = Browser::visit(&dsh, &web);
    let ask = |page: &mut Browser, nth: &str| {
        page.send(&format!("The {nth} question"));
        page.see_text(&format!("The {nth} answer"));
    };

    ask(&mut page, "first");
    sim.wait_until("the conversation's, the title's and a spare session", |log| {
        log.sessions_opened() >= 3
    });

    page.send("Move up");
    page.see_text("ACP_OK");

    let mut settings = json!({"defaultModel": "gemini-3.6-flash-low"});
    reload(&mut dsh, &sim, settings.clone());
    page.see("role=button[name=/^Select model.*effort Low/]");
    ask(&mut page, "second");
    assert_eq!(last_model(&sim), "gemini-3.6-flash-low");

    // A turn that runs ends where it began, tool calls and all.
    page.send("Take your time");
    page.see_text("On and on");
    settings["models"] = json!(["listed-by-hand"]);
    let old_sidecars = sidecars(&dsh);
    dsh.change_settings(with_quiet_sign_in(settings.clone()));
    wait_for("a second sidecar", || (sidecars(&dsh).len() == 2).then_some(()));
    sim.open_gate("saved");
    page.see_text("Done at last");
    wait_for("the old one to end", || (!sidecars(&dsh).contains(&old_sidecars[0])).then_some(()));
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
    reload(&mut dsh, &sim, settings);
    ask(&mut page, "fourth");
    assert_says(&keys_given(&sim)[0], &["7a7a"]);
    page.send("/antigravity status");
    assert!(!page.see_text("Sign-in: gemini-api-key").contains("7a7a"));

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
        let home = &sim.log().launches()[0].env["GEMINI_HOME"];
        assert!(!std::path::Path::new(home).join("dsh-spare.json").exists());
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
    page.see_text("The check has finished.");
    let lines = page.see(r#"role=region[name="Troubleshooting"] >> role=list"#);
    assert_says(&lines, &["a search"]);
    assert!(!lines.contains("Failed"), "{lines}");
    page.call("text=The check has finished.", "scrollIntoViewIfNeeded", json!([]));
    page.portray("page-check");

    page.click("role=checkbox[name=/web search/]");
    page.click(r#"role=region[name="Network"] >> role=button[name="Save"]"#);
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
        page.see_text("credentials as GEMINI_API_KEY");
    });
    page.see_text("GEMINI_API_KEY is stored");
    let key = page.call(&field("API key"), "inputValue", json!([]));

    page.with_requests_held(|page| {
        page.enter("Proxy", "127.0.0.1:7890");
        page.fill(&field("Mirror for the download"), "server.zip");
    });
    page.see(r#"input[value="http://127.0.0.1:7890"]"#);
    let mirror = page.call(&field("Mirror for the download"), "inputValue", json!([]));

    assert_eq!([key, mirror], ["typed-key-8d8d", "server.zip"]);
    // The mirror is not saved yet.
    page.see_none("text=Saved.");
}
