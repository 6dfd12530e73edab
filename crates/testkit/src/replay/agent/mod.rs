//! Replays a recording of Google's own agent in agent mode. The recorded client's prompts are what
//! the person types, and its answers are theirs. What DSH must get follows from the recording alone.

pub(super) mod player;
mod recording;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

pub(super) use self::recording::Recording;
use self::recording::{Line, response_to};
use super::stage::{Note, Stage};
use crate::dsh::Dsh;
use crate::json::{items, string};
use crate::sidecar::{AgentChat, AgentTurn, Card, Sidecar};
use crate::{platform, wait};

pub(super) fn play(binary: &Path, file: &Path, recording: &Recording) -> Result<String> {
    let (dsh, folder) = (Dsh::new(), tempfile::tempdir()?);
    let player = binary.with_file_name(format!("replay-server{}", std::env::consts::EXE_SUFFIX));
    let words =
        [&player, folder.path(), &std::path::absolute(file)?].map(|it| it.display().to_string());
    let program = platform::write_launcher(&folder.path().join("program"), &words)?;
    let setting = if recording.is_of_cli() { "agentCommand" } else { "command" };
    let sidecar =
        Sidecar::start(dsh.command(binary), json!({setting: program, "warmStart": false}));
    let stage = Stage(folder.path().into());
    let outcome = converse(&sidecar, &stage, AgentChat::new("replay", &dsh.workspace()), recording);
    match stage.notes().into_iter().find(|note| matches!(note, Note::Fault(_))) {
        Some(Note::Fault(fault)) => bail!(fault),
        _ => outcome,
    }
}

fn converse(
    sidecar: &Sidecar,
    stage: &Stage,
    mut chat: AgentChat,
    recording: &Recording,
) -> Result<String> {
    let (lines, prompts) = (&recording.lines, recording.prompts());
    if prompts.is_empty() {
        return open_only(sidecar, &chat, recording);
    }
    for (at, line) in
        lines.iter().enumerate().filter(|(_, it)| it.method() == "session/set_config_option")
    {
        let params = &line.frame["params"];
        chat.options[if params["configId"] == "model" { "model" } else { "reasoningEffort" }] =
            params["value"].clone();
        if response_to(lines, at).is_some_and(|reply| lines[reply].frame["error"].is_object()) {
            ensure!(
                chat.say(sidecar, "Unsent").end.failure().0 == "ACP_INVALID_MODEL",
                "an unknown model passes"
            );
        }
    }
    let mut answers = answers(lines).into_iter();
    let mut person = |_: &Card| answers.next().expect("the agent asked no more than that");
    let (mut turns, mut opened) = (Vec::<AgentTurn>::new(), 0);
    for (index, &at) in prompts.iter().enumerate() {
        let end = response_to(lines, at).context("a prompt has no reply")?;
        let result = &lines[end].frame["result"];
        let (is_cancelled, stopper) = (result["stopReason"] == "cancelled", chat.clone());
        let mut turn = std::thread::scope(|scope| {
            if is_cancelled {
                scope.spawn(|| {
                    wait::wait_for("the cancel's moment", || {
                        stage.notes().contains(&Note::AwaitsCancel).then_some(())
                    });
                    stopper.stop(sidecar);
                });
            }
            chat.say_and(
                sidecar,
                string(&lines[at].frame["params"]["prompt"][0]["text"]),
                &mut person,
            )
        });
        let next = prompts.get(index + 1).map_or(lines.len(), |next| end.max(*next));
        let since = if index == 0 {
            at
        } else {
            response_to(lines, prompts[index - 1]).map_or(at, |it| it.max(at))
        };
        let span = &lines[since..next];
        let said = chunks(span, "agent_message_chunk");
        if is_cancelled {
            let before =
                span.split(|it| it.method() == "session/cancel").next().unwrap_or_default();
            ensure!(
                chunks(before, "agent_message_chunk").starts_with(&turn.text),
                "stray text: {}",
                turn.text
            );
        } else if result["usage"].is_null() {
            let message = turn.end.failure().1;
            ensure!(
                turn.text.is_empty() && message.contains("Google says"),
                "an error passes for an answer"
            );
        } else {
            let usage =
                ["inputTokens", "cacheReadTokens", "outputTokens"].map(|it| &turn.end.usage[it]);
            let recorded =
                ["inputTokens", "cachedReadTokens", "outputTokens"].map(|it| &result["usage"][it]);
            ensure!(turn.end.reason() == "stop" && usage == recorded, "it ends in {:?}", turn.end);
            while turn.text != said && said.starts_with(&turn.text) {
                opened += 1;
                let more = chat.open_turn(sidecar, opened, &mut person);
                (turn.text, turn.reasoning) =
                    (turn.text + &more.text, turn.reasoning + &more.reasoning);
                turn.cards.extend(more.cards);
            }
            ensure!(turn.text == said, "DSH got {:?} in place of {said:?}", turn.text);
            ensure!(turn.reasoning == chunks(span, "agent_thought_chunk"), "the thoughts differ");
        }
        turns.push(turn);
    }
    wait::wait_for("the recording's end", || stage.notes().contains(&Note::Played).then_some(()));
    let cards: Vec<_> = turns.iter().flat_map(|turn| &turn.cards).collect();
    check_cards(&cards, lines)?;
    Ok(format!(
        "{} prompts, cards {:?}",
        prompts.len(),
        Vec::from_iter(cards.iter().map(|it| &it.tool))
    ))
}

