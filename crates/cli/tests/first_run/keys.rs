//! Keys and projects cost money, so the server gets only those that `auth` asks for.

use serde_json::{Value, json};
use testkit::sim::Script;

use crate::machine::*;

const INHERITED: [(&str, &str); 12] = [
    // Any secret goes; the simulated server records only names that begin like these.
    ("AGY_PASSWORD", "s"),
    ("AGY_SECRET_ID", "s"),
    ("AGY_Token", "s"),
    ("CLOUDSDK_CORE_PROJECT", "p"),
    ("GCLOUD_PROJECT", "p"),
    ("GEMINI_API_KEY", "key-1111"),
    ("GOOGLE_API_KEY", "key-2222"),
    ("GOOGLE_APPLICATION_CREDENTIALS", "adc.json"),
    ("GOOGLE_CLOUD_LOCATION", "l"),
    ("GOOGLE_CLOUD_PROJECT", "p"),
    ("GOOGLE_CLOUD_QUOTA_PROJECT", "p"),
    ("GOOGLE_GENAI_USE_VERTEXAI", "1"),
];

fn with_every_key(script: Script) -> Machine {
    let machine = Machine::new(script);
    INHERITED.iter().fold(machine, |machine, (name, value)| machine.with_env(name, value))
}

/// The last server's keys and projects, each key by its last four characters.
fn given(machine: &Machine) -> Value {
    let mut env = machine.sim.log().launches().pop().unwrap().env;
    env.retain(|name, _| INHERITED.iter().any(|(known, _)| known == name));
    json!(env)
}

#[test]
fn a_browser_sign_in_gets_no_key_and_no_project() {
    let machine = with_every_key(Script::new());
    for auth in ["oauth-personal", "oauth-business"] {
        let plugin = machine.plugin_with(json!({"auth": auth}));
        plugin.set_credential("GEMINI_API_KEY", "key-3333");
        assert_eq!(first_turn(&plugin).said(), "ACP_OK");
        assert_eq!(given(&machine), json!({}));
    }
}

#[test]
fn each_paid_method_gets_its_own_key_alone() {
    let machine = with_every_key(Script::new().signed_out());
    let answer = first_turn(&machine.plugin_with(json!({"auth": "gemini-api-key"})));
    assert_eq!(answer.said(), "ACP_OK");
    assert_eq!(given(&machine), json!({"GEMINI_API_KEY": "1111"}));

    let answer = first_turn(&machine.plugin_with(json!({"auth": "agent-platform"})));
    assert_eq!(answer.said(), "ACP_OK");
    let given = given(&machine);
    assert_eq!(
        (&given["GOOGLE_API_KEY"], &given["GEMINI_API_KEY"]),
        (&json!("2222"), &json!(null))
    );
    assert_eq!(machine.report(&["status"])["lastSignIn"], "agent-platform");
    assert_eq!(machine.sim.log().links().len(), 0);
    assert_omits(&format!("{:?}", machine.sim.log().received()), &["key-"]);
}

#[test]
fn going_back_to_a_personal_account_stops_using_the_key() {
    let machine = with_every_key(Script::new().signed_out());
    first_turn(&machine.plugin_with(json!({"auth": "gemini-api-key"}))).said();
    assert_eq!(turn_with_sign_in(&machine.plugin()).said(), "ACP_OK");
    assert_eq!(given(&machine), json!({}));
}

#[test]
fn a_key_may_come_from_dshs_credentials_while_the_plugin_runs() {
    let machine = Machine::new(Script::new().signed_out());
    let settings = json!({"auth": "gemini-api-key"});
    let phrases = ["needs a key", "Settings > Antigravity", "GEMINI_API_KEY"];
    machine.assert_diagnosed(settings.clone(), ("account", "ACP_AUTH_REQUIRED"), &phrases);

    let plugin = machine.plugin_with(settings);
    plugin.set_credential("GEMINI_API_KEY", " ");
    assert_failed(&first_turn(&plugin), "ACP_AUTH_REQUIRED", &phrases);
    plugin.set_credential("GEMINI_API_KEY", "key-3333\n");
    assert_eq!(first_turn(&plugin).said(), "ACP_OK");
    assert_eq!(given(&machine), json!({"GEMINI_API_KEY": "3333"}));

    let machine = Machine::new(Script::new().signed_out());
    drop(machine.plugin_with(json!({"auth": "gemini-api-key"})));
    assert_eq!(machine.run(&["logout"]).answer(), "Signed out.", "that needs no key");
}

#[test]
fn agent_platform_takes_a_project_in_place_of_a_key() {
    let machine = Machine::new(Script::new().signed_out());
    let mut settings = json!({"auth": "agent-platform"});
    let phrases = ["GOOGLE_API_KEY", "`gcpProject`"];
    machine.assert_diagnosed(settings.clone(), ("account", "ACP_AUTH_REQUIRED"), &phrases);

    (settings["gcpProject"], settings["gcpLocation"]) = (json!("mine"), json!("global"));
    assert_eq!(first_turn(&machine.plugin_with(settings)).said(), "ACP_OK");
    let project = json!({"GOOGLE_CLOUD_LOCATION": "global", "GOOGLE_CLOUD_PROJECT": "mine"});
    assert_eq!(given(&machine), project);
}
