//! What a prompt's model calls cost, and the figures that the server makes of that.

use serde_json::{Value, json};

/// Google's system prompt, with the built-in tools off.
const GOOGLES_OWN: u64 = 4_500;
const CACHED_PERCENT: u64 = 92;

#[derive(Default)]
pub(super) struct Usage {
    calls: Vec<Cost>,
}

#[derive(Clone, Copy, Default)]
struct Cost {
    context: u64,
    cached: u64,
    output_bytes: u64,
}

pub(in crate::sim) fn context(held_bytes: usize) -> u64 {
    GOOGLES_OWN + held_bytes.div_ceil(4) as u64
}

impl Usage {
    /// `earlier` is the context of the session's last call in this process.
    pub(super) fn call(&mut self, context: u64, earlier: u64) {
        let cached = earlier.min(context) * CACHED_PERCENT / 100;
        self.calls.push(Cost { context, cached, output_bytes: 0 });
    }

    pub(super) fn write(&mut self, text: &str) {
        self.calls.last_mut().into_iter().for_each(|call| call.output_bytes += text.len() as u64);
    }

    /// After a browser sign-in, the cached tokens count twice.
    pub(super) fn used(&self, has_key: bool) -> u64 {
        let call = self.calls.last().copied().unwrap_or_default();
        call.context + call.output_bytes.div_ceil(4) + if has_key { 0 } else { call.cached }
    }

    /// The `usage` of the prompt's reply.
    pub(super) fn sums(&self) -> Option<Value> {
        let sum = |of: fn(&Cost) -> u64| self.calls.iter().map(of).sum::<u64>();
        let (context, cached) = (sum(|call| call.context), sum(|call| call.cached));
        let output = sum(|call| call.output_bytes.div_ceil(4));
        (context > 0).then(|| {
            json!({
                "inputTokens": context - cached,
                "outputTokens": output,
                "thoughtTokens": 0,
                "cachedReadTokens": cached,
                "cachedWriteTokens": 0,
                "totalTokens": context + output,
            })
        })
    }
}
