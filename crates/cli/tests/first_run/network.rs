//! The server's way to Google, and Google turning the user away.

use serde_json::{Value, json};
use testkit::assert_says;
use testkit::sim::{Action, Script, SignIn, step};
use testkit::site::Site;

use crate::machine::*;

const SETUP: &str = "ACP_NETWORK_SETUP";

/// The simulated server only records these addresses.
fn behind(proxies: [&str; 3]) -> Machine {
    let names = ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"].into_iter();
    let machine = Machine::new(Script::new()).with_env("NO_PROXY", "corp.example,[::1]");
    names.zip(proxies).fold(machine, |machine, (name, proxy)| machine.with_env(name, proxy))
}

fn proxies_given(machine: &Machine, settings: Value) -> [Option<String>; 4] {
    assert_eq!(first_turn(&machine.plugin_with(settings)).said(), "ACP_OK");
    let launch = machine.sim.log().launches().pop().unwrap();
    let given = |name: &str| launch.env.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
    ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY"].map(|name| Some(given(name)?.1.clone()))
}

#[test]
fn the_server_gets_the_users_proxy_or_the_setting_and_spares_loopback() {
    let machine = behind(["http://theirs.invalid:1", "", "socks5://theirs.invalid:2"]);
    let exempt = "corp.example,127.0.0.1,localhost,::1";
    for (settings, proxy, exempt) in [
        (json!({}), Some("http://theirs.invalid:1"), exempt),
        (json!({"proxy": "ours.invalid:3"}), Some("http://ours.invalid:3"), exempt),
        (json!({"proxy": "none"}), None, "*"),
    ] {
        let given = proxies_given(&machine, settings);
        assert_eq!(given.each_ref().map(Option::as_deref), [proxy, proxy, None, Some(exempt)]);
    }
}

/// Other systems may have a proxy in their own settings.
#[cfg(target_os = "linux")]
#[test]
fn with_no_proxy_anywhere_the_server_does_not_look_for_one_itself() {
    let given = proxies_given(&behind([""; 3]), json!({}));
    assert_eq!(given, [None, None, None, Some("*".into())]);
}

#[test]
fn the_download_takes_the_servers_proxy_and_not_all_proxy() {
    let other = Site::start();
    let machine = Machine::bare(Script::new()).with_env("ALL_PROXY", other.proxy());
    assert_says(machine.run(&["install"]).failure(), &["through the proxy 127.0.0.1"]);
    assert_eq!(machine.dsh.outbound_requests(), ["CONNECT dl.google.com:443 HTTP/1.1"]);
}

#[test]
fn a_proxys_password_is_not_in_a_sign_ins_failure() {
    let said = "Onboarding failed: no answer from http://jane:hunter2@proxy.invalid:8080";
    let failure = Action::Fail(json!({"code": -32000, "message": said}));
    let machine = Machine::new(Script::new().signed_out().intercept("authenticate", None, failure));
    let run = machine.run(&["login"]);
    assert_says(run.failure(), &["proxy.invalid:8080"]);
    assert_omits(run.failure(), &["hunter2"]);
}

#[test]
fn a_socks_only_proxy_is_explained_and_none_overrides_it() {
    let machine = behind(["", "", "socks5://theirs.invalid:2"]);
    for settings in [json!({}), json!({"proxy": "socks5h://ours.invalid:3"})] {
        machine.assert_diagnosed(settings, ("proxy", SETUP), &["SOCKS", "Set `proxy` to an HTTP"]);
    }
    assert_eq!(machine.sim.log().launches().len(), 0);
    assert_eq!(proxies_given(&machine, json!({"proxy": "none"}))[..3], [None, None, None]);
}

#[test]
fn a_missing_ca_bundle_is_told_from_a_bad_gateway() {
    let false_502 = "Agent execution error: model unreachable: Error 502, Message: Bad Gateway: \
        Failed to connect to backend API";
    let machine = Machine::new(Script::new().on("", [step::error_text(false_502)]))
        .with_env("SSL_CERT_FILE", "gone.pem");
    let phrases = ["SSL_CERT_FILE names gone.pem", "Install your system's CA certificates"];
    machine.assert_diagnosed(json!({}), ("certificates", SETUP), &phrases);

    machine.dsh.write("gone.pem", "back again");
    let answer = new_chat().start(&machine.plugin()).wait();
    assert_failed(&answer, "TRANSPORT", &["could not reach Google", "`proxy`"]);
}

#[test]
fn a_network_failure_in_a_sign_in_is_not_called_a_sign_in_failure() {
    for (code, said, cure) in [
        (-32000, "Onboarding failed: [SSL: CERTIFICATE_VERIFY_FAILED]", "SSL_CERT_FILE"),
        (-32000, "Onboarding failed: ProxyError('Unable to connect to proxy')", "`proxy`"),
        (-32603, "Missing dependencies for SOCKS support.", "an HTTP proxy"),
    ] {
        let failure = Action::Fail(json!({"code": code, "message": said}));
        let machine =
            Machine::new(Script::new().signed_out().intercept("authenticate", None, failure));
        machine.assert_diagnosed(json!({}), ("sign-in", SETUP), &[cure, said]);
    }
}

#[test]
fn an_account_that_google_turns_away_is_told_why_and_not_asked_to_sign_in_again() {
    for (reason, phrases) in [
        ("It is not currently available in your location.", ["region", "`proxy`"]),
        ("SUBSCRIPTION_REQUIRED", ["not eligible", "Check its plan"]),
        ("TOS_VIOLATION", ["suspended", "`gemini-api-key`"]),
        ("Verification URL: https://accounts.google.com/verify", ["verified", "google.com/verify"]),
    ] {
        let sign_in = SignIn { ineligible: Some(reason.into()), ..SignIn::default() };
        let machine = Machine::new(signing_in(sign_in));
        assert_failed(&turn_with_sign_in(&machine.plugin()), "ACP_INELIGIBLE", &phrases);
        machine.assert_diagnosed(json!({}), ("sign-in", "ACP_INELIGIBLE"), &phrases);
        assert_eq!(machine.sim.log().links().len(), 1);
    }
}

#[test]
fn a_verification_link_is_whole_everywhere_but_in_doctor() {
    let link = "https://accounts.google.com/verify?plt=private";
    let ineligible = Some(format!("Verification URL: {link}"));
    let machine = Machine::new(signing_in(SignIn { ineligible, ..SignIn::default() }));
    assert_failed(&turn_with_sign_in(&machine.plugin()), "ACP_INELIGIBLE", &[link]);
    let [_, _, detail] = machine.diagnosis();
    assert_omits(&detail, &["private"]);
    assert_says(&detail, &["`login` prints the link in full"]);
    assert_says(machine.run(&["login"]).failure(), &[link]);
}

#[test]
fn a_region_that_only_the_model_refuses_is_explained_in_the_turn() {
    let refusal = step::api_error(400, "FAILED_PRECONDITION", "User location is not supported.");
    let machine = Machine::new(Script::new().on("", [refusal]));
    assert_failed(&first_turn(&machine.plugin()), "ACP_INELIGIBLE", &["region", "`proxy`"]);
}
