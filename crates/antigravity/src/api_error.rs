//! An error of Google's API, as the engine prints it in an answer or on stderr.

use std::time::Duration;

use serde_json::Value;

use super::contains_any;

const STATUS: &str = ", Status: ";
const DETAILS: &str = ", Details: [";
/// A limit that lifts sooner is a rate limit, which is worth waiting for.
const LONG_WAIT: Duration = Duration::from_secs(5 * 60);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ApiError {
    pub(crate) http_status: u16,
    /// What Google wrote for people to read.
    pub(crate) message: String,
    /// All that followed the HTTP status, with the dump of Go maps that holds the reason.
    pub(crate) whole: String,
}

impl ApiError {
    /// Reads `Error 429, Message: …, Status: …` or `RESOURCE_EXHAUSTED (code 429): …`.
    pub(crate) fn find(text: &str) -> Option<Self> {
        let after = |opening: &str, closing: &str| {
            text.match_indices(opening).find_map(|(at, _)| {
                let (digits, rest) = text[at + opening.len()..].split_at_checked(3)?;
                Some((digits.parse().ok()?, rest.strip_prefix(closing)?))
            })
        };
        let (http_status, whole) =
            after("Error ", ", Message:").or_else(|| after("(code ", "):"))?;
        let message = without_dump(whole.split_once(STATUS).map_or(whole, |(words, _)| words));
        // Some backends' whole JSON reply stands where the message should.
        let nested = serde_json::from_str::<Value>(message).ok();
        let nested = nested.as_ref().and_then(|reply| reply["error"]["message"].as_str());
        Some(Self { http_status, message: nested.unwrap_or(message).into(), whole: whole.into() })
    }

    /// The name of its status, if that is one of Google's, and so fit for the log.
    pub(crate) fn status_name(&self) -> Option<&'static str> {
        let names = [
            "INVALID_ARGUMENT",
            "FAILED_PRECONDITION",
            "UNAUTHENTICATED",
            "PERMISSION_DENIED",
            "NOT_FOUND",
            "RESOURCE_EXHAUSTED",
            "INTERNAL",
            "UNAVAILABLE",
            "DEADLINE_EXCEEDED",
        ];
        let (_, rest) = self.whole.split_once(STATUS)?;
        names.into_iter().find(|name| rest.starts_with(name))
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.whole.contains(STATUS)
    }

    /// Whether the limit that was met will last for hours.
    pub(crate) fn is_spent_quota(&self) -> bool {
        let signs =
            ["quota_exhausted", "quota reached", "usage limit", "per day", "perday", "daily"];
        self.http_status == 402
            || self.http_status == 429
                && (contains_any(&self.whole.to_lowercase(), &signs)
                    || self.reset().and_then(go_duration).is_some_and(|wait| wait > LONG_WAIT))
    }

    /// Whether only the owner of the project can lift the limit.
    pub(crate) fn is_about_billing(&self) -> bool {
        let signs = [
            "spending cap",
            "spend cap",
            "credits are depleted",
            "billing account",
            "billing is ",
            "limit: 0,",
        ];
        matches!(self.http_status, 402 | 403 | 429)
            && contains_any(&self.whole.to_lowercase(), &signs)
    }

    /// Whether it is a 429 that names neither a limit nor a time to wait.
    pub(crate) fn is_unexplained_limit(&self) -> bool {
        let signs = ["capacity", "rate limit", "rate_limit", "per minute", "too many", "slow down"];
        self.http_status == 429
            && self.reset().is_none()
            && !contains_any(&self.whole.to_lowercase(), &signs)
    }

    /// How long until the limit lifts, such as `71h15m27s`.
    pub(crate) fn reset(&self) -> Option<&str> {
        let labels = ["esets in ", "eset after ", "retry in ", "quotaResetDelay:", "retryDelay:"];
        labels.iter().find_map(|label| duration_after(&self.whole, label))
    }
}

pub(crate) fn without_dump(text: &str) -> &str {
    text.split_once(DETAILS).map_or(text, |(words, _)| words).trim()
}

/// Whether `text` goes on after its error has ended, as an answer that explains one does.
pub(crate) fn has_prose_after(text: &str) -> bool {
    const LONGEST_STATUS: usize = "511 Network Authentication Required\")".len();
    let Some((_, status)) = text.rsplit_once(STATUS) else { return false };
    !status.contains(DETAILS)
        && (status.len() > LONGEST_STATUS || status.contains('\n') || status.ends_with('.'))
}

pub(crate) fn duration_after<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(label)?;
    let end = rest.find(|c: char| !c.is_ascii_digit() && !"hms.".contains(c));
    let literal = rest[..end.unwrap_or(rest.len())].trim_end_matches('.');
    go_duration(literal).map(|_| literal)
}

/// Such as `1h2m3.5s` or `800ms`.
pub(crate) fn go_duration(literal: &str) -> Option<Duration> {
    literal.parse::<jiff::SignedDuration>().ok()?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_and_a_nested_reply_give_the_status_and_the_words() {
        for text in [
            "x: Error 429, Message: Slow down., Status: RESOURCE_EXHAUSTED, Details: [map[a:b]]",
            "Error (Overloaded.): RESOURCE_EXHAUSTED (code 429): Slow down.",
            r#"("Error 429, Message: {"error": {"message": "Slow down."}}, Status: 429 Too Many")"#,
        ] {
            let error = ApiError::find(text).unwrap();
            assert_eq!((error.http_status, &*error.message), (429, "Slow down."), "{text}");
        }
        assert_eq!(ApiError::find("Error 汉字, Message: no"), None);
    }

    #[test]
    fn go_durations_are_read() {
        for (literal, millis) in [
            ("4s", Some(4_000)),
            ("1h2m3.5s", Some(3_723_500)),
            ("800ms", Some(800)),
            ("", None),
            ("4", None),
            ("71h15m27.123456789s", Some(256_527_123)),
        ] {
            assert_eq!(go_duration(literal).map(|it| it.as_millis()), millis, "{literal}");
        }
        assert_eq!(duration_after("Resets in 4 days", "Resets in "), None);
    }
}
