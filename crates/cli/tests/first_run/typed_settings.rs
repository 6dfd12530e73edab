//! Addresses as people type them, on their way to the server, the installer and the screen.

use serde_json::json;
use testkit::assert_says;
use testkit::sim::Script;

use crate::machine::*;

/// The simulated server only records these addresses.
#[test]
fn the_server_gets_the_proxy_that_was_meant() {
    let machine = Machine::new(Script::new()).with_env("HTTPS_PROXY", "http:/127.0.0.1:1");
    for (typed, meant) in [
        (json!("off"), None),
        (json!(false), None),
        (json!("system"), Some("http://127.0.0.1:1")),
        (json!("http:/127.0.0.1:2"), Some("http://127.0.0.1:2")),
    ] {
        let settings = json!({"proxy": typed, "timeoutMs": "60000", "warmStart": "false"});
        assert_eq!(first_turn(&machine.plugin_with(settings)).said(), "ACP_OK");
        let launch = machine.sim.log().launches().pop().unwrap();
        let given = launch.env.iter().find(|(name, _)| name.eq_ignore_ascii_case("HTTPS_PROXY"));
        assert_eq!(given.map(|(_, proxy)| proxy.as_str()), meant, "{typed}");
    }
}

#[test]
fn no_password_is_printed_whatever_the_address_lacks() {
    let machine = Machine::bare(Script::new());
    let binary = machine.binary();
    let (_, refusing_proxy) = binary.get_envs().find(|(name, _)| *name == "HTTP_PROXY").unwrap();
    let host = refusing_proxy.unwrap().to_str().unwrap().trim_start_matches("http://");

    for opening in ["me:hunter2", "http:/me:hunter2", "me:hunter2 x"] {
        let address = format!("{opening}@{host}");
        let with_variable = Machine::bare(Script::new()).with_env("AGY_ACP_DOWNLOAD_URL", &address);
        for (machine, settings, phrase) in [
            (&machine, json!({"downloadUrl": address}), host),
            (&with_variable, json!({}), host),
            (&machine, json!({"proxy": address}), &format!("through the proxy {host}")),
        ] {
            let turn = first_turn(&machine.plugin_with(settings));
            assert_says(turn.failure().1, &[phrase]);
            let runs = ["doctor", "install", "status"].map(|command| machine.run(&[command]));
            assert_omits(&format!("{turn:?} {runs:?}"), &["hunter2"]);
        }

        let doctor = Machine::new(Script::new()).with_env("HTTPS_PROXY", address).run(&["doctor"]);
        assert_says(doctor.answer(), &[&format!("http://{host}")]);
        assert_omits(&format!("{doctor:?}"), &["hunter2"]);
    }
}
