//! What a recording implies for DSH. Nothing here knows how the adapter decides.

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::{
    recording::Conversation,
    turn::{Beat, Call, Turn},
};
use crate::{QUOTA, json::string, sidecar::Answer};

const ERROR_OPENINGS: [&str; 3] = ["Agent execution error", "Unable to process input image", QUOTA];
const LOGGED_ERROR: &str = "error processing prompt";
/// The most that DSH may be told, in percent of the real context.
const MOST_PERCENT: u64 = 135;
/// And the least, in percent of a `used` that may count the cached tokens twice.
const LEAST_PERCENT: u64 = 40;
/// What the sidecar adds to the recorded prompts: its preamble and its markers.
const OUR_TOKENS: u64 = 500;

/// The text that the model wrote. What follows a cancel is the server's.
pub(super) fn chunks(turn: &Turn) -> Vec<&str> {
    let before_cancel = turn.beats.iter().take_while(|beat| !matches!(beat, Beat::Cancel));
    before_cancel.filter_map(Beat::text).collect()
}

pub(super) fn is_cancelled(turn: &Turn) -> bool {
    turn.beats.iter().any(|beat| matches!(beat, Beat::Cancel))
}

/// Checks how a turn ended, and `shown`, the text of all its generations.
pub(super) fn check_ending(turn: &Turn, shown: &str, last: &Answer) -> Result<()> {
    let (mut chunks, reason) = (chunks(turn), last.reason());
    let failure = &last.finish["reason"]["failure"];
    ensure!(failure["code"] != "CONTEXT_WINDOW_EXCEEDED", "DSH was told to compact: {failure}");
    let stop_reason = turn.ending().map_or("", |reply| string(&reply["result"]["stopReason"]));

    // An error is a last chunk that no usage follows, though an answer may lack one too.
    let newest = turn.beats.iter().rfind(|beat| beat.text().is_some() || beat.used().is_some());
    let bare = newest.and_then(Beat::text);
    let is_logged = |beat: &Beat| matches!(beat, Beat::Stderr(it) if it.contains(LOGGED_ERROR));
    let ends_in_error = bare.is_some_and(|text| {
        ERROR_OPENINGS.iter().any(|it| text.starts_with(it)) || turn.beats.iter().any(is_logged)
    });
    let reasons: &[&str] = match stop_reason {
        _ if is_cancelled(turn) => &["aborted", "tool-calls"],
        _ if ends_in_error => {
            chunks.pop();
            &["error"]
        }
        "end_turn" if chunks.is_empty() => &["stop", "error"],
        "end_turn" => &["stop"],
        "max_tokens" | "max_turn_requests" => &["max-tokens"],
        _ => &["error"],
    };
    ensure!(reasons.contains(&reason), "it ended in {}, not {reasons:?}", last.finish["reason"]);
    let written = chunks.concat();
    // Half an answer may be followed by a note of the failure, but not by the error's chunk.
    let is_kept_half = ends_in_error && !written.is_empty() && shown.starts_with(&written);
    let is_kept_half = is_kept_half && bare.is_some_and(|error| !shown.contains(error));
    ensure!(shown == written || is_kept_half, "DSH got the text {shown:?}, not {written:?}");
    Ok(())
}

pub(super) fn check_call(call: &Call, made: &Value) -> Result<()> {
    let arguments: Value = serde_json::from_str(string(&made["arguments"]))?;
    let (name, recorded) = (call.dsh_name(), &call.arguments);
    ensure!(
        made["name"] == name && arguments == *recorded,
        "DSH got the call {made}, not `{name}` with {recorded}"
    );
    Ok(())
}

/// Every word and figure of a quota report must be printed, in order.
pub(super) fn check_report(turn: &Turn, printed: &str) -> Result<()> {
    let words = |text: &str| text.replace(|c: char| !c.is_alphanumeric(), "");
    let recorded = words(&chunks(turn).concat());
    ensure!(words(printed).contains(&recorded), "`usage` printed only {printed:?}");
    Ok(())
}

/// The bounds that a conversation's `used` figures put on its context.
///
/// Each is at least the context of its time. The context only grows, so each later one is too.
pub(super) struct Sizes {
    reports: Vec<u64>,
    /// The recorded session had the engine's own tools, whose schemas ours do not hold.
    is_padded: bool,
}

impl Sizes {
    pub(super) fn of(conversation: &Conversation) -> Self {
        let beats = conversation.turns.iter().flat_map(|turn| &turn.beats);
        let is_padded = conversation.options["enabledTools"] != serde_json::json!([]);
        Self { reports: beats.filter_map(Beat::used).collect(), is_padded }
    }

    /// The most that the context held at the report with this index.
    fn ceiling(&self, report: usize) -> Option<u64> {
        self.reports.get(report..)?.iter().copied().min()
    }

    /// By how many tokens the context grew towards the report with this index.
    pub(super) fn growth(&self, report: usize) -> Option<u64> {
        Some(self.ceiling(report)? - self.ceiling(report.checked_sub(1)?)?)
    }

    /// Checks what DSH was told at the end of the turn that brought the reports in `range`.
    pub(super) fn check(&self, told: Option<u64>, range: std::ops::Range<usize>) -> Result<()> {
        let Some(newest) = range.last() else { return Ok(()) };
        let (Some(told), Some(ceiling)) = (told, self.ceiling(newest)) else {
            bail!("DSH was told no usage");
        };
        let least = if self.is_padded { 1 } else { ceiling * LEAST_PERCENT / 100 };
        let most = (ceiling + OUR_TOKENS) * MOST_PERCENT / 100;
        ensure!(
            (least..=most).contains(&told),
            "DSH was told of {told} tokens, and the recording implies {least} to {most}"
        );
        Ok(())
    }
}
