//! The envelope of everything that we store.

use std::borrow::Cow;
use std::io;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::context::Context;

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

/// See `docs/stored-formats.md` before changing one.
pub trait Format: Serialize + DeserializeOwned {
    const VERSION: u32;

    /// Turns the content of `version` into that of the next.
    fn upgrade(_version: u32, _content: &mut Value) {}

    /// What a later release stored reads as absent: all of it can be made again.
    fn decode(bytes: &[u8]) -> Option<Self> {
        let Envelope { version, mut content } = serde_json::from_slice(&as_utf8(bytes)).ok()?;
        (1..=Self::VERSION).contains(&version).then_some(())?;
        (version..Self::VERSION).for_each(|version| Self::upgrade(version, &mut content));
        serde_json::from_value(content).ok()
    }

    fn encode(&self) -> io::Result<Vec<u8>> {
        Ok(serde_json::to_vec(&Envelope { version: Self::VERSION, content: self })?)
    }

    fn load(context: &Context, file: &Path) -> Option<Self> {
        Self::decode(&context.system.read(file, 0).ok()?)
    }

    /// Returns whether the file held something else.
    fn save(&self, context: &Context, file: &Path) -> io::Result<bool> {
        let bytes = self.encode()?;
        if context.system.read(file, 0).is_ok_and(|stored| stored == bytes) {
            return Ok(false);
        }
        context.system.replace(file, &bytes).map(|()| true)
    }

    /// Changes a file that several tasks write. It is only what we have observed, so nothing fails
    /// if it can't be saved.
    fn amend<R>(context: &Context, file: &Path, change: impl FnOnce(&mut Self) -> R) -> R
    where
        Self: Default + Clone + PartialEq,
    {
        context.state.amending.read(|()| {
            let before = Self::load(context, file).unwrap_or_default();
            let mut content = before.clone();
            let outcome = change(&mut content);
            if content != before {
                let _ = content.encode().and_then(|bytes| context.system.replace(file, &bytes));
            }
            outcome
        })
    }
}

/// Editors on Windows add a byte order mark, and its PowerShell writes UTF-16.
pub(super) fn as_utf8(bytes: &[u8]) -> Cow<'_, [u8]> {
    match bytes {
        [0xEF, 0xBB, 0xBF, rest @ ..] => rest.into(),
        [0xFF, 0xFE, rest @ ..] => {
            let units: Vec<_> =
                rest.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect();
            String::from_utf16_lossy(&units).into_bytes().into()
        }
        _ => bytes.into(),
    }
}
