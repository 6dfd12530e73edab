//! What each release stored still opens. A recording is never edited.

mod machine;
mod recording;
mod stored;
