//! Every released setting keeps its name, its default and its choices.

use dsh_adapter::{Home, Settings};
use serde_json::{Value, json};
use testkit::sidecar::Sidecar;

use crate::machine::Machine;

#[test]
fn each_setting_is_known_and_keeps_its_default() {
    let machine = Machine::without_server();
    let home = Home::at(machine.dsh.home()).unwrap();
    // The plugin remembers only the values that differ from its defaults.
    let not_default = |settings: Value| {
        let plugin = Sidecar::start(machine.binary(), settings);
        assert_eq!(plugin.warnings, [""; 0]);
        plugin.close();
        Value::from(Settings::last_given(&home))
    };
    assert_eq!(not_default(json!({"timeoutMs": 1})), json!({"timeoutMs": 1}));
    let released = serde_json::from_str(include_str!("settings.json")).unwrap();
    assert_eq!(not_default(released), json!({}));
}

#[test]
fn each_choice_is_still_accepted() {
    let machine = Machine::without_server();
    for (name, choices) in [
        ("auth", &["oauth-personal", "oauth-business", "gemini-api-key", "agent-platform"][..]),
        ("toolPolicy", &["bridge", "text-only", "reject"]),
        ("serverVersion", &["1.3.0", "1.4.1", "1.4.5", "1.5.2"]),
    ] {
        machine.run(&format!("status --set {name}=other")).failure();
        for choice in choices {
            machine.run(&format!("status --set {name}={choice}")).answer();
        }
    }
}
