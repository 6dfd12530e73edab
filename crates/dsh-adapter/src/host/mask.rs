//! Keeps the secrets that we know off the page and out of DSH's history, though a command prints them.

use dsh_turn::answer::Piece;
use dsh_turn::scrub::Secrets;
use serde_json::Value;

#[derive(Debug, Default)]
pub(crate) struct Mask {
    secrets: Secrets,
    /// The end of the latest text or thought, which may be the start of a secret.
    held: Option<Piece>,
}

impl Mask {
    pub(crate) fn new(secrets: Secrets) -> Self {
        Self { secrets, held: None }
    }

    /// Masks every string in `value`.
    pub(crate) fn json(&self, mut value: Value) -> Value {
        let mut pending = vec![&mut value];
        while let Some(next) = pending.pop() {
            match next {
                Value::String(text) => *text = self.secrets.mask(text),
                Value::Array(items) => pending.extend(items),
                Value::Object(fields) => pending.extend(fields.values_mut()),
                _ => {}
            }
        }
        value
    }

    /// The pieces that can be shown now.
    pub(crate) fn stream(&mut self, piece: Piece) -> Vec<Piece> {
        let (released, piece) = match (self.held.take(), piece) {
            (Some(Piece::Text(held)), Piece::Text(more)) => (None, Piece::Text(held + &more)),
            (Some(Piece::Thought(held)), Piece::Thought(more)) => {
                (None, Piece::Thought(held + &more))
            }
            (held, piece @ Piece::Progress(_)) => {
                self.held = held;
                return vec![piece];
            }
            other => other,
        };
        let (mut text, wrap): (_, fn(String) -> Piece) = match piece {
            Piece::Text(text) => (text, Piece::Text),
            Piece::Thought(text) => (text, Piece::Thought),
            other => return released.map(|it| self.whole(it)).into_iter().chain([other]).collect(),
        };
        let rest = text.split_off(self.secrets.settled_len(&text));
        self.held = Some(rest).filter(|rest| !rest.is_empty()).map(wrap);
        let settled = Some(text).filter(|text| !text.is_empty()).map(wrap);
        released.into_iter().chain(settled).map(|it| self.whole(it)).collect()
    }

    fn whole(&self, piece: Piece) -> Piece {
        match piece {
            Piece::Text(text) => Piece::Text(self.secrets.mask(&text)),
            Piece::Thought(text) => Piece::Thought(self.secrets.mask(&text)),
            other => other,
        }
    }
}
