//! A conversation's history, free of the differences between hosts, and comparable by content.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    /// A whole system prompt, which replaces any earlier one.
    System(String),
    /// The sections of the system prompt that have changed, as DSH 0.2.3 and later send them.
    Amendment(String),
    Human(Vec<Part>),
    /// Something that DSH added in the user's role, such as a reminder or a summary.
    Context {
        source: String,
        parts: Vec<Part>,
    },
    /// Reasoning is left out: it carries our progress lines, which the model must not see.
    Assistant {
        text: String,
        calls: Vec<ToolCall>,
    },
    ToolResult {
        call_id: String,
        status: CallStatus,
        parts: Vec<Part>,
    },
}

/// How a tool call ended in DSH.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallStatus {
    Succeeded,
    Failed,
    /// A Stop came before its start, and DSH made up an error as its result.
    NeverRan,
}

impl CallStatus {
    pub fn is_error(self) -> bool {
        self != Self::Succeeded
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Text(String),
    Image(Image),
}

/// A reference to one of DSH's attachments. Its bytes are read only when they are sent.
#[derive(Clone, Debug, PartialEq)]
pub struct Image(pub Value);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// JSON text.
    pub arguments: String,
}

/// Identifies the first `len` entries of a history.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prefix {
    pub(crate) len: usize,
    #[serde(with = "hex")]
    pub digest: [u8; 32],
}

#[derive(Clone, Debug)]
pub struct History {
    entries: Vec<Entry>,
    /// `digests[n]` covers the first `n` entries.
    digests: Vec<[u8; 32]>,
}

impl History {
    pub fn new(entries: Vec<Entry>) -> Self {
        let mut digests = vec![Prefix::default().digest];
        for entry in &entries {
            digests.push(entry.chained_to(&digests[digests.len() - 1]));
        }
        Self { entries, digests }
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn prefix(&self, len: usize) -> Prefix {
        Prefix { len, digest: self.digests[len] }
    }

    pub fn whole(&self) -> Prefix {
        self.prefix(self.entries.len())
    }

    pub fn starts_with(&self, prefix: &Prefix) -> bool {
        self.digests.get(prefix.len) == Some(&prefix.digest)
    }

    /// Whether the results of the model's last calls are waiting for its answer.
    pub(crate) fn ends_a_tool_round(&self) -> bool {
        let last = self.entries.iter().rfind(|entry| matches!(entry, Entry::Assistant { .. }));
        matches!(last, Some(Entry::Assistant { calls, .. }) if !calls.is_empty())
    }

    pub fn has_images(&self) -> bool {
        self.entries.iter().flat_map(Entry::images).next().is_some()
    }

    /// The newest whole system prompt, and the history up to it.
    pub(crate) fn instructions(&self) -> Option<(&str, Prefix)> {
        self.entries.iter().enumerate().rev().find_map(|(index, entry)| match entry {
            Entry::System(text) => Some((text.as_str(), self.prefix(index + 1))),
            _ => None,
        })
    }
}

impl Entry {
    pub fn parts(&self) -> &[Part] {
        match self {
            Self::Human(parts) | Self::Context { parts, .. } | Self::ToolResult { parts, .. } => {
                parts
            }
            Self::System(_) | Self::Amendment(_) | Self::Assistant { .. } => &[],
        }
    }

    pub(crate) fn images(&self) -> impl Iterator<Item = &Image> {
        self.parts().iter().filter_map(|part| match part {
            Part::Image(image) => Some(image),
            Part::Text(_) => None,
        })
    }

    /// In bytes of text, or what would cost as many tokens.
    pub(crate) fn weight(&self) -> usize {
        const FRAMING: usize = 100;
        const IMAGE: usize = 3_000;
        let parts = self.parts().iter().map(|part| match part {
            Part::Text(text) => text.len(),
            Part::Image(_) => IMAGE,
        });
        let own = match self {
            Self::System(text) | Self::Amendment(text) => text.len(),
            Self::Assistant { text, calls } => {
                text.len() + calls.iter().map(|call| FRAMING + call.arguments.len()).sum::<usize>()
            }
            _ => 0,
        };
        FRAMING + own + parts.sum::<usize>()
    }

    /// Digests are stored, so this encoding is part of the session record's format.
    fn chained_to(&self, previous: &[u8; 32]) -> [u8; 32] {
        let mut hasher = Sha256::new_with_prefix(previous);
        let mut field = |tag: u8, text: &str| {
            hasher.update([tag]);
            hasher.update((text.len() as u64).to_le_bytes());
            hasher.update(text);
        };
        match self {
            Self::System(text) => field(b'S', text),
            Self::Amendment(text) => field(b'M', text),
            Self::Human(_) => field(b'H', ""),
            Self::Context { source, .. } => field(b'C', source),
            Self::ToolResult { call_id, status, .. } => {
                field(if status.is_error() { b'E' } else { b'R' }, call_id)
            }
            Self::Assistant { text, calls } => {
                field(b'A', text);
                for call in calls {
                    field(b'c', &call.id);
                    field(b'n', &call.name);
                    field(b'a', &call.arguments);
                }
            }
        }
        for part in self.parts() {
            match part {
                Part::Text(text) => field(b't', text),
                Part::Image(image) => field(b'i', image.id()),
            }
        }
        hasher.finalize().into()
    }
}

impl Part {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Image(image) => image.bytes() as usize,
        }
    }
}

impl Image {
    pub fn id(&self) -> &str {
        self.0["attachmentId"].as_str().unwrap_or_default()
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.0["bytes"].as_u64().unwrap_or_default()
    }

    pub fn media_type(&self) -> String {
        self.0["mediaType"].as_str().unwrap_or_default().to_ascii_lowercase()
    }

    /// The line that stands for an image which can't be sent.
    pub fn missing(reason: &str) -> String {
        format!("[An image belongs here, but is missing: {reason}.]")
    }
}
