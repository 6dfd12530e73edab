use std::sync::mpsc;

use futures_util::future::join_all;
use serde_json::json;

use super::*;

#[tokio::test(start_paused = true)]
async fn calls_that_wait_for_room_keep_their_order() {
    let (peer, _incoming, mut far) = open(Options::default());
    for index in 0..500 {
        let peer = peer.clone();
        tokio::spawn(async move { peer.notify("m", &(index, "x".repeat(500))).await });
    }
    for index in 0..500 {
        assert_eq!(far.receive().await["params"][0], index);
    }
}

#[tokio::test(start_paused = true)]
async fn an_ordered_response_keeps_its_place() {
    let (peer, mut incoming, mut far) = open(Options::default());
    let (log, entries) = mpsc::channel();
    let reply_log = log.clone();
    let on_response = move |result: Result<String, _>| reply_log.send(result.unwrap()).unwrap();
    peer.request_in_order("m", &(), on_response).await.unwrap();
    let id = far.receive().await["id"].take();
    far.send(json!({"method": "before"})).await;
    far.send(json!({"id": id, "result": "response"})).await;
    far.send(json!({"method": "after"})).await;
    drop(far);

    while let Some(Message::Notification(notification)) = soon(incoming.next()).await {
        log.send(notification.method().to_owned()).unwrap();
    }
    assert_eq!(entries.try_iter().collect::<Vec<_>>(), ["before", "response", "after"]);
}

#[tokio::test(start_paused = true)]
async fn two_peers_call_each_other_through_narrow_pipes() {
    for seed in 0..10 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (left, right) = duplex(rng.usize(1..200));
        let peers = [left, right].map(|stream| {
            let (reader, writer) = tokio::io::split(stream);
            let (peer, mut incoming) = connect(reader, writer, Options::default());
            let mut rng = rng.fork();
            tokio::spawn(async move {
                while let Some(Message::Request(request)) = incoming.next().await {
                    let delay = Duration::from_millis(rng.u64(0..20));
                    tokio::spawn(async move {
                        tokio::time::sleep(delay).await;
                        let params = request.params::<Value>();
                        request.respond(params).await;
                    });
                }
            });
            peer
        });
        let calls = (0..300).map(|index| {
            let (peer, params) = (&peers[rng.usize(0..2)], json!([index, "中😀\0\u{2028}\r\n"]));
            async move { assert_eq!(peer.request("echo", &params).await, Ok(params), "seed {seed}") }
        });
        soon(join_all(calls)).await;
    }
}
