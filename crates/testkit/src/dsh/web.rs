//! DSH's web UI on a free loopback port.

use std::path::PathBuf;

use serde_json::json;

use super::{Dsh, Running};
use crate::{tools, wait};

/// A running web UI. Dropping it kills DSH.
#[derive(Debug)]
pub struct Web {
    /// The address to open, token included.
    pub url: String,
    /// The workspace that the UI opens when DSH's home has no earlier conversation.
    pub workspace: PathBuf,
    /// DSH itself.
    pub process: Running,
}

impl Dsh {
    /// Starts the `web` profile and waits for its address.
    #[track_caller]
    pub fn web(&self) -> Web {
        let preload = tools::asset("dsh/directory-picker.cjs");
        let documents = self.workspace();
        let row =
            json!({"id": "workspace-controller", "config": {"documentsDirectory": documents}});
        let mut process = self.spawn(
            self.profile_command("web", vec![row])
                .args(["--no-open", "--port", "0"])
                .env("NODE_OPTIONS", format!("--require={preload:?}")),
        );
        let url = wait::poll(wait::patience(), || {
            assert!(!process.has_exited(), "DSH exited:\n{}", process.stderr());
            let printed = process.stdout();
            let (line, _) = printed.split_once("dsh web: ")?.1.split_once('\n')?;
            line.split_whitespace().next().map(str::to_owned)
        });
        let Some(url) = url else { panic!("DSH printed no address:\n{}", process.stderr()) };
        Web { url, workspace: documents.join("deepseek-harness/default-workspace"), process }
    }
}
