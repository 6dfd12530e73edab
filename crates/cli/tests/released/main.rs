//! What releases have promised to users and their scripts. Add to it, but change nothing.

mod codes;
mod commands;
mod machine;
mod recording;
mod reports;
mod settings;
mod stored;
