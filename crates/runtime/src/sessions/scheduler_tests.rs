use agy_programs::agent::Program;
use serde_json::json;

use super::*;

const IDLE: Duration = Duration::from_secs(300);

fn scheduler(sessions_per_process: usize) -> (Scheduler<()>, Instant) {
    let settings = [("maxSessionsPerProcess".to_owned(), json!(sessions_per_process))];
    (Scheduler::new(&Settings::from_json(settings.into_iter().collect()).unwrap()), Instant::now())
}

/// Seats a session and lets it finish its first turn.
fn visit(scheduler: &mut Scheduler<()>, demand: Demand, now: Instant) -> Option<ProcessId> {
    let seat = scheduler.enqueue(demand, now);
    scheduler.settle(now);
    let process = scheduler.process_of(seat).map(|process| process.id);
    process.into_iter().for_each(|id| scheduler.ready(id, now));
    scheduler.set_activity(seat, Activity::Idle, now);
    if process.is_none() || demand == Demand::of(Kind::Review) {
        scheduler.leave(seat, now);
    }
    scheduler.settle(now);
    process
}

#[test]
fn side_calls_never_move_a_conversation() {
    let (mut scheduler, now) = scheduler(8);
    for _ in 0..8 {
        assert_eq!(visit(&mut scheduler, Demand::of(Kind::Conversation), now), Some(1));
    }
    for _ in 0..50 {
        if visit(&mut scheduler, Demand::of(Kind::Review), now).is_none() {
            scheduler.processes.retain(|process| process.state != ProcessState::Ending);
        }
        assert_eq!(scheduler.processes[0].state, ProcessState::Serving);
    }
    assert!(scheduler.last_process > 10);
}

#[test]
fn a_full_process_retires_when_its_successor_is_used_and_an_idle_one_lapses() {
    let (mut scheduler, now) = scheduler(1);
    visit(&mut scheduler, Demand::of(Kind::Conversation), now);
    assert_eq!(visit(&mut scheduler, Demand::spare(Kind::Conversation), now), Some(2));
    assert_eq!(scheduler.processes[0].state, ProcessState::Serving);
    scheduler.set_activity(2, Activity::Busy, now);
    scheduler.settle(now);
    scheduler.settle(now);
    assert_eq!(
        (scheduler.processes[0].state, scheduler.deadline(now)),
        (ProcessState::Serving, Some(now + GRACE))
    );
    scheduler.settle(now + GRACE);
    assert_eq!(scheduler.processes[0].state, ProcessState::Retiring);

    scheduler.set_activity(2, Activity::Idle, now);
    assert_eq!(scheduler.deadline(now), Some(now + IDLE));
    scheduler.settle(now + IDLE);
    assert_eq!(scheduler.processes[1].state, ProcessState::Retiring);
}

#[test]
fn subagents_overfill_a_process_up_to_the_memory_limit_and_it_then_retires() {
    let (mut scheduler, now) = scheduler(8);
    visit(&mut scheduler, Demand::of(Kind::Conversation), now);
    for _ in 0..12 {
        assert_eq!(visit(&mut scheduler, Demand::of(Kind::Subagent), now), Some(1));
    }
    assert_eq!(scheduler.deadline(now), Some(now + GRACE));
    assert_eq!(visit(&mut scheduler, Demand::of(Kind::Subagent), now), None);
}

#[test]
fn a_spare_and_side_calls_take_turns_beside_a_full_process() {
    let (mut scheduler, now) = scheduler(8);
    for _ in 0..8 {
        visit(&mut scheduler, Demand::of(Kind::Conversation), now);
    }
    visit(&mut scheduler, Demand::of(Kind::Review), now);
    for demand in [
        Demand::spare(Kind::Conversation),
        Demand::of(Kind::Review),
        Demand::spare(Kind::Conversation),
    ] {
        assert_eq!(visit(&mut scheduler, demand, now), None);
        let is_serving = scheduler.processes.iter().map(|it| it.state == ProcessState::Serving);
        assert_eq!(Vec::from_iter(is_serving), [true, false]);
        scheduler.processes.pop();
        assert!(visit(&mut scheduler, demand, now).is_some());
    }
}

#[test]
fn any_demand_stays_under_the_memory_limit_and_is_served() {
    for seed in 0..200 {
        let (mut rng, (mut scheduler, now)) = (fastrand::Rng::with_seed(seed), scheduler(8));
        for _ in 0..100 {
            let demand = rng
                .choice([
                    Demand::of(Kind::Conversation),
                    Demand::of_agent(agy_programs::agent::Program::Server),
                    Demand::of(Kind::Review),
                    Demand::of(Kind::Subagent),
                    Demand::spare(Kind::Conversation),
                ])
                .unwrap();
            let mut seated = visit(&mut scheduler, demand, now).is_some()
                || demand == Demand::spare(Kind::Conversation);
            if !seated {
                // Everyone who was asked to leave does so.
                scheduler.processes.retain(|process| process.state == ProcessState::Serving);
                seated = visit(&mut scheduler, demand, now).is_some();
            }
            assert!(seated, "seed {seed}: {demand:?} starves in {scheduler:?}");
            let mebibytes: usize = scheduler.processes.iter().map(|it| 300 + 150 * it.opened).sum();
            assert!(mebibytes <= 2_250, "seed {seed}: {mebibytes} MiB");
        }
    }
}

#[test]
fn a_compaction_goes_ahead_of_a_title_that_came_first() {
    let (mut scheduler, now) = scheduler(8);
    let seats = [Demand::of(Kind::Title), Demand::of(Kind::Review)]
        .map(|demand| scheduler.enqueue(demand, now));
    assert_eq!(Vec::from_iter(scheduler.queue.iter().map(|it| it.id)), [seats[1], seats[0]]);
}

#[test]
fn where_sessions_open_quickly_a_side_call_waits_for_no_process() {
    let (mut scheduler, now) = scheduler(8);
    visit(&mut scheduler, Demand::of(Kind::Conversation), now);
    assert_eq!(scheduler.quick_room_for(Demand::of(Kind::Review)), 0);
    scheduler.opens_quickly = true;
    assert_eq!(scheduler.quick_room_for(Demand::of(Kind::Review)), 7);
    assert_eq!(visit(&mut scheduler, Demand::of(Kind::Review), now), Some(1));
}

#[test]
fn the_agents_conversations_wait_only_when_the_machines_memory_is_spent() {
    let (mut scheduler, now) = scheduler(8);
    let mut seat_one = |free_bytes: u64| {
        scheduler.note_free_memory(free_bytes);
        let seat = scheduler.enqueue(Demand::of_agent(Program::Server), now);
        scheduler.settle(now);
        let process = scheduler.process_of(seat).map(|process| process.id);
        process.into_iter().for_each(|id| scheduler.ready(id, now));
        scheduler.set_activity(seat, Activity::Busy, now);
        process.is_some()
    };
    assert!((0..30).all(|_| seat_one(8 << 30)));
    assert!(!seat_one(1 << 29));
}
