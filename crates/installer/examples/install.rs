//! Installs the pinned server for this machine, and prints its path.
//!
//! ```text
//! cargo run --example install -- <cache folder> [mirror URL or local zip] [SHA-256]
//! ```

use std::env;
use std::process::ExitCode;

use agy_installer::{Archive, DEFAULT_VERSION, Error, Installation, Installer, Progress, Target};

fn main() -> ExitCode {
    let mut args = env::args().skip(1);
    let Some(cache) = args.next() else {
        eprintln!("usage: install <cache folder> [mirror URL or local zip] [SHA-256]");
        return ExitCode::from(2);
    };
    match install(&cache, args.next(), args.next()) {
        Ok(installation) => {
            println!("{}", installation.server.display());
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error}\nhint: {}", error.hint());
            ExitCode::FAILURE
        }
    }
}

fn install(
    cache: &str,
    url: Option<String>,
    sha256: Option<String>,
) -> Result<Installation, Error> {
    let mut archive = Archive::pinned(DEFAULT_VERSION, Target::current()?)?;
    if let Some(url) = url {
        archive = archive.with_url(&url)?;
    }
    if let Some(sha256) = sha256 {
        archive = archive.with_sha256(&sha256)?;
    }
    let mut shown = String::new();
    Installer::new(cache).install(&archive, |progress| {
        let line = describe(progress);
        if line != shown {
            eprintln!("{line}");
            shown = line;
        }
    })
}

/// In steps of a tenth, so that few lines differ.
fn describe(progress: Progress) -> String {
    let percent = |done: u64, total: u64| done * 10 / total.max(1) * 10;
    match progress {
        Progress::Downloading { done, total: Some(total), .. } => {
            format!("Downloading: {}%", percent(done, total))
        }
        Progress::Downloading { .. } => "Downloading".to_owned(),
        Progress::Unpacking { done, total, .. } => format!("Unpacking: {}%", percent(done, total)),
        _ => "Waiting for another installer".to_owned(),
    }
}
