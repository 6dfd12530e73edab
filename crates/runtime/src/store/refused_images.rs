//! The images that Google refused. They stay in DSH's history, where they would fail every later
//! turn and compaction of their conversation, also after a restart.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::format::Format;
use crate::context::Context;

/// An older one that is forgotten costs its conversation one more failed turn.
const MAX_KEPT: usize = 500;

#[derive(Default, Serialize, Deserialize)]
struct RefusedImages {
    /// Newest first.
    refusals: Vec<RefusedImage>,
}

#[derive(Serialize, Deserialize)]
struct RefusedImage {
    conversation: String,
    image: String,
}

impl Format for RefusedImages {
    const VERSION: u32 = 1;
}

pub(crate) fn of(context: &Context, conversation: &str) -> HashSet<String> {
    let ours = load(context).filter(|refused| refused.conversation == conversation);
    ours.map(|refused| refused.image).collect()
}

/// If this fails, the next turn is refused too, and tries again.
pub(crate) fn add(context: &Context, conversation: &str, images: Vec<String>) {
    let refused = |image| RefusedImage { conversation: conversation.to_owned(), image };
    let refusals = images.into_iter().map(refused).chain(load(context)).take(MAX_KEPT).collect();
    let _ = RefusedImages { refusals }.save(context, &context.home.refused_images());
}

fn load(context: &Context) -> impl Iterator<Item = RefusedImage> + use<> {
    let stored = RefusedImages::load(context, &context.home.refused_images());
    stored.unwrap_or_default().refusals.into_iter()
}
