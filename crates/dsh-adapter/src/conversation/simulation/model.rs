//! What comes of one call of the model.

use super::twist::Twist;
use super::world::World;

/// The letter of a word that the model says before its call, or instead of one.
pub(super) const WORD: char = 'w';
/// The letter of a word that it streams after its call, which DSH can only get out of order.
pub(super) const AFTERWORD: char = 'x';

const BAD_IMAGE: &str = "Unable to process input image. Please retry or report in a forum";
const INTERNAL: &str = "Agent execution error: Error 500, Message: Internal, Status: INTERNAL";
const ERRORS: [&str; 6] = [
    "Agent execution error: Error 429, Message: Slow down, Status: RESOURCE_EXHAUSTED",
    "Usage Limit Reached\n\nYou have reached your current quota for this period.",
    "Agent execution error: model unreachable: doRequest: error sending request: EOF",
    "Agent execution error: exceeding max_token_limit (256000)",
    "Agent connection was lost and could not be re-established: WS close code 1011",
    INTERNAL,
];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Act {
    Connect,
    TakePromptIn,
    CallModel,
    Think,
    Say(char),
    /// An error, which comes as if the model had said it.
    Complain(&'static str),
    Call(String),
    AwaitResult,
    ShowSize,
    RunBuiltIn,
    StaySilent,
    /// Nothing more happens, and a cancel is ignored.
    Hang,
    Close,
    Cancel,
    End(&'static str),
    ProtocolError,
}

impl World {
    pub(super) fn call_model(&mut self, id: usize) -> Vec<Act> {
        let engine = &self.engines[&id];
        let prompt = &engine.turn.as_ref().unwrap().prompt;
        let awaits_more = prompt.last().unwrap().is_note("more of it follows");
        let (session, tools) = (engine.session, engine.tools.clone());
        if self.sessions[session].held.iter().any(|held| held.has_unreadable_image) {
            return vec![Act::Complain(BAD_IMAGE), Act::End("end_turn")];
        }
        if self.sessions[session].tokens > 100_000 && self.happens(Twist::SilentCompaction, 12) {
            self.sessions[session].is_compacted = true;
        }
        if awaits_more {
            self.saw(Twist::MessageInParts);
        }

        let mut script = Vec::new();
        script.extend(self.happens(Twist::LongSilence, 12).then_some(Act::StaySilent));
        script.extend((self.rng.u8(..5) == 0).then_some(Act::Think));
        script.extend((0..self.rng.u8(..2)).map(|_| Act::Say(WORD)));
        if let Some(ending) = self.go_wrong(script.is_empty()) {
            script.extend(ending);
            return script;
        }
        let tool = self.rng.choice(tools.published()).map(|tool| tool.name.clone());
        let tool = tool.filter(|_| match awaits_more {
            true => self.happens(Twist::CallBetweenParts, 8),
            false => self.rng.u8(..5) < 2,
        });
        let Some(tool) = tool else {
            let last = if self.happens(Twist::HangAfterAnswer, 25) {
                Act::Hang
            } else {
                Act::End(if self.happens(Twist::CutShort, 20) { "max_tokens" } else { "end_turn" })
            };
            script.extend([Act::Say(WORD), Act::ShowSize, last]);
            return script;
        };
        let is_unknown = self.happens(Twist::UnknownTool, 15);
        script.push(Act::Call(if is_unknown { "made_up".into() } else { tool.clone() }));
        script.extend(self.happens(Twist::TextAfterCall, 6).then_some(Act::Say(AFTERWORD)));
        script.extend([Act::ShowSize, Act::AwaitResult]);
        if self.happens(Twist::QueuedCall, 5) {
            script.extend([Act::Call(tool), Act::AwaitResult]);
        }
        script.push(Act::CallModel);
        script
    }

    fn go_wrong(&mut self, is_silent_so_far: bool) -> Option<Vec<Act>> {
        Some(if self.happens(Twist::ErrorText, 10) {
            let text = self.rng.choice(ERRORS).unwrap();
            let closes = text == INTERNAL || self.happens(Twist::ClosedConversation, 3);
            let closing = closes.then_some(Act::Close);
            [Act::Complain(text)].into_iter().chain(closing).chain([Act::End("end_turn")]).collect()
        } else if is_silent_so_far && self.happens(Twist::EmptyAnswer, 12) {
            vec![Act::End("end_turn")]
        } else if self.happens(Twist::Refusal, 40) {
            vec![Act::End("refusal")]
        } else if self.happens(Twist::ProtocolError, 40) {
            vec![Act::ProtocolError]
        } else if self.happens(Twist::BuiltIn, 40) {
            vec![Act::RunBuiltIn, Act::CallModel]
        } else if self.happens(Twist::Hang, 40) {
            vec![Act::Hang]
        } else {
            return None;
        })
    }
}
