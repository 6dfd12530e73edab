use duplex_rpc::ErrorObject;
use serde_json::{json, value::RawValue};

use super::*;

#[tokio::test(start_paused = true)]
async fn responses_find_their_calls_and_strays_are_ignored() {
    let (peer, mut incoming, mut far) = open(Options::default());
    let (first_id, first) = far.called_by(&peer).await;
    let (second_id, second) = far.called_by(&peer).await;
    let error = ErrorObject { code: 7, message: "no".into(), data: Some(json!([1])) };

    far.send(json!({"id": 999, "result": "unknown"})).await;
    far.send(json!({"id": first_id.to_string(), "result": "a string is another id"})).await;
    far.send(json!({"id": second_id, "error": error})).await;
    far.send(json!({"id": second_id, "result": "duplicate"})).await;
    far.send(json!({"result": null, "id": first_id})).await;

    assert_eq!(first.await.unwrap(), Ok(Value::Null));
    assert_eq!(second.await.unwrap(), Err(Error::Remote(error)));
    assert!(is_stuck(incoming.next()).await);
}

#[tokio::test(start_paused = true)]
async fn an_error_for_no_request_is_reported() {
    let (_peer, mut incoming, mut far) = open(Options::default());
    far.send(json!({"id": null, "error": {"code": -32700, "message": "Parse error"}})).await;
    let message = incoming.next().await;
    assert!(matches!(message, Some(duplex_rpc::Message::Skipped(why)) if why.contains("-32700")));
}

#[tokio::test(start_paused = true)]
async fn ids_are_echoed_as_they_came() {
    let (_peer, mut incoming, mut far) = open(Options::default());
    for id in [json!(0), json!("0"), json!("中\n"), json!(-1), json!(u64::MAX), json!(null)] {
        far.send(json!({"jsonrpc": "2.0", "id": id, "method": "echo", "params": ["hi"]})).await;
        let request = next_request(&mut incoming).await;
        let word = request.params::<[&str; 1]>().map(|[word]| word.to_owned());
        request.respond(word).await;
        assert_eq!(far.receive().await, json!({"jsonrpc": "2.0", "id": id, "result": "hi"}));
    }
}

#[tokio::test(start_paused = true)]
async fn a_dropped_request_is_answered_once() {
    let (_peer, mut incoming, mut far) = open(Options::default());
    far.send(json!({"id": 1, "method": "m"})).await;
    drop(next_request(&mut incoming).await);
    assert_eq!(far.receive().await["error"]["code"], -32603);

    drop(incoming);
    far.send(json!({"id": 2, "method": "m"})).await;
    assert_eq!(far.receive().await["id"], 2);
    assert!(is_stuck(far.receive()).await);
}

#[tokio::test(start_paused = true)]
async fn an_error_about_params_quotes_none_of_them() {
    let (_peer, mut incoming, mut far) = open(Options::default());
    far.send(json!({"id": 1, "method": "m", "params": ["a \"secret\""]})).await;
    let error = next_request(&mut incoming).await.params::<[u8; 1]>().unwrap_err();
    assert_eq!(error.code, -32602);
    assert!(error.message.starts_with("Invalid params for m: invalid type: string, expected u8"));
}

#[tokio::test(start_paused = true)]
async fn each_message_is_one_valid_line() {
    let (peer, _incoming, mut far) = open(Options::default());
    peer.notify("bare", &()).await.unwrap();
    assert_eq!(far.receive().await, json!({"jsonrpc": "2.0", "method": "bare"}));

    let pretty = RawValue::from_string("[\n  \"a\\nb\"\n]".into()).unwrap();
    peer.notify("pretty", &pretty).await.unwrap();
    assert_eq!(far.receive().await["params"], json!(["a\nb"]));
}

#[tokio::test(start_paused = true)]
async fn other_lines_are_text_and_disturb_no_call() {
    let (peer, mut incoming, mut far) = open(Options::default());
    let (id, call) = far.called_by(&peer).await;
    for line in
        ["Opening a browser.".into(), format!(r#"{{"id":{id},"level":"info"}}"#), format!("[{id}]")]
    {
        far.send(&line).await;
        assert!(matches!(incoming.next().await, Some(Message::Text(text)) if text == line));
    }
    far.send(json!({"id": id, "result": 1})).await;
    assert_eq!(call.await.unwrap(), Ok(json!(1)));
}

#[tokio::test(start_paused = true)]
async fn malformed_frames_fail_their_calls() {
    let (peer, _incoming, mut far) = open(Options::default());
    for line in [r#"{"id":4,"method":"m","params":{"#, r#"{"id":4,"method":5}"#] {
        far.send(line).await;
        let response = far.receive().await;
        assert_eq!((&response["id"], &response["error"]["code"]), (&json!(4), &json!(-32600)));
    }
    for rest in [r#""result":[1,"#, r#""error":"oops"}"#, r#""jsonrpc":"2.0"}"#] {
        let (id, call) = far.called_by(&peer).await;
        far.send(format!(r#"{{"id":{id},{rest}"#)).await;
        assert!(matches!(call.await.unwrap(), Err(Error::InvalidResponse(_))), "{rest}");
    }
    far.send(r#"{"method":"m","id":12"#).await;
    assert!(is_stuck(far.receive()).await, "an id that may be cut was answered");
}
