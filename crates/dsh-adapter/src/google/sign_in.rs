//! Google's four ways to sign in. The server does the signing in; we never touch its tokens.

use std::io;
use std::path::PathBuf;

use acp_driver::{Error, ErrorObject};
use serde_json::{Value, json};
use url::Url;

use super::{log, network};
use crate::failure::{Code, Failure};
use crate::home::{self, Home};

pub(crate) const TOO_LATE: &str = "The sign-in was not completed in time.";

const LINK_LINE: &str = "Open the following link to authenticate";
const AUTH_REQUIRED: i64 = -32000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AuthMethod {
    Personal,
    Business,
    ApiKey,
    AgentPlatform,
}

impl AuthMethod {
    pub(crate) const ALL: [Self; 4] =
        [Self::Personal, Self::Business, Self::ApiKey, Self::AgentPlatform];

    pub(crate) fn id(self) -> &'static str {
        match self {
            Self::Personal => "oauth-personal",
            Self::Business => "oauth-business",
            Self::ApiKey => "gemini-api-key",
            Self::AgentPlatform => "agent-platform",
        }
    }

    /// The variable that the server reads this method's key from.
    pub(crate) fn key_variable(self) -> Option<&'static str> {
        match self {
            Self::ApiKey => Some("GEMINI_API_KEY"),
            Self::AgentPlatform => Some("GOOGLE_API_KEY"),
            Self::Personal | Self::Business => None,
        }
    }
}

/// Where the server keeps its token, settings and transcripts.
pub(crate) fn folder(home: &Home) -> PathBuf {
    home.private().join("antigravity-acp")
}

fn settings_file(home: &Home) -> PathBuf {
    folder(home).join("settings.json")
}

fn server_settings(home: &Home) -> Value {
    let text = fs_err::read_to_string(settings_file(home)).unwrap_or_default();
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .ok()
        .filter(Value::is_object)
        .unwrap_or_else(|| json!({}))
}

/// The method of the last sign-in. Whether its token is still good, only the server knows.
pub(crate) fn stored_method(home: &Home) -> Option<String> {
    server_settings(home)["auth"]["type"].as_str().map(str::to_owned)
}

/// `oauth-business` reads its project from the server's settings alone.
pub(crate) fn store_project(home: &Home, project: &str, location: &str) -> io::Result<()> {
    let mut settings = server_settings(home);
    let gcp = json!({"project": project, "location": location});
    if settings["gcp"] == gcp {
        return Ok(());
    }
    settings["gcp"] = gcp;
    home::replace(&settings_file(home), settings.to_string().as_bytes())
}

/// The sign-in link in a line of the server's output. We open it, so it must be Google's.
pub(crate) fn link_in(line: &str) -> Option<String> {
    let (_, rest) = line.split_once(LINK_LINE).filter(|_| !log::is_payload(line))?;
    let link = Url::parse(rest[rest.find("https://")?..].split_whitespace().next()?).ok()?;
    // A URL's host may hold quotes and other signs that mean something to a shell.
    let is_plain =
        |host: &&str| host.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
    let host = link.domain().filter(is_plain)?;
    (host.ends_with(".google.com") || host.ends_with(".google")).then(|| link.into())
}

