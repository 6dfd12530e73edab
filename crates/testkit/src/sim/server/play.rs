//! Plays the steps of one model response.

use std::future::pending;

use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

use super::calls::{Asks, Queue, Target};
use super::turn::{Interruption, POISONED, Turn};
use crate::sim::{Exit, Step, Stream, now_micros};

const SERVER_ERROR: &str = "Internal error encountered.";

impl Turn {
    /// Returns the text of each tool result. Calls run beside the steps that follow them.
    pub(super) async fn play(&self, steps: &[Step]) -> Result<Vec<String>, Interruption> {
        let (sender, calls) = mpsc::unbounded_channel();
        let (started_count, started) = watch::channel(0);
        let stream = async {
            let mut queue = Queue { sender, started, length: 0 };
            for step in steps {
                self.step(step, &mut queue).await?;
            }
            self.record_text();
            self.report_usage();
            Ok(())
        };
        let run_calls = async { Ok(self.run_calls(calls, started_count).await) };
        tokio::try_join!(biased; stream, run_calls)
            .map(|((), results)| [results, self.outcomes.take()].concat())
    }

    async fn step(&self, step: &Step, queue: &mut Queue) -> Result<(), Interruption> {
        let session = &self.session.id;
        match step {
            Step::Text(text) => self.say(text),
            Step::Thought(text) => self.server.wire.chunk(session, "agent_thought_chunk", text),
            Step::Echo => self.say(&self.input.borrow()),
            Step::Recall(start) => {
                let held = self.holdings().held_text();
                let words = held.split_whitespace().filter(|word| word.starts_with(start));
                self.say(&format!("I hold: {}", words.collect::<Vec<_>>().join(" ")));
            }
            Step::Chunks { count, interval_ms, text } => {
                for index in 0..*count {
                    self.server.outside.pause(if index == 0 { 0 } else { *interval_ms }).await;
                    // Lets a cancel and other sessions in, even at full speed.
                    tokio::task::coop::consume_budget().await;
                    self.say(&text.clone().unwrap_or_else(|| format!("{} ", now_micros())));
                }
            }
            Step::Call { tool, arguments } => {
                self.call(queue, self.published(tool), arguments, Asks::Yes).await;
            }
            Step::CallUnasked { tool, arguments } => {
                self.call(queue, self.published(tool), arguments, Asks::No).await;
            }
            Step::CallSkipped { tool, arguments } => {
                self.call(queue, self.published(tool).skipped(), arguments, Asks::Yes).await;
            }
            Step::CallUnlisted { name, arguments } => {
                self.call(queue, self.unlisted(name), arguments, Asks::Yes).await;
            }
            Step::BuiltinAsks { name, kind, arguments } => {
                self.call(queue, Target::builtin(name, kind), arguments, Asks::Yes).await;
            }
            Step::BuiltinUnasked { name, kind, arguments } => {
                self.call(queue, Target::builtin(name, kind), arguments, Asks::No).await;
            }
            Step::Search { query, ms, outcome } => {
                let target = self.search(*ms, outcome.clone());
                self.call(queue, target, &json!({"query": query}), Asks::Yes).await;
            }
            Step::Act(act) => self.act(act, true).await?,
            Step::ActUnasked(act) => self.act(act, false).await?,
            Step::Question { title, answers } => self.ask_question(title, answers).await,
            Step::WaitFor(gate) => self.server.outside.gate(gate).await,
            Step::Pause(ms) => self.server.outside.pause(*ms).await,
            Step::Used(tokens) => self.scripted_used.set(Some(*tokens)),
            Step::ShowUsage => self.report_usage(),
            Step::Compact => self.session.history.borrow_mut().compact(),
            Step::BreakStream => {
                self.session.history.borrow().note_broken_stream(&self.unrecorded.take())
            }
            Step::Error { text, stderr } => return Err(self.fail(text, stderr.as_deref())),
            Step::Stop(reason) => {
                self.record_text();
                self.report_usage();
                return Err(Interruption::Stop(reason.clone()));
            }
            Step::Stdout(line) => self.server.outside.print(Stream::Stdout, line),
            Step::Stderr(line) => self.server.complain(line),
            Step::StderrFlood(bytes) => {
                let line = format!("RAW WS MSG: {}", "x".repeat(8192));
                (0..bytes.div_ceil(line.len())).for_each(|_| self.server.complain(&line));
            }
            Step::Update(update) => self.server.wire.update(session, update),
            Step::Request { method, params } => {
                let mut params = params.clone();
                if let Value::Object(fields) = &mut params {
                    fields.entry("sessionId").or_insert(session.as_str().into());
                }
                self.server.wire.request(method, params).await;
            }
            Step::Hang => {
                self.record_text();
                self.ignores_cancel.set(true);
                pending().await
            }
            Step::Silence => pending().await,
            Step::Die => self.server.die(Exit::Code(1)).await,
            Step::Poison => {
                self.server.poisoned.set(true);
                return Err(self.fail(POISONED, None));
            }
            Step::CloseConversation(then) => {
                self.session.closed.set(Some(*then));
                let mark =
                    format!("Error 500, Message: {SERVER_ERROR}, Status: INTERNAL, Details: []");
                return Err(self.fail(SERVER_ERROR, Some(&mark)));
            }
            Step::LoseEngine => return Err(Interruption::EngineLost),
            Step::ReplyTwice => self.replies_twice.set(true),
            Step::AfterTurn(steps) => self.afterwards.borrow_mut().extend_from_slice(steps),
        }
        Ok(())
    }
}
