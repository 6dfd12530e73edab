//! DSH's web UI on a free loopback port.

use super::{Dsh, Running};
use crate::{tools, wait};

/// A running web UI. Dropping it kills DSH.
#[derive(Debug)]
pub struct Web {
    /// The address to open, token included.
    pub url: String,
    /// DSH itself.
    pub process: Running,
}

impl Dsh {
    /// Starts the `web` profile and waits for its address.
    #[track_caller]
    pub fn web(&self) -> Web {
        let preload = tools::asset("dsh/directory-picker.cjs");
        let mut process = self.spawn(
            self.profile_command("web", Vec::new())
                .args(["--no-open", "--port", "0"])
                .env("NODE_OPTIONS", format!("--require={preload:?}")),
        );
        let url = wait::poll(wait::PATIENCE, || {
            assert!(!process.has_exited(), "DSH exited:\n{}", process.stderr());
            let printed = process.stdout();
            let (line, _) = printed.split_once("dsh web: ")?.1.split_once('\n')?;
            line.split_whitespace().next().map(str::to_owned)
        });
        let Some(url) = url else { panic!("DSH printed no address:\n{}", process.stderr()) };
        Web { url, process }
    }
}
