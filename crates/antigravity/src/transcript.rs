//! The engine's transcript, which alone tells of a compaction and of model calls that came to nothing.

use std::path::{Path, PathBuf};

use dsh_turn::conversation::Update;
use dsh_turn::failure::{Code, Failure};
use dsh_turn::text;
use serde::Deserialize;

/// Some builds write a checkpoint early in each conversation, which drops nothing.
const EARLIEST_COMPACTION: u64 = 150_000;
/// After five faulty replies the engine gives up and says why. After empty ones it never does.
pub(super) const MAX_FRUITLESS_CALLS: u32 = 6;

/// Follows one session's transcript.
#[derive(Debug)]
pub struct Transcript {
    pub file: PathBuf,
    /// Where to read on.
    pub offset: u64,
    last_response: Option<Step>,
    empty_responses: u32,
    /// The HTTP status of a model call that this session has had to make again.
    retried_status: Option<u16>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Step {
    r#type: String,
    content: String,
    tool_calls: Vec<serde::de::IgnoredAny>,
    error: String,
    error_code: u16,
    input_tokens: u64,
    cache_read_tokens: u64,
    output_tokens: u64,
}

impl Transcript {
    pub fn of(server_data: &Path, session: &str) -> Self {
        let logs = server_data.join("brain").join(session).join(".system_generated/logs");
        let file = logs.join("transcript_full.jsonl");
        Self { file, offset: 0, last_response: None, empty_responses: 0, retried_status: None }
    }

    /// Takes the file's bytes from `offset` on.
    pub fn read(&mut self, bytes: &[u8]) -> Vec<Update> {
        let mut updates = Vec::new();
        // The last line may be half written.
        for line in bytes.split_inclusive(|byte| *byte == b'\n').filter(|it| it.ends_with(b"\n")) {
            self.offset += line.len() as u64;
            updates.extend(self.take(serde_json::from_slice(line).unwrap_or_default()));
        }
        updates
    }

    fn take(&mut self, step: Step) -> Option<Update> {
        match step.r#type.as_str() {
            "CHECKPOINT" => (self.offset > EARLIEST_COMPACTION).then_some(Update::Compacted),
            "PLANNER_RESPONSE" => {
                let is_empty = step.content.trim().is_empty() && step.tool_calls.is_empty();
                self.empty_responses = if is_empty { self.empty_responses + 1 } else { 0 };
                self.last_response = Some(step);
                (self.empty_responses == MAX_FRUITLESS_CALLS).then(endless)
            }
            // After a faulty reply, the model goes on from it. After a broken stream it starts over.
            "ERROR_MESSAGE" if !step.error.contains("model output error") => {
                (self.retried_status, self.empty_responses) = (Some(step.error_code), 0);
                let broken = self.last_response.take_if(|it| it.input_tokens == 0)?;
                (!broken.content.is_empty() && broken.tool_calls.is_empty())
                    .then_some(Update::StartedOver)
            }
            _ => None,
        }
    }

    /// What was read so far belongs to earlier prompts.
    pub fn begin_prompt(&mut self) {
        (self.last_response, self.empty_responses, self.retried_status) = (None, 0, None);
    }

    pub fn take_retried_status(&mut self) -> Option<u16> {
        self.retried_status.take()
    }

    /// The cached tokens of the model call that the server reports as `used`.
    pub fn cached_within(&self, used: u64) -> Option<u64> {
        let Step { input_tokens, cache_read_tokens, output_tokens, .. } =
            self.last_response.as_ref()?;
        (input_tokens + cache_read_tokens + output_tokens == used).then_some(*cache_read_tokens)
    }
}

pub(super) fn endless() -> Update {
    Update::Endless(Failure::new(
        Code::ModelOutput,
        text!(
            "The model keeps replying with nothing that can be used, so the turn was stopped before it \
         spent more quota. Rephrase the request, or pick another model or effort.",
            "模型反复给出无法使用的回复，为免继续消耗额度，本轮已停止。请换一种说法，或换一个模型或思考强度。"
        ),
    ))
}

#[test]
fn only_a_whole_and_late_step_of_that_type_is_a_compaction() {
    let mut transcript = Transcript::of(Path::new("home"), "s");
    let checkpoint = b"{\"type\":\"CHECKPOINT\"}\n";
    assert_eq!(transcript.read(checkpoint), []);
    let quote = format!("{{\"args\":{{\"type\":\"CHECKPOINT\"}}}}{}\n", " ".repeat(150_000));
    assert_eq!(transcript.read(format!("{quote}{{\"type\":\"CHECKPOINT\"").as_bytes()), []);
    assert_eq!(transcript.offset, (checkpoint.len() + quote.len()) as u64);
    assert_eq!(transcript.read(checkpoint), [Update::Compacted]);
}
