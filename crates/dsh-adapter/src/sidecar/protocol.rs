//! The wire between the shim, with its page, and the sidecar. It is JSON-RPC: a variant is a method,
//! and its fields are the parameters. Both ends ship in one tarball, so it has no versions.
//!
//! What the runtime itself asks of the shim is in `host.rs`.

use std::path::PathBuf;

use agy_programs::agent::Program;
use agy_programs::agent::aside::Fill;
use dsh_turn::Text;
use dsh_turn::agent::{Answer, Grant, Source};
use dsh_turn::conversation::GenerationId;
use dsh_turn::failure::Failure;
use dsh_turn::progress::Progress;
use duplex_rpc::ErrorObject;
use serde::de::value::{MapAccessDeserializer, MapDeserializer};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::adapter::Saved;
use crate::adapter::jobs::Task;
use crate::adapter::overview::Overview;
use crate::adapter::sandbox::Confinement;
use crate::host::card::{Ask, ShownGrant};
use crate::host::chunk::Chunk;
use crate::host::request::WireRequest;
use crate::host::step::WireStep;

/// What the shim asks, and waits for.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum Call {
    /// The first message. Answered by [`Configured`].
    Initialize(Greeting),
    /// The row has changed, or a page has appeared. Answered by [`Configured`].
    Configure(Configuration),
    /// Answered at once. The answer follows as [`Update::Chunk`]s, the last of which is a finish.
    Generate {
        generation: GenerationId,
        request: Box<WireRequest>,
        /// Whether a page can put the account question, so that the turn may wait for it.
        #[serde(default)]
        may_wait: bool,
    },
    /// The same in agent mode.
    Step {
        generation: GenerationId,
        step: WireStep,
    },
    /// Answered by a card's [result](crate::host::card::result), perhaps after an [`Update::Ask`].
    Card {
        session_id: String,
        card: String,
        #[serde(default)]
        is_chinese: bool,
    },
    /// With `webSearch` off it finds nothing, and the shim hands the search back to DSH.
    Search {
        generation: GenerationId,
        queries: Vec<String>,
        max_results: Option<usize>,
    },
    /// What follows `/antigravity`. Answered by [`CommandResult`].
    Command {
        input: String,
        /// Where it was typed, if a page draws that conversation.
        place: Option<Place>,
    },
    Setup(super::setup::SetupCall),
    /// Answered by [`PageReply`].
    Page(Intent),
    ListModels {
        #[serde(default)]
        is_chinese: bool,
    },
    ResolveModel {
        model: String,
        #[serde(default)]
        is_chinese: bool,
    },
}

/// What the shim tells.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum Notice {
    /// Stops a generation, the tool run that it asked for, or a search.
    Abort { generation: GenerationId },
    /// DSH has disposed of a conversation.
    Close { session_id: String },
    /// The user types in a conversation.
    Wake {
        session_id: String,
        #[serde(default)]
        replay_state: Value,
        system: Option<String>,
    },
    /// The same in agent mode.
    WakeAgent { session_id: String, cwd: PathBuf },
    /// What the person said to an [`Update::Ask`].
    Answer { session_id: String, card: String, answer: Answer },
    /// DSH has ended a turn in agent mode, for whatever reason.
    EndTurn {
        session_id: String,
        #[serde(default)]
        is_completed: bool,
    },
    /// A message waits in DSH for the next step of the running turn.
    Steered { session_id: String, id: String, source: Source },
    /// A waiting message has been taken back.
    Withdrawn { session_id: String, id: String },
    /// The person has pressed the Stop of a command's job.
    StopJob { job: u64 },
    /// One of DSH's credentials has changed.
    CredentialChanged { name: String },
}

/// What the sidecar tells.
#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub(super) enum Update<'a> {
    Chunk {
        generation: GenerationId,
        chunk: &'a Chunk,
    },
    Progress {
        generation: GenerationId,
        /// `None` once the model has the request.
        progress: Option<&'a Progress>,
        /// The line with the link, for a host whose page does not draw it.
        sign_in: Option<String>,
    },
    Ask {
        card: &'a str,
        ask: Ask,
    },
    /// The sign-in that a command began has ended.
    LoginEnded(CommandResult),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Greeting {
    #[serde(flatten)]
    pub(super) configuration: Configuration,
    /// Whether more may follow the first conversation.
    pub(super) host_stays_up: bool,
    /// Whether we are DSH's default provider, if the shim can tell yet.
    pub(super) is_chosen: Option<bool>,
    #[serde(default)]
    pub(super) host_version: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Configuration {
    /// The row's `config`, as the user wrote it.
    pub(super) settings: Value,
    /// Whether no person would see a sign-in link.
    #[serde(default)]
    pub(super) is_unattended: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Place {
    pub(super) session_id: String,
    /// Until its first turn, a conversation shows the start page and no command's result.
    pub(super) is_blank: bool,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Configured {
    pub(super) warnings: Vec<String>,
    /// If so, new conversations begin in agent mode.
    pub(super) allows_only_the_agent: bool,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum CommandResult {
    Success {
        text: Text,
        /// The line with the link, if the command goes on until the user has followed it.
        #[serde(skip_serializing_if = "Option::is_none")]
        sign_in: Option<String>,
    },
    Error {
        text: Text,
    },
}

/// What the page asks for.
#[derive(Deserialize)]
#[serde(tag = "intent", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum Intent {
    State,
    Start {
        task: Task,
    },
    Cancel {
        task: Task,
    },
    /// Closes the panel above the composer.
    Dismiss {
        session_id: String,
    },
    CompleteLogin {
        address: String,
    },
    Save {
        fields: Map<String, Value>,
    },
    TestProxy {
        proxy: String,
    },
    Report,
    /// Whether the agent's commands are confined.
    Confinement,
    /// The approvals that a conversation remembers.
    Grants {
        session_id: String,
    },
    Remember {
        session_id: String,
        grant: Grant,
    },
    Withdraw {
        session_id: String,
        grant: Grant,
    },
    /// Which program the agent of a conversation runs on, and what the person should know of it.
    Program {
        session_id: String,
        #[serde(default)]
        is_branch: bool,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum PageReply {
    State(Box<Overview>),
    Saved(Saved),
    Reach { found: Text },
    Report { report: String },
    Program { program: Program, notes: Vec<Text>, fill: Option<Fill> },
    Confinement(Confinement),
    Grants { grants: Vec<ShownGrant> },
    Done {},
}

/// The reply to a call whose work has failed.
#[derive(Serialize)]
pub(super) struct Failed {
    pub(super) failure: Failure,
}

impl Update<'_> {
    pub(super) fn method(&self) -> &'static str {
        match self {
            Self::Chunk { .. } => "chunk",
            Self::Progress { .. } => "progress",
            Self::Ask { .. } => "ask",
            Self::LoginEnded(_) => "loginEnded",
        }
    }
}

/// Reads a [`Call`] or a [`Notice`].
pub(super) fn decode<'a, T: Deserialize<'a>>(
    method: &'a str,
    params: &'a RawValue,
) -> Result<T, ErrorObject> {
    let variant = MapDeserializer::<_, serde_json::Error>::new([(method, params)].into_iter());
    T::deserialize(MapAccessDeserializer::new(variant))
        .map_err(|error| ErrorObject::invalid_params(error.to_string()))
}
