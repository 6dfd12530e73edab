//! The usage that DSH is told with each answer: the server's figures if it gives them, else ours.

use super::gauge::{CACHED_SHARE, Gauge, PromptUsage};
use crate::answer::Usage;

const OUTPUT_BYTES_PER_TOKEN: usize = 4;

#[derive(Debug, Default)]
pub(super) struct Meter {
    gauge: Gauge,
    /// The weight of all that the session has been given.
    held: u64,
    /// The context of the step before this one, which is what the cache can hold.
    last_context: u64,
    /// Whether the last prompt that could have hit the cache did not.
    is_cache_cold: bool,
    prompt: PromptSoFar,
}

#[derive(Debug, Default)]
struct PromptSoFar {
    reports: u32,
    is_step_reported: bool,
    /// What the session held in the last step, while its report may still come.
    unreported: Option<u64>,
    /// The cached tokens of the latest model call, if the server's transcript has them.
    cached: Option<u64>,
    /// What DSH was told in this prompt's earlier steps.
    told_steps: u32,
    told_input: u64,
    told_cached: u64,
    /// The server's sums, once the prompt is ending.
    sums: Option<PromptUsage>,
}

impl Meter {
    pub(super) fn resumed(tokens: u64, held: u64) -> Self {
        Self { gauge: Gauge::known(tokens, held), held, ..Self::default() }
    }

    pub(super) fn is_fresh(&self) -> bool {
        self.held == 0
    }

    pub(super) fn held_bytes(&self) -> u64 {
        self.held
    }

    pub(super) fn prompted(&mut self, held: u64) {
        (self.held, self.prompt) = (held, PromptSoFar::default());
    }

    pub(super) fn answered(&mut self, held: u64) {
        let was_reported = std::mem::take(&mut self.prompt.is_step_reported);
        self.prompt.unreported = (!was_reported).then_some(self.held);
        (self.held, self.prompt.cached) = (held, None);
    }

    /// A report follows its call's output, so one that comes before this is the last step's.
    pub(super) fn response_began(&mut self) {
        self.prompt.unreported = None;
    }

    pub(super) fn used(&mut self, tokens: u64, cached: Option<u64>, counts_cache_twice: bool) {
        let late = self.prompt.unreported.take();
        self.gauge = self.gauge.read(tokens, late.unwrap_or(self.held), counts_cache_twice);
        self.prompt.reports += 1;
        if late.is_none() {
            (self.prompt.is_step_reported, self.prompt.cached) = (true, cached);
        }
    }

    /// The last step makes up for what the estimates of the earlier ones were off by.
    pub(super) fn spent(&mut self, sums: PromptUsage) {
        let PromptSoFar { reports, told_steps, told_input, told_cached, .. } = self.prompt;
        let context = self.context();
        // Where cached tokens count twice, they may be within the input too.
        let readings = [sums.input_tokens + sums.cached_read_tokens, sums.input_tokens];
        let rests = readings.map(|input| input.saturating_sub(told_input));
        let rest = rests.into_iter().min_by_key(|rest| rest.abs_diff(context)).unwrap_or_default();
        self.is_cache_cold = sums.cached_read_tokens == 0 && self.last_context > 0;
        // Any model call beyond DSH's steps is in the sums too, but not in the context.
        let is_this_steps =
            if told_steps == 0 { reports == 1 } else { rest.abs_diff(context) < context / 4 };
        if is_this_steps && rest > 0 {
            self.gauge = Gauge::known(rest, self.held);
            self.prompt.cached = Some(sums.cached_read_tokens.saturating_sub(told_cached));
            self.prompt.sums = Some(sums).filter(|_| told_steps == 0);
        }
    }

    pub(super) fn context(&self) -> u64 {
        self.gauge.estimate(self.held)
    }

    /// For a step whose text and calls take `written` bytes.
    pub(super) fn end_step(&mut self, written: usize) -> Usage {
        let context = self.context();
        let cacheable = std::mem::replace(&mut self.last_context, context) as f64 * CACHED_SHARE;
        let likely = if self.is_cache_cold { 0 } else { cacheable as u64 };
        let prompt = &mut self.prompt;
        let cached = prompt.cached.unwrap_or(likely).min(context);
        prompt.told_steps += 1;
        prompt.told_input += context;
        prompt.told_cached += cached;
        let estimated = written.div_ceil(OUTPUT_BYTES_PER_TOKEN) as u64;
        Usage {
            input_tokens: context - cached,
            cache_read_tokens: cached,
            output_tokens: prompt.sums.map_or(estimated, |sums| sums.output_tokens),
            reasoning_tokens: prompt.sums.map(|sums| sums.thought_tokens),
        }
    }
}

/// The figures of server 1.5.0 on an API key, with and without those of the transcript.
#[test]
fn the_steps_of_a_turn_add_up_to_the_servers_sums() {
    for (used, cached, sums) in [
        ([10_420, 10_660, 10_990], [None; 3], (12_355, 19_573)),
        ([16_607, 17_005, 17_382], [Some(12_300), Some(14_100), Some(15_005)], (9_063, 41_405)),
    ] {
        let (mut meter, mut told) = (Meter::default(), (0, 0));
        meter.prompted(40_000);
        for step in 0..3 {
            meter.answered(40_000 + 900 * step as u64);
            meter.response_began();
            meter.used(used[step], cached[step], false);
            if step == 2 {
                let (input_tokens, cached_read_tokens) = sums;
                meter.spent(PromptUsage { input_tokens, cached_read_tokens, ..Default::default() });
            }
            let usage = meter.end_step(100);
            told = (told.0 + usage.input_tokens, told.1 + usage.cache_read_tokens);
        }
        assert_eq!(told, sums);
    }
}

#[test]
fn a_report_that_comes_after_the_result_counts_for_its_own_step() {
    for late_step in 0..3 {
        let (mut meter, held) = (Meter::default(), |step: u64| 30_000 + 40_000 * step);
        let real = |step| 4_500 + held(step) / 4;
        meter.prompted(held(0));
        for step in 0..=late_step {
            if step < late_step {
                meter.used(real(step), None, false);
            }
            meter.end_step(100);
            meter.answered(held(step + 1));
        }
        meter.used(real(late_step), None, false);
        meter.response_began();
        meter.used(real(late_step + 1), None, false);
        assert_eq!(meter.context(), real(late_step + 1), "step {late_step}");
    }
}
