//! A listener of the owner's own: in-memory pipes under a paused clock, and failures to accept.

use std::io::{self, ErrorKind};
use std::time::Duration;

use deferred_mcp::{Bridge, Event};
use futures_util::{Stream, StreamExt, stream};
use serde_json::json;
use tokio::io::DuplexStream;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::client::{Client, Dialer, Pair, next_call, soon, text, tools};
use crate::raw::Raw;

const PAUSE: Duration = Duration::from_millis(100);

async fn in_memory() -> (Pair, Dialer) {
    let (dialer, pipes) = mpsc::unbounded_channel();
    (connect(incoming(pipes), &dialer).await, dialer)
}

fn incoming<T>(mut pipes: mpsc::UnboundedReceiver<T>) -> impl Stream<Item = T> {
    stream::poll_fn(move |context| pipes.poll_recv(context))
}

async fn connect(
    pipes: impl Stream<Item = io::Result<DuplexStream>> + Send + 'static,
    dialer: &Dialer,
) -> Pair {
    let bridge = Bridge::serve(pipes, ([127, 0, 0, 9], 7).into(), "test", "1.2.3");
    let mut endpoint = bridge.endpoint();
    let client = Client::new(&endpoint).through(dialer).shake_hands(&mut endpoint).await;
    Pair { bridge, endpoint, client }
}

fn fail(dialer: &Dialer, tries: u32, kind: ErrorKind) {
    (0..tries).for_each(|_| dialer.send(Err(io::Error::new(kind, "no descriptors"))).unwrap());
}

#[tokio::test(start_paused = true)]
async fn calls_are_answered_and_abandoned_over_pipes() {
    let (mut pair, _) = in_memory().await;
    let (kept, dropped) = (pair.park(1).await, pair.park(2).await);
    drop(dropped.connection);
    let event = soon(pair.endpoint.next_event()).await;
    assert!(matches!(event, Event::Abandoned(id) if id == dropped.call.id()), "{event:?}");
    sleep(Duration::from_secs(3600)).await;
    pair.assert_undisturbed(kept).await;
}

#[tokio::test(start_paused = true)]
async fn a_parked_call_outlives_the_end_of_the_connections() {
    let (dialer, pipes) = mpsc::unbounded_channel();
    let closing = CancellationToken::new();
    let pipes = incoming(pipes).take_until(closing.clone().cancelled_owned());
    let mut pair = connect(pipes, &dialer).await;
    let parked = pair.park(1).await;
    closing.cancel();
    sleep(PAUSE).await;
    parked.call.respond(text("still")).unwrap();
    assert_eq!(parked.connection.reply().await.result()["content"][0]["text"], "still");
}

#[tokio::test(start_paused = true)]
async fn the_url_and_the_host_guard_follow_the_listeners_address() {
    let (Pair { endpoint, client, .. }, _) = in_memory().await;
    assert!(endpoint.url().starts_with("http://127.0.0.9:7/mcp/"), "{endpoint:?}");
    for host in ["127.0.0.1:7", "127.0.0.9:8"] {
        client.with("Host", host).request("ping", json!({})).await.assert_refused(403, "Host");
    }
}

#[tokio::test(start_paused = true)]
async fn deadlines_follow_the_paused_clock() {
    let (pair, _) = in_memory().await;
    sleep(Duration::from_secs(3600)).await;
    let start = Instant::now();
    Raw::open(&pair.client).await.reply().await.assert_refused(408, "header_timeout");
    assert_eq!(start.elapsed(), Duration::from_secs(30));
}

#[tokio::test(start_paused = true)]
async fn clients_hear_of_new_tools_in_the_order_in_which_they_came() {
    let (Pair { mut endpoint, .. }, dialer) = in_memory().await;
    let mut listening = JoinSet::new();
    for number in 0..12 {
        let client = Client::new(&endpoint).through(&dialer).shake_hands(&mut endpoint).await;
        client.tool_names().await;
        let mut stream = client.open_stream().await;
        listening.spawn(async move {
            stream.expect("list_changed").await;
            number
        });
    }
    sleep(PAUSE).await;
    drop(endpoint.set_tools(tools(&["new"])).unwrap());
    assert_eq!(listening.join_all().await, Vec::from_iter(0..12));
}

#[tokio::test(start_paused = true)]
async fn every_owner_is_told_while_nothing_can_be_accepted() {
    let (mut pair, dialer) = in_memory().await;
    let parked = pair.park(1).await;
    let start = Instant::now();
    fail(&dialer, 50, ErrorKind::OutOfMemory);
    let waiting = pair.client.start_call(2, json!({})).await;
    sleep(PAUSE * 10).await;

    let mut opened_since = pair.bridge.endpoint();
    let events = tokio::join!(soon(pair.endpoint.next_event()), soon(opened_since.next_event()));
    for event in [events.0, events.1] {
        let Event::CannotAccept { reason, .. } = event else { panic!("{event:?}") };
        assert_eq!(reason, "no descriptors");
    }
    parked.call.respond(text("meanwhile")).unwrap();
    assert_eq!(parked.connection.reply().await.result()["content"][0]["text"], "meanwhile");
    assert!(start.elapsed() < PAUSE * 12);

    assert_eq!(waiting_time(&pair.client, start).await, PAUSE * 50);
    next_call(&mut pair.endpoint).await.respond(text("at last")).unwrap();
    assert_eq!(waiting.reply().await.result()["content"][0]["text"], "at last");
}

#[tokio::test(start_paused = true)]
async fn an_owner_is_told_once_for_each_failed_try() {
    let (mut pair, dialer) = in_memory().await;
    fail(&dialer, 3, ErrorKind::Other);
    let mut told = 0;
    while let Ok(event) = timeout(PAUSE * 10, pair.endpoint.next_event()).await {
        assert!(matches!(event, Event::CannotAccept { .. }), "{event:?}");
        told += 1;
    }
    assert_eq!(told, 3);
}

#[tokio::test(start_paused = true)]
async fn trouble_that_has_passed_or_struck_one_connection_is_not_told() {
    let (mut pair, dialer) = in_memory().await;
    fail(&dialer, 3, ErrorKind::Other);
    sleep(PAUSE * 4).await;
    assert!(timeout(PAUSE * 10, pair.endpoint.next_event()).await.is_err());

    fail(&dialer, 3, ErrorKind::ConnectionAborted);
    assert!(timeout(PAUSE * 10, pair.endpoint.next_event()).await.is_err());
}

/// The time from `start` until a new request is answered.
async fn waiting_time(client: &Client, start: Instant) -> Duration {
    assert_eq!(client.request("ping", json!({})).await.result(), json!({}));
    start.elapsed()
}
