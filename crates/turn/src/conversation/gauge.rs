//! The size of the context, which the server never states.
//!
//! Its `used` is a model call's context plus its output and thinking. After a browser sign-in, the
//! cached part counts twice, whenever the cache is hit. A report can also come a call late, or
//! cover two calls. So each is weighed against the bytes that the session is known to hold.

use std::ops::RangeInclusive;

use serde::Deserialize;

/// Google's system prompt, and the tools that can't be turned off.
const GOOGLES_OWN: f64 = 4_500.0;
/// Between prose (4.3) and numbers (2.4), and nearer the side that overestimates.
const CAUTIOUS_BYTES_PER_TOKEN: f64 = 2.8;
const USUAL_BYTES_PER_TOKEN: f64 = 3.2;
const FEWEST_BYTES_PER_TOKEN: f64 = 2.2;
/// The share of the last call's context that a cache hit covers.
const CACHED_SHARE: f64 = 0.92;
/// A `used` beyond what the bytes explain may hold this much thinking.
const LONG_THINK: f64 = 24_000.0;

/// The `usage` of a prompt's reply, from server 1.4.4: the sums of all its model calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PromptUsage {
    pub(crate) input_tokens: u64,
    pub(crate) cached_read_tokens: u64,
    /// With the thinking.
    pub(crate) output_tokens: u64,
    pub(crate) thought_tokens: u64,
}

/// The context was `tokens` large when the session held `bytes` of ours.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Gauge {
    tokens: u64,
    bytes: u64,
    /// What the session held when the last report came, which is more if that was late.
    reported_at: u64,
}

impl Default for Gauge {
    fn default() -> Self {
        Self { tokens: GOOGLES_OWN as u64, bytes: 0, reported_at: 0 }
    }
}

/// What `used` can be when a session holds `bytes` of ours, and the model thinks little.
pub fn plausible(bytes: u64, counts_cache_twice: bool) -> RangeInclusive<u64> {
    const MOST_BYTES_PER_TOKEN: u64 = 7;
    let largest = 1.5 * GOOGLES_OWN + bytes as f64 / FEWEST_BYTES_PER_TOKEN;
    bytes / MOST_BYTES_PER_TOKEN..=largest as u64 * (1 + u64::from(counts_cache_twice))
}

impl Gauge {
    pub(crate) fn known(tokens: u64, bytes: u64) -> Self {
        Self { tokens, bytes, reported_at: bytes }
    }

    /// The context's size when the session holds `bytes`.
    pub(crate) fn estimate(self, bytes: u64) -> u64 {
        self.tokens + (bytes.saturating_sub(self.bytes) as f64 / CAUTIOUS_BYTES_PER_TOKEN) as u64
    }

    /// The context's size by the last report, which is never more than that report's figure.
    pub(crate) fn reading(self) -> u64 {
        self.tokens
    }

    /// Takes in a report that came while the session held `bytes`.
    pub(crate) fn read(self, used: u64, bytes: u64, counts_cache_twice: bool) -> Self {
        let (used, before, is_first) = (used as f64, self.tokens as f64, self.reported_at == 0);
        let added = bytes.saturating_sub(self.bytes) as f64;
        let largest = 1.15 * GOOGLES_OWN + bytes as f64 / FEWEST_BYTES_PER_TOKEN;
        let may_hit = counts_cache_twice && !(is_first && used < 1.5 * largest);
        let factor = if may_hit { 1.0 + CACHED_SHARE } else { 1.0 };

        let if_hit = (used - (factor - 1.0) * before).max(used / factor);
        let expected = before + added / USUAL_BYTES_PER_TOKEN;
        let distance = |tokens: f64| (tokens / expected).ln().abs();
        // Where the two readings are close, the larger does no harm.
        let was_hit = used > 1.25 * if_hit && (used > largest || distance(if_hit) < distance(used));
        let reading = if was_hit { if_hit.max(used.min(0.97 * before)) } else { used };

        let grown =
            if is_first { largest } else { before + added / FEWEST_BYTES_PER_TOKEN + 100.0 };
        let tokens = reading.min(grown.max((used - LONG_THINK) / factor));
        // A report that has no room for the new bytes is that of the call before.
        let is_late = !is_first && added > 1_000.0 && (tokens / before - 1.0).abs() < 0.05;
        let is_late = is_late && tokens < before + added / 12.0;
        let measured = if is_late { self.reported_at } else { bytes };
        Self { tokens: tokens as u64, bytes: measured, reported_at: bytes }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_near(told: u64, real: u64, case: &str) {
        let ratio = told as f64 / real as f64;
        assert!((0.9..=1.35).contains(&ratio), "{case}: told {told} of {real}");
    }

    /// The figures of server 1.4.0 on a personal sign-in, for a context that only grew.
    #[test]
    fn the_recorded_conversation_is_followed_before_and_after_each_report() {
        let (mut gauge, mut bytes) = (Gauge::default(), 0);
        for (added, used, real) in [
            (461, 5_174, 5_150),
            (50_038, 25_529, 25_500),
            (306, 49_176, 25_750),
            (3_089, 26_874, 26_850),
            (226, 51_888, 27_300),
            (71, 52_422, 27_800),
        ] {
            bytes += added;
            assert_near(gauge.estimate(bytes) + 50, real, "before");
            gauge = gauge.read(used, bytes, true);
            assert_near(gauge.estimate(bytes), real, "after");
        }
    }

    #[test]
    fn any_text_cache_and_thinking_are_followed_on_both_sign_ins() {
        let mut misses = 0;
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (counts_twice, density) = (rng.bool(), 2.5 + 1.8 * rng.f64());
            let (mut gauge, mut bytes, mut real) = (Gauge::default(), 0, 4_500);
            for call in 0..80 {
                let added = match rng.u8(..10) {
                    _ if call == 0 => 26_000,
                    0 => rng.u64(10_000..50_000),
                    _ => rng.u64(50..4_000),
                };
                let is_hit = counts_twice && call > 0 && rng.u8(..6) > 0;
                let cached = if is_hit { real * rng.u64(88..97) / 100 } else { 0 };
                let thinking = if call > 0 && rng.u8(..12) == 0 { 6_000 } else { 400 };
                bytes += added;
                real += (added as f64 / density) as u64;
                gauge = gauge.read(real + cached + rng.u64(..thinking), bytes, counts_twice);
                let ratio = gauge.estimate(bytes) as f64 / real as f64;
                assert!((0.85..1.45).contains(&ratio), "seed {seed}, call {call}: {ratio}");
                misses += u32::from(!(0.9..=1.35).contains(&ratio));
            }
        }
        // In a small context, a long think can't always be told from a cache hit or a large result.
        assert!(misses <= 10, "{misses} of 40,000");
    }

    #[test]
    fn a_report_that_comes_a_call_late_does_not_hide_a_large_result() {
        let gauge = Gauge::default().read(11_000, 26_000, true).read(11_050, 66_000, true);
        assert_near(gauge.estimate(66_000), 21_000, "late");
    }
}
