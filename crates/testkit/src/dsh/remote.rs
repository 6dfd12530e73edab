//! What the `sdk` protocol lacks, through the plugin `dsh/remote-control.mjs`.

use serde_json::{Value, json};

use super::{Conversation, PROVIDER, Sdk, sdk::next_number, write_whole};
use crate::{
    json::{items, string},
    wait_for,
};

impl Sdk {
    /// Whether DSH's own check lets a plugin with this `package.json` run on a release.
    pub fn admits(&self, manifest: &Value, version: &str) -> bool {
        self.remote("admits", None, json!({"manifest": manifest, "version": version})) == true
    }

    /// Imports a conversation from the terminal as the web UI does. Returns the milliseconds.
    #[track_caller]
    pub fn import_timed(&self, project: &std::path::Path, session: &str) -> f64 {
        let wish = json!({"cwd": project, "session": session});
        self.remote("importTimed", None, wish).as_f64().expect("a time")
    }

    #[track_caller]
    pub(super) fn remote(&self, action: &str, session: Option<&str>, argument: Value) -> Value {
        let stem = self.remote_folder.join(next_number().to_string());
        let request = json!({"action": action, "session": session, "argument": argument});
        write_whole(&stem.with_extension("request"), request.to_string().as_bytes());
        let reply = self.wait_for(action, |_| fs_err::read(stem.with_extension("reply")).ok());
        let mut reply: Value = serde_json::from_slice(&reply).unwrap();
        assert!(reply["error"].is_null(), "{action} failed: {reply}");
        reply["result"].take()
    }
}

/// A session exists only from its first prompt on, so these must follow one.
impl Conversation<'_> {
    /// The messages that DSH would send to a model now.
    pub fn history(&self) -> Vec<Value> {
        items(&self.remote("history", Value::Null)).to_vec()
    }

    /// All the answer text that DSH has received in this session, finished or not.
    pub fn streamed(&self) -> String {
        string(&self.remote("streamed", Value::Null)).to_owned()
    }

    /// Waits until DSH has received `text` as part of an answer, finished or not.
    pub fn wait_for_streamed(&self, text: &str) {
        wait_for(text, || self.streamed().contains(text).then_some(()));
    }

    /// Runs a slash command, such as `/compact`, and asserts that it succeeds.
    #[track_caller]
    pub fn command(&self, line: &str) {
        let result = self.remote("command", line.into());
        assert!(result["kind"] == "success", "{line} failed: {result}");
    }

    /// Does what the web UI's mode menu does, in a profile that has one. It needs no prompt before it.
    pub fn enter_agent_mode(&self) {
        self.sdk.request("session/working-directory/get", json!({"sessionId": self.id()}));
        self.remote("enterAgentMode", Value::Null);
    }

    /// Sends a message as the web UI does. Returns the milliseconds to its first text, and to its end.
    #[track_caller]
    pub fn type_timed(&self, text: &str) -> [f64; 2] {
        serde_json::from_value(self.remote("typeTimed", text.into())).expect("an answer")
    }

    /// Sends a message as the web UI does, and does not wait.
    pub fn type_only(&self, text: &str) {
        self.remote("typeOnly", text.into());
    }

    /// Steers the running turn, and waits for its end. Returns when it steered, in milliseconds since 1970.
    pub fn steer_and_wait(&self, text: &str) -> f64 {
        self.remote("steer", text.into()).as_f64().expect("a time")
    }

    /// From now on a person allows all that is asked, and watches the jobs.
    pub fn attend(&self) {
        self.remote("attend", Value::Null);
    }

    /// That person's count of `approvals`, and their `jobOutput` as pieces with `time` and `text`.
    pub fn attended(&self) -> Value {
        self.remote("attended", Value::Null)
    }

    /// Presses the Stop of each job.
    pub fn stop_jobs(&self) {
        self.remote("stopJobs", Value::Null);
    }

    /// Does what the web UI's model picker does.
    pub fn select(&self, model: &str, effort: &str) {
        let choice = json!({"provider": PROVIDER, "model": model, "reasoningEffort": effort});
        self.remote("select", choice);
    }

    pub(super) fn remote(&self, action: &str, argument: Value) -> Value {
        self.sdk.remote(action, Some(self.id()), argument)
    }
}
