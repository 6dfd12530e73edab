//! The server delivers failures as assistant text, and then ends the turn as if all were well.

use super::api_error::{self, ApiError};
use super::{contains_any, network, sign_in};
use crate::failure::{Code, Failure, REPORT_IT};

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
    /// Any session that declares the tool at this place, in order of name.
    Function(usize),
    Everything,
}

const EXECUTION_ERROR: &str = "Agent execution error: ";
const QUOTA: &str = "Usage Limit Reached\n\nYou have reached your current quota for this period.";
const LOST: &str = "Agent connection was lost and could not be re-established";
const BAD_IMAGE: &str = "Unable to process input image.";
const BAD_KEY: &str = "API key not valid.";
const HIGH_DEMAND: &str = "This model is currently experiencing high demand.";

/// Whether `chunk` is one of the server's own error texts and nothing more.
pub(crate) fn is_servers(chunk: &str) -> bool {
    let chunk = chunk.trim();
    if let Some(rest) = chunk.strip_prefix(QUOTA) {
        let reset = rest.strip_prefix(" Your limit will reset ");
        return rest.is_empty()
            || reset.is_some_and(|when| {
                when.find(['.', '\n']).is_some_and(|end| end + 1 == when.len())
            });
    }
    (chunk.starts_with(EXECUTION_ERROR) && !api_error::has_prose_after(chunk))
        || advice_after(chunk, LOST, ":")
        || is_mcp_failure(chunk)
}

/// Whether `chunk` is one of the API's messages, which the server passes on with no prefix.
pub(crate) fn is_bare(chunk: &str) -> bool {
    [(BAD_IMAGE, "Please retry"), (BAD_KEY, "Please pass"), (HIGH_DEMAND, "Spikes in demand")]
        .iter()
        .any(|(opening, advice)| advice_after(chunk.trim(), opening, advice))
}

fn advice_after(chunk: &str, opening: &str, advice: &str) -> bool {
    chunk
        .strip_prefix(opening)
        .is_some_and(|rest| rest.is_empty() || rest.trim_start().starts_with(advice))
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

/// What an error text means. `logged` is the error on stderr that a bare message came from.
pub(crate) fn classify(text: &str, logged: Option<ApiError>) -> Fault {
    let text = text.trim();
    let quoted = ApiError::find(text);
    let said = match &quoted {
        Some(error) if !error.message.is_empty() => &error.message,
        _ => api_error::without_dump(text.strip_prefix(EXECUTION_ERROR).unwrap_or(text)),
    };
    let said = said.replace("\n\n", ". ");
    let error = quoted.or(logged).unwrap_or_default();
    let (code, damage, lead) = diagnose(&format!("{text} {}", error.whole), &error);
    let reset = error.reset().filter(|reset| code == Code::Quota && !said.contains(reset));
    let reset = reset.map(|reset| format!(" It resets in {reset}.")).unwrap_or_default();
    // The rest of such a text is advice to the model.
    let is_for_model = matches!(code, Code::Refused | Code::ModelOutput);
    let said = if is_for_model { said.lines().next().unwrap_or_default() } else { &said };
    Fault { failure: Failure::new(code, format!("{lead}{reset} Google says: {said}")), damage }
}

fn diagnose(text: &str, error: &ApiError) -> (Code, Damage, String) {
    let says = |phrases: &[&str]| contains_any(text, phrases);
    let status = error.http_status;
    let (code, damage, lead) = if text.starts_with("Usage Limit Reached") || error.is_spent_quota()
    {
        let lead = "This account's quota is used up. Wait for the reset, or pick another model.";
        (Code::Quota, Damage::Nothing, lead)
    } else if text.starts_with(LOST) {
        let lead = "Google's server lost its engine. Send the message again.";
        (Code::Transport, Damage::Everything, lead)
    } else if says(&["MCP load failed"]) && says(&["context canceled"]) {
        let lead = "Google's server broke off the turn. Send the message again.";
        (Code::Transport, Damage::Process, lead)
    } else if is_mcp_failure(text.trim_end()) || says(&["MCP load failed"]) {
        let lead = "Google's server could not reach DSH's tools on 127.0.0.1. Let your proxy and \
            firewall pass loopback.";
        (Code::McpUnsupported, Damage::Session, lead)
    } else if says(&["content safety filters"]) {
        let lead = "Google's filters blocked the answer, as unsafe or as a recitation of existing \
            text. Rephrase the request.";
        (Code::Refused, Damage::Nothing, lead)
    } else if says(&["model output error"]) {
        let lead = "The model kept making a tool call that cannot be run. Tell it so, or pick \
            another model or effort.";
        (Code::ModelOutput, Damage::Nothing, lead)
    } else if says(&["max_token_limit", "exceeds the maximum number of tokens"]) {
        let lead = "The conversation is too long. Run /compact.";
        (Code::ContextWindowExceeded, Damage::Session, lead)
    } else if says(&["Unable to process input image"]) {
        let lead = "Google could not read an image. Send a message to go on without it.";
        (Code::Api, Damage::Image, lead)
    } else if let Some(index) = error.refused_function() {
        let lead = "Turn off the plugin or MCP server that offers it, or have its schema mended.";
        (Code::ToolCatalogInvalid, Damage::Function(index), lead)
    } else if let Some(lead) = sign_in::ineligibility(text) {
        (Code::Ineligible, Damage::Process, lead)
    } else if says(&["API key not valid"]) || status == 401 {
        let lead = "Google refused the credentials. Check the API key, or run `/antigravity \
            logout` and sign in again.";
        (Code::AuthRequired, Damage::Process, lead)
    } else if says(&["Requested entity was not found"]) || status == 404 {
        let lead = "Google lists this model but does not serve it. Pick another.";
        (Code::InvalidModel, Damage::Process, lead)
    } else if says(&["RESOURCE_EXHAUSTED"]) || status == 429 {
        let lead = "Google is limiting this account's rate. Wait a moment and try again.";
        (Code::RateLimit, Damage::Nothing, lead)
    } else if says(&["high demand", "No capacity available"]) || status == 503 {
        let lead = "The model has no capacity now. Try again later, or pick another.";
        (Code::Server, Damage::Nothing, lead)
    } else if says(network::CERTIFICATE_SIGNS) {
        (Code::NetworkSetup, Damage::Process, network::CERTIFICATE_CURE)
    } else if is_unreachable(text) || status == 502 {
        // After one of these, other clients report, every later prompt in the process fails.
        (Code::Transport, Damage::Process, network::UNREACHABLE_CURE)
    } else if (400..500).contains(&status) {
        let lead = "Google refused the request. Change it, or start a new conversation.";
        return (Code::Api, Damage::Process, format!("{lead} {REPORT_IT}"));
    } else {
        // After a 500 the engine closes the conversation, though its process lives on.
        (Code::Server, Damage::Process, "Google's service failed. Try again.")
    };
    (code, damage, lead.to_owned())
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
            assert!(is_servers(&text) || is_bare(&text), "{text}");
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
            assert!(!is_servers(&text) && !is_bare(&text), "{text}");
        }
    }

    #[test]
    fn a_bare_message_is_told_by_the_logged_status() {
        for (status, code) in [(400, Code::Api), (429, Code::RateLimit)] {
            let logged = ApiError::find(&format!("Error {status}, Message: Something new."));
            assert_eq!(classify("Something new.", logged).failure.code, code);
        }
    }
}
