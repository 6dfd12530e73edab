//! Each line of the page goes when it stops being true. `page_property` mixes these cases.

use serde_json::{Value, json};
use testkit::sidecar::{AgentChat, Chat};
use testkit::sim::{Mirror, Script, browse, redirect_address, step};
use testkit::{QUOTA, assert_says};

use crate::machine::*;
use crate::page::*;

#[test]
fn signed_in_and_signed_out_stand_on_the_start_page_only_while_they_are_so() {
    let machine = Machine::new(two_groups());
    let plugin = machine.plugin();
    type_command(&plugin, "login");
    finish_signing_in(&plugin);
    state_when(&plugin, "its result", |it| result(it) == Some("Signed in."));
    plugin.page("start", json!({"task": "logout"}));
    assert_eq!(result(&state_when(&plugin, "the sign-out", |it| it["isSignedIn"] == false)), None);

    type_command(&plugin, "logout");
    assert_eq!(result(&state(&plugin)), Some("Signed out."));
    sign_in(&plugin);
    assert_eq!(result(&state(&plugin)), None);

    type_command(&plugin, "status");
    assert_says(result(&state(&plugin)).unwrap(), &["Ready: yes"]);
    machine.run(&["logout"]).answer();
    assert_says(result(&state(&plugin)).unwrap(), &["Ready: no", "not signed in"]);
}

#[test]
fn a_wrong_address_is_answered_on_the_start_page_while_its_sign_in_waits() {
    let machine = Machine::new(two_groups());
    let plugin = machine.plugin();
    type_command(&plugin, "login");
    type_command(&plugin, "login mistyped");
    let waiting = state(&plugin);
    assert_says(result(&waiting).unwrap(), &["Paste the whole address"]);

    let address = redirect_address(waiting["progress"]["link"].as_str().unwrap()).unwrap();
    type_command(&plugin, &format!("login {address}"));
    state_when(&plugin, "the sign-in", |it| result(it) == Some("Signed in."));
}

#[test]
fn a_cure_outlasts_other_saves_and_goes_with_its_cause() {
    let machine = Machine::new(two_groups());
    let plugin = machine.plugin_with(json!({"timeoutMs": "soon"}));
    let shown = || cure(&state(&plugin), "a").map(str::to_owned);
    send(&plugin, "a", GEMINI, "Hello");
    save(&plugin, json!({"auth": "gemini-api-key"}));
    assert_eq!(shown().unwrap(), "ACP_INVALID_SETTING");
    plugin.configure(json!({}));
    assert_eq!(shown(), None);

    send(&plugin, "a", GEMINI, "Hello");
    plugin.configure(json!({"timeoutMs": 500_000}));
    assert_eq!(shown().unwrap(), "ACP_AUTH_REQUIRED");
    save(&plugin, json!({"apiKey": "one"}));
    assert_eq!(shown(), None);

    send(&plugin, "a", GEMINI, "Spend");
    plugin.configure(json!({}));
    assert_eq!(shown().unwrap(), "ACP_QUOTA_EXHAUSTED");
    save(&plugin, json!({"apiKey": "two"}));
    assert_eq!(shown(), None);

    let busy = step::api_error(503, "UNAVAILABLE", "No capacity available");
    machine.sim.edit(|script| script.on("Busy", [busy]));
    send(&plugin, "a", GEMINI, "Busy");
    assert_eq!(shown().unwrap(), "SERVER");
    send(&plugin, "b", GEMINI, "Hello").said();
    assert_eq!(shown(), None);
}

#[test]
fn a_personal_sign_in_with_its_plan_and_quota_is_still_there_after_a_key() {
    let machine = Machine::new(two_groups());
    let plugin = machine.plugin();
    sign_in(&plugin);
    send(&plugin, "a", GEMINI, "Hello").said();
    let before = state_when(&plugin, "the figures", |it| figures(it).is_some());
    save(&plugin, json!({"auth": "gemini-api-key", "apiKey": "one"}));
    send(&plugin, "a", GEMINI, "Hello").said();
    assert_eq!((figures(&state(&plugin)), &state(&plugin)["plan"]), (None, &Value::Null));

    save(&plugin, json!({"auth": "oauth-personal"}));
    let after = state(&plugin);
    assert_eq!((&after["isSignedIn"], &after["plan"]), (&json!(true), &json!("Google AI Pro")));
    assert_eq!(after["quota"], before["quota"]);
}

