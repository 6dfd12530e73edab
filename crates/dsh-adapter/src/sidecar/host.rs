//! What the runtime asks of DSH, as calls to the shim.

use std::path::Path;

use agy_runtime::host::{Confined, Host, HostReport, JobEvent};
use agy_runtime::system::Later;
use dsh_turn::agent::{Access, SandboxMode};
use dsh_turn::history::Image;
use duplex_rpc::Peer;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

#[derive(Debug)]
pub(super) struct Shim(pub(super) Peer);

impl Shim {
    fn ask<T: DeserializeOwned + Send + 'static>(
        &self,
        method: &'static str,
        params: Value,
    ) -> Later<Option<T>> {
        let peer = self.0.clone();
        Box::pin(async move { peer.request::<Option<T>>(method, &params).await.ok()? })
    }

    /// A shim that has gone is noticed where its input ends.
    fn tell(&self, method: &'static str, params: Value) -> Later<()> {
        let peer = self.0.clone();
        Box::pin(async move { drop(peer.notify(method, &params).await) })
    }
}

impl Host for Shim {
    fn is_present(&self) -> bool {
        true
    }

    fn describe(&self) -> Later<Option<HostReport>> {
        self.ask("describeHost", json!({}))
    }

    fn credential(&self, name: &str) -> Later<Option<String>> {
        self.ask("credential", json!({"name": name}))
    }

    fn read_image(&self, image: &Image) -> Later<Option<String>> {
        self.ask("readImage", json!({"attachment": image.0}))
    }

    fn access_mode(&self, conversation: &str) -> Later<Option<Access>> {
        self.ask("accessMode", json!({"sessionId": conversation}))
    }

    fn confine(&self, mode: SandboxMode, project: &Path) -> Later<Option<Confined>> {
        self.ask("confine", json!({"mode": mode, "project": project.to_string_lossy()}))
    }

    fn show_job(&self, conversation: &str, job: u64, event: JobEvent) -> Later<()> {
        self.tell("job", json!({"sessionId": conversation, "job": job, "event": event}))
    }

    fn note_commands_changed(&self, conversation: &str) -> Later<()> {
        self.tell("commandsChanged", json!({"sessionId": conversation}))
    }

    fn offer_title(&self, conversation: &str, title: &str) -> Later<()> {
        self.tell("title", json!({"sessionId": conversation, "title": title}))
    }

    fn note_models_changed(&self) -> Later<()> {
        self.tell("modelsChanged", json!({}))
    }

    fn open_turn(&self, conversation: &str) -> Later<()> {
        self.tell("openTurn", json!({"sessionId": conversation}))
    }
}
