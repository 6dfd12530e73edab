//! Signing in with a browser.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};
use testkit::sidecar::AgentChat;
use testkit::sidecar::{Answer, Sidecar};
use testkit::sim::{Action, Script, SignIn, Stream, browse, redirect_address};
use testkit::{assert_says, wait_for};

use crate::machine::*;

const REQUIRED: &str = "ACP_AUTH_REQUIRED";

/// Starts three turns, sees that all show one link, follows it, and sees that all are answered.
#[track_caller]
fn assert_turns_share_a_sign_in(plugin: &Sidecar) {
    let mut turns = [(); 3].map(|()| new_chat().start(plugin));
    let links = turns.each_mut().map(shown_link);
    assert_eq!(links, [(); 3].map(|()| links[0].clone()));
    browse(&links[0]).unwrap();
    for mut turn in turns {
        let links = |answer: &Answer| answer.reasoning.matches(LINK_LEAD).count();
        let answer = turn.read_until(|answer| links(answer) > 1 || !answer.finish.is_null());
        assert_eq!((answer.said(), links(answer)), ("ACP_OK", 1));
    }
}

#[test]
fn the_first_turn_signs_in_and_goes_on() {
    for link_on in [Stream::Stdout, Stream::Stderr] {
        let machine = Machine::new(signing_in(SignIn { link_on, ..SignIn::default() }));
        let plugin = machine.plugin();
        let answer = turn_with_sign_in(&plugin);
        assert_eq!(answer.said(), "ACP_OK");
        assert_says(&answer.reasoning, &[LINK_LEAD]);
        let [card] = &plugin.sign_in_cards()[..] else { panic!("one card") };
        assert_says(card, &[LINK_LEAD, &machine.link(0)]);

        assert_omits(&first_turn(&machine.plugin()).reasoning, &[LINK_LEAD]);
        assert_eq!(machine.sim.log().messages("authenticate").len(), 1);
        machine.sim.assert_clean();
    }
}

#[test]
fn a_business_sign_in_has_its_project() {
    let machine = Machine::new(Script::new().signed_out());
    let mut settings = json!({"auth": "oauth-business"});
    machine.assert_diagnosed(settings.clone(), ("account", REQUIRED), &["`gcpProject`"]);

    (settings["gcpProject"], settings["gcpLocation"]) = (json!(1234), json!("global"));
    let answer = turn_with_sign_in(&machine.plugin_with(settings));
    assert_eq!(answer.said(), "ACP_OK");
    let stored = machine.dsh.home().join("antigravity-acp/antigravity-acp/settings.json");
    assert_eq!(
        serde_json::from_slice::<Value>(&fs_err::read(stored).unwrap()).unwrap(),
        json!({"gcp": {"project": "1234", "location": "global"}, "auth": {"type": "oauth-business"}})
    );
}

#[test]
fn the_pages_check_takes_a_pasted_address() {
    let machine = Machine::new(Script::new().signed_out());
    let plugin = machine.plugin();
    plugin.request("page", json!({"intent": "start", "task": "check"}));
    let link = wait_for("the link", || {
        let state = plugin.request("page", json!({"intent": "state"}));
        state["progress"]["link"].as_str().map(str::to_owned)
    });
    let paste = json!({"intent": "completeLogin", "address": redirect_address(&link).unwrap()});
    assert_eq!(plugin.request("page", paste), json!({}));
    machine.sim.wait_until("a session", |log| log.sessions_opened() > 0);
}

#[test]
fn concurrent_turns_share_one_sign_in() {
    let machine = Machine::new(Script::new().signed_out());
    assert_turns_share_a_sign_in(&machine.plugin());
    assert_eq!(machine.sim.log().links().len(), 1);
}

#[test]
fn so_do_turns_in_different_processes() {
    let machine = Machine::new(Script::new().signed_out());
    let plugin = machine.plugin_with(json!({"maxSessionsPerProcess": 2}));
    assert_turns_share_a_sign_in(&plugin);
    assert!(machine.sim.log().launches().len() > 1);
}

#[test]
fn a_token_that_expires_in_a_running_process_costs_one_sign_in() {
    let machine = Machine::new(Script::new().signed_out());
    let (plugin, mut chat) = (machine.plugin(), new_chat());
    machine.log_in();
    assert_eq!(chat.run(&plugin).said(), "ACP_OK");
    machine.sim.expire_tokens();
    assert_turns_share_a_sign_in(&plugin);
    assert_eq!(chat.ask(&plugin, "Still there?").said(), "ACP_OK");
    machine.sim.assert_clean();
}