#[test]
fn a_spent_quota_is_that_of_one_group_until_its_reset() {
    let brief = step::error_text(format!("{QUOTA} Your limit will reset in 2 seconds."));
    let machine = Machine::new(two_groups().on("Briefly", [brief]));
    let plugin = machine.plugin();
    sign_in(&plugin);
    send(&plugin, "a", CLAUDE, "Spend");
    let spent = state_when(&plugin, "the figures", |it| figures(it).is_some());
    assert_eq!(spent["spentModels"], json!([CLAUDE]));
    assert_eq!(spent["spentNames"], json!(["Claude and GPT models"]));
    assert_omits(&spent["panels"]["a"]["failure"]["models"].to_string(), &["gemini"]);

    assert_failed(&send(&plugin, "b", GEMINI, "Briefly"), "ACP_QUOTA_EXHAUSTED", &[]);
    let later = state_when(&plugin, "the reset", |it| !is_spent(it, GEMINI));
    assert_eq!([cure(&later, "a"), cure(&later, "b")], [Some("ACP_QUOTA_EXHAUSTED"), None]);
}

#[test]
fn another_project_or_another_sign_in_has_its_own_quota() {
    let machine = Machine::new(two_groups());
    let plugin = machine.plugin();
    save(&plugin, json!({"auth": "oauth-business", "gcpProject": "one", "gcpLocation": "global"}));
    sign_in(&plugin);
    plugin.command("usage").unwrap();
    save(&plugin, json!({"gcpProject": "two"}));
    assert_eq!(figures(&state(&plugin)), None);
    save(&plugin, json!({"gcpProject": "one"}));
    assert_eq!(figures(&state(&plugin)), Some([60, 70]));

    // Whoever follows this link need not be the one whose token has expired.
    machine.sim.expire_tokens();
    turn_with_sign_in(&plugin).said();
    assert_eq!(figures(&state(&plugin)), None);
}

#[test]
fn sign_out_is_not_offered_after_a_cancelled_sign_in_or_with_only_a_key() {
    let machine = Machine::new(two_groups());
    let plugin = machine.plugin();
    plugin.page("start", json!({"task": "login"}));
    state_when(&plugin, "the link", |it| it["progress"]["step"] == "signIn");
    plugin.page("cancel", json!({"task": "login"}));
    assert_eq!(state(&plugin)["maySignOut"], false);
    save(&plugin, json!({"auth": "gemini-api-key", "apiKey": "one"}));
    send(&plugin, "a", GEMINI, "Hello").said();
    assert_eq!(state(&plugin)["maySignOut"], false);
}

#[test]
fn the_status_of_a_personal_plan_is_about_agent_mode() {
    let machine = Machine::new(two_groups()).without_account();
    let plugin = machine.plugin_with(json!({"auth": "oauth-personal"}));
    assert_says(&plugin.command("status").unwrap(), &["Ready: no. You are not signed in"]);
    sign_in(&plugin);
    assert_eq!(AgentChat::new("a", &machine.dsh.workspace()).say(&plugin, "Hello").text, "ACP_OK");
    let status = plugin.command("status").unwrap();
    assert!(status.ends_with("Ready: for agent mode"), "{status}");
    assert_says(&status, &["Provider mode: not ready. Google has said"]);
    assert_omits(&status, &["Nothing was sent"]);
}

#[test]
fn doctors_rows_go_when_a_setting_is_saved() {
    let machine = Machine::new(Script::new());
    let plugin = machine.plugin();
    type_command(&plugin, "doctor");
    let before = state(&plugin);
    assert_says(&before["jobs"]["doctor"]["checks"].to_string(), &["proxy"]);
    assert_says(result(&before).unwrap(), &["ok     proxy"]);
    save(&plugin, json!({"proxy": "127.0.0.1:1"}));
    let after = state(&plugin);
    assert_eq!((&after["jobs"], result(&after)), (&json!({}), None));
}

