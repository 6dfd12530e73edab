//! What comes of one call of the model.

use std::rc::Rc;

use serde_json::json;
use testkit::sim::step::{self, Closed};
use testkit::sim::{Entry, ModelCall, Step};

use super::mishap::Mishap;
use super::world::{Word, World};

/// The base64 of an image that Google refuses.
pub(super) const UNREADABLE: &str = "BAD=";

/// The session's id follows, so that the failure tells which process it came from.
pub(super) const UNREACHABLE: &str = "model unreachable: doRequest: EOF in ";

const BAD_IMAGE: &str = "Unable to process input image. Please retry or report in a forum";
const WRITTEN_CALL: &str = "<dsh-tool-call:0 id=a name=bash>\n{}\n";
const RATE_LIMIT: &str = "Error 429, Message: Slow down, Status: RESOURCE_EXHAUSTED";
const SPENT: &str = "Error 429, Message: Individual quota reached., Status: RESOURCE_EXHAUSTED";
const ERRORS: [&str; 4] = [
    "Agent execution error: Error 429, Message: Slow down, Status: RESOURCE_EXHAUSTED",
    "Usage Limit Reached\n\nYou have reached your current quota for this period.",
    "Agent execution error: exceeding max_token_limit (256000)",
    "Agent connection was lost and could not be re-established: WS close code 1011",
];

struct Response<'a> {
    world: &'a mut World,
    /// `None` after the first call, since what follows may reach DSH in a later request.
    knew: Option<Rc<ModelCall>>,
    first_word: Option<u64>,
    steps: Vec<Step>,
}

pub(super) fn respond(world: &mut World, call: &ModelCall) -> Vec<Step> {
    let images = call.history.iter().flat_map(|entry| match entry {
        Entry::User { images, .. } => &images[..],
        Entry::Result(result) => &result.images[..],
        _ => &[],
    });
    if images.into_iter().any(|image| image.data == UNREADABLE) {
        return vec![step::api_error(400, "INVALID_ARGUMENT", BAD_IMAGE)];
    }
    let prompt = call.history.iter().rfind(|entry| matches!(entry, Entry::User { .. }));
    let prompt = prompt.map_or("", Entry::text);
    assert!(prompt.len() <= world.prompt_bytes, "a prompt of {} bytes is too long", prompt.len());
    world.seen_marker = prompt[prompt.rfind("\n</dsh-").unwrap_or(prompt.len())..].to_owned();
    for (phrase, mishap) in
        [("more of it follows", Mishap::MessageInParts), ("did reach DSH", Mishap::HandOver)]
    {
        prompt.contains(phrase).then(|| world.saw(mishap));
    }
    let knew = Some(Rc::new(call.clone()));
    if prompt.starts_with("Call `search_web`") {
        assert!(call.system.is_empty() && call.tools.is_empty(), "a search's session has more");
        let mut response = Response { world, knew, first_word: None, steps: Vec::new() };
        response.search(call, prompt);
        return response.steps;
    }
    let mut response = Response { world, knew, first_word: None, steps: Vec::new() };
    response.compose(call, prompt.contains("more of it follows"));
    response.steps
}

