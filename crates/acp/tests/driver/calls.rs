use acp_driver::{
    ErrorObject,
    schema::{AuthenticateRequest, ResumeSessionRequest},
};

use super::*;
use crate::far::{chunk, connect, permission};

#[tokio::test]
async fn initialize_keeps_unknown_fields_and_refuses_other_versions() {
    let (client, mut far) = connect();
    let result = json!({"protocolVersion": 1, "novel": true});
    let reply = far.serve("initialize", result.clone(), client.initialize(hello())).await;
    assert_eq!(reply.unwrap().raw, result);

    let reply = far.serve("initialize", json!({"protocolVersion": 2}), client.initialize(hello()));
    assert_eq!(reply.await.unwrap_err(), Error::UnsupportedVersion(2));
}

#[tokio::test]
async fn an_agents_error_arrives_whole() {
    let (client, mut far) = connect();
    let error = ErrorObject { code: -32000, message: "No".into(), data: Some(json!({"why": 1})) };
    let refuse = async {
        let id = far.receive().await["id"].take();
        far.send(&[json!({"id": id, "error": error})]).await;
    };
    let (outcome, ()) = tokio::join!(client.authenticate(AuthenticateRequest::new("key")), refuse);
    assert_eq!(outcome, Err(Error::Agent(error)));
    assert_eq!(far.serve("logout", Value::Null, client.logout()).await, Ok(()));
}

#[tokio::test]
async fn an_invalid_reply_names_the_method_and_the_field() {
    let (client, mut far) = connect();
    let reply = far.serve("session/new", json!({}), client.new_session(new_session())).await;
    let message = reply.unwrap_err().to_string();
    assert_eq!(message, "the reply to session/new is invalid: missing field `sessionId`");
}

#[tokio::test]
async fn updates_right_beside_an_opening_reply_are_kept() {
    let (client, mut far) = connect();
    let answer = async {
        let reply = far.reply_to("session/new", json!({"sessionId": "a"})).await;
        far.send(&[reply, chunk("a", "after")]).await;
    };
    let (opened, ()) = tokio::join!(client.new_session(new_session()), answer);
    assert_eq!(next_text(&mut opened.unwrap().0).await, "after");

    let answer = async {
        let reply = far.reply_to("session/resume", Value::Null).await;
        far.send(&[chunk("a", "before"), reply]).await;
    };
    let request = ResumeSessionRequest::new("a", std::env::temp_dir());
    let (resumed, ()) = tokio::join!(client.resume_session(request.clone()), answer);
    let (mut session, _) = resumed.unwrap();
    assert_eq!(next_text(&mut session).await, "before");
    assert_eq!(client.resume_session(request).await.unwrap_err(), Error::AlreadyOpen("a".into()));
}

#[tokio::test]
async fn every_stray_request_is_answered() {
    let (client, mut far) = connect();
    drop(far.open(&client, "dropped").await);

    far.send(&[chunk("dropped", "late"), json!({"id": 0, "method": "fs/read_text_file"})]).await;
    assert_eq!(far.receive().await["error"]["code"], -32601);
    for session in ["dropped", "unknown"] {
        far.send(&[permission(1, session)]).await;
        assert_eq!(far.receive().await["result"], json!({"outcome": {"outcome": "cancelled"}}));
    }
}

#[tokio::test]
async fn a_session_keeps_the_connection_open_and_the_last_handle_closes_it() {
    let (client, mut far) = connect();
    let session = far.open(&client, "a").await;
    drop(client);
    session.cancel().await;
    drop(session);
    let cancel =
        json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": "a"}});
    assert_eq!(far.receive().await, cancel);
    assert_eq!(far.receive().await, Value::Null);
}