/// A handshake must fill the picker, and a refused sign-in must say what to run.
fn open_only(sidecar: &Sidecar, chat: &AgentChat, recording: &Recording) -> Result<String> {
    if recording.is_signed_out() {
        let _waiting = chat.step(sidecar, "person", json!([{"text": "Unsent"}]));
        let is_told = |it: &Value| it["progress"]["step"] == "cliSignIn";
        wait::wait_for("the panel", || {
            sidecar.notified("progress").iter().any(is_told).then_some(())
        });
        return Ok("signed out, and the person is told".into());
    }
    let mut chat = chat.clone();
    chat.options["model"] = "no-such-model".into();
    ensure!(
        chat.say(sidecar, "Unsent").end.failure().0 == "ACP_INVALID_MODEL",
        "an unknown model passes"
    );
    let opened = recording.reply("session/new", |_| true).context("no session was opened")?;
    let offered = items(&opened["result"]["configOptions"][0]["options"])
        .iter()
        .map(|it| string(&it["value"]));
    let listed = sidecar.listed_models();
    ensure!(offered.eq(&listed[1..]), "the picker has {listed:?}");
    Ok(format!("{} models", listed.len() - 1))
}

fn chunks(lines: &[Line], kind: &str) -> String {
    let updates = lines.iter().map(Line::update).filter(|it| it["sessionUpdate"] == kind);
    updates.map(|it| string(&it["content"]["text"])).collect()
}

/// What the person must say to each request for the recorded option to be selected.
fn answers(lines: &[Line]) -> Vec<Value> {
    let answer = |at: usize| {
        let (params, chosen) = (
            &lines[at].frame["params"],
            &lines[response_to(lines, at)?].frame["result"]["outcome"],
        );
        let option =
            items(&params["options"]).iter().find(|it| it["optionId"] == chosen["optionId"])?;
        Some(match string(&option["optionId"]) {
            "allow" => json!("granted"),
            "deny" => json!("refused"),
            _ => json!({"chosen": [{"id": "q1", "selected": [option["name"]]}]}),
        })
    };
    (0..lines.len())
        .filter(|at| lines[*at].method() == "session/request_permission")
        .filter_map(answer)
        .collect()
}

fn check_cards(cards: &[&Card], lines: &[Line]) -> Result<()> {
    let updates = || lines.iter().map(Line::update);
    // An id with a colon is the second of a new file.
    let ids = updates().filter_map(|it| it["toolCallId"].as_str()).filter(|id| !id.contains(':'));
    let calls = ids.collect::<BTreeSet<_>>().len();
    let settled = cards.iter().filter(|card| !card.text().starts_with("Still running")).count();
    ensure!((settled..=cards.len()).contains(&calls), "{calls} calls have these cards: {cards:?}");
    let is_disturbed = lines.iter().any(|it| {
        it.method() == "session/cancel" || it.frame["result"]["outcome"]["optionId"] == "deny"
    });
    ensure!(
        is_disturbed || cards.iter().all(|it| it.result["isError"] == false),
        "a card fails: {cards:?}"
    );
    for update in updates() {
        let output = &update["rawOutput"];
        if let Some(code) = output["exit_code"].as_i64() {
            let printed = string(output.get("combinedOutput").unwrap_or(&output["output"]));
            let expected =
                format!("{}\n[exit code: {code}]", printed.lines().last().unwrap_or_default());
            ensure!(cards.iter().any(|it| it.text() == expected), "no card says {expected:?}");
        }
        for diff in items(&update["content"]).iter().filter(|it| it["type"] == "diff") {
            let shows = |it: &Value| {
                ["path", "oldText", "newText"].iter().all(|field| it[field] == diff[field])
            };
            ensure!(
                cards.iter().any(|it| shows(&it.result["meta"]["diffs"][0])),
                "no card has {diff}"
            );
        }
        let sources = string(&update["content"][0]["content"]["text"]).matches("](http").count();
        ensure!(
            sources == 0
                || cards.iter().any(|it| items(&it.result["meta"]["sources"]).len() == sources),
            "a source is lost"
        );
    }
    Ok(())
}
