//! Downloads one version's archives for all targets, and fails if any differs from its pin.
//!
//! ```text
//! cargo run --example check_pins -- [version] [URL of a folder that mirrors the archives]
//! ```

use std::env;
use std::error::Error;
use std::process::ExitCode;

use agy_installer::{Archive, DEFAULT_VERSION, Installer, Target};

fn main() -> ExitCode {
    let mut args = env::args().skip(1);
    let version = args.next().unwrap_or_else(|| DEFAULT_VERSION.to_owned());
    let mirror = args.next();
    let mut status = ExitCode::SUCCESS;
    for &target in Target::ALL {
        match check(&version, target, mirror.as_deref()) {
            Ok(()) => println!("{target}: as pinned"),
            Err(error) => {
                println!("{target}: {error}");
                status = ExitCode::FAILURE;
            }
        }
    }
    status
}

/// An install holds the zip to its size and hash, and both programs to their sizes.
fn check(version: &str, target: Target, mirror: Option<&str>) -> Result<(), Box<dyn Error>> {
    let mut archive = Archive::pinned(version, target)?;
    if let Some(mirror) = mirror {
        let name = archive.url().rsplit('/').next().unwrap_or_default();
        let url = format!("{}/{name}", mirror.trim_end_matches('/'));
        archive = archive.with_url(&url)?;
    }
    let cache = tempfile::tempdir()?;
    Installer::new(cache.path()).install(&archive, |_| {})?;
    Ok(())
}
