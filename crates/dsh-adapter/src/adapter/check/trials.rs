//! The scripted conversation. A real model words its answers freely, so a trial looks for a random
//! code that the model can know only if the assumption holds, or else at the traffic.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::adapter::Adapter;
use crate::adapter::chat::{Answer, Chat, Reading, text};
use crate::failure::Failure;
use crate::google::dialect::Dialect;
use crate::google::{permission, search, usage};
use crate::progress::Progress;
use crate::recording::Recording;
use crate::tool_names::published_name;

/// What is worth saying of an assumption that holds, or what was seen in its place.
pub(super) type Finding = Result<String, String>;

/// A model that goes on calling tools is left at this.
const MAX_ROUNDS: usize = 3;
const CANCEL_WAIT: Duration = Duration::from_secs(5);

pub(super) struct Trials<'a, P> {
    adapter: &'a Adapter,
    chat: Chat<'a>,
    recording: &'a Recording,
    on_progress: P,
    system_code: String,
    /// What the tool last returned that the model must still know.
    result_code: String,
    last_session: Option<Value>,
    /// How many calls each answer held.
    rounds: Vec<usize>,
}

impl<'a, P: FnMut(Progress)> Trials<'a, P> {
    pub(super) fn new(
        adapter: &'a Adapter,
        model: Option<&str>,
        recording: &'a Recording,
        on_progress: P,
    ) -> Self {
        let (mut chat, system_code) = (Chat::new(adapter, model), code());
        chat.request["system"] = format!(
            "You are being tested. Do as each message says, briefly. The system code is \
             {system_code} and stays so."
        )
        .into();
        let parameters = json!({"type": "object", "properties": {"page": {"type": "integer"}}});
        chat.request["tools"] =
            json!([{"name": "page", "description": "Returns a page.", "parameters": parameters}]);
        let (result_code, last_session) = (code(), None);
        Self {
            adapter,
            chat,
            recording,
            on_progress,
            system_code,
            result_code,
            last_session,
            rounds: Vec::new(),
        }
    }

