//! The usage that DSH is told with each answer: the server's figures if it gives them, else ours.

use crate::google::usage::{Gauge, PromptUsage};
use crate::host::chunk::Usage;

const OUTPUT_BYTES_PER_TOKEN: usize = 4;

#[derive(Debug, Default)]
pub(super) struct Meter {
    gauge: Gauge,
    /// The weight of all that the session has been given.
    held: u64,
    /// The reports of the running prompt.
    reports: u32,
    /// The sums of the prompt that has just ended, if it made one model call.
    exact: Option<PromptUsage>,
    cached_share: Option<f64>,
}

impl Meter {
    pub(super) fn resumed(tokens: u64, held: u64) -> Self {
        Self { gauge: Gauge::known(tokens, held), held, ..Self::default() }
    }

    pub(super) fn is_fresh(&self) -> bool {
        self.held == 0
    }

    pub(super) fn prompted(&mut self, held: u64) {
        (self.held, self.reports, self.exact) = (held, 0, None);
    }

    pub(super) fn answered(&mut self, held: u64) {
        self.held = held;
    }

    pub(super) fn used(&mut self, tokens: u64, counts_cache_twice: bool) {
        self.gauge = self.gauge.read(tokens, self.held, counts_cache_twice);
        self.reports += 1;
    }

    pub(super) fn spent(&mut self, sums: PromptUsage) {
        // Where cached tokens count twice, they may be within the input too.
        let readings = [sums.input_tokens + sums.cached_read_tokens, sums.input_tokens];
        let expected = self.context() * u64::from(self.reports.max(1));
        let input = readings.into_iter().min_by_key(|input| input.abs_diff(expected));
        let Some(input) = input.filter(|input| *input > 0) else { return };
        self.cached_share = Some((sums.cached_read_tokens as f64 / input as f64).min(1.0));
        if self.reports == 1 {
            (self.gauge, self.exact) = (Gauge::known(input, self.held), Some(sums));
        }
    }

    pub(super) fn context(&self) -> u64 {
        self.gauge.estimate(self.held)
    }

    /// For an answer whose text and calls take `written` bytes.
    pub(super) fn usage(&self, written: usize) -> Usage {
        let context = self.context();
        let cached = self.cached_share.map(|share| (context as f64 * share).round() as u64);
        let estimated = written.div_ceil(OUTPUT_BYTES_PER_TOKEN) as u64;
        Usage {
            input_tokens: context - cached.unwrap_or(0),
            cache_read_tokens: cached,
            output_tokens: self.exact.map_or(estimated, |sums| sums.output_tokens),
            reasoning_tokens: self.exact.map(|sums| sums.thought_tokens),
        }
    }
}
