//! One account, chosen once for the home. Nothing is fetched or sent before that.

use serde_json::{Value, json};
use testkit::deepseek::DeepSeek;
use testkit::dsh::{Dsh, OLDEST};
use testkit::sim::{Mirror, Script, step};
use testkit::{assert_says, wait_for};

use crate::machine::*;

fn sent_with(machine: &Machine, variable: &str) -> Option<String> {
    machine.sim.log().launches().pop().unwrap().env.remove(variable)
}

#[test]
fn without_a_choice_nothing_is_downloaded_or_started_whatever_key_lies_around() {
    let mirror = Mirror::serve(&ARCHIVE);
    let machine = Machine::with_mirror(Script::new(), &mirror.url()).without_account();
    let machine = machine.with_env("GEMINI_API_KEY", "key").with_env("GOOGLE_API_KEY", "key");
    let plugin = machine.plugin();
    assert_failed(&first_turn(&plugin), "ACP_NO_ACCOUNT", &["login", "--auth"]);
    let search = plugin.request("search", json!({"generation": 99, "queries": ["q"]}));
    assert_eq!(search["failure"]["code"], "ACP_NO_ACCOUNT");
    for command in ["probe", "check", "login", "models", "usage"] {
        assert_eq!(machine.report(&[command])["error"]["code"], "ACP_NO_ACCOUNT", "{command}");
    }
    assert_eq!(machine.diagnosis()[..2], ["account", "ACP_NO_ACCOUNT"]);
    let status = machine.report(&["status"]);
    assert_eq!((&status["ready"], &status["auth"]), (&json!(false), &Value::Null));
    assert_eq!((mirror.requests(), machine.sim.log().launches().len()), (0, 0));
}

#[test]
fn a_personal_sign_in_gets_no_prompt_of_ours_without_the_second_yes() {
    let machine = Machine::new(Script::new().signed_out()).without_account();
    machine.follow_link(machine.start(&["login", "--auth", "oauth-personal"])).answer();
    let plugin = machine.plugin();
    assert_failed(&first_turn(&plugin), "ACP_PERSONAL_USE", &["suspend", "personalAsProvider"]);
    let search = plugin.request("search", json!({"generation": 99, "queries": ["q"]}));
    assert_eq!(search["failure"]["code"], "ACP_PERSONAL_USE");
    for command in ["probe", "check"] {
        assert_eq!(machine.report(&[command])["error"]["code"], "ACP_PERSONAL_USE", "{command}");
    }
    assert_eq!(machine.report(&["status"])["problem"]["code"], "ACP_PERSONAL_USE");
    assert_eq!(machine.sim.log().prompts(), [""; 0]);
    assert_omits(&format!("{:?}", machine.sim.log().received()), &["systemPrompt"]);

    machine.run(&["login", "--set", "personalAsProvider=true"]).answer();
    assert_eq!(machine.report(&["status"])["ready"], true);
    assert_eq!(first_turn(&plugin).said(), "ACP_OK");
}

#[test]
fn a_turn_waits_for_the_pages_answer_and_every_front_end_then_follows_it() {
    let machine = Machine::new(Script::new().signed_out()).without_account();
    let plugin = machine.plugin();
    let turn = plugin.generate_on_a_page(new_chat().request());
    assert_eq!(plugin.page("state", json!({}))["question"], "account");
    let fields = json!({"auth": "gemini-api-key", "apiKey": "key-1111", "proxy": "127.0.0.1:9"});
    assert_eq!(plugin.page("save", json!({"fields": fields}))["refused"], json!({}));
    assert_eq!(turn.wait().said(), "ACP_OK");
    assert_omits(&plugin.page("state", json!({})).to_string(), &["key-1111"]);

    assert_eq!(machine.run(&["probe"]).answer(), "ACP_OK");
    assert_eq!(sent_with(&machine, "GEMINI_API_KEY").unwrap(), "1111");
    assert_eq!(sent_with(&machine, "HTTPS_PROXY").unwrap(), "http://127.0.0.1:9");

    // A row outranks the home, and its account has no other to fall back on.
    let other = machine.plugin_with(json!({"auth": "oauth-business"}));
    assert_failed(&first_turn(&other), "ACP_AUTH_REQUIRED", &["needs a project"]);
    assert_eq!(machine.sim.log().links().len(), 0);
}