#[test]
fn an_old_cli_is_named_until_it_is_updated_though_its_file_stays_the_same() {
    let Machine { dsh, sim } =
        Machine::new(Script { cli_version: "1.5.0".into(), ..Script::new() });
    let machine = Machine { dsh: dsh.with_program(&sim.cli()), sim }.without_account();
    let plugin = machine.plugin();
    let problem = state(&plugin)["cli"]["problem"].to_string();
    assert_says(&problem, &["1.5.0", "agy update"]);
    assert_omits(&problem, &["agentCommand"]);
    // The page's cure for that code is about Google's server.
    let chosen = machine.plugin_with(json!({"agentCommand": "agy"}));
    let refused = AgentChat::new("a", &machine.dsh.workspace()).say(&chosen, "Hello").end;
    assert_failed(&refused, "ACP_LAUNCH_FAILED", &["agy update", "`agentCommand` names it"]);
    assert_says(&state(&chosen)["panels"]["a"]["failure"]["cure"].to_string(), &["agy update"]);

    machine.sim.edit(|script| Script { cli_version: "1.5.16".into(), ..script });
    let updated = state_when(&plugin, "the update", |it| it["cli"]["version"] == "1.5.16");
    assert_eq!(updated["cli"]["problem"], Value::Null);
}

#[test]
fn no_password_comes_back_from_a_mirror_or_a_mistyped_proxy() {
    let machine = Machine::new(Script::new());
    let plugin = machine.plugin_with(json!({"proxy": "http://me:hunter2@127.0.0.1:78900"}));
    save(&plugin, json!({"downloadUrl": "me:hunter2@127.0.0.1/server.zip"}));
    let shown = state(&plugin);
    assert_omits(&shown.to_string(), &["hunter2"]);

    let mended = shown["values"]["proxy"].as_str().unwrap().replace("78900", "7890");
    save(&plugin, json!({"proxy": mended}));
    plugin.configure(json!({}));
    first_turn(&plugin).said();
    let launch = machine.sim.log().launches().pop().unwrap();
    assert_eq!(launch.env["HTTPS_PROXY"], "http://me:hunter2@127.0.0.1:7890");
}

#[test]
fn a_download_from_the_page_can_be_cancelled_and_goes_on_when_a_proxy_is_saved() {
    let mirror = Mirror::held(&ARCHIVE);
    let machine = Machine::with_mirror(two_groups(), &mirror.url());
    let plugin = machine.plugin();
    let has_asked =
        |times| testkit::wait_for("a request", || (mirror.requests() == times).then_some(()));
    plugin.page("start", json!({"task": "install"}));
    has_asked(1);
    plugin.page("cancel", json!({"task": "install"}));
    let cancelled = state(&plugin);
    assert_eq!((&cancelled["progress"], &cancelled["jobs"]), (&Value::Null, &json!({})));

    plugin.page("start", json!({"task": "install"}));
    has_asked(2);
    save(&plugin, json!({"proxy": "none"}));
    has_asked(3);
    mirror.release();
    let done = state_when(&plugin, "its end", |it| it["jobs"]["install"]["isDone"] == true);
    assert!(done["jobs"]["install"]["failure"].is_null() && done["server"].is_object(), "{done}");
}

#[test]
fn a_sign_out_on_the_command_line_reaches_a_plugin_whose_server_runs() {
    let machine = Machine::new(two_groups());
    let plugin = machine.plugin();
    sign_in(&plugin);
    let mut chat = new_chat();
    chat.run(&plugin).said();
    machine.run(&["logout"]).answer();
    let mut turn = chat.say("Again").start(&plugin);
    browse(&shown_link(&mut turn)).unwrap();
    turn.wait().said();
    assert_eq!(state(&plugin)["isSignedIn"], true);
}

#[test]
fn stopping_the_server_ends_an_answer_of_either_mode_for_good_and_is_no_crash() {
    let machine = Machine::new(Script::new().on("Take long", [step::text("On"), step::silence()]));
    let plugin = machine.plugin();
    let agent = AgentChat::new("agent", &machine.dsh.workspace());
    let turns = [
        agent.step(&plugin, "person", json!([{"text": "Take long"}])),
        plugin.generate_on_a_page(Chat::new("provider").say("Take long").request()),
    ];
    machine.sim.wait_until("both model calls", |log| log.model_calls().len() == 2);
    assert_eq!(state(&plugin)["isBusy"], true);
    plugin.page("start", json!({"task": "stop"}));
    // DSH retries nothing in agent mode, so only the other answer needs a code that forbids it.
    let [of_agent, of_provider] = turns.map(|turn| turn.wait());
    assert_failed(&of_agent, "ACP_DISCONNECTED", &["was stopped, which ended", "to go on"]);
    assert_failed(&of_provider, "ACP_DISPOSED", &["You stopped the server", "to go on"]);
    assert_eq!(state_when(&plugin, "its end", |it| it["isRunning"] == false)["isBusy"], false);
}
