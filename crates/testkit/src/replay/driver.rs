//! Plays DSH's side of a recording: sends its prompts, runs its tools, and presses its Stops.

use std::{collections::BTreeSet, env::consts::EXE_SUFFIX, path::Path, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{
    expected::{self, Sizes},
    recording::{Conversation, Recording},
    stage::{Note, Stage},
    turn::{Beat, Call, Turn},
};
use crate::{
    dsh::{Dsh, text},
    json::{items, string},
    sidecar::{Answer, Chat, Sidecar},
    wait,
};

const PATIENCE: Duration = Duration::from_secs(60);
const BYTES_PER_TOKEN: usize = 3;

/// Returns a summary of what was checked.
pub(super) fn play(binary: &Path, recording: &Recording) -> Result<String> {
    let dsh =
        Dsh::new().with_env("GEMINI_API_KEY", "replayed").with_env("GOOGLE_API_KEY", "replayed");
    let stage = Stage(dsh.workspace());
    stage.set_up(&recording.setup)?;
    let settings = json!({
        "command": binary.with_file_name(format!("replay-server{EXE_SUFFIX}")),
        "args": [stage.0], "auth": recording.auth,
        "gcpProject": "replayed", "gcpLocation": "global",
        "openBrowser": false, "warmStart": false, "timeoutMs": 60_000, "cancelGraceMs": 30_000,
    });
    let start = || Sidecar::start(dsh.command(binary), settings.clone());
    let mut driver = Driver { recording, stage: &stage, start: &start, sidecar: start() };
    let outcome = driver.play();
    // The server's own complaint is nearer the cause.
    match stage.notes().into_iter().find(|note| matches!(note, Note::Fault(_))) {
        Some(Note::Fault(fault)) => bail!(fault),
        _ => outcome,
    }
}

struct Driver<'a> {
    recording: &'a Recording,
    stage: &'a Stage,
    start: &'a dyn Fn() -> Sidecar,
    sidecar: Sidecar,
}