#[test]
fn setup_asks_about_no_risk_and_headless_is_ours_only_on_an_account_that_can_serve_it() {
    let deepseek = DeepSeek::new(Script::new().on("", [step::text("From DeepSeek")]));
    let machine = Machine::new(Script::new().signed_out()).without_account();
    let machine = machine.with_env("GEMINI_API_KEY", "key-2222");
    let machine = deepseek.env().iter().fold(machine, |it, (name, value)| it.with_env(name, value));
    let mut setup = machine.binary();
    setup.args(["setup", "--profile=headless", "--auth=oauth-personal", "--dsh"]);
    let setup = machine.dsh.spawn_in_terminal(setup.arg(machine.dsh.executable()));
    wait_for("the notice", || setup.stdout().contains("keep DSH's own default").then_some(()));
    assert_omits(setup.wait().answer(), &["suspend", "[y/N]"]);
    let run = machine.dsh.headless("Hello");
    assert_eq!(run.answer(), "From DeepSeek");
    assert_omits(&run.stderr, &["antigravity"]);

    let login = machine.run(&["login", "--auth=gemini-api-key"]);
    assert_says(&login.stderr, &["Antigravity is the default model"]);
    assert_eq!(machine.dsh.headless("Hello").answer(), "ACP_OK");
    assert_eq!(sent_with(&machine, "GEMINI_API_KEY").unwrap(), "2222");
}

#[test]
fn with_no_account_headless_stays_dshs_own_unless_the_user_names_our_model() {
    let deepseek = DeepSeek::new(Script::new().on("", [step::text("From DeepSeek")]));
    let unchosen = |dsh: Dsh| {
        deepseek.env().iter().fold(dsh.without_account(), |it, (name, url)| it.with_env(name, url))
    };
    for dsh in [Dsh::new(), Dsh::on(OLDEST)] {
        // The older DSH can't read the stand-in's answer, so only the request is looked at.
        let before = deepseek.calls().len();
        let run = unchosen(dsh).headless("Hello");
        assert!(deepseek.calls().len() > before, "{run:?}");
        assert_says(&run.stderr, &["No account has been chosen", "dsh-antigravity-acp login"]);
    }
    let ours = json!({"provider": "antigravity-acp", "model": "server-default"});
    let dsh = unchosen(Dsh::new()).with_row(json!({"id": "agent-default-model", "config": ours}));
    assert_says(dsh.headless("Hello").failure(), &["ACP_NO_ACCOUNT"]);
}

#[test]
fn with_nobody_there_a_signed_out_turn_fails_and_shows_no_link() {
    let machine = Machine::new(Script::new().signed_out());
    let cure = ["ACP_AUTH_REQUIRED", "dsh-antigravity-acp login"];
    let run = machine.dsh.headless("Hello");
    assert_says(run.failure(), &cure);
    let named = run.failure().split('`').find_map(|it| it.strip_suffix(" login")).unwrap();
    machine.dsh.spawn(machine.dsh.command(named).arg("--version")).wait().answer();
    assert_says(&machine.dsh.sdk().conversation().ask("Hello").failure(), &cure);
    assert_says(machine.run(&["probe"]).failure(), &cure);
    assert_eq!(machine.report(&["status"])["problem"]["code"], cure[0]);

    machine.log_in();
    machine.sim.expire_tokens();
    let run = machine.dsh.headless("Hello");
    assert_says(run.failure(), &cure);
    assert_omits(&run.stderr, &[LINK_LEAD]);
    wait_for("the server to end", || machine.sim.alive().is_empty().then_some(()));
}

#[test]
fn the_accounts_file_opens_as_editors_save_it_and_a_slip_is_named_and_kept() {
    let machine = Machine::new(Script::new());
    let file = machine.dsh.home().join("dsh-antigravity-acp/account.json");
    let clean = "{\"version\": 1,\r\n\"settings\": {\"auth\": \"gemini-api-key\"},\r\n\
                 \"keys\": {\"GEMINI_API_KEY\": \"key-7777\"}}";
    let marked = format!("\u{feff}{clean}");
    for saved in [marked.encode_utf16().flat_map(u16::to_le_bytes).collect(), marked.into_bytes()] {
        fs_err::write(&file, saved).unwrap();
        assert_eq!(machine.run(&["probe"]).answer(), "ACP_OK");
    }

    let plugin = machine.plugin();
    for (right, slip, cause) in [
        ("},", "}", "line 3, column 1"),
        ("settings", "setings", "`settings` as a map"),
        ("auth", "auht", "no `auth`"),
        (": 1", ": 2", "Upgrade the plugin"),
    ] {
        let damaged = clean.replace(right, slip);
        fs_err::write(&file, &damaged).unwrap();
        let turn = first_turn(&plugin);
        assert_says(turn.failure().1, &["account.json", cause]);
        assert_omits(turn.failure().1, &["key-7777", "No account"]);
        assert_says(machine.run(&["login", "--auth=oauth-personal"]).failure(), &[cause]);
        assert_eq!(fs_err::read_to_string(&file).unwrap(), damaged);
    }
    fs_err::write(&file, clean).unwrap();
    assert_eq!(first_turn(&plugin).said(), "ACP_OK");
}
