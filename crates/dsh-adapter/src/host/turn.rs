//! What the page needs to know of a request, in either mode.

/// A generation in a conversation that a page draws.
pub(crate) struct Turn {
    pub(crate) conversation: String,
    /// As it was picked.
    pub(crate) model: String,
    pub(crate) kind: TurnKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TurnKind {
    Provider,
    Compaction,
    Agent,
}
