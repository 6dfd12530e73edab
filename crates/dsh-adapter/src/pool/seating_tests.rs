use serde_json::json;

use super::*;

const IDLE: Duration = Duration::from_secs(300);

fn seating(sessions_per_process: usize) -> (Seating<()>, Instant) {
    let settings = [("maxSessionsPerProcess".to_owned(), json!(sessions_per_process))];
    (Seating::new(&Settings::from_json(settings.into_iter().collect()).unwrap()), Instant::now())
}

/// Seats a session and lets it finish its first turn.
fn visit(seating: &mut Seating<()>, purpose: Purpose, now: Instant) -> Option<ProcessId> {
    let seat = seating.enqueue(purpose, now);
    seating.settle(now);
    let process = seating.process_of(seat).map(|process| process.id);
    process.into_iter().for_each(|id| seating.ready(id, now));
    seating.set_activity(seat, Activity::Idle, now);
    if process.is_none() || purpose == Purpose::SideCall {
        seating.leave(seat, now);
    }
    seating.settle(now);
    process
}

#[test]
fn side_calls_never_move_a_conversation() {
    let (mut seating, now) = seating(8);
    for _ in 0..8 {
        assert_eq!(visit(&mut seating, Purpose::Conversation, now), Some(1));
    }
    for _ in 0..50 {
        if visit(&mut seating, Purpose::SideCall, now).is_none() {
            seating.processes.retain(|process| process.notice != Notice::Ending);
        }
        assert_eq!(seating.processes[0].notice, Notice::Serving);
    }
    assert!(seating.last_process > 10);
}

#[test]
fn a_full_process_retires_when_its_successor_is_used_and_an_idle_one_lapses() {
    let (mut seating, now) = seating(1);
    visit(&mut seating, Purpose::Conversation, now);
    assert_eq!(visit(&mut seating, Purpose::Spare, now), Some(2));
    assert_eq!(seating.processes[0].notice, Notice::Serving);
    seating.set_activity(2, Activity::Busy, now);
    seating.settle(now);
    seating.settle(now);
    assert_eq!(
        (seating.processes[0].notice, seating.deadline(now)),
        (Notice::Serving, Some(now + GRACE))
    );
    seating.settle(now + GRACE);
    assert_eq!(seating.processes[0].notice, Notice::Retiring);

    seating.set_activity(2, Activity::Idle, now);
    assert_eq!(seating.deadline(now), Some(now + IDLE));
    seating.settle(now + IDLE);
    assert_eq!(seating.processes[1].notice, Notice::Retiring);
}

#[test]
fn a_spare_and_side_calls_take_turns_beside_a_full_process() {
    let (mut seating, now) = seating(8);
    for _ in 0..8 {
        visit(&mut seating, Purpose::Conversation, now);
    }
    visit(&mut seating, Purpose::SideCall, now);
    for purpose in [Purpose::Spare, Purpose::SideCall, Purpose::Spare] {
        assert_eq!(visit(&mut seating, purpose, now), None);
        let is_serving = seating.processes.iter().map(|it| it.notice == Notice::Serving);
        assert_eq!(Vec::from_iter(is_serving), [true, false]);
        seating.processes.pop();
        assert!(visit(&mut seating, purpose, now).is_some());
    }
}

#[test]
fn any_demand_stays_under_the_memory_limit_and_is_served() {
    for seed in 0..200 {
        let (mut rng, (mut seating, now)) = (fastrand::Rng::with_seed(seed), seating(8));
        for _ in 0..100 {
            let purpose =
                rng.choice([Purpose::Conversation, Purpose::SideCall, Purpose::Spare]).unwrap();
            let mut seated =
                visit(&mut seating, purpose, now).is_some() || purpose == Purpose::Spare;
            if !seated {
                // Everyone who was asked to leave does so.
                seating.processes.retain(|process| process.notice == Notice::Serving);
                seated = visit(&mut seating, purpose, now).is_some();
            }
            assert!(seated, "seed {seed}: {purpose:?} starves in {seating:?}");
            let mebibytes: usize = seating.processes.iter().map(|it| 300 + 150 * it.opened).sum();
            assert!(mebibytes <= 2_250, "seed {seed}: {mebibytes} MiB");
        }
    }
}

#[test]
fn a_compaction_goes_ahead_of_a_title_that_came_first() {
    let (mut seating, now) = seating(8);
    let seats = [Purpose::Title, Purpose::SideCall].map(|purpose| seating.enqueue(purpose, now));
    assert_eq!(Vec::from_iter(seating.queue.iter().map(|it| it.id)), [seats[1], seats[0]]);
}

#[test]
fn a_last_title_waits_until_the_spare_is_open() {
    let (mut seating, now) = seating(8);
    let [spare, title] = [Purpose::Spare, Purpose::LastTitle].map(|it| seating.enqueue(it, now));
    seating.warm(now);
    seating.settle(now);
    seating.ready(1, now);
    seating.settle(now + COURTESY);
    assert!(seating.is_waiting(title));
    seating.set_activity(spare, Activity::Idle, now);
    seating.settle(now + COURTESY);
    assert_eq!(seating.process_of(title).map(|process| process.id), Some(1));
}
