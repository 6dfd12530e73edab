use super::*;

#[tokio::test]
async fn an_agent_on_the_official_sdk_completes_and_cancels_turns() {
    let tools = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/tools/node");
    assert!(
        tools.join("node_modules/@agentclientprotocol/sdk").exists(),
        "the ACP TypeScript SDK is missing: run `cargo xtask provision`"
    );
    let (process, client, mut output) = spawn("sdk.mjs", &[tools.to_str().unwrap()]);
    tokio::spawn(async move {
        while let Some(line) = output.next().await {
            eprintln!("{}", line.text);
        }
    });
    soon(client.initialize(hello())).await.unwrap();
    let (mut session, _) = soon(client.new_session(new_session())).await.unwrap();
    let handle = session.handle();
    let configure = tokio::spawn(async move { handle.set_config_option("model", "large").await });
    soon(configure).await.unwrap().unwrap();

    let text = "中文 😀 \0 \u{2028} \r\n";
    session.prompt(vec![text.into()]).await.unwrap();
    assert_eq!(next_text(&mut session).await, format!("large: {text}"));
    let Event::Permission(request) = soon(session.next_event()).await else { panic!() };
    let option = request.typed().unwrap().options.remove(0);
    request.select(&option.option_id.0);
    assert_eq!(next_text(&mut session).await, "chose allow \u{fffd}");
    assert_eq!(next_end(&mut session).await.unwrap().stop_reason, "end_turn");

    session.prompt(vec!["wait".into()]).await.unwrap();
    assert_eq!(next_text(&mut session).await, "large: wait");
    session.cancel().await;
    assert_eq!(next_end(&mut session).await.unwrap().stop_reason, "cancelled");

    soon(process.shutdown(Duration::from_secs(3600))).await;
    assert!(process.exited().await.status.unwrap().success());
}
