//! What every task may read: the settings, the folders, the line to DSH, and figures for `status`.

use std::time::Duration;

use deferred_mcp::Bridge;
use duplex_rpc::Peer;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{OnceCell, watch};

use crate::conversation::Step;
use crate::env::inherited;
use crate::failure::{Code, Failure};
use crate::google::dialect::MCP_SERVER;
use crate::home::Home;
use crate::recording::Recording;
use crate::settings::{Settings, ToolPolicy};

#[derive(Debug)]
pub(crate) struct Context {
    pub(crate) settings: Settings,
    pub(crate) home: Home,
    pub(crate) observed: watch::Sender<Observed>,
    /// The shim, unless we run from the command line.
    host: Option<Peer>,
    bridge: OnceCell<Bridge>,
    pub(crate) recording: Option<Recording>,
}

/// The latest that was seen. No decision about a conversation depends on it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Observed {
    pub(crate) server_version: Option<String>,
    pub(crate) plan: Option<String>,
    pub(crate) sign_in_link: Option<String>,
    pub(crate) last_answer: Option<Timing>,
    /// The `usage` of the last prompt, which sums all its model calls.
    pub(crate) last_usage: Option<Value>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Timing {
    pub(crate) step: Option<Step>,
    pub(crate) sent: Option<Duration>,
    pub(crate) first_text: Option<Duration>,
    pub(crate) total: Duration,
}

impl Context {
    pub(crate) fn new(settings: Settings, home: Home, host: Option<Peer>) -> Self {
        Self {
            settings,
            home,
            observed: watch::Sender::default(),
            host,
            bridge: OnceCell::new(),
            recording: None,
        }
    }

    /// For a second adapter, whose sessions keep their history and have tools whatever is set.
    pub(crate) fn recorded(&self, recording: Recording) -> Self {
        let mut settings = self.settings.clone();
        (settings.reuse_sessions, settings.tool_policy) = (true, ToolPolicy::Bridge);
        let context = Self::new(settings, self.home.clone(), self.host.clone());
        Self { recording: Some(recording), ..context }
    }

    pub(crate) async fn bridge(&self) -> Result<&Bridge, Failure> {
        self.bridge.get_or_try_init(|| Bridge::bind(MCP_SERVER, crate::VERSION)).await.map_err(
            |error| {
                let message = format!(
                    "DSH's tools cannot be served on 127.0.0.1: {error}. Let this \
                program listen on loopback."
                );
                Failure::new(Code::McpUnsupported, message)
            },
        )
    }

    /// `None` if there is no DSH to ask, or it has no answer.
    pub(crate) async fn ask_host<T: DeserializeOwned>(
        &self,
        method: &str,
        params: Value,
    ) -> Option<T> {
        let request = self.host.as_ref()?.request::<Option<T>>(method, &params);
        tokio::time::timeout(self.settings.request_timeout, request).await.ok()?.ok()?
    }

    pub(crate) async fn tell_host(&self, method: &str, params: Value) {
        if let Some(host) = &self.host {
            // A host that has gone is noticed where its input ends.
            let _ = host.notify(method, &params).await;
        }
    }

    /// The key that the `auth` setting asks for, if it asks for one.
    pub(crate) async fn api_key(&self) -> Option<String> {
        let name = self.settings.auth.key_variable()?;
        // DSH too prefers a stored credential to the environment.
        let stored = self.ask_host::<String>("credential", json!({"name": name})).await;
        stored
            .map(|key| key.trim().to_owned())
            .filter(|key| !key.is_empty())
            .or_else(|| inherited(name))
    }
}
