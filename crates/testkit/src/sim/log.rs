//! What the server's processes record, and the queries that tests ask of it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The wall clock in microseconds, as in log records and stamped chunks.
pub fn now_micros() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64
}

/// A snapshot of the log, from all processes of a fixture, oldest record first.
#[derive(Clone, Debug, Default)]
pub struct Log {
    /// Every record.
    pub records: Vec<Record>,
}

/// One line of the log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// When, by [`now_micros`].
    pub at_micros: u64,
    /// Which server.
    pub pid: u32,
    /// What.
    pub event: Event,
}

/// Something that happened in a server.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// The process started.
    Launch(Launch),
    /// It started a child with this pid.
    Child(u32),
    /// It left this file in its temp folder.
    Litter(PathBuf),
    /// A line came on stdin.
    Received(Received),
    /// A session was created or resumed.
    Session(SessionOpened),
    /// The model was called.
    ModelCall(ModelCall),
    /// A permission request was answered.
    Permission(Permission),
    /// An MCP request or notification with this method was sent.
    Mcp(String),
    /// A tool call ended.
    ToolResult(ToolResult),
    /// A prompt was taken for this command of the server's own.
    Command(String),
    /// The agent carried out the action with this subject.
    Acted(String),
    /// It asks permission for an action, named by its subject.
    Asked(String),
    /// A command, a subagent or a timer has come to its own end.
    Finished(String),
    /// One was ended by a cancel, or with its prompt.
    CutShort(String),
    /// This sign-in link was printed.
    Link(String),
    /// The client did something that it never should.
    Violation(Violation, String),
}

/// The start of a server process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    /// Its id.
    pub pid: u32,
    /// Its arguments.
    pub args: Vec<String>,
    /// Its working folder.
    pub cwd: PathBuf,
    /// The variables that the real server heeds. Of an API key, only the last four characters.
    pub env: BTreeMap<String, String>,
}

/// A message from the client.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Received {
    /// The line's length, without its newline.
    pub bytes: usize,
    /// The message; or the line as a string, if it was not JSON.
    pub message: Value,
    /// For a response, the method of the request that it answers.
    pub answers: Option<String>,
}

/// A `session/new` or `session/resume` that succeeded.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SessionOpened {
    /// The session's id.
    pub id: String,
    /// Whether it was resumed.
    pub resumed: bool,
}

/// One call of the model. With `log_holdings` off, `system`, `tools` and `history` are empty.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ModelCall {
    /// The session's id.
    pub session: String,
    /// The model's id, with its effort.
    pub model: String,
    /// The effort alone.
    pub effort: Option<String>,
    /// The size of all that the model holds.
    pub held_bytes: usize,
    /// What the client appended to the system prompt.
    pub system: String,
    /// The MCP tools.
    pub tools: Vec<Tool>,
    /// The conversation, with the engine's cuts applied.
    pub history: Vec<Entry>,
}

impl ModelCall {
    /// The true size of its context, in tokens.
    pub fn context(&self) -> u64 {
        super::server::context(self.held_bytes)
    }

    /// The system text and the history's texts, in order, a line apart.
    pub fn held_text(&self) -> String {
        let texts = self.history.iter().map(Entry::text);
        [self.system.as_str()].into_iter().chain(texts).collect::<Vec<_>>().join("\n")
    }
}

/// An MCP tool as the model sees it. Of a lazy one it sees only the name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    /// The published name.
    pub name: String,
    /// Its description, if eager.
    pub description: Option<String>,
    /// Its input schema, if eager.
    pub schema: Option<Value>,
}

/// One item of a conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// A prompt.
    User {
        /// Its text blocks, joined with no separator.
        text: String,
        /// Its images.
        images: Vec<Image>,
    },
    /// Text that the model streamed.
    Assistant(String),
    /// A tool call.
    Call {
        /// The tool's published name.
        tool: String,
        /// Its arguments.
        arguments: Value,
    },
    /// The outcome of the oldest call that had none.
    Result(ToolResult),
    /// What stands for the history that a compaction dropped.
    Summary(String),
}

impl Entry {
    /// Its text; for a call, the tool's name.
    pub fn text(&self) -> &str {
        match self {
            Self::User { text, .. } | Self::Assistant(text) | Self::Summary(text) => text,
            Self::Call { tool, .. } => tool,
            Self::Result(result) => &result.text,
        }
    }
}

/// The outcome of a tool call as the model reads it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    /// The tool's published name.
    pub tool: String,
    /// The text, after any spill or cut, and with the engine's prefix on an error.
    pub text: String,
    /// Whether the call failed.
    pub is_error: bool,
    /// Its images.
    pub images: Vec<Image>,
}