    pub(super) async fn run(
        mut self,
        report: &mut impl FnMut(&'static str, Finding),
    ) -> Result<(), Failure> {
        let first = self.ask("Use no tools. Reply with the system code.", "").await?;
        report("system prompt", expect(&first, &[&self.system_code]));
        report("built-in tools off", self.built_ins().await);
        report("tool names", self.tool_names().await);
        report("a large result", self.large_result().await);
        report("calls together", self.calls_together().await);
        report("an image", self.image().await);
        report("what `used` means", self.used());
        report("resume", self.resume().await);
        report("Stop", self.stop().await);
        report("a search", self.search().await);
        Ok(())
    }

    async fn built_ins(&mut self) -> Finding {
        let question = "If you have a built-in tool that lists a directory or views a file, list \
            your workspace with it. If you have none, call no tool and reply NONE.";
        let answer = self.ask(question, "Not this tool.").await;
        match self.recording.updates("tool_call").iter().find_map(permission::built_in) {
            Some(tool) => Err(format!("the model has the server's own tool {tool}")),
            None => answer.map(|_| String::new()).map_err(failed),
        }
    }

    async fn tool_names(&mut self) -> Finding {
        let name = self.dialect().callable(&published_name("page"));
        let question = format!(
            "Call the tool named exactly `{name}` for page 1, and reply with the code that it \
             returns. If no tool has that name, call none and reply NONE."
        );
        let code = self.result_code.clone();
        expect(&self.ask(&question, &code).await.map_err(failed)?, &[&code])
    }

    async fn large_result(&mut self) -> Finding {
        let ([first, last], bytes) = ([code(), code()], self.dialect().max_result_bytes());
        const LINE: &str = "This line only makes the page longer, and says nothing.\n";
        let result = format!("{first}\n{}{last}", LINE.repeat(bytes / LINE.len() - 1));
        let question =
            "Call that tool for page 2. Reply with the codes on its first and last line.";
        expect(&self.ask(question, &result).await.map_err(failed)?, &[&first, &last])?;
        Ok(format!("{} bytes", result.len()))
    }

    /// Either kind of server will do.
    async fn calls_together(&mut self) -> Finding {
        let (question, before) = (
            "Call that tool for pages 3 and 4 at once, in one response. Then reply OK.",
            self.rounds.len(),
        );
        self.ask(question, "A blank page.").await.map_err(failed)?;
        match self.rounds[before..] {
            [(2..), ..] => {
                Ok("the server asks for all at once, so DSH can run them side by side".into())
            }
            [1, 1, ..] => Ok("they came one at a time, and run so".into()),
            _ => Err("the model did not make both calls".into()),
        }
    }

    async fn image(&mut self) -> Finding {
        let purple = BASE64_STANDARD.encode(include_bytes!("purple.png"));
        let image = json!({"attachmentId": code(), "mediaType": "image/png", "base64": purple});
        let question = "Use no tools. Is that image red, green, purple or orange? Reply with one \
            word, or NONE if you see no image.";
        let content = json!([{"type": "image", "attachment": image}, text(question)]);
        expect(&self.converse(content, "").await.map_err(failed)?, &["PURPLE"])
    }

    /// By now the session holds the large result, and the cache has had its chance.
    fn used(&self) -> Finding {
        let updates = self.recording.updates("usage_update");
        let reports: Vec<_> = updates.iter().filter_map(|update| update["used"].as_u64()).collect();
        let bytes = self.chat.request.to_string().len() as u64;
        let range = usage::plausible(bytes, self.adapter.context.settings().counts_cache_twice());
        let seen = format!("{reports:?}, by {bytes} bytes");
        match reports.last() {
            Some(last) if range.contains(last) => Ok(seen),
            _ => Err(format!("{seen}; the last should be within {range:?}")),
        }
    }

    async fn resume(&mut self) -> Finding {
        let before = self.last_session.clone();
        self.adapter.restart().await;
        let question = "Use no tools. Reply with the system code, and every code of page 1.";
        let answer = self.ask(question, "").await.map_err(failed)?;
        if answer.replay_state != before {
            return Err("the session could not be resumed, so a new one was sent it all".into());
        }
        let was_read = self.chat.request.to_string().contains(&self.result_code);
        expect(&answer, &[if was_read { &self.result_code } else { &self.system_code }])
    }

    async fn stop(&mut self) -> Finding {
        self.chat.say("Use no tools. Write out every number from 1 to 2000, with spaces between.");
        self.chat.answer(&mut self.on_progress, |_| Reading::Stop).await.map_err(failed)?;
        match tokio::time::timeout(CANCEL_WAIT, self.recording.end_of_prompt()).await {
            Ok(reason) if reason == "cancelled" => Ok(String::new()),
            Ok(reason) => Err(format!("the prompt ended with {reason}")),
            Err(_) => Err(format!("the prompt went on for {} s", CANCEL_WAIT.as_secs())),
        }
    }

    async fn search(&self) -> Finding {
        let found =
            self.adapter.search(&["example domain IANA".into()], 8, &Default::default()).await;
        let found = found.map_err(failed)?;
        let sources: Vec<_> = found.iter().flat_map(|found| &found.sources).collect();
        let unknown = sources.iter().filter(|source| search::is_redirect(&source.url)).count();
        match sources.len() {
            0 => Err("its result names no sources".into()),
            count => Ok(format!("sources: {count}, left as redirects: {unknown}")),
        }
    }

    /// Each call of the tool returns `result`.
    async fn ask(&mut self, question: &str, result: &str) -> Result<Answer, Failure> {
        self.converse(json!([text(question)]), result).await
    }

    async fn converse(&mut self, content: Value, result: &str) -> Result<Answer, Failure> {
        let before = self.chat.request.clone();
        self.chat.add(json!({"role": "user", "content": content}));
        let mut answer = Answer::default();
        for _ in 0..MAX_ROUNDS {
            let outcome = self.chat.answer(&mut self.on_progress, |_| Reading::GoOn).await;
            // Left in the history, the question would fail the other trials too.
            answer = outcome.inspect_err(|_| self.chat.request.clone_from(&before))?;
            self.last_session.clone_from(&answer.replay_state);
            self.rounds.push(answer.calls.len());
            for call in &answer.calls {
                let content = [text(result)];
                self.chat.add(json!({"role": "tool", "toolCallId": call.id, "content": content}));
            }
            if answer.calls.is_empty() {
                break;
            }
        }
        Ok(answer)
    }

    fn dialect(&self) -> Dialect {
        Dialect::announced_by(&self.recording.greeting())
    }
}

fn code() -> String {
    format!("KIWI{}", fastrand::u32(100_000..1_000_000))
}

fn expect(answer: &Answer, codes: &[&str]) -> Finding {
    const QUOTED: usize = 200;
    match codes.iter().find(|code| !answer.text.to_uppercase().contains(**code)) {
        None => Ok(String::new()),
        Some(code) => {
            let said = &answer.text[..answer.text.floor_char_boundary(QUOTED)];
            Err(format!("expected {code}, but the model said {said:?}"))
        }
    }
}

fn failed(failure: Failure) -> String {
    failure.to_string()
}
