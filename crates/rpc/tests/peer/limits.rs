use serde_json::json;

use super::*;

fn small() -> Options {
    Options::default().max_frame_bytes(1000)
}

#[tokio::test(start_paused = true)]
async fn an_oversized_request_is_refused_before_it_ends() {
    let (_peer, mut incoming, mut far) = open(small());
    let start = format!(r#"{{"id":"big","method":"m","params":["{}"#, "x".repeat(2000));
    far.writer.write_all(start.as_bytes()).await.unwrap();
    let response = far.receive().await;
    assert_eq!(response["id"], "big");
    assert_eq!(response["error"]["message"], "the message is over the limit of 1000 bytes");
    assert!(matches!(incoming.next().await, Some(Message::Skipped(why)) if why.contains("1000")));

    far.send("x".repeat(100_000) + "\"]}").await;
    far.send(json!({"id": 2, "method": "after"})).await;
    assert_eq!(next_request(&mut incoming).await.method(), "after");
}

#[tokio::test(start_paused = true)]
async fn an_oversized_response_fails_its_call() {
    let (peer, _incoming, mut far) = open(small());
    let (id, call) = far.called_by(&peer).await;
    far.send(json!({"id": id, "result": "x".repeat(2000)})).await;
    let outcome = call.await.unwrap();
    assert!(matches!(outcome, Err(Error::TooLarge { limit: 1000, .. })), "{outcome:?}");
}

#[tokio::test(start_paused = true)]
async fn nothing_oversized_is_sent() {
    let (peer, mut incoming, mut far) = open(small());
    let big = ["x".repeat(1000)];
    let outcome = peer.notify("m", &big).await;
    assert!(matches!(outcome, Err(Error::TooLarge { limit: 1000, .. })), "{outcome:?}");
    let outcome = peer.request::<()>("m", &big).await;
    assert!(matches!(outcome, Err(Error::TooLarge { limit: 1000, .. })), "{outcome:?}");

    far.send(json!({"id": 1, "method": "m"})).await;
    next_request(&mut incoming).await.respond(Ok(big)).await;
    assert!(far.receive().await["error"]["message"].as_str().unwrap().contains("1000 bytes"));
}

#[tokio::test(start_paused = true)]
async fn deep_nesting_is_an_error() {
    let (_peer, mut incoming, mut far) = open(Options::default());
    let params = "[".repeat(100_000) + &"]".repeat(100_000);
    far.send(format!(r#"{{"id":1,"method":"m","params":{params}}}"#)).await;
    let error = next_request(&mut incoming).await.params::<Value>().unwrap_err();
    assert!(error.message.contains("recursion limit"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn pending_calls_are_bounded_and_a_dropped_one_frees_its_place() {
    let (peer, _incoming, mut far) = open(Options::default());
    let mut calls = Vec::new();
    for _ in 0..1024 {
        calls.push(far.called_by(&peer).await.1);
    }
    let outcome = peer.request::<()>("m", &()).await;
    assert!(matches!(outcome, Err(Error::TooManyRequests { limit: 1024, .. })), "{outcome:?}");

    let dropped = calls.pop().unwrap();
    dropped.abort();
    dropped.await.unwrap_err();
    let (id, call) = far.called_by(&peer).await;
    far.send(json!({"id": id, "result": 1})).await;
    assert_eq!(call.await.unwrap(), Ok(json!(1)));
}

#[tokio::test(start_paused = true)]
async fn unanswered_requests_are_bounded() {
    let (_peer, mut incoming, mut far) = open(Options::default());
    let mut held = Vec::new();
    for id in 0..1024 {
        far.send(json!({"id": id, "method": "m"})).await;
        held.push(next_request(&mut incoming).await);
    }
    far.send(json!({"id": "extra", "method": "m"})).await;
    let error = far.receive().await["error"].take();
    assert_eq!(error["message"], "the limit of 1024 unanswered requests is reached");
}

#[tokio::test(start_paused = true)]
async fn a_slow_reader_holds_the_sender_back() {
    let (peer, _incoming, mut far) = open(Options::default());
    let padding = "x".repeat(1000);
    let mut sent = 0;
    while !is_stuck(peer.notify("m", &(sent, &padding))).await {
        sent += 1;
        assert!(sent < 200, "the queue has no bound");
    }
    for index in 0..sent {
        assert_eq!(far.receive().await["params"][0], index);
    }
    assert!(is_stuck(far.receive()).await, "the abandoned notification was sent");
}

#[tokio::test(start_paused = true)]
async fn reading_pauses_while_incoming_is_full() {
    let (_peer, _incoming, mut far) = open(Options::default());
    let flood = "{\"method\":\"m\"}\n".repeat(10_000);
    assert!(is_stuck(far.writer.write_all(flood.as_bytes())).await);
}
