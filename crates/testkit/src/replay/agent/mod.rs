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
    let end_of = |at| response_to(lines, at).context("a prompt has no reply");
    let words = |at: usize| string(&lines[at].frame["params"]["prompt"][0]["text"]);
    // A prompt that came before the last one's reply has steered that turn.
    let by_turn =
        Vec::from_iter(prompts.chunk_by(|one, next| end_of(*one).is_ok_and(|end| *next < end)));
    // A stopped turn has no end to bear its tokens, so the next one does.
    let mut results = Vec::new();
    for (index, own) in by_turn.iter().enumerate() {
        for at in *own {
            results.push(&lines[end_of(*at)?].frame["result"]);
        }
        let result = results[results.len() - 1];
        let (is_cancelled, other_hand) = (result["stopReason"] == "cancelled", chat.clone());
        let mut turn = std::thread::scope(|scope| {
            scope.spawn(|| {
                let moment = |note| {
                    wait::wait_for("its moment", || stage.notes().contains(&note).then_some(()))
                };
                if let Some(at) = own.get(1) {
                    moment(Note::AwaitsSteering);
                    other_hand.steer(sidecar, words(*at));
                }
                if is_cancelled {
                    moment(Note::AwaitsCancel);
                    other_hand.stop(sidecar);
                }
            });
            chat.say_and(sidecar, words(own[0]), &mut person)
        });
        let span = &lines[own[0]..by_turn.get(index + 1).map_or(lines.len(), |next| next[0])];
        // The plugin sets two answers apart, and makes paths of links to files.
        let flat = |text: &str| text.replace('\n', "").replace("](file://", "](");
        let said = flat(&chunks(span, "agent_message_chunk"));
        if is_cancelled {
            let before =
                span.split(|it| it.method() == "session/cancel").next().unwrap_or_default();
            ensure!(
                flat(&chunks(before, "agent_message_chunk")).starts_with(&flat(&turn.text)),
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
            let counts = |turn: &AgentTurn| {
                ["inputTokens", "cacheReadTokens", "outputTokens"]
                    .map(|it| turn.end.usage[it].as_u64().unwrap_or(0))
            };
            let mut usage = vec![counts(&turn)];
            ensure!(turn.end.reason() == "stop", "it ends in {:?}", turn.end);
            while flat(&turn.text) != said && said.starts_with(&flat(&turn.text)) {
                opened += 1;
                let more = chat.open_turn(sidecar, opened, &mut person);
                usage.push(counts(&more));
                (turn.text, turn.reasoning) =
                    (turn.text + &more.text, turn.reasoning + &more.reasoning);
                turn.cards.extend(more.cards);
            }
            for (index, name) in
                ["inputTokens", "cachedReadTokens", "outputTokens"].iter().enumerate()
            {
                let recorded: u64 =
                    results.iter().filter_map(|it| it["usage"][name].as_u64()).sum();
                let told: u64 = usage.iter().map(|counts| counts[index]).sum();
                ensure!(told == recorded, "DSH is told of {told} {name}, and not {recorded}");
            }
            results.clear();
            ensure!(flat(&turn.text) == said, "DSH got {:?} in place of {said:?}", turn.text);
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
    // The server writes a new file under a second id, which ends in a colon and a number.
    let is_second = |id: &str| id.rsplit_once(':').is_some_and(|it| it.1.parse::<u32>().is_ok());
    // A question that the CLI puts as text needs no card.
    let shown = updates().filter(|it| it["name"] != "ask_question");
    let ids = shown.filter_map(|it| it["toolCallId"].as_str()).filter(|id| !is_second(id));
    let calls = ids.collect::<BTreeSet<_>>().len();
    let settled = cards.iter().filter(|card| !card.text().contains("in the background")).count();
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
                ["path", "oldText", "newText"]
                    .iter()
                    .all(|field| string(&it[field]) == string(&diff[field]).trim_end())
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