/// Takes a line that the server prints.
pub(super) fn note_sent(world: &mut World, line: &str) {
    let number =
        line.split_once(r#"{"text":"w"#).and_then(|(_, it)| it.split(' ').next()?.parse().ok());
    if let Some(word) = number.and_then(|number| world.words.get_mut(&number)) {
        word.is_sent = true;
    }
}

impl Response<'_> {
    fn compose(&mut self, call: &ModelCall, awaits_more: bool) {
        let has_tools = !call.tools.is_empty();
        if has_tools && self.world.happens(Mishap::SilentCompaction, 25) {
            self.knew = self.knew.take().map(|_| Rc::default());
            self.steps.push(step::compact());
        }
        self.perhaps(Mishap::LongSilence, 15, [step::pause(2_000_000)]);
        let retried = self.world.rng.choice([RATE_LIMIT, SPENT]).unwrap();
        self.perhaps(Mishap::SilentRetry, 15, [step::retry("30s", retried), step::pause(60_000)]);
        if self.world.rng.u8(..5) == 0 {
            self.steps.push(step::thought("Hm."));
        }
        if self.world.rng.bool() {
            self.say();
        }
        // The reply to a part of a message is never shown, so its stream may break unnoticed.
        if self.goes_wrong(call) || !awaits_more && self.breaks_its_stream() {
            return;
        }
        let is_crowded = self.world.awake() < self.world.busy_until;
        let tool = self.world.rng.choice(&call.tools).filter(|_| match awaits_more {
            true => self.world.happens(Mishap::CallBetweenParts, 1),
            false => is_crowded || self.world.rng.u8(..5) < 2,
        });
        let Some(tool) = tool else {
            self.say();
            let late = step::update(json!({"sessionUpdate": "session_info_update"}));
            self.perhaps(Mishap::LateUpdate, 10, [step::after_turn([late])]);
            self.perhaps(Mishap::CutShort, 20, [step::stop("max_tokens")]);
            return;
        };
        self.steps.extend(is_crowded.then(|| step::pause(300_000 / 16)));
        if self.perhaps(Mishap::UnknownTool, 15, [step::call_unlisted("made_up", json!({}))]) {
            return;
        }
        self.call(&tool.name);
        if self.world.happens(Mishap::TextAfterCall, 5) {
            self.say();
        }
        while self.world.happens(Mishap::QueuedCall, 2) {
            let pause = self.world.rng.choice([0, 0, 400]).unwrap();
            self.steps.push(step::pause(pause));
            self.call(&tool.name);
            if self.world.happens(Mishap::SkippedCall, 6)
                && let Some(Step::Call { tool, arguments }) = self.steps.pop()
            {
                self.steps.push(Step::CallSkipped { tool, arguments });
            }
        }
        self.perhaps(Mishap::LateUsage, 5, [step::pause(8_000)]);
        self.perhaps(Mishap::LostEngine, 15, [step::pause(4_000), step::lose_engine()]);
        self.perhaps(Mishap::Death, 15, [step::pause(4_000), step::die()]);
    }

    fn search(&mut self, call: &ModelCall, prompt: &str) {
        if call.history.len() > 1 {
            return self.steps.push(step::text("A retelling."));
        }
        if self.goes_wrong(call) {
            return;
        }
        let mut queries: Vec<String> =
            serde_json::from_str(prompt.lines().nth(1).unwrap()).unwrap();
        self.world.rng.shuffle(&mut queries);
        for query in queries {
            let link = "https://vertexaisearch.cloud.google.com/grounding-api-redirect/a";
            let found = format!("On {query}\n\nSources:\n[1] [site]({link})");
            let fails = self.world.happens(Mishap::ErrorText, 10);
            self.steps.push(step::search(
                &query,
                3_000,
                if fails { Err(SPENT) } else { Ok(&found) },
            ));
        }
    }

    fn goes_wrong(&mut self, call: &ModelCall) -> bool {
        let has_tools = !call.tools.is_empty();
        let mut errors = ERRORS.map(step::error_text).to_vec();
        errors.push(step::error_text(format!(
            "Agent execution error: {UNREACHABLE}{}",
            call.session
        )));
        errors.extend([step::close_conversation(Closed::Empty), step::poison()]);
        let error = self.world.rng.choice(errors).unwrap();
        let view = step::builtin_unasked("view_file", "read", json!({}));
        let is_silent = self.first_word.is_none();
        // After a lost engine, the text of two attempts is one line, in which no call is looked for.
        let begins_a_line = !self.world.has_seen(&[Mishap::LostEngine]);
        let written_call = begins_a_line.then(|| step::text(WRITTEN_CALL));
        self.perhaps(Mishap::ErrorText, 10, [error])
            || is_silent && self.perhaps(Mishap::EmptyAnswer, 12, [])
            || self.perhaps(
                Mishap::EndlessEmptyReplies,
                40,
                vec![step::show_usage(); 7].into_iter().chain([step::silence()]),
            )
            || self.perhaps(
                Mishap::BareRefusal,
                12,
                [step::api_error(400, "INVALID_ARGUMENT", "Odd.")],
            )
            || has_tools && is_silent && self.perhaps(Mishap::WrittenCall, 12, written_call)
            || self.perhaps(Mishap::Refusal, 40, [step::stop("refusal")])
            || self.perhaps(Mishap::BuiltIn, 40, [view])
            || self.perhaps(Mishap::Hang, 40, [step::hang()])
            || self.perhaps(Mishap::Death, 30, [step::pause(100), step::die()])
            || has_tools && self.perhaps(Mishap::LostEngine, 30, [step::lose_engine()])
    }

    fn breaks_its_stream(&mut self) -> bool {
        let Some(word) = self.first_word else { return false };
        let breaks = self.perhaps(Mishap::BrokenStream, 15, [Step::BreakStream, step::silence()]);
        self.world.words.get_mut(&word).expect("it was said").is_broken_off = breaks;
        breaks
    }

    fn perhaps(
        &mut self,
        mishap: Mishap,
        one_in: u32,
        steps: impl IntoIterator<Item = Step>,
    ) -> bool {
        let happens = self.world.happens(mishap, one_in);
        self.steps.extend(steps.into_iter().filter(|_| happens));
        happens
    }

    fn say(&mut self) {
        let number = self.number();
        self.steps.extend([step::text(format!("w{number} ")), step::pause(200)]);
    }

    fn call(&mut self, tool: &str) {
        let number = self.number();
        self.steps.push(step::call(tool, json!({"n": number})));
        self.knew = None;
    }

    fn number(&mut self) -> u64 {
        let number = self.world.fresh_number();
        let response = *self.first_word.get_or_insert(number);
        let word = Word {
            knew: self.knew.clone(),
            response,
            follows_a_call: self.knew.is_none(),
            is_broken_off: false,
            is_sent: false,
            has_reached_host: false,
        };
        self.world.words.insert(number, word);
        number
    }
}
