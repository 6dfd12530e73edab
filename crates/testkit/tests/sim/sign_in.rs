use std::process::Stdio;

use serde_json::{Value, json};
use testkit::sim::{Script, SignIn, Sim, Stream, browse};

use crate::client::Client;

fn demanding(sign_in: SignIn) -> Sim {
    Sim::new(Script { sign_in: Some(sign_in), ..Script::new() })
}

fn quiet(sim: &Sim) -> Client {
    Client::launch(sim, sim.command().stderr(Stdio::null()).env_remove("GEMINI_API_KEY"))
}

fn personal() -> Value {
    json!({"methodId": "oauth-personal"})
}

#[test]
fn a_sign_in_lasts_until_its_token_expires() {
    let sim = demanding(SignIn { link_on: Stream::Stdout, ..SignIn::default() });
    let follow_link = |client: &mut Client| {
        let line = client.read_until(Value::is_string);
        browse(line.as_str().unwrap().rsplit(' ').next().unwrap()).unwrap();
    };
    let mut client = quiet(&sim);
    assert_eq!(client.try_open()["error"]["message"], "Authentication required");
    let signing_in = client.send("authenticate", personal());
    follow_link(&mut client);
    assert_eq!(client.reply(signing_in)["result"], json!({}));
    assert!(quiet(&sim).try_open()["result"].is_object());

    sim.expire_tokens();
    let mut client = quiet(&sim);
    let opening = client.send("session/new", client.session_params(json!([])));
    follow_link(&mut client);
    assert!(client.reply(opening)["result"].is_object());
    assert_eq!(sim.log().links().len(), 2);
}

#[test]
fn the_executable_can_be_the_browser() {
    let sim = demanding(SignIn { ineligible: Some("Not here.".into()), ..SignIn::default() });
    let browser = format!("'{}' --browse %s", Sim::executable().display());
    let mut client =
        Client::launch(&sim, sim.command().stderr(Stdio::null()).env("BROWSER", browser));
    assert_eq!(
        client.request("authenticate", personal())["error"]["message"],
        "Onboarding failed: User is ineligible for free-tier. Reason: Not here."
    );
    sim.assert_clean();
}

#[test]
fn a_link_that_nobody_follows_times_out() {
    let sim = demanding(SignIn { timeout_ms: 10, ..SignIn::default() });
    let error = quiet(&sim).request("authenticate", personal())["error"].take();
    assert_eq!(error["data"]["reason"], "onboarding_failed");
    assert!(error["message"].as_str().unwrap().contains("Timed out"));
}

#[test]
fn a_missing_api_key_shows_only_when_a_session_opens() {
    let sim = demanding(SignIn::default());
    let mut client = quiet(&sim);
    let reply = client.request("authenticate", json!({"methodId": "gemini-api-key"}));
    assert_eq!(reply["result"], json!({}));
    assert_eq!(client.try_open()["error"]["code"], -32000);

    let mut client = Client::launch(&sim, sim.command().env("GEMINI_API_KEY", "secret-1234"));
    assert!(client.try_open()["result"].is_object());
    assert_eq!(sim.log().launches()[1].env["GEMINI_API_KEY"], "1234");
}

#[test]
fn a_bare_logout_prompt_signs_out() {
    let sim = Sim::new(Script::new());
    let mut client = Client::start(&sim);
    let session = client.open(json!([]));
    assert_eq!(client.ask(&session, "say /logout"), "ACP_OK");
    client.ask(&session, "/logout");
    assert_eq!(client.try_open()["error"]["data"]["reason"], "logged_out");
    assert_eq!(Client::start(&sim).try_open()["error"]["code"], -32000);
}
