//! `/antigravity` and the picker's list.

use serde_json::{Value, json};
use testkit::sidecar::{Chat, Sidecar};
use testkit::sim::{Script, SignIn, browse, redirect_address, step};
use testkit::{Shape, assert_says, wait_for};

use crate::Rig;

fn login_outcome(sidecar: &Sidecar) -> Value {
    wait_for("the sign-in to end", || sidecar.notified("loginEnded").pop())
}

/// No test opens a browser of this machine's.
fn start(rig: &Rig) -> Sidecar {
    rig.open_with(json!({"openBrowser": false})).0
}

#[test]
fn status_starts_nothing_and_then_tells_of_the_last_turn() {
    let rig = Rig::new(Script::new());
    let sidecar = start(&rig);
    let status = sidecar.command("").unwrap();
    assert_says(&status, &["Models: not known until the first session"]);
    assert_says(&status, &["server processes: 0"]);
    assert_eq!(rig.sim.log().launches().len(), 0);

    Chat::new("c").ask(&sidecar, "Hello").said();
    let status = sidecar.command(" Status ").unwrap();
    for line in ["Plan: Google AI Pro", "Sessions: 1 open", "first text after", "Tokens of the"] {
        assert_says(&status, &[line]);
    }
    for wrong in ["nonsense", "status now"] {
        assert_says(&sidecar.command(wrong).unwrap_err(), &["status, usage, login"]);
    }
}

#[test]
fn usage_is_plain_text_and_never_a_question_to_the_model() {
    for shape in Shape::ALL {
        let rig = Rig::new(Script::new().shape(shape));
        let usage = start(&rig).command("usage");
        match shape {
            Shape::V1_5_2 => assert_says(
                &usage.unwrap(),
                &["\nQuota Limits\n- Gemini Models\n  - Weekly Limit Remaining: 87% remaining"],
            ),
            _ => assert_says(&usage.unwrap_err(), &["serverVersion"]),
        }
        assert_eq!(rig.sim.log().model_calls().len(), 0);
    }
}

#[test]
fn models_fills_the_picker_once_and_for_the_next_start() {
    for shape in Shape::ALL {
        let rig = Rig::new(Script::new().shape(shape));
        let sidecar = start(&rig);
        assert_eq!(sidecar.listed_models(), ["server-default"]);
        for _ in 0..2 {
            let models = sidecar.command("models").unwrap();
            assert_says(&models, &["gemini-3.1-pro: Gemini 3.1 Pro (low, high)"]);
        }
        assert_eq!(sidecar.notified("modelsChanged").len(), 1);
        sidecar.close();

        let families = ["3.8-flash", "3.7-flash", "3.6-flash", "3.1-pro"];
        assert_eq!(start(&rig).listed_models()[1..], families.map(|it| format!("gemini-{it}")));
    }
}

#[test]
fn ids_with_a_tier_resolve_on_both_shapes() {
    for shape in Shape::ALL {
        let rig = Rig::new(Script::new().shape(shape));
        let (sidecar, mut chat) = (start(&rig), Chat::new("c"));
        for id in ["gemini-3.7-flash-medium", "gemini-pro-agent", "gemini-3.1-pro-low"] {
            assert_eq!(sidecar.request("resolveModel", json!({"model": id}))["id"], id);
            chat.options["model"] = id.into();
            chat.ask(&sidecar, "Hello").said();
            assert_eq!(rig.last_model_call().model, id);
        }
        assert_eq!(rig.sim.log().sessions_opened(), 1);
    }
}

#[test]
fn login_gives_the_link_and_logout_undoes_it() {
    let rig = Rig::new(Script::new().signed_out());
    let sidecar = start(&rig);
    for needs_sign_in in ["models", "usage"] {
        assert_says(&sidecar.command(needs_sign_in).unwrap_err(), &["/antigravity login"]);
    }

    let reply = sidecar.command("login").unwrap();
    let link = rig.sim.log().links().pop().unwrap();
    assert_says(&reply, &[&link]);
    assert_says(&sidecar.command("status").unwrap(), &[&link]);
    sidecar.command(&format!("login {}", redirect_address(&link).unwrap())).unwrap();
    assert_eq!(login_outcome(&sidecar)["text"], json!({"en": "Signed in.", "zh": "已登录。"}));
    assert_eq!(sidecar.command("login").unwrap(), "Signed in.");
    assert_says(&sidecar.command("status").unwrap(), &["Sign-in: oauth-personal"]);

    assert_eq!(sidecar.command("logout").unwrap(), "Signed out.");
    let status = sidecar.command("status").unwrap();
    assert_says(&status, &["Sign-in: none"]);
    assert_says(&status, &["Models: not known"]);
    assert!(!status.contains("Plan:") && !status.contains(&link), "{status}");
    assert_says(&sidecar.command("models").unwrap_err(), &["not signed in"]);
}

#[test]
fn a_key_is_neither_vouched_for_nor_said_to_be_signed_out() {
    let rig = Rig::new(Script::new().signed_out());
    let (sidecar, _) = rig.open_with(json!({"auth": "gemini-api-key"}));
    sidecar.set_credential("GEMINI_API_KEY", "any-key");
    assert_says(&sidecar.command("login").unwrap(), &["only at the first message"]);
    assert_says(&sidecar.command("logout").unwrap(), &["still billed", "Remove the key"]);
}

#[test]
fn a_login_that_google_turns_down_says_why() {
    let sign_in = SignIn { ineligible: Some("Not in your region".into()), ..SignIn::default() };
    let rig = Rig::new(Script { sign_in: Some(sign_in), ..Script::new() });
    let sidecar = start(&rig);
    sidecar.command("login").unwrap();
    browse(&rig.sim.log().links()[0]).unwrap();
    let outcome = login_outcome(&sidecar);
    assert_eq!(outcome["kind"], "error");
    assert_says(outcome["text"]["en"].as_str().unwrap(), &["Not in your region"]);
}

#[test]
fn restart_ends_the_server_even_in_a_turn_and_the_conversation_goes_on() {
    let rig = Rig::new(Script::new().once("for ever", [step::text("On"), step::hang()]));
    let (sidecar, mut chat) = (start(&rig), Chat::new("c"));
    chat.ask(&sidecar, "Remember this").said();
    let mut stuck = chat.say("Go on for ever").start(&sidecar);
    stuck.read_until(|answer| answer.text == "On");

    sidecar.command("restart").unwrap();
    assert_eq!(rig.sim.alive(), [0; 0]);
    assert_says(chat.keep(stuck).failure().1, &["You restarted the server"]);
    assert_eq!(chat.ask(&sidecar, "Again").said(), "ACP_OK");
    assert_says(&rig.last_model_call().held_text(), &["Remember this"]);
}

#[test]
fn doctor_sees_dshs_credentials() {
    let rig = Rig::new(Script::new().signed_out());
    let (sidecar, _) = rig.open_with(json!({"auth": "gemini-api-key"}));
    assert_says(&sidecar.command("doctor").unwrap(), &["needs a key"]);
    assert_eq!(rig.sim.log().sessions_opened(), 0);

    sidecar.set_credential("GEMINI_API_KEY", "stored-key");
    let report = sidecar.command("doctor").unwrap();
    assert!(!report.contains("needs a key") && !report.contains("stored-key"), "{report}");
    assert_eq!(rig.sim.log().sessions_opened(), 1);
}