#[test]
fn a_sign_in_that_times_out_fails_once_and_the_next_message_starts_another() {
    let impatient = signing_in(SignIn { timeout_ms: 1, ..SignIn::default() });
    for (script, settings) in
        [(impatient, json!({})), (Script::new().signed_out(), json!({"authTimeoutMs": 1}))]
    {
        let machine = Machine::new(script);
        let plugin = machine.plugin_with(settings);
        for attempts in 1..=2 {
            assert_failed(&first_turn(&plugin), REQUIRED, &["not completed in time", "login"]);
            assert_eq!(machine.sim.log().links().len(), attempts);
        }
        assert_omits(&plugin.command("status").unwrap(), &["accounts.google.com"]);
    }
}

#[test]
fn a_refusal_in_the_browser_fails_every_waiting_turn_once() {
    let machine = Machine::new(Script::new().signed_out());
    let plugin = machine.plugin();
    let mut turns = [(); 2].map(|()| new_chat().start(&plugin));
    let [link, _] = turns.each_mut().map(shown_link);
    let refusal = redirect_address(&link).unwrap().replace("code=", "error=");
    plugin.command(&format!("login {refusal}")).unwrap();
    for turn in turns {
        assert_failed(&turn.wait(), REQUIRED, &["The sign-in failed", "did not complete"]);
    }
    assert_eq!(machine.sim.log().links().len(), 1);
    assert_eq!(turn_with_sign_in(&plugin).said(), "ACP_OK");
}

#[test]
fn a_server_that_ends_during_a_sign_in_is_not_retried() {
    let machine = Machine::new(Script::new().signed_out());
    let plugin = machine.plugin();
    let mut turn = new_chat().start(&plugin);
    shown_link(&mut turn);
    let server = machine.dsh.processes().into_iter().find(|it| machine.sim.alive() == [it.pid]);
    server.unwrap().signal(testkit::dsh::Signal::Kill);
    assert_failed(&turn.wait(), REQUIRED, &["ended during the sign-in"]);
}

#[test]
fn a_sign_in_that_the_server_does_not_keep_is_not_asked_for_twice() {
    let sign_in = SignIn { stored_method: Some("oauth-personal".into()), ..SignIn::default() };
    let required = Action::Fail(json!({"code": -32000, "message": "Authentication required"}));
    let script = signing_in(sign_in).intercept("session/new", Some(1), required);
    let machine = Machine::new(script.intercept("authenticate", None, Action::Reply(json!({}))));
    let answer = first_turn(&machine.plugin());
    assert_failed(&answer, REQUIRED, &["did not accept the `oauth-personal` sign-in"]);
    assert_eq!(machine.sim.log().launches().len(), 1);
}

#[test]
fn an_internal_error_after_a_good_sign_in_is_that_error() {
    let machine = Machine::new(Script::new().signed_out());
    let plugin = machine.plugin();
    let mut turn = new_chat().start(&plugin);
    let link = shown_link(&mut turn);
    machine.sim.edit(|script| script.intercept("session/new", None, Action::internal_error()));
    browse(&link).unwrap();
    let phrases = ["failed while opening a session", "Internal error"];
    assert_failed(&turn.wait(), "ACP_SESSION_FAILED", &[phrases[0], "Its last words"]);
    machine.assert_diagnosed(json!({}), ("session", "ACP_SESSION_FAILED"), &phrases);
    assert_eq!(machine.sim.log().messages("authenticate").len(), 1);
}

#[test]
fn stop_ends_the_turn_and_the_link_stays_good() {
    let machine = Machine::new(Script::new().signed_out());
    let (plugin, mut chat) = (machine.plugin(), new_chat());
    let mut turn = chat.start(&plugin);
    let link = shown_link(&mut turn);
    plugin.abort(turn.id());
    assert_eq!(chat.keep(turn).reason(), "aborted");

    let mut turn = chat.say("Go on").start(&plugin);
    assert_eq!(shown_link(&mut turn), link);
    browse(&link).unwrap();
    assert_eq!(turn.wait().said(), "ACP_OK");
    assert_eq!(machine.sim.log().prompts().len(), 1);
}

