//! A deadline that a sleeping machine does not use up.

use std::time::{Duration, Instant};

/// However long the machine sleeps, it costs one slice. The program sleeps when we do.
const SLICES: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Countdown {
    slice: Duration,
    slices_left: u32,
    next_tick: Instant,
}

impl Countdown {
    pub(super) fn new(limit: Duration, now: Instant) -> Self {
        let slice = limit / SLICES;
        Self { slice, slices_left: SLICES, next_tick: now + slice }
    }

    pub(super) fn next_tick(&self) -> Instant {
        self.next_tick
    }

    pub(super) fn has_run_out(&mut self, now: Instant) -> bool {
        if now >= self.next_tick {
            self.slices_left = self.slices_left.saturating_sub(1);
            self.next_tick = now + self.slice;
        }
        self.slices_left == 0
    }
}
