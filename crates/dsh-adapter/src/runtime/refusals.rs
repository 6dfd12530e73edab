//! The images that Google refused. They stay in DSH's history, where they would fail every later
//! turn and compaction of their conversation, also after a restart.

use std::collections::HashSet;
use std::io;

use serde::{Deserialize, Serialize};

use crate::home::{self, Home};

/// An older refusal that is forgotten costs its conversation one more failed turn.
const MAX_KEPT: usize = 500;

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    /// Newest first.
    refusals: Vec<Refusal>,
}

#[derive(Serialize, Deserialize)]
struct Refusal {
    conversation: String,
    image: String,
}

pub(super) fn recall(home: &Home, conversation: &str) -> HashSet<String> {
    let ours = load(home).filter(|refusal| refusal.conversation == conversation);
    ours.map(|refusal| refusal.image).collect()
}

pub(super) fn record(home: &Home, conversation: &str, images: Vec<String>) -> io::Result<()> {
    let new =
        images.into_iter().map(|image| Refusal { conversation: conversation.to_owned(), image });
    let refusals = new.chain(load(home)).take(MAX_KEPT).collect();
    home::store(&home.refused_images(), &Stored { refusals })
}

fn load(home: &Home) -> impl Iterator<Item = Refusal> {
    home::load::<Stored>(&home.refused_images()).unwrap_or_default().refusals.into_iter()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_opens_and_the_oldest_refusals_make_room() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path()).unwrap();
        let stored = br#"{"version": 1, "refusals": [{"conversation": "old", "image": "a"}]}"#;
        home::replace(&home.refused_images(), stored).unwrap();

        record(&home, "new", (1..MAX_KEPT).map(|n| n.to_string()).collect()).unwrap();
        assert_eq!(recall(&home, "old"), HashSet::from(["a".to_owned()]));
        record(&home, "new", vec!["last".to_owned()]).unwrap();
        assert_eq!((recall(&home, "old").len(), recall(&home, "new").len()), (0, MAX_KEPT));
    }
}