#[test]
fn in_agent_mode_too_the_link_outlasts_a_stop_with_or_without_a_next_message() {
    for sends_at_once in [true, false] {
        let machine = Machine::new(Script::new().signed_out());
        let (plugin, chat) = (machine.plugin(), AgentChat::new("c", &machine.dsh.workspace()));
        let say = |words: &str| chat.step(&plugin, "person", json!([{"text": words}]));
        let stopped = say("Unsent");
        let link = plugin.link_shown_in(&stopped);
        chat.stop(&plugin);
        assert_eq!(stopped.wait().reason(), "aborted");

        let waiting = sends_at_once.then(|| say("Hello"));
        waiting.iter().for_each(|turn| assert_eq!(plugin.link_shown_in(turn), link));
        browse(&link).unwrap();
        state_when(&plugin, "the sign-in", |it| it["isSignedIn"] == true);
        assert_says(waiting.unwrap_or_else(|| say("Hello")).wait().said(), &["ACP_OK"]);
        let log = machine.sim.log();
        assert!(log.links().len() == 1 && !log.prompts().concat().contains("Unsent"));
    }
}

#[test]
fn a_conversation_that_is_closed_during_its_sign_in_leaves_the_way_free() {
    let machine = Machine::new(Script::new().signed_out());
    let (plugin, chat) = (machine.plugin(), new_chat());
    let mut turn = chat.start(&plugin);
    let link = shown_link(&mut turn);
    plugin.notify("close", json!({"sessionId": chat.options["sessionId"]}));
    assert_eq!(turn.wait().reason(), "aborted");
    wait_for("the link to go", || {
        (!plugin.command("status").unwrap().contains(&link)).then_some(())
    });
    assert_eq!(turn_with_sign_in(&plugin).said(), "ACP_OK");
}

#[test]
fn over_ssh_login_takes_the_pasted_address_after_wrong_ones() {
    let machine = Machine::new(Script::new().signed_out());
    let mut command = machine.binary();
    command.arg("login").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut login = command.spawn().unwrap();
    let mut keyboard = login.stdin.take().unwrap();
    let mut screen = BufReader::new(login.stderr.take().unwrap()).lines().map(Result::unwrap);
    let asks = |line: &String| line.contains("Paste");
    let opening: String = screen.by_ref().take_while(|line| !asks(line)).collect();
    let link = machine.link(0);
    assert_says(&opening, &[LINK_LEAD, &link]);

    let address = redirect_address(&link).unwrap();
    for (pasted, problem) in [
        (address.replace("state=", "state=old"), "belongs to an earlier sign-in"),
        (address.replace("code=", "cut="), "has no sign-in code"),
    ] {
        writeln!(keyboard, "{pasted}").unwrap();
        assert_says(&screen.next().unwrap(), &[problem, "Paste the whole address"]);
    }
    writeln!(keyboard, "\n {address}\r").unwrap();
    // With the keyboard still there, as in a terminal.
    let output = login.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(0), &b"Signed in.\n"[..]));
    assert_eq!(first_turn(&machine.plugin()).said(), "ACP_OK");
    assert_eq!(machine.dsh.outbound_requests(), [""; 0]);
}

#[test]
fn after_logout_the_next_turn_signs_in_again() {
    let machine = Machine::new(Script::new().signed_out());
    machine.log_in();
    assert_eq!(machine.run(&["login"]).answer(), "Signed in.");
    assert_eq!(machine.sim.log().links().len(), 1);
    assert_eq!(machine.run(&["logout"]).answer(), "Signed out.");
    assert_eq!(machine.report(&["status"])["lastSignIn"], json!(null));
    assert_eq!(turn_with_sign_in(&machine.plugin()).said(), "ACP_OK");
}

#[test]
fn a_server_that_lacks_the_method_or_logout_is_said_to() {
    let capabilities = json!({"mcpCapabilities": {"http": true}});
    let methods = json!([{"id": "passkey", "name": "Passkey"}]);
    let hello =
        json!({"protocolVersion": 1, "agentCapabilities": capabilities, "authMethods": methods});
    let fail = |code| Action::Fail(json!({"code": code, "message": "No"}));
    let script = (Script::new().signed_out().intercept("initialize", None, Action::Reply(hello)))
        .intercept("authenticate", None, fail(-32602))
        .intercept("logout", None, fail(-32601));
    let machine = Machine::new(script);
    let phrases = ["does not offer the sign-in `oauth-personal`", "passkey", "Change `auth`"];
    machine.assert_diagnosed(json!({}), ("sign-in", REQUIRED), &phrases);
    assert_says(machine.run(&["logout"]).failure(), &["no way to sign out", "delete"]);
}
