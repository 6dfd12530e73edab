//! What a user does on the page and around it, for the tests of what it then shows.

use serde_json::{Value, json};
use testkit::QUOTA;
use testkit::sidecar::{Answer, Chat, Sidecar};
use testkit::sim::{Model, Script, browse, step};

use crate::machine::*;

pub(crate) const GEMINI: &str = "gemini-3.1-pro";
pub(crate) const CLAUDE: &str = "claude-5";
/// The conversation that has had no turn yet.
pub(crate) const START_PAGE: &str = "start page";

/// It is signed out, has models of two groups, and refuses the message `Spend` for lack of quota.
pub(crate) fn two_groups() -> Script {
    let script = Script::new().on("Spend", [step::error_text(QUOTA)]).signed_out();
    let models = [script.models.clone(), Model::family(CLAUDE, "Claude 5", &[])].concat();
    with_figures(Script { models, ..script }, [60, 70])
}

/// What is left of the quota of Gemini and of Claude.
pub(crate) fn with_figures(script: Script, percents: [u8; 2]) -> Script {
    let groups = ["Gemini Models", "Claude and GPT models"].iter().zip(percents);
    let lines = groups.map(|(name, left)| {
        format!("- **{name}**\n  - **Weekly Limit Remaining:** {left}% remaining\n")
    });
    Script { usage_report: lines.collect(), ..script }
}

pub(crate) fn figures(state: &Value) -> Option<[u8; 2]> {
    let left = |group: usize| state["quota"]["groups"][group]["tightest"]["percentLeft"].as_u64();
    Some([left(0)? as u8, left(1)? as u8])
}

pub(crate) fn is_spent(state: &Value, model: &str) -> bool {
    state["spentModels"].as_array().unwrap().contains(&model.into())
}

/// The code of the failure whose cure the panel of `conversation` shows.
pub(crate) fn cure<'a>(state: &'a Value, conversation: &str) -> Option<&'a str> {
    state["panels"][conversation]["failure"]["code"].as_str()
}

/// The result of a command, as the start page shows it.
pub(crate) fn result(state: &Value) -> Option<&str> {
    state["panels"][START_PAGE]["notice"]["text"]["en"].as_str()
}

#[track_caller]
pub(crate) fn save(plugin: &Sidecar, fields: Value) {
    assert_eq!(plugin.page("save", json!({"fields": fields}))["refused"], json!({}));
}

/// Sends the first message of a new history in `conversation`.
pub(crate) fn send(plugin: &Sidecar, conversation: &str, model: &str, words: &str) -> Answer {
    let mut chat = Chat::new(conversation);
    chat.options["model"] = model.into();
    plugin.generate_on_a_page(chat.say(&format!("{words} {}", fastrand::u64(..))).request()).wait()
}

/// Runs `/antigravity <input>` on the start page.
pub(crate) fn type_command(plugin: &Sidecar, input: &str) -> Value {
    let place = json!({"sessionId": START_PAGE, "isBlank": true});
    plugin.request("command", json!({"input": input, "place": place}))
}

/// Follows the sign-in link, if the page comes to show one, until somebody is signed in.
#[track_caller]
pub(crate) fn finish_signing_in(plugin: &Sidecar) {
    let is_in = |it: &Value| it["isSignedIn"] == true && it["jobs"]["login"]["isDone"] == true;
    let link = |it: &Value| it["progress"]["link"].as_str().map(str::to_owned);
    if let Some(link) = link(&state_when(plugin, "a link", |it| is_in(it) || link(it).is_some())) {
        browse(&link).unwrap();
    }
    state_when(plugin, "the sign-in", is_in);
}

#[track_caller]
pub(crate) fn sign_in(plugin: &Sidecar) {
    plugin.page("start", json!({"task": "login"}));
    finish_signing_in(plugin);
}
