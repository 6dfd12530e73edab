//! What each release stored still opens. A recording is never edited.

mod machine;
mod migration;
mod recording;
mod stored;