impl Driver<'_> {
    fn play(&mut self) -> Result<String> {
        let Recording { setup, conversations, .. } = self.recording;
        if setup.refusal.is_some() {
            self.command("login")?;
        }
        let listed = self.command("models")?;
        let models = items(&setup.session["configOptions"]).iter().find(|it| it["id"] == "model");
        let model = models.map_or("", |option| string(&option["currentValue"]));
        // An id can end in an effort, which the list shows apart.
        let family = model.rsplit_once('-').map_or(model, |(family, _)| family);
        ensure!(listed.contains(family), "`models` printed {listed:?}, without {model}");

        for (index, conversation) in conversations.iter().enumerate() {
            self.converse(index, conversation).with_context(|| format!("session {}", index + 1))?;
        }
        let turns = || conversations.iter().flat_map(|it| &it.turns);
        Ok(format!(
            "{}prompts {}, tool calls {}, cancels {}",
            if setup.refusal.is_some() { "a sign-in, " } else { "" },
            turns().count(),
            turns().flat_map(Turn::calls).count(),
            turns().filter(|turn| expected::is_cancelled(turn)).count(),
        ))
    }

    fn command(&self, input: &str) -> Result<String> {
        self.sidecar.command(input).map_err(|message| anyhow!("`{input}` failed: {message}"))
    }

    fn converse(&mut self, index: usize, conversation: &Conversation) -> Result<()> {
        let (mut chat, sizes) = (new_chat(index, conversation), Sizes::of(conversation));
        let (mut reports, mut session) = (0, None);
        for (number, turn) in (1..).zip(&conversation.turns) {
            if turn.is_resumed {
                self.restart();
            }
            let range = reports..reports + turn.beats.iter().filter_map(Beat::used).count();
            reports = range.end;
            let seen = self.stage.notes().len();
            let mut play = || {
                self.stage.cue(turn)?;
                if turn.is_usage_command() {
                    expected::check_report(turn, &self.command("usage")?)?;
                    return self.wait_for(&Note::Played, seen);
                }
                if conversation.options["enabledTools"] == json!(["search_web"]) {
                    self.search(turn)?;
                    return self.wait_for(&Note::Played, seen);
                }
                chat.say_blocks(self.blocks(turn)?);
                let last = self.take_turn(&mut chat, turn, &sizes, range.start, seen)?;
                let used = self.wait_until_played(seen)?;
                ensure!(session.as_ref().is_none_or(|it| *it == used), "it went to a new session");
                // A failure may cost the session.
                session = (last.reason() != "error").then_some(used);
                match last.reason() {
                    "stop" => sizes.check(last.input_tokens, range.clone()),
                    _ => Ok(()),
                }
            };
            play().with_context(|| format!("prompt {number}"))?;
        }
        Ok(())
    }

    /// Every source that the recording lists reaches DSH.
    fn search(&self, turn: &Turn) -> Result<()> {
        let calls = turn.beats.iter().filter_map(|beat| beat.update("tool_call"));
        let queries: Vec<_> = calls.map(|call| &call["rawInput"]["query"]).collect();
        let reply = self.sidecar.request("search", json!({"generation": 0, "queries": queries}));
        let found: usize =
            items(&reply["found"]).iter().map(|it| items(&it["sources"]).len()).sum();
        let ends = turn.beats.iter().filter_map(|beat| beat.update("tool_call_update"));
        let listed: usize =
            ends.map(|end| string(&end["rawOutput"]).matches("](http").count()).sum();
        ensure!(found == listed, "of {listed} sources, DSH got {reply}");
        Ok(())
    }

    /// The new sidecar starts no server before the old one has let go of its sessions.
    fn restart(&mut self) {
        std::mem::replace(&mut self.sidecar, (self.start)()).close();
    }

    fn blocks(&self, turn: &Turn) -> Result<Vec<Value>> {
        let blocks = items(&turn.prompt).iter().map(|block| match string(&block["type"]) {
            "text" => Ok(text(string(&block["text"]))),
            "image" => {
                let bytes = BASE64_STANDARD.decode(string(&block["data"]))?;
                let id = format!("image-{}", fastrand::u64(..));
                Ok(self.sidecar.attach(&id, string(&block["mimeType"]), &bytes))
            }
            other => bail!("DSH has no block for `{other}`"),
        });
        blocks.collect()
    }

    /// Runs a turn's generations, and returns the last. `reports` came before the turn.
    fn take_turn(
        &self,
        chat: &mut Chat,
        turn: &Turn,
        sizes: &Sizes,
        reports: usize,
        seen: usize,
    ) -> Result<Answer> {
        let mut shown = String::new();
        let mut calls = turn.calls().peekable();
        while calls.peek().is_some() {
            let answer = chat.keep(chat.start(&self.sidecar));
            ensure!(answer.reason() == "tool-calls", "DSH got no call, but {}", answer.finish);
            shown += &answer.text;
            for (made, call) in answer.calls().into_iter().zip(&mut calls) {
                expected::check_call(call, made)?;
                if call.is_stopped {
                    self.wait_for(&Note::AwaitsCancel, seen)?;
                    self.sidecar.abort(answer.id);
                    chat.answer_call(made, "The tool was stopped.");
                    return expected::check_ending(turn, &shown, &answer).map(|()| answer.clone());
                }
                chat.answer_call(made, &self.result(turn, call, sizes, reports));
            }
        }
        let mut generation = chat.start(&self.sidecar);
        if expected::is_cancelled(turn) {
            let due = expected::chunks(turn).concat().len().saturating_sub(shown.len());
            generation.read_until(|answer| answer.text.len() >= due || !answer.finish.is_null());
            self.wait_for(&Note::AwaitsCancel, seen)?;
            self.sidecar.abort(generation.id());
        }
        let answer = chat.keep(generation);
        expected::check_ending(turn, &(shown + &answer.text), &answer).map(|()| answer)
    }

    /// A transcript has no results, so this one only has the size that the next report implies.
    fn result(&self, turn: &Turn, call: &Call, sizes: &Sizes, reports: usize) -> String {
        let before = turn.beats.iter().take_while(|beat| !beat.ends_call(&call.id));
        let tokens = sizes.growth(reports + before.filter_map(Beat::used).count()).unwrap_or(0);
        // A larger one would be handed over, in a prompt that the recording does not have.
        let capabilities = &self.recording.setup.initialized["agentCapabilities"];
        let is_eager = capabilities.pointer("/_meta/antigravity/systemPrompt").is_some();
        "x".repeat(
            (tokens as usize * BYTES_PER_TOKEN).clamp(1, if is_eager { 44_000 } else { 3_500 }),
        )
    }

    /// Returns the session that the turn was played in.
    fn wait_until_played(&self, seen: usize) -> Result<String> {
        self.wait_for(&Note::Played, seen)?;
        let session = self.stage.notes().into_iter().skip(seen).find_map(|note| match note {
            Note::Prompted(session) => Some(session),
            _ => None,
        });
        session.context("the server got no prompt")
    }

    /// Looks only past the first `seen` notes.
    fn wait_for(&self, wanted: &Note, seen: usize) -> Result<()> {
        let is_it = |note: &Note| note == wanted || matches!(note, Note::Fault(_));
        let found = wait::poll(PATIENCE, || self.stage.notes().into_iter().skip(seen).find(is_it));
        ensure!(found.as_ref() == Some(wanted), "the server never got to {wanted:?}");
        Ok(())
    }
}

/// A conversation with the recorded system prompt, and a tool for each one that was called.
fn new_chat(index: usize, conversation: &Conversation) -> Chat {
    let mut chat = Chat::new(&format!("replay-{index}"));
    if let Some(prompt) = conversation.options["systemPrompt"]["append"].as_str() {
        chat.messages[0]["content"] = json!([text(prompt)]);
    }
    let calls = conversation.turns.iter().flat_map(Turn::calls);
    let names: BTreeSet<_> = calls.map(Call::dsh_name).collect();
    let tool = |name| json!({"name": name, "description": "A recorded tool.", "parameters": {}});
    chat.options["tools"] = names.into_iter().map(tool).collect();
    chat
}
