use serde_json::json;
use tokio::sync::oneshot;

use super::*;

#[tokio::test(start_paused = true)]
async fn the_end_of_input_fails_every_call() {
    let (peer, mut incoming, mut far) = open(Options::default());
    let (_, call) = far.called_by(&peer).await;
    let (sender, mut ordered) = oneshot::channel::<Result<(), Error>>();
    peer.request_in_order("m", &(), |result| sender.send(result).unwrap()).await.unwrap();
    far.writer.shutdown().await.unwrap();

    assert_eq!(call.await.unwrap(), Err(Error::Closed));
    assert!(soon(incoming.next()).await.is_none());
    assert_eq!(ordered.try_recv(), Ok(Err(Error::Closed)));
    assert_eq!(soon(peer.request::<()>("m", &())).await, Err(Error::Closed));
}

#[tokio::test(start_paused = true)]
async fn a_request_can_be_answered_after_the_end_of_input() {
    let (peer, mut incoming, mut far) = open(Options::default());
    far.writer.write_all(br#"{"id":1,"method":"m"}"#).await.unwrap();
    far.writer.shutdown().await.unwrap();
    let request = next_request(&mut incoming).await;
    assert!(soon(incoming.next()).await.is_none());

    request.respond(Ok("last")).await;
    soon(peer.close()).await;
    assert_eq!(far.receive().await["result"], "last");
    assert_eq!(far.receive().await, Value::Null);
}

#[tokio::test(start_paused = true)]
async fn close_waits_until_the_queue_is_written() {
    let (peer, _incoming, mut far) = open(Options::default());
    for index in 0..20 {
        peer.notify("m", &(index, "x".repeat(1000))).await.unwrap();
    }
    assert!(is_stuck(peer.close()).await);
    assert_eq!(peer.notify("late", &()).await, Err(Error::Closed));
    for index in 0..20 {
        assert_eq!(far.receive().await["params"][0], index);
    }
    assert_eq!(far.receive().await, Value::Null);
    soon(peer.close()).await;
}

#[tokio::test(start_paused = true)]
async fn a_response_can_arrive_after_close() {
    let (peer, _incoming, mut far) = open(Options::default());
    let (id, call) = far.called_by(&peer).await;
    soon(peer.close()).await;
    far.send(json!({"id": id, "result": 1})).await;
    assert_eq!(call.await.unwrap(), Ok(json!(1)));
}

#[tokio::test(start_paused = true)]
async fn a_broken_writer_fails_only_what_was_not_written() {
    let (peer, _incoming, mut far) = open(Options::default());
    let (id, written) = far.called_by(&peer).await;
    far.reader = BufReader::new(duplex(1).0);

    assert_eq!(soon(peer.request::<()>("m", &())).await, Err(Error::Closed));
    assert_eq!(peer.notify("m", &()).await, Err(Error::Closed));
    far.send(json!({"id": id, "result": 1})).await;
    assert_eq!(written.await.unwrap(), Ok(json!(1)));
}

#[tokio::test(start_paused = true)]
async fn dropping_every_handle_flushes_and_releases_both_pipes() {
    let (peer, incoming, mut far) = open(Options::default());
    peer.notify("last", &()).await.unwrap();
    drop((peer, incoming));
    assert_eq!(far.receive().await["method"], "last");
    assert_eq!(far.receive().await, Value::Null);
    assert!(far.writer.write_all(b"\n").await.is_err());
}
