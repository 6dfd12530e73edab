//! What the server's errors say about a sign-in. It does the signing in; we never touch its tokens.

use acp_driver::{Error, ErrorObject};
use serde_json::Value;

use super::{contains_any, network};
use crate::failure::{Code, Failure};

pub(crate) const TOO_LATE: &str = "The sign-in was not completed in time.";

const AUTH_REQUIRED: i64 = -32000;
const ADMIN_CONTROLS: i64 = -32001;

/// Whether signing in would cure `error`, rather than being what has just failed.
pub(crate) fn is_needed(error: &ErrorObject) -> bool {
    let reason = error.data.as_ref().and_then(|data| data["reason"].as_str());
    error.code == AUTH_REQUIRED
        && reason != Some("onboarding_failed")
        && !error.message.starts_with("Onboarding failed")
}

/// The error's message with the detail that the server puts in its data.
pub(crate) fn describe(error: &ErrorObject) -> String {
    let detail =
        error.data.as_ref().and_then(|data| data["message"].as_str().or(data["details"].as_str()));
    match detail.filter(|detail| !error.message.contains(detail)) {
        Some(detail) => format!("{}: {detail}", error.message),
        None => error.message.clone(),
    }
}

/// The failure, if `error` is about signing in or about what keeps a sign-in from working.
pub(crate) fn failure(error: &ErrorObject) -> Option<Failure> {
    let said = describe(error);
    let by_administrator = "Your organisation's controls for Antigravity deny this account, or \
        could not be checked. Ask your Google Cloud administrator, or set `auth` to another method.";
    let lead = (error.code == ADMIN_CONTROLS).then_some(by_administrator);
    if let Some(lead) = lead.or_else(|| ineligibility(&said)) {
        return Some(Failure::new(Code::Ineligible, format!("{lead} Google says: {said}")));
    }
    if error.code != AUTH_REQUIRED {
        return None;
    }
    network::failure(&said).or_else(|| {
        let lead = match is_needed(error) {
            true => "You are not signed in.",
            false if said.contains("Timed out") => TOO_LATE,
            false => "The sign-in failed.",
        };
        Some(unfinished(lead, &format!(" Google says: {said}")))
    })
}

/// The failure, if the server has refused a method that its reply to `initialize` did not list.
///
/// The list alone is no reason not to try: the server also takes ids that it does not announce.
pub(crate) fn not_offered(method: &str, announced: &Value, error: &Error) -> Option<Failure> {
    let methods = announced["authMethods"].as_array().into_iter().flatten();
    let offered: Vec<_> = methods.filter_map(|method| method["id"].as_str()).collect();
    let is_refused = matches!(error, Error::Agent(error) if failure(error).is_none());
    (is_refused && !offered.contains(&method)).then(|| {
        let message = format!(
            "This server does not offer the sign-in `{method}`; it lists [{}]. Change `auth`, or \
             use a pinned server.",
            offered.join(", ")
        );
        Failure::new(Code::AuthRequired, message)
    })
}

/// A sign-in that has to be tried again, which is the user's to do: DSH does not retry this code.
pub(crate) fn unfinished(cause: &str, detail: &str) -> Failure {
    let cure =
        "Send the message again, or run `dsh-antigravity-acp login`, which also works over SSH.";
    Failure::new(Code::AuthRequired, format!("{cause} {cure}{detail}"))
}

/// The cause and the cure, if `said` is Google turning the account or its region away.
pub(crate) fn ineligibility(said: &str) -> Option<&'static str> {
    let says = |phrases: &[&str]| contains_any(said, phrases);
    Some(if says(&["Verification URL", "VALIDATION_REQUIRED"]) {
        "Google wants this account verified. Open the verification link, then try again."
    } else if says(&["TOS_VIOLATION"]) {
        "Google has suspended this account's access under its terms. Appeal to Google, or set \
         `auth` to `gemini-api-key`."
    } else if says(&["in your location", "location is not supported", "FAILED_PRECONDITION"]) {
        "Google does not offer Antigravity in the region of this account or connection. Check the \
         account's country and `proxy`, or set `auth` to another method."
    } else if says(&["ineligible", "not eligible", "SUBSCRIPTION_REQUIRED"]) {
        "This account is not eligible for Antigravity. Check its plan, or set `auth` to another \
         method."
    } else {
        return None;
    })
}