/// Checks the address at which a browser on another machine failed, before we replay it on loopback.
///
/// The server's listener takes a single request, so a wrong one would end the sign-in.
pub(crate) fn redirect_to_replay(link: &str, pasted: &str) -> Result<Url, Failure> {
    let wrong = |problem: &str| {
        let next = "Paste the whole address of the page that failed to load after you signed in.";
        Failure::new(Code::AuthRequired, format!("{problem} {next}"))
    };
    let parameter = |url: &Url, name: &str| {
        url.query_pairs().find(|(key, _)| key == name).map(|(_, v)| v.into_owned())
    };
    let pasted = pasted.trim_matches(|c: char| c.is_whitespace() || "\u{feff}\"'<>".contains(c));
    let with_scheme = if pasted.to_ascii_lowercase().starts_with("http") {
        pasted.into()
    } else {
        format!("http://{pasted}")
    };
    let pasted = Url::parse(&with_scheme).map_err(|_| wrong("That is not an address."))?;
    let link = Url::parse(link).ok();
    let expected =
        link.as_ref().and_then(|link| Url::parse(&parameter(link, "redirect_uri")?).ok());
    let is_loopback = |url: &Url| {
        url.scheme() == "http" && matches!(url.host_str(), Some("127.0.0.1" | "localhost"))
    };
    let Some(mut target) =
        expected.filter(|to| is_loopback(to) && is_loopback(&pasted) && to.port() == pasted.port())
    else {
        return Err(wrong("That address is not the one that this sign-in waits at."));
    };
    if parameter(&pasted, "state") != link.and_then(|link| parameter(&link, "state")) {
        return Err(wrong("That address belongs to another sign-in."));
    }
    if parameter(&pasted, "code").or_else(|| parameter(&pasted, "error")).is_none() {
        return Err(wrong("That address has no sign-in code."));
    }
    target.set_query(pasted.query());
    Ok(target)
}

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
    if let Some(failure) = ineligibility(&said) {
        return Some(failure);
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
    let is_refused = matches!(error, Error::Agent(error) if error.code != AUTH_REQUIRED);
    (is_refused && !offered.contains(&method)).then(|| {
        let message = format!(
            "This server does not offer the sign-in `{method}`; it lists [{}]. Change `auth`, or use a pinned server.",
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

/// The failure, if `said` is Google turning the account or its region away.
pub(crate) fn ineligibility(said: &str) -> Option<Failure> {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));
    let lead = if says(&["Verification URL", "VALIDATION_REQUIRED"]) {
        "Google wants this account verified. Open the verification link, then try again."
    } else if says(&["TOS_VIOLATION"]) {
        "Google has suspended this account's access under its terms. Appeal to Google, or set `auth` to `gemini-api-key`."
    } else if says(&["in your location", "location is not supported", "FAILED_PRECONDITION"]) {
        "Google does not offer Antigravity in the region of this account or connection. Check the account's country \
         and `proxy`, or set `auth` to another method."
    } else if says(&["ineligible", "not eligible", "SUBSCRIPTION_REQUIRED"]) {
        "This account is not eligible for Antigravity. Check its plan, or set `auth` to another method."
    } else {
        return None;
    };
    Some(Failure::new(Code::Ineligible, format!("{lead} Google says: {said}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINK: &str = "https://accounts.google.com/o/oauth2/v2/auth?state=s1&redirect_uri=http%3A%2F%2F127.0.0.1%3A4321%2F";

    #[test]
    fn only_the_servers_own_link_to_google_is_taken() {
        let line = |link: &str| format!("{LINK_LINE} the ACP server: {link}\r");
        assert_eq!(link_in(&line(LINK)).as_deref(), Some(LINK));
        assert_eq!(link_in(&line("https://accounts.google.com@example.com/")), None);
        assert_eq!(link_in(&line("https://a\"b.google.com/")), None);
        assert_eq!(link_in(&format!("RAW WS MSG: {}", line(LINK))), None);
    }

    #[test]
    fn a_pasted_redirect_is_replayed_only_if_it_belongs_to_this_sign_in() {
        for pasted in
            [" http://127.0.0.1:4321/?state=s1&code=c\r\n", "\"localhost:4321/?state=s1&code=c\""]
        {
            assert_eq!(
                redirect_to_replay(LINK, pasted).unwrap().as_str(),
                "http://127.0.0.1:4321/?state=s1&code=c"
            );
        }
        for (pasted, problem) in [
            ("http://127.0.0.1:9/?state=s1&code=c", "not the one that this sign-in waits at"),
            (LINK, "not the one that this sign-in waits at"),
            ("http://127.0.0.1:4321/?state=s2&code=c", "another sign-in"),
            ("http://127.0.0.1:4321/?state=s1", "no sign-in code"),
            ("what now", "not an address"),
        ] {
            assert!(
                redirect_to_replay(LINK, pasted).unwrap_err().message.contains(problem),
                "{pasted}"
            );
        }
    }
}
