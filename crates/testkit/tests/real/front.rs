//! The ACP front and the scripted model, with the real engine between them.

use acp_driver::Session;
use base64::{Engine as _, prelude::BASE64_STANDARD};
use deferred_mcp::{Content, ToolResult};
use serde_json::json;
use tempfile::{TempDir, tempdir};
use testkit::Shape;
use testkit::engine::{Engine, Gate, Image, Reply, in_order};

use crate::client::{Client, Heard, SYSTEM_PROMPT, ask, typed};

const CANCEL_TEXT: &str = "The request was cancelled by the client.";

async fn open(engine: &Engine) -> (TempDir, Client, Session) {
    let home = tempdir().unwrap();
    let client = Client::start(engine, home.path()).await;
    let session = client.open().await.unwrap();
    (home, client, session)
}

fn echo() -> Reply {
    Reply::call("echo", json!({"word": "ahoy"}))
}

#[tokio::test]
async fn a_tool_round_follows_the_shape() {
    for shape in Shape::ALL {
        let modern = shape == Shape::V1_5_2;
        let first = Reply::thought("Hm.").then(Reply::text("Calling. ")).then(echo());
        let replies = [first.prompt_tokens(700), Reply::text("Done.").prompt_tokens(900)];
        let engine = Engine::new(shape, in_order(replies));
        let (_home, mut client, mut session) = open(&engine).await;
        let announced = &client.greeting["agentCapabilities"]["_meta"]["antigravity"];
        assert_eq!(announced["systemPrompt"]["append"] == true, modern);

        let (heard, call) = client.until_call(&mut session, "Echo").await;
        assert_eq!((call.name(), json!(call.arguments())), ("dsh_echo", json!({"word": "ahoy"})));
        let long = "x".repeat(5000);
        call.respond(ToolResult::success(vec![Content::text(&long)])).unwrap();
        let heard = heard.finish(&mut session).await;

        assert_eq!(heard.text(), "Calling. Done.");
        assert_eq!(heard.chunks("agent_thought_chunk"), "Hm.");
        let used: Vec<_> = heard.of_kind("usage_update").map(|usage| &usage["used"]).collect();
        assert_eq!(used, [701, 900 + 700 * 92 / 100 + 1], "what is cached counts twice");
        let asked = &heard.asked[0];
        assert_eq!(asked["title"], if modern { "Run dsh_echo?" } else { "dsh-bridge_dsh_echo" });
        assert_eq!(asked["_meta"]["mcp"]["tool"] == "dsh_echo", !modern);
        assert_eq!(asked["rawInput"]["word"], "ahoy");

        let request = engine.last_request();
        assert_eq!(request.user_texts(), ["Echo"]);
        assert_eq!(request.system().contains(SYSTEM_PROMPT), modern);
        assert_eq!(request.tool("echo").is_some(), modern);
        assert_eq!(request.new_result().unwrap().contains(&long), modern);
        assert!(!request.tool_names().contains(&"view_file"));
        client.quit().await;
    }
}

#[tokio::test]
async fn cancel_and_resume_keep_the_history() {
    for shape in Shape::ALL {
        let replies = [Reply::text("Part").then(Reply::hang()), echo(), Reply::text("Back.")];
        let engine = Engine::new(shape, in_order(replies));
        let (home, mut client, mut session) = open(&engine).await;

        session.prompt(vec!["One".into()]).await.unwrap();
        let mut heard = Heard::default();
        while heard.text().is_empty() {
            heard.next(&mut session).await;
        }
        session.cancel().await;
        let heard = heard.finish(&mut session).await;
        assert_eq!(heard.stop_reason, "cancelled");
        assert_eq!(heard.text(), format!("Part{CANCEL_TEXT}"));

        let (heard, _parked) = client.until_call(&mut session, "Two").await;
        session.cancel().await;
        assert_eq!(heard.finish(&mut session).await.stop_reason, "cancelled");
        client.quit().await;

        let client = Client::start(&engine, home.path()).await;
        let unknown = client.resume("unknown").await.unwrap_err();
        assert!(unknown.to_string().contains("Session not found"), "{unknown}");
        let mut session = client.resume(session.id()).await.unwrap();
        assert_eq!(ask(&mut session, "Three").await.text(), "Back.");
        let request = engine.last_request();
        assert_eq!(request.user_texts(), ["One", "Two", "Three"]);
        assert_eq!(request.model_texts(), ["Part"]);
        assert_eq!((engine.launches(), engine.received("session/new").len()), (2, 1));
        client.quit().await;
    }
}

