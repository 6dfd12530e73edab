//! Stands in for the recorded program: it sends its frames, and holds the sidecar to the client's.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::recording::{Recording, response_to};
use crate::json::string;
use crate::replay::stage::{Note, Stage};

/// Stands for any pause of over a second, so that the order of events is kept and not their pace.
const PAUSE: Duration = Duration::from_millis(150);

struct Player {
    recording: Recording,
    stage: Stage,
}

/// `command` is what the sidecar put on the command line.
pub(in crate::replay) fn run(file: &Path, stage: Stage, command: &str) -> Result<()> {
    let recording = Recording::read(file).context("it is no recording of the agent")??;
    match command {
        // The plugin would not start a version as old as some recordings, whose frames still hold.
        "--version" => Ok(writeln!(io::stdout(), "{}", crate::Shape::Cli.version())?),
        "-p" => Ok(()),
        _ => {
            let player = Player { recording, stage };
            player.play().or_else(|fault| player.stage.note(&Note::Fault(format!("{fault:#}"))))
        }
    }
}

impl Player {
    fn play(&self) -> Result<()> {
        let lines = &self.recording.lines;
        let first = self.recording.prompts().first().copied().unwrap_or(lines.len());
        // The live id of each open prompt, by the line that answers it.
        let mut open = BTreeMap::new();
        for (at, line) in lines.iter().enumerate().skip(first) {
            if !line.is_clients() {
                if line.t > lines[at - 1].t + 1.0 {
                    std::thread::sleep(PAUSE);
                }
                let mut frame = line.frame.clone();
                open.remove(&at).into_iter().for_each(|id| frame["id"] = id);
                send(&frame)?;
            } else if line.method() == "session/prompt" {
                if !open.is_empty() {
                    self.stage.note(&Note::AwaitsSteering)?;
                }
                let Some(live) = self.receive()? else { return Ok(()) };
                let recorded = &line.frame["params"]["prompt"];
                ensure!(
                    live["params"]["prompt"] == *recorded,
                    "{live} came in place of {recorded}"
                );
                open.insert(
                    response_to(lines, at).context("a prompt has no reply")?,
                    live["id"].clone(),
                );
            } else {
                self.expect(&line.frame)?;
            }
        }
        self.stage.note(&Note::Played)?;
        match self.receive()? {
            Some(more) => bail!("{more} came after the end"),
            None => Ok(()),
        }
    }

    fn expect(&self, recorded: &Value) -> Result<()> {
        if recorded["method"] == "session/cancel" {
            self.stage.note(&Note::AwaitsCancel)?;
        }
        let live = self.receive()?.context("the sidecar hung up")?;
        let is_alike = match recorded["result"]["outcome"].is_object()
            || recorded["method"].is_string()
        {
            true => live["method"] == recorded["method"] && live["result"] == recorded["result"],
            // That client served files, and we don't.
            false => live["error"]["code"] == -32601,
        };
        ensure!(is_alike && live["id"] == recorded["id"], "{live} came in place of {recorded}");
        Ok(())
    }

    /// Answers what sets a session up, and returns the next message of any other kind.
    fn receive(&self) -> Result<Option<Value>> {
        while let Some(line) = io::stdin().lines().next() {
            let live: Value = serde_json::from_str(&line?)?;
            let (method, params) = (string(&live["method"]), &live["params"]);
            let is_alike =
                |it: &Value| it["configId"] == params["configId"] && it["value"] == params["value"];
            let mut reply = match method {
                "authenticate" | "logout" if self.recording.is_of_cli() => {
                    bail!("the user's CLI got `{method}`")
                }
                "session/new" if self.recording.is_signed_out() => {
                    json!({"error": {"code": -32000, "message": "Authentication required"}})
                }
                "session/close" => json!({"result": {}}),
                "session/prompt" if params["prompt"][0]["text"] == "/usage" => {
                    json!({"result": {"stopReason": "end_turn"}})
                }
                "initialize" | "authenticate" | "session/new" | "session/set_config_option" => self
                    .recording
                    .reply(method, is_alike)
                    .with_context(|| format!("{live} was not recorded"))?
                    .clone(),
                _ => return Ok(Some(live)),
            };
            let mut ids = self.recording.lines.iter().map(|it| &it.frame["params"]["sessionId"]);
            if let (Some(id), Some(new)) =
                (ids.find(|it| it.is_string()), reply.pointer_mut("/result/sessionId"))
            {
                *new = id.clone();
            }
            (reply["jsonrpc"], reply["id"]) = ("2.0".into(), live["id"].clone());
            send(&reply)?;
        }
        Ok(None)
    }
}

fn send(frame: &Value) -> Result<()> {
    Ok(writeln!(io::stdout(), "{frame}")?)
}
