//! What the server's errors say about a sign-in. It does the signing in; we never touch its tokens.

use acp_driver::{Error, ErrorObject};
use dsh_turn::failure::{Code, Failure};
use dsh_turn::{Text, command_line, text};
use serde_json::Value;

use super::{contains_any, network};

const AUTH_REQUIRED: i64 = -32000;
const ADMIN_CONTROLS: i64 = -32001;
const NOT_FOUND: i64 = -32002;

/// Whether signing in would cure `error`, rather than being what has just failed.
pub fn is_needed(error: &ErrorObject) -> bool {
    let reason = error.data.as_ref().and_then(|data| data["reason"].as_str());
    error.code == AUTH_REQUIRED
        && reason != Some("onboarding_failed")
        && !error.message.starts_with("Onboarding failed")
}

pub fn is_unknown_session(error: &ErrorObject) -> bool {
    error.code == NOT_FOUND
}

/// The `_meta` by which `authenticate` takes a key that is not in the environment.
pub fn key_meta(key: &str) -> serde_json::Map<String, Value> {
    [("api-key".to_owned(), key.into())].into_iter().collect()
}

/// The error's message with the detail that the server puts in its data.
pub fn describe(error: &ErrorObject) -> String {
    let detail =
        error.data.as_ref().and_then(|data| data["message"].as_str().or(data["details"].as_str()));
    match detail.filter(|detail| !error.message.contains(detail)) {
        Some(detail) => format!("{}: {detail}", error.message),
        None => error.message.clone(),
    }
}

/// The failure, if `error` is about signing in or about what keeps a sign-in from working.
pub fn failure(error: &ErrorObject) -> Option<Failure> {
    let said = describe(error);
    let by_administrator = text!(
        "Your organisation's controls for Antigravity deny this account, or \
        could not be checked. Ask your Google Cloud administrator, or set `auth` to another method.",
        "你所在组织对 Antigravity 的管控拒绝了此账号，或无法完成检查。请联系 Google Cloud 管理员，或把 `auth` 改为其他方式。"
    );
    let lead = (error.code == ADMIN_CONTROLS).then_some(by_administrator);
    if let Some(lead) = lead.or_else(|| ineligibility(&said)) {
        return Some(Failure::new(Code::Ineligible, lead).quoting(&said));
    }
    if error.code != AUTH_REQUIRED {
        return None;
    }
    network::failure(&said).or_else(|| {
        let lead = match is_needed(error) {
            true => text!("You are not signed in.", "你尚未登录。"),
            false if said.contains("Timed out") => too_late(),
            false => text!("The sign-in failed.", "登录失败。"),
        };
        Some(unfinished(lead).quoting(&said))
    })
}

/// The failure, if the server has refused a method that its reply to `initialize` did not list.
///
/// The list alone is no reason not to try: the server also takes ids that it does not announce.
pub fn not_offered(method: &str, announced: &Value, error: &Error) -> Option<Failure> {
    let methods = announced["authMethods"].as_array().into_iter().flatten();
    let offered: Vec<_> = methods.filter_map(|method| method["id"].as_str()).collect();
    let is_refused = matches!(error, Error::Agent(error) if failure(error).is_none());
    (is_refused && !offered.contains(&method)).then(|| {
        let message = text!(
            "This server does not offer the sign-in `{method}`; it lists [{}]. Change `auth`, or \
             use a pinned server.",
            "这个服务端不提供 `{method}` 登录方式，它列出的是 [{}]。请修改 `auth`，或使用插件指定版本的服务端。",
            offered.join(", ")
        );
        Failure::new(Code::AuthRequired, message)
    })
}

pub fn too_late() -> Text {
    text!("The sign-in was not completed in time.", "登录没有在时限内完成。")
}

/// A sign-in that has to be tried again, which is the user's to do: DSH does not retry this code.
pub fn unfinished(cause: Text) -> Failure {
    let cure = text!(
        "Send the message again, or run `{0} login`, which also works over SSH.",
        "请重新发送消息，或运行 `{0} login`（通过 SSH 也可以）。",
        command_line::get()
    );
    Failure::new(Code::AuthRequired, cause + cure)
}

/// The cause and the cure, if `said` is Google turning the account or its region away.
pub(crate) fn ineligibility(said: &str) -> Option<Text> {
    let says = |phrases: &[&str]| contains_any(said, phrases);
    Some(if says(&["Verification URL", "VALIDATION_REQUIRED"]) {
        let lead = text!("Google wants this account verified.", "Google 要求验证此账号。");
        let after_label =
            ["validation_url:", "Verification URL:"].iter().find_map(|it| said.split_once(it));
        let link =
            after_label.and_then(|(_, rest)| rest.trim_start().split([' ', ']', '\n', '"']).next());
        lead + match link.filter(|link| link.starts_with("https://")) {
            Some(link) => {
                text!("Open {link} and then try again.", "请打开 {link} 完成验证，然后再试。")
            }
            None => text!(
                "Sign in at antigravity.google, and then try again.",
                "请登录 antigravity.google 完成验证，然后再试。"
            ),
        }
    } else if says(&["TOS_VIOLATION"]) {
        text!(
            "Google has suspended this account's access under its terms. Appeal to Google, or set \
         `auth` to `gemini-api-key`.",
            "Google 已依据其条款停用此账号的访问权限。请向 Google 申诉，或把 `auth` 设为 `gemini-api-key`。"
        )
    } else if says(&["in your location", "location is not supported", "FAILED_PRECONDITION"]) {
        text!(
            "Google does not offer Antigravity in the region of this account or connection. Check the \
         account's country and `proxy`, or set `auth` to another method.",
            "Google 不在此账号或此网络所在的地区提供 Antigravity。请检查账号的国家或地区以及 `proxy`，或把 `auth` 改为其他方式。"
        )
    } else if says(&["ineligible", "not eligible", "SUBSCRIPTION_REQUIRED"]) {
        text!(
            "This account is not eligible for Antigravity. Check its plan, or set `auth` to another \
         method.",
            "此账号没有使用 Antigravity 的资格。请检查它的套餐，或把 `auth` 改为其他方式。"
        )
    } else {
        return None;
    })
}