#[tokio::test]
async fn a_prompt_that_is_cancelled_at_once_stays_in_the_history() {
    let engine = Engine::new(Shape::V1_5_2, |request| match request.prompt().as_str() {
        "Wait" => Reply::hang(),
        _ => Reply::text("Ok."),
    });
    let (_home, client, mut session) = open(&engine).await;
    // The first cancel meets the engine's MCP set-up, the second a warm engine.
    for _ in 0..2 {
        session.prompt(vec!["Wait".into()]).await.unwrap();
        session.cancel().await;
        assert_eq!(Heard::default().finish(&mut session).await.stop_reason, "cancelled");
        assert_eq!(ask(&mut session, "Next").await.text(), "Ok.");
    }
    assert_eq!(engine.last_request().user_texts(), ["Wait", "Next", "Wait", "Next"]);
    client.quit().await;
}

#[tokio::test]
async fn failures_are_text_with_a_mark_on_stderr_and_the_session_goes_on() {
    let engine = Engine::new(Shape::V1_5_2, |request| match request.prompt().parse() {
        Ok(status) => Reply::error(status, "No luck."),
        Err(_) => Reply::text("Ok."),
    });
    let (_home, mut client, mut session) = open(&engine).await;
    let limited = ask(&mut session, "429").await;
    let expected = "Agent execution error: model unreachable: Error 429, Message: No luck.";
    assert!(limited.text().starts_with(expected), "{limited:?}");
    assert_eq!(limited.stop_reason, "end_turn");
    let mark = format!("Antigravity SDK error processing prompt for session {}", session.id());
    while client.output.next().await.expect("the mark").text != mark {}

    assert_eq!(ask(&mut session, "400").await.text(), "No luck.");
    assert_eq!(ask(&mut session, "Again").await.text(), "Ok.");
    assert_eq!(engine.last_request().user_texts(), ["429", "400", "Again"]);
    client.quit().await;
}

#[tokio::test]
async fn the_engine_itself_answers_nothing_more_after_a_failure() {
    let replies = [Reply::error(500, "Broken."), Reply::text("Unheard.")];
    let engine = Engine::new(Shape::V1_5_2, in_order(replies)).without_rebuild();
    let (_home, client, mut session) = open(&engine).await;
    ask(&mut session, "One").await;
    ask(&mut session, "Two").await;
    assert_eq!(engine.requests().len(), 1);
    client.quit().await;
}

#[tokio::test]
async fn a_short_deadline_gives_the_call_up() {
    let gate = Gate::default();
    let replies = [echo(), Reply::wait(&gate).then(Reply::text("Late."))];
    let engine = Engine::new(Shape::V1_5_2, in_order(replies)).with_call_deadline(3);
    let (_home, mut client, mut session) = open(&engine).await;
    let (mut heard, _parked) = client.until_call(&mut session, "Echo").await;
    while !heard.of_kind("tool_call_update").any(|update| update["status"] == "failed") {
        heard.next(&mut session).await;
    }
    gate.open();
    assert_eq!(heard.finish(&mut session).await.text(), "Late.");
    assert!(engine.last_request().new_result().unwrap().contains("timed out after 3s"));
    client.quit().await;
}

#[tokio::test]
async fn images_and_the_chosen_model_reach_the_endpoint() {
    let choices: [&[_]; 2] = [
        &[("model", "gemini-3.1-pro"), ("thinking_level", "low")],
        &[("model", "gemini-3.1-pro-low")],
    ];
    for (shape, choices) in Shape::ALL.into_iter().zip(choices) {
        let engine =
            Engine::new(shape, in_order([Reply::text("A dot."), echo(), Reply::text("Two.")]));
        let (_home, mut client, mut session) = open(&engine).await;
        let data = BASE64_STANDARD.encode(testkit::PNG);
        let image = typed(json!({"type": "image", "mimeType": "image/png", "data": data}));
        session.prompt(vec!["Look".into(), image]).await.unwrap();
        Heard::default().finish(&mut session).await;

        for (option, value) in choices {
            session.handle().set_config_option(option, value).await.unwrap();
        }
        assert!(session.handle().set_config_option("model", "other").await.is_err());
        let (heard, call) = client.until_call(&mut session, "Again").await;
        call.respond(ToolResult::success(vec![Content::image(data, "image/png")])).unwrap();
        heard.finish(&mut session).await;

        let request = engine.last_request();
        assert_eq!((request.model(), request.effort().as_str()), ("gemini-3.1-pro", "low"));
        let sent = Image { mime_type: "image/png".to_owned(), bytes: testkit::PNG.to_vec() };
        assert_eq!(request.images(), [sent.clone(), sent]);
        client.quit().await;
    }
}

#[tokio::test]
async fn a_sign_in_lasts_beyond_the_process() {
    let engine = Engine::new(Shape::V1_5_2, |_| Reply::text("Ok.")).signed_out();
    let home = tempdir().unwrap();
    let client = Client::start(&engine, home.path()).await;
    let refusal = client.open().await.unwrap_err();
    assert!(refusal.to_string().contains("Authentication required"), "{refusal}");
    client.acp.authenticate(typed(json!({"methodId": "oauth-personal"}))).await.unwrap();
    client.quit().await;

    let client = Client::start(&engine, home.path()).await;
    client.open().await.unwrap();
    client.quit().await;
}
