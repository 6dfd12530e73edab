//! The home's state, which the page draws, and settings that are saved while work goes on.

use serde_json::{Value, json};
use testkit::sidecar::{Chat, Sidecar};
use testkit::sim::{Mirror, Script, SignIn, browse, redirect_address, step};
use testkit::{QUOTA, assert_says, wait_for};

use crate::machine::*;

fn tightest(state: &Value) -> &Value {
    &state["quota"]["groups"][0]["tightest"]
}

fn say(plugin: &Sidecar, words: &str) -> testkit::sidecar::Generation {
    plugin.generate_on_a_page(Chat::new(words).say(words).request())
}

#[test]
fn fifty_saves_end_no_download_sign_in_turn_or_search() {
    let script = Script::new()
        .on(
            "JSON list",
            [step::wait_for("saved"), step::search("q", 0, Ok("Found.")), step::silence()],
        )
        .on("Hello", [step::text("Hi "), step::wait_for("saved"), step::text("there")]);
    let mirror = Mirror::held(&ARCHIVE);
    let machine = Machine::with_mirror(script.signed_out(), &mirror.url());
    let plugin = machine.plugin();
    let save_fifty_times = || {
        for save in 0..50 {
            plugin.configure(json!({"timeoutMs": 600_000 + save, "models": [format!("m{save}")], "openBrowser": save % 2 == 0}));
        }
    };

    let mut turn = new_chat().start(&plugin);
    state_when(&plugin, "the download", |it| it["progress"]["done"].as_u64() > Some(0));
    save_fifty_times();
    mirror.release();
    let link = shown_link(&mut turn);
    save_fifty_times();
    browse(&link).unwrap();
    turn.read_until(|answer| answer.text == "Hi ");
    let search = plugin.begin("search", json!({"generation": 9_999, "queries": ["q"]}));
    machine.sim.wait_until("the search's model call", |log| log.model_calls().len() == 2);
    save_fifty_times();
    machine.sim.open_gate("saved");

    assert_eq!(turn.wait().said(), "Hi there");
    assert_says(&search()["found"].to_string(), &["Found."]);
    assert_eq!((mirror.requests(), machine.sim.log().links().len()), (1, 1));
}

#[test]
fn the_quota_is_that_of_the_present_account_and_outlasts_a_refresh_with_no_figures() {
    let machine = Machine::new(
        Script::new().quota_left(0).on("Spend", [step::error_text(QUOTA)]).signed_out(),
    );
    let plugin = machine.plugin();
    turn_with_sign_in(&plugin);
    say(&plugin, "Spend").wait();
    state_when(&plugin, "the spent quota", |it| {
        it["spentNames"] == json!(["Gemini Models"]) && tightest(it)["percentLeft"] == 0
    });

    for (percent, is_low) in [(80, false), (5, true)] {
        plugin.command("logout").unwrap();
        machine.sim.edit(|script| script.quota_left(percent));
        let turn = say(&plugin, "Hello");
        browse(&plugin.link_shown_in(&turn)).unwrap();
        turn.wait();
        let state = state_when(&plugin, "its figure", |it| tightest(it)["percentLeft"] == percent);
        assert_eq!(
            (&state["spentModels"], &tightest(&state)["isLow"]),
            (&json!([]), &json!(is_low))
        );
    }

    machine.sim.edit(|script| Script { usage_report: "Not available.".into(), ..script });
    plugin.page("start", json!({"task": "usage"}));
    let state = state_when(&plugin, "the refresh", |it| it["jobs"]["usage"]["isDone"] == true);
    assert_says(&state["jobs"]["usage"]["failure"].to_string(), &["the last ones stay"]);
    assert_eq!(tightest(&state)["percentLeft"], 5);
}

