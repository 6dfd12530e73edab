//! The server delivers failures as assistant text, and then ends the turn as if all were well.

use super::{contains_any, network, sign_in};
use crate::failure::{Code, Failure};

/// A failed turn.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fault {
    pub(crate) failure: Failure,
    pub(crate) damage: Damage,
}

/// What a failure leaves unusable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Damage {
    Nothing,
    /// The session goes on in another process.
    Process,
    Session,
    /// The session, and any other that is given the same image.
    Image,
    Everything,
}

const EXECUTION_ERROR: &str = "Agent execution error: ";
const QUOTA: &str = "Usage Limit Reached\n\nYou have reached your current quota for this period.";
const LOST: &str = "Agent connection was lost and could not be re-established";
const BAD_IMAGE: &str = "Unable to process input image.";
const BAD_KEY: &str = "API key not valid.";
const HIGH_DEMAND: &str = "This model is currently experiencing high demand.";

/// Whether `chunk` is an error text and nothing more. An answer that quotes one says more.
pub(crate) fn is_error(chunk: &str) -> bool {
    let chunk = chunk.trim();
    if let Some(rest) = chunk.strip_prefix(QUOTA) {
        let reset = rest.strip_prefix(" Your limit will reset ");
        return rest.is_empty()
            || reset.is_some_and(|when| {
                when.find(['.', '\n']).is_some_and(|end| end + 1 == when.len())
            });
    }
    if chunk.contains('\n') {
        return false;
    }
    if let Some(detail) = chunk.strip_prefix(EXECUTION_ERROR) {
        let after_status = detail
            .rsplit_once(", Status: ")
            .map(|(_, tail)| tail.trim_start_matches(is_status_letter));
        return after_status.is_none_or(|tail| tail.is_empty() || tail.starts_with(", Details: "));
    }
    let advice_after = |opening: &str, advice: &str| {
        chunk
            .strip_prefix(opening)
            .is_some_and(|rest| rest.is_empty() || rest.trim_start().starts_with(advice))
    };
    advice_after(LOST, ":")
        || advice_after(BAD_IMAGE, "Please retry")
        || advice_after(BAD_KEY, "Please pass")
        || advice_after(HIGH_DEMAND, "Spikes in demand")
        || is_mcp_failure(chunk)
}

fn is_status_letter(c: char) -> bool {
    c.is_ascii_uppercase() || c == '_'
}

fn is_mcp_failure(text: &str) -> bool {
    text.starts_with("The MCP server '")
        && text.contains("' failed to initialize: ")
        && text.ends_with("to continue.")
}

/// Whether `text` says that the server could not reach Google.
pub(crate) fn is_unreachable(text: &str) -> bool {
    contains_any(text, &["doRequest", "Failed to connect"]) || text.trim_end().ends_with("EOF")
}

/// The status in an API error such as `Error 429, Message: …`.
pub(crate) fn http_status(text: &str) -> Option<u16> {
    text.match_indices("Error ").find_map(|(at, word)| {
        let rest = &text[at + word.len()..];
        rest.get(3..)?.starts_with(", Message:").then(|| rest[..3].parse().ok())?
    })
}

