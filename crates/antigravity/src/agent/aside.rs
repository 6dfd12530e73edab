//! What a session tells beside the agent's work: its title, its commands and how full it is.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Program;

#[derive(Clone, Debug, PartialEq)]
pub enum Aside {
    Title(String),
    Commands(Vec<SlashCommand>),
    Fill(Fill),
}

/// A command or a skill of the program's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlashCommand {
    pub name: String,
    #[serde(default)]
    pub description: String,
}

/// The tokens in the model's context, and how many it can take.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fill {
    pub used: u64,
    pub size: u64,
}

#[derive(Debug, Default)]
pub struct AsideReader {
    /// The open prompt's latest figure, which its reply may correct.
    latest: Option<Fill>,
    sum_of_used: u64,
}

impl AsideReader {
    pub fn read(&mut self, update: &Value, is_in_prompt: bool) -> Option<Aside> {
        match update["sessionUpdate"].as_str()? {
            "session_info_update" => {
                let title = update["title"].as_str().filter(|it| !it.trim().is_empty())?;
                Some(Aside::Title(title.to_owned()))
            }
            "available_commands_update" => {
                let listed = update["availableCommands"].as_array()?.iter();
                Some(Aside::Commands(listed.flat_map(SlashCommand::deserialize).collect()))
            }
            "usage_update" => {
                let fill =
                    Fill::deserialize(update).ok().filter(|it| it.used > 0 && it.size > 0)?;
                if !is_in_prompt {
                    return Some(Aside::Fill(fill));
                }
                (self.latest, self.sum_of_used) =
                    (Some(fill), self.sum_of_used.saturating_add(fill.used));
                None
            }
            _ => None,
        }
    }

    /// `sums` is the `usage` of the prompt's reply. After a browser sign-in the server counts cached
    /// tokens twice in `used`, which shows in that the figures add up to that much more.
    pub fn end_prompt(&mut self, sums: &Value) -> Option<Aside> {
        let Self { latest, sum_of_used } = std::mem::take(self);
        let [total, cached] =
            ["totalTokens", "cachedReadTokens"].map(|name| sums[name].as_u64().unwrap_or(0));
        let mut fill = latest?;
        if total.checked_add(cached) == Some(sum_of_used) {
            fill.used =
                (u128::from(fill.used) * u128::from(total) / u128::from(sum_of_used)) as u64;
        }
        Some(Aside::Fill(fill))
    }
}

impl Program {
    /// What the menu offers until a session in the project has announced its commands.
    pub fn usual_commands(self) -> Vec<SlashCommand> {
        let plan = ("plan", "Plan carefully before executing a task.");
        let compact = ("compact", "Compact the conversation now.");
        let all = [plan].into_iter().chain((self == Self::Cli).then_some(compact));
        all.map(|(name, about)| SlashCommand { name: name.into(), description: about.into() })
            .collect()
    }
}

#[test]
fn the_context_is_the_last_figure_with_cached_tokens_counted_once() {
    use serde_json::json;

    let after = |figures: &[u64], sums: Value| {
        let mut reader = AsideReader::default();
        for used in figures {
            let update = json!({"sessionUpdate": "usage_update", "used": used, "size": 1_000_000});
            assert_eq!(reader.read(&update, true), None);
        }
        reader.end_prompt(&sums)
    };
    let fill = |used| Some(Aside::Fill(Fill { used, size: 1_000_000 }));
    let sums = json!({"totalTokens": 29_294, "cachedReadTokens": 24_459});
    assert_eq!(after(&[14_585, 14_709], sums), fill(14_709));
    assert_eq!(
        after(&[1_900], json!({"totalTokens": 1_000, "cachedReadTokens": 900})),
        fill(1_000)
    );
    assert_eq!(after(&[1_900], Value::Null), fill(1_900));
    assert_eq!(after(&[], Value::Null), None);
}
