//! The installer against mirrors, proxies and disks that the tests set up.

mod archives;
mod cache;
mod child;
mod downloads;
mod mirror;
mod names;
mod processes;
mod proxies;
mod support;
