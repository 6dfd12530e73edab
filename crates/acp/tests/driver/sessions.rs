use super::*;
use crate::far::{chunk, connect, permission};

#[tokio::test]
async fn events_come_in_wire_order() {
    let (client, mut far) = connect();
    let mut session = far.open(&client, "a").await;
    let end = far.start_turn(&mut session, "a_novel_reason").await;
    let novel = json!({"sessionUpdate": "novel"});
    let update = json!({"method": "session/update", "params": {"sessionId": "a", "update": novel}});
    far.send(&[chunk("a", "one"), update, end.clone(), end, chunk("a", "late")]).await;

    assert_eq!(next_text(&mut session).await, "one");
    let Event::Update(update) = soon(session.next_event()).await else { panic!() };
    assert_eq!((update.typed(), update.raw), (None, novel));
    assert_eq!(session.prompt(vec![]).await, Err(Error::Busy));
    assert_eq!(next_end(&mut session).await.unwrap().stop_reason, "a_novel_reason");
    assert_eq!(next_text(&mut session).await, "late");
    assert_eq!(session.prompt(vec![]).await, Ok(()));
}

#[tokio::test]
async fn a_permission_request_is_cancelled_unless_selected() {
    let (client, mut far) = connect();
    let mut session = far.open(&client, "a").await;
    far.send(&[0, 1, 2, 3].map(|id| permission(id, "a"))).await;
    let mut next = async || match soon(session.next_event()).await {
        Event::Permission(request) => request,
        other => panic!("expected a permission request, got {other:?}"),
    };
    next().await.select("yes");
    next().await.cancel();
    drop(next().await);
    drop(session);

    let selected = json!({"outcome": "selected", "optionId": "yes"});
    assert_eq!(far.receive().await["result"]["outcome"], selected);
    for id in 1..=3 {
        let result = json!({"outcome": {"outcome": "cancelled"}});
        assert_eq!(far.receive().await, json!({"jsonrpc": "2.0", "id": id, "result": result}));
    }
}

#[tokio::test]
async fn a_lost_connection_ends_the_turn_and_then_the_session() {
    let (client, mut far) = connect();
    let (mut busy, mut idle) = (far.open(&client, "a").await, far.open(&client, "b").await);
    far.start_turn(&mut busy, "end_turn").await;
    far.send(&[chunk("a", "partial")]).await;
    drop(far);

    assert_eq!(next_text(&mut busy).await, "partial");
    assert_eq!(next_end(&mut busy).await, Err(Error::Closed));
    for session in [&mut busy, &mut idle] {
        assert_eq!(session.prompt(vec![]).await, Err(Error::Closed));
        assert!(matches!(soon(session.next_event()).await, Event::Closed));
        assert!(matches!(soon(session.next_event()).await, Event::Closed));
    }
}

#[tokio::test]
async fn an_old_turn_does_not_end_in_a_reopened_session() {
    let (client, mut far) = connect();
    let mut old = far.open(&client, "a").await;
    let old_end = far.start_turn(&mut old, "cancelled").await;
    drop(old);
    let mut new = far.open(&client, "a").await;
    let new_end = far.start_turn(&mut new, "end_turn").await;
    far.send(&[old_end, new_end]).await;
    assert_eq!(next_end(&mut new).await.unwrap().stop_reason, "end_turn");
}

#[tokio::test]
async fn an_unread_session_stalls_nothing_and_loses_nothing() {
    let (client, mut far) = connect();
    let mut unread = far.open(&client, "a").await;
    let chunks: Vec<_> = (0..5000).map(|index| chunk("a", &index.to_string())).collect();
    far.send(&chunks).await;

    let mut other = far.open(&client, "b").await;
    far.send(&[chunk("b", "mine")]).await;
    assert_eq!(next_text(&mut other).await, "mine");
    for index in 0..5000 {
        assert_eq!(next_text(&mut unread).await, index.to_string());
    }
}

#[tokio::test]
async fn only_unread_events_count_towards_the_backlog_limit() {
    let (client, mut far) = connect();
    let mut session = far.open(&client, "a").await;
    far.start_turn(&mut session, "end_turn").await;
    let large = [chunk("a", &"x".repeat(8 << 20))];
    far.send(&large).await;
    next_text(&mut session).await;
    for _ in 0..8 {
        far.send(&large).await;
    }
    assert_eq!(far.receive().await["method"], "session/cancel");

    for _ in 0..7 {
        assert_eq!(next_text(&mut session).await.len(), 8 << 20);
    }
    assert_eq!(next_end(&mut session).await, Err(Error::Overflow));
    assert!(matches!(soon(session.next_event()).await, Event::Closed));
    assert_eq!(far.open(&client, "b").await.id(), "b");
}

#[tokio::test]
async fn unread_permission_requests_leave_room_for_other_sessions() {
    let (client, mut far) = connect();
    let (_unread, mut other) = (far.open(&client, "a").await, far.open(&client, "b").await);
    for id in 0..1100 {
        far.send(&[permission(id, "a")]).await;
        if id > 100 {
            far.receive().await;
        }
    }
    far.send(&[permission(1100, "b")]).await;
    assert!(matches!(soon(other.next_event()).await, Event::Permission(_)));
}
