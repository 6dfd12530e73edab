//! From a bare machine to a signed-in answer, and all that can go wrong on the way.

mod account;
mod command_line;
mod doctor;
mod download;
mod in_dsh;
mod keys;
mod launch;
mod machine;
mod network;
#[cfg(unix)]
mod page;
mod page_lines;
mod page_property;
mod project;
mod sign_in;
mod state;
#[cfg(unix)]
mod terminal;
mod typed_settings;
#[cfg(unix)]
mod unix;
mod warming;
