//! Plays recordings of Google's server through the sidecar. Run it with `cargo xtask replay`.

use std::{io, path::PathBuf};

use clap::Parser;

#[derive(Parser)]
struct Args {
    /// The built dsh-antigravity-acp
    binary: PathBuf,
    /// A recording, or a folder of them
    recordings: PathBuf,
}

fn main() -> anyhow::Result<()> {
    let Args { binary, recordings } = Args::parse();
    testkit::replay::run(&binary, &recordings, &mut io::stdout())
}
