//! The usage that DSH is told with each answer, which is only what the server has reported.
//!
//! DSH adds these figures up and shows them as facts. So a step whose report has not come gets no
//! usage, and DSH falls back on its own estimate to decide when to compact.

use super::gauge::{Gauge, PromptUsage};
use crate::answer::Usage;

const OUTPUT_BYTES_PER_TOKEN: usize = 4;

#[derive(Debug, Default)]
pub(super) struct Meter {
    gauge: Gauge,
    /// The weight of all that the session has been given.
    held: u64,
    prompt: PromptSoFar,
}

/// A prompt has a step for each of DSH's requests: its first, and one after each batch of calls.
#[derive(Debug, Default)]
struct PromptSoFar {
    reports: u32,
    earlier_steps: u32,
    /// The sum of what DSH was told in those steps.
    told: Usage,
    /// What the session held in the last step, while that step's report may still come.
    unreported: Option<u64>,
    step: StepCost,
}

#[derive(Clone, Copy, Debug, Default)]
enum StepCost {
    #[default]
    Unknown,
    /// The gauge has the total. Only the server's transcript can tell that any of it was cached.
    Reported { cached: u64 },
    /// It is what the earlier steps leave of the prompt's sums.
    Exact(Usage),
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
        let is_unreported = matches!(std::mem::take(&mut self.prompt.step), StepCost::Unknown);
        self.prompt.unreported = is_unreported.then_some(self.held);
        self.held = held;
    }

    /// A report follows its call's output, so one that comes before this is the last step's.
    pub(super) fn response_began(&mut self) {
        self.prompt.unreported = None;
    }

    pub(super) fn used(&mut self, tokens: u64, cached: Option<u64>, counts_cache_twice: bool) {
        let late = self.prompt.unreported.take();
        let may_count_twice = counts_cache_twice && cached != Some(0);
        self.gauge = self.gauge.read(tokens, late.unwrap_or(self.held), may_count_twice);
        self.prompt.reports += 1;
        if late.is_none() {
            self.prompt.step = StepCost::Reported { cached: cached.unwrap_or(0) };
        }
    }

    /// Takes the sums of a prompt that is ending.
    pub(super) fn spent(&mut self, sums: PromptUsage) {
        let PromptSoFar { reports, earlier_steps, told, .. } = self.prompt;
        let context = self.context();
        // Where cached tokens count twice, they may be within the input too.
        let readings = [sums.input_tokens + sums.cached_read_tokens, sums.input_tokens];
        let rests =
            readings.map(|it| it.saturating_sub(told.input_tokens + told.cache_read_tokens));
        let rest = rests.into_iter().min_by_key(|rest| rest.abs_diff(context)).unwrap_or_default();
        // DSH takes a step's input for the context's size, so it must hold no other model call.
        let is_one_call = match (earlier_steps, reports) {
            (0, 1..) => reports == 1,
            _ => rest.abs_diff(context) < context / 4,
        };
        if is_one_call && rest > 0 {
            let cached = sums.cached_read_tokens.saturating_sub(told.cache_read_tokens).min(rest);
            let output_tokens = sums.output_tokens.saturating_sub(told.output_tokens);
            self.gauge = Gauge::known(rest, self.held);
            self.prompt.step = StepCost::Exact(Usage {
                input_tokens: rest - cached,
                cache_read_tokens: cached,
                output_tokens,
                reasoning_tokens: Some(sums.thought_tokens.min(output_tokens)),
            });
        }
    }

    /// The best estimate of the context's size.
    pub(super) fn context(&self) -> u64 {
        self.gauge.estimate(self.held)
    }

    /// The usage of a step whose text and calls take `written` bytes, if it is known.
    pub(super) fn end_step(&mut self, written: usize) -> Option<Usage> {
        self.prompt.earlier_steps += 1;
        let usage = match self.prompt.step {
            StepCost::Unknown => None,
            StepCost::Reported { cached } => Some(split(self.gauge.reading(), cached, written)),
            StepCost::Exact(usage) => Some(usage),
        }?;
        let told = &mut self.prompt.told;
        told.input_tokens += usage.input_tokens;
        told.cache_read_tokens += usage.cache_read_tokens;
        told.output_tokens += usage.output_tokens;
        Some(usage)
    }
}

/// A report is one figure, and DSH needs its output apart. That share goes by what was `written`.
fn split(total: u64, cached: u64, written: usize) -> Usage {
    let output_tokens = total.min(written.div_ceil(OUTPUT_BYTES_PER_TOKEN) as u64);
    let cache_read_tokens = cached.min(total - output_tokens);
    let input_tokens = total - output_tokens - cache_read_tokens;
    Usage { input_tokens, cache_read_tokens, output_tokens, reasoning_tokens: None }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn total(usage: Usage) -> u64 {
        usage.input_tokens + usage.cache_read_tokens + usage.output_tokens
    }

    /// Plays a prompt of three steps, and returns the input and the cached input that DSH is told.
    fn told(used: [u64; 3], cached: [Option<u64>; 3], sums: (u64, u64)) -> (u64, u64) {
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
            let usage = meter.end_step(100).unwrap();
            told = (told.0 + usage.input_tokens, told.1 + usage.cache_read_tokens);
        }
        told
    }

    /// The figures of server 1.5.0 on an API key, with and without those of the transcript.
    #[test]
    fn the_steps_of_a_turn_add_up_to_the_servers_sums() {
        let (cached, sums) = ([12_300, 14_100, 15_005].map(Some), (9_063, 41_405));
        assert_eq!(told([16_607, 17_005, 17_382], cached, sums), sums);

        let (input, cached) = told([10_420, 10_660, 10_990], [None; 3], (12_355, 19_573));
        assert_eq!(input + cached, 12_355 + 19_573);
        assert!((1..=19_573).contains(&cached), "{cached}");
    }

    #[test]
    fn without_sums_dsh_is_told_no_cache_hit_and_no_token_that_was_not_reported() {
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (counts_twice, density) = (rng.bool(), 2.5 + 1.8 * rng.f64());
            let (mut meter, mut held, mut late) = (Meter::default(), 26_000, None);
            meter.prompted(held);
            for step in 0..30 {
                let written = rng.usize(..400);
                let used = 4_500 + ((held + written as u64) as f64 / density) as u64;
                late.take().into_iter().for_each(|used| meter.used(used, None, counts_twice));
                meter.response_began();
                match rng.u8(..5) {
                    0 => late = Some(used),
                    _ => meter.used(used, None, counts_twice),
                }
                let usage = meter.end_step(written);
                let case = format!("seed {seed}, step {step}: {usage:?} for {used}");
                assert_eq!(usage.is_none(), late.is_some(), "{case}");
                // The gauge leaves out growth that the bytes don't explain, which may be thinking.
                assert!(
                    usage.is_none_or(|it| (used * 98 / 100..=used).contains(&total(it))),
                    "{case}"
                );
                assert!(usage.is_none_or(|usage| usage.cache_read_tokens == 0), "{case}");
                held += written as u64 + rng.u64(50..4_000);
                meter.answered(held);
            }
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
}