/// What an error text means. `logged_status` is the HTTP status that a bare message left on stderr.
pub(crate) fn classify(text: &str, logged_status: Option<u16>) -> Fault {
    let text = text.trim();
    let said = text.strip_prefix(EXECUTION_ERROR).unwrap_or(text);
    let says = |phrases: &[&str]| contains_any(text, phrases);
    let status = http_status(text).or(logged_status);
    let fault = |code, damage, lead: &str| Fault {
        failure: Failure::new(code, format!("{lead} Google says: {}", said.replace("\n\n", ". "))),
        damage,
    };

    if text.starts_with("Usage Limit Reached") {
        let lead = "This account's quota is used up. Wait for the reset, or pick another model.";
        fault(Code::Quota, Damage::Nothing, lead)
    } else if text.starts_with(LOST) {
        fault(
            Code::Transport,
            Damage::Everything,
            "Google's server lost its engine. Send the message again.",
        )
    } else if says(&["MCP load failed"]) && says(&["context canceled"]) {
        let lead = "Google's server broke off the turn. Send the message again.";
        fault(Code::Transport, Damage::Process, lead)
    } else if is_mcp_failure(text) || says(&["MCP load failed"]) {
        let lead = "Google's server could not reach DSH's tools on 127.0.0.1. Let your proxy and \
            firewall pass loopback.";
        fault(Code::McpUnsupported, Damage::Session, lead)
    } else if says(&["max_token_limit", "exceeds the maximum number of tokens"]) {
        fault(
            Code::ContextWindowExceeded,
            Damage::Session,
            "The conversation is too long. Run /compact.",
        )
    } else if says(&["Unable to process input image"]) {
        fault(
            Code::Api,
            Damage::Image,
            "Google could not read an image. Send a message to go on without it.",
        )
    } else if let Some(failure) = sign_in::ineligibility(said) {
        Fault { failure, damage: Damage::Process }
    } else if says(&["API key not valid"]) || status == Some(401) {
        let lead = "Google refused the credentials. Check the API key, or run `/antigravity \
            logout` and sign in again.";
        fault(Code::AuthRequired, Damage::Process, lead)
    } else if says(&["Requested entity was not found"]) || status == Some(404) {
        fault(
            Code::InvalidModel,
            Damage::Process,
            "Google lists this model but does not serve it. Pick another.",
        )
    } else if says(&["RESOURCE_EXHAUSTED"]) || status == Some(429) {
        fault(
            Code::RateLimit,
            Damage::Nothing,
            "Google is limiting this account's rate. Wait a moment and try again.",
        )
    } else if says(&["high demand", "No capacity available"]) || status == Some(503) {
        fault(
            Code::Server,
            Damage::Nothing,
            "The model has no capacity now. Try again later, or pick another.",
        )
    } else if says(network::CERTIFICATE_SIGNS) {
        fault(Code::NetworkSetup, Damage::Process, network::CERTIFICATE_CURE)
    } else if is_unreachable(text) || status == Some(502) {
        // After one of these, other clients report, every later prompt in the process fails.
        fault(Code::Transport, Damage::Process, network::UNREACHABLE_CURE)
    } else if status.is_some_and(|status| (400..500).contains(&status)) {
        fault(
            Code::Api,
            Damage::Process,
            "Google refused the request. Change it, or start a new conversation.",
        )
    } else {
        // After a 500 the engine closes the conversation, though its process lives on.
        fault(Code::Server, Damage::Process, "Google's service failed. Try again.")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RATE_LIMIT: &str = "Agent execution error: model unreachable: Error 429, Message: You \
        have exhausted your capacity on this model., Status: RESOURCE_EXHAUSTED";

    #[test]
    fn each_known_text_gets_its_code() {
        let unreachable = |rest: &str| format!("Agent execution error: model unreachable: {rest}");
        for (text, code, damage) in [
            (QUOTA.to_owned(), Code::Quota, Damage::Nothing),
            (
                format!("{QUOTA} Your limit will reset on Jan 2, 2027 10:00 UTC."),
                Code::Quota,
                Damage::Nothing,
            ),
            (RATE_LIMIT.to_owned(), Code::RateLimit, Damage::Nothing),
            (
                unreachable("Error 503, Message: No capacity, Status: UNAVAILABLE, Details: []"),
                Code::Server,
                Damage::Nothing,
            ),
            (
                unreachable("Error 502, Message: Bad Gateway: Failed to connect"),
                Code::Transport,
                Damage::Process,
            ),
            (
                unreachable("doRequest: error sending request: Post \"u\": EOF"),
                Code::Transport,
                Damage::Process,
            ),
            (
                unreachable("Error 500, Message: Internal, Status: INTERNAL"),
                Code::Server,
                Damage::Process,
            ),
            (
                unreachable("Error 400, Message: Bad, Status: FAILED_PRECONDITION"),
                Code::Ineligible,
                Damage::Process,
            ),
            (
                format!("{EXECUTION_ERROR}exceeding max_token_limit (256000)"),
                Code::ContextWindowExceeded,
                Damage::Session,
            ),
            (format!("{LOST}: WS close code 1011"), Code::Transport, Damage::Everything),
            (
                "The MCP server 'x' failed to initialize: 401. Fix it, to continue.".into(),
                Code::McpUnsupported,
                Damage::Session,
            ),
            (format!("{BAD_IMAGE} Please retry or report in a forum"), Code::Api, Damage::Image),
            (
                format!("{BAD_KEY} Please pass a valid API key."),
                Code::AuthRequired,
                Damage::Process,
            ),
            (HIGH_DEMAND.to_owned(), Code::Server, Damage::Nothing),
        ] {
            assert!(is_error(&text), "{text}");
            let fault = classify(&text, None);
            assert_eq!((fault.failure.code, fault.damage), (code, damage), "{text}");
        }
    }

    #[test]
    fn the_reset_time_reaches_the_user() {
        let fault = classify(&format!("{QUOTA} Your limit will reset in 4 days, 23 hours."), None);
        assert!(fault.failure.message.ends_with("Your limit will reset in 4 days, 23 hours."));
    }

    #[test]
    fn an_answer_that_quotes_an_error_is_an_answer() {
        for text in [
            format!("You saw this: {RATE_LIMIT}"),
            format!("{RATE_LIMIT} means that you should wait."),
            format!("{RATE_LIMIT}\n\nThat is a rate limit."),
            format!("{QUOTA} That is what it prints."),
            format!("{QUOTA} Your limit will reset in an hour. So it says."),
            format!("{BAD_KEY} That is the usual message."),
        ] {
            assert!(!is_error(&text), "{text}");
        }
    }

    #[test]
    fn a_bare_message_is_told_by_the_logged_status() {
        assert_eq!(classify("Something new.", Some(400)).failure.code, Code::Api);
        assert_eq!(classify("Something new.", Some(429)).failure.code, Code::RateLimit);
    }
}
