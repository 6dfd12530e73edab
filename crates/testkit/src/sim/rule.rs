//! When the scripted model gives which response.

use serde::{Deserialize, Serialize};

use super::Step;

/// One possible model response, and the conditions for it. The first rule that matches wins.
///
/// A rule that calls a published tool never matches in a session that has none.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    /// A substring of the newest input: the user's message, with `[image]` after one that has any,
    /// or the results of the last response.
    pub when: String,
    /// Whether the session must have tools, or lack them as a title or compaction call does.
    pub has_tools: Option<bool>,
    /// How often the rule may match, counted across processes.
    pub times: Option<u32>,
    /// The response.
    pub steps: Vec<Step>,
    /// Names the count of uses, so that it survives edits. [`Sim`](super::Sim) fills it in.
    pub id: Option<u32>,
}

impl Rule {
    /// Answers with `steps` whenever the newest input contains `when`.
    pub fn new(when: &str, steps: impl IntoIterator<Item = Step>) -> Self {
        Self { when: when.into(), steps: steps.into_iter().collect(), ..Self::default() }
    }

    pub(super) fn needs_tools(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Call { .. } | Step::CallUnasked { .. }))
    }
}