#[test]
fn an_expired_token_is_no_sign_in_and_a_refused_or_unused_one_can_be_forgotten() {
    let machine = Machine::new(Script::new().signed_out()).with_env("GEMINI_API_KEY", "a-key");
    let plugin = machine.plugin();
    let seen =
        || ["isSignedIn", "maySignOut"].map(|it| plugin.page("state", json!({}))[it] == true);
    assert_eq!(seen(), [false, false]);
    turn_with_sign_in(&plugin);
    assert_eq!(seen(), [true, true]);
    machine.sim.expire_tokens();
    plugin.command("usage").unwrap_err();
    assert_eq!(seen(), [false, false]);

    turn_with_sign_in(&plugin);
    plugin.page("save", json!({"fields": {"auth": "gemini-api-key"}}));
    assert!(seen()[1], "a key hides the way to forget the sign-in");

    let machine = Machine::new(signing_in(SignIn {
        ineligible: Some("Too young.".into()),
        ..SignIn::default()
    }));
    let plugin = machine.plugin();
    assert_failed(&turn_with_sign_in(&plugin), "ACP_INELIGIBLE", &[]);
    let state = plugin.page("state", json!({}));
    assert_eq!(["isSignedIn", "isRefused", "maySignOut"].map(|it| &state[it]), [false, true, true]);
}

#[test]
fn a_turn_shows_the_bar_of_another_processs_download_and_is_not_held_by_it_for_ever() {
    let mirror = Mirror::held(&ARCHIVE);
    let machine = Machine::with_mirror(Script::new(), &mirror.url());
    let _other = machine.start(&["install"]);
    wait_for("its download", || (mirror.requests() == 1).then_some(()));
    let plugin = machine.plugin_with(json!({"installTimeoutMs": 2_000}));
    let turn = say(&plugin, "Hello");
    state_when(&plugin, "the bar", |it| {
        it["progress"]["step"] == "downloading" && it["progress"]["done"].as_u64() > Some(0)
    });
    assert_failed(&turn.wait(), "ACP_INSTALL_FAILED", &[]);
    assert_eq!(mirror.requests(), 1);
    mirror.release();
}

#[test]
fn a_refused_address_says_whether_it_is_incomplete_old_or_used() {
    let machine = Machine::new(Script::new().signed_out());
    let plugin = machine.plugin();
    let refusal = |address: &str| {
        plugin.page("completeLogin", json!({"address": address}))["failure"]["message"].to_string()
    };
    plugin.page("start", json!({"task": "login"}));
    let old = redirect_address(&machine.link(0)).unwrap();
    state_when(&plugin, "the link", |it| it["progress"]["step"] == "signIn");
    plugin.page("cancel", json!({"task": "login"}));
    state_when(&plugin, "the cancel", |it| it["progress"].is_null() && it["isRunning"] == false);
    plugin.page("start", json!({"task": "login"}));
    let new = redirect_address(&machine.link(1)).unwrap();
    state_when(&plugin, "the next link", |it| it["progress"]["step"] == "signIn");

    assert_says(&refusal(new.split('?').next().unwrap()), &["incomplete"]);
    assert_says(&refusal(&old), &["earlier sign-in"]);
    assert_eq!(refusal(&new), "null");
    state_when(&plugin, "the sign-in", |it| it["isSignedIn"] == true);
    assert_says(&refusal(&new), &["No sign-in is waiting", "used"]);
}

#[test]
fn the_report_has_a_wrong_setting_a_failed_check_and_googles_status() {
    let machine =
        Machine::new(Script::new().on("Hello", [step::api_error(400, "INVALID_ARGUMENT", "Odd.")]));
    let plugin = machine.plugin();
    first_turn(&plugin);
    plugin.page("start", json!({"task": "check"}));
    state_when(&plugin, "the check", |it| it["jobs"]["check"]["isDone"] == true);
    plugin.configure(json!({"timeoutMs": "soon"}));
    let report = wait_for("the log", || {
        plugin.command("report").ok().filter(|it| it.contains("a check failed"))
    });
    assert_says(&report, &["`timeoutMs` is WRONG", "INVALID_ARGUMENT", "a check failed"]);
}

#[test]
fn doctor_never_advises_itself() {
    let failure = testkit::sim::LaunchFailure {
        stderr: "the real cause".into(),
        exit: testkit::sim::Exit::Code(1),
        times: None,
    };
    let [step, _, detail] =
        Machine::new(Script { launch_failure: Some(failure), ..Script::new() }).diagnosis();
    assert_eq!(step, "start");
    assert_says(&detail, &["install", "the real cause"]);
    assert_omits(&detail, &["doctor"]);
}
