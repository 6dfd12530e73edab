//! A whole coding task, with the usage reported as the real server was recorded to.

use serde_json::json;
use testkit::Shape;
use testkit::engine::Reply;

use crate::stage::{Stage, assert_agrees, filler};

const ROUNDS: usize = 60;

#[test]
fn sixty_tool_rounds_past_80k_tokens_take_one_session_and_lose_no_text() {
    let stage = Stage::new(Shape::V1_5_2);
    let sdk = stage.dsh.sdk();
    let chat = sdk.conversation();
    let rounds = (0..ROUNDS).map(|round| {
        let file = format!("module{}.txt", round / 2);
        let call = if round % 2 == 0 {
            stage.dsh.write(&file, format!("TODO\n{}", filler(&file, 8_000)));
            Reply::call("read", json!({"file_path": file}))
        } else {
            Reply::call(
                "edit",
                json!({"file_path": file, "old_string": "TODO", "new_string": "DONE"}),
            )
        };
        Reply::text(format!("Step {round}. ")).then(call)
    });
    stage.queue(rounds.chain([Reply::text("All done.")]));
    let turn = chat.ask("Finish every TODO.");

    let said = (0..ROUNDS).map(|round| format!("Step {round}. ")).chain(["All done.".into()]);
    assert_eq!(turn.texts().concat(), said.collect::<String>());
    assert!(turn.tool_results().iter().all(|result| !result.is_error), "{:?}", turn.tool_results());
    let counts =
        [stage.sessions_used(), stage.count("session/resume"), stage.count("session/prompt")];
    assert_eq!((counts, turn.of_type("compaction/summary").len()), ([1, 0, 1], 0));

    let requests = stage.engine.requests();
    assert!(requests[ROUNDS].context() > 80_000, "{}", requests[ROUNDS].context());
    assert_agrees(&chat, &requests[ROUNDS]);
    // On a busy machine a report can come too late for its step, which then has no usage.
    let messages = turn.of_type("assistant/message");
    let rounds = messages.iter().zip(&requests).enumerate();
    let reported = Vec::from_iter(rounds.filter(|(_, (message, _))| !message["usage"].is_null()));
    assert!(reported.len() > ROUNDS / 2, "only {} steps have a usage", reported.len());
    for (round, (message, request)) in reported {
        let count = |name| message["usage"][name].as_f64().unwrap_or_default();
        let ratio = (count("inputTokens") + count("cacheReadTokens")) / request.context() as f64;
        assert!(
            (0.9..=1.35).contains(&ratio),
            "round {round}: DSH is told {ratio} times the truth"
        );
        assert!(count("outputTokens") > 0.0, "{message}");
    }
}