/// An image block.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    /// Its media type.
    pub mime_type: String,
    /// Its bytes, in base64.
    pub data: String,
}

/// A permission request and its answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Permission {
    /// The tool's name, or the question.
    pub subject: String,
    /// The chosen option's id, `cancelled`, or `error`.
    pub outcome: String,
    /// Whether the chosen option allows.
    pub granted: bool,
}

/// Something that the real server lets pass, to the user's harm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Violation {
    /// A prompt or a resume came while the session was in a turn.
    BusySession,
    /// Two processes wrote to one session.
    SharedSession,
    /// A mode other than `default` was set.
    UnsafeMode,
    /// A permission was granted for good.
    AllowAlways,
    /// A built-in tool or a question was granted.
    ForeignGrant,
    /// A session was opened without `enabledTools: []` under both keys, or with more than the search.
    MissingToolFilter,
    /// A session with the agent's own tools got a system prompt or an MCP server.
    DressedAgent,
    /// The user's CLI was told to sign in or out, or was free to update itself.
    CliTouched,
    /// A session's `cwd` was not an empty folder.
    WorkspaceNotEmpty,
    /// `GEMINI_HOME` was unset, so the real server would use the user's own.
    SharedHome,
    /// A prompt lost its tail.
    MessageCut,
    /// A prompt held the tag that closes the engine's wrapper.
    WrapperClosed,
    /// A tool result was cut, or replaced by a path.
    ResultLost,
    /// A tool was published under a name that the engine mishandles.
    BadToolName,
    /// No `BROWSER` command succeeded, so the user's own browser would have opened.
    RealBrowser,
    /// The client or the script asked for something that is not simulated.
    NotSimulated,
}

macro_rules! queries {
    ($($(#[$doc:meta])* $name:ident: $variant:ident($item:ty);)*) => {$(
        $(#[$doc])*
        pub fn $name(&self) -> Vec<$item> {
            let pick = |record: &Record| match &record.event {
                Event::$variant(item) => Some(item.clone()),
                _ => None,
            };
            self.records.iter().filter_map(pick).collect()
        }
    )*};
}

impl Log {
    queries! {
        /// Every start of a server.
        launches: Launch(Launch);
        /// The pids of the servers' children.
        children: Child(u32);
        /// The files left in temp folders.
        litter: Litter(PathBuf);
        /// Every message from the client.
        received: Received(Received);
        /// Every session created or resumed.
        sessions: Session(SessionOpened);
        /// Every call of the model.
        model_calls: ModelCall(ModelCall);
        /// Every permission request that was answered.
        permissions: Permission(Permission);
        /// The method of every MCP message sent.
        mcp_methods: Mcp(String);
        /// The outcome of every tool call, if `log_holdings` is on.
        tool_results: ToolResult(ToolResult);
        /// Every prompt that was taken for a command, such as `/logout`.
        commands: Command(String);
        /// The subject of every action that the agent carried out.
        acted: Acted(String);
        /// The subject of every action that it asked permission for, answered or not.
        asked: Asked(String);
        /// Every sign-in link.
        links: Link(String);
    }

    /// How many sessions were created.
    pub fn sessions_opened(&self) -> usize {
        self.sessions().iter().filter(|session| !session.resumed).count()
    }

    /// How many sessions were resumed.
    pub fn sessions_resumed(&self) -> usize {
        self.sessions().iter().filter(|session| session.resumed).count()
    }

    /// How many `tools/call` requests were sent.
    pub fn calls_sent(&self) -> usize {
        self.mcp_methods().iter().filter(|method| *method == "tools/call").count()
    }

    /// The client's requests or notifications with this method.
    pub fn messages(&self, method: &str) -> Vec<Received> {
        let mut all = self.received();
        all.retain(|received| received.message["method"] == method);
        all
    }

    /// The text of every prompt, as it crossed the wire.
    pub fn prompts(&self) -> Vec<String> {
        let text = |received: &Received| {
            let blocks = received.message["params"]["prompt"].as_array().into_iter().flatten();
            blocks.filter_map(|block| block["text"].as_str()).collect()
        };
        self.messages("session/prompt").iter().map(text).collect()
    }

    /// Every violation, with its particulars.
    pub fn violations(&self) -> Vec<(Violation, String)> {
        let pick = |record: &Record| match &record.event {
            Event::Violation(kind, detail) => Some((*kind, detail.clone())),
            _ => None,
        };
        self.records.iter().filter_map(pick).collect()
    }
}
