//! What of the user's own set-up goes along into agent mode: DSH's MCP servers and skills, and the
//! terminal's conversations.

use std::collections::BTreeSet;
use std::path::PathBuf;

use agy_runtime::agents::{McpRow, MenuEntry, set_mcp_rows};
use dsh_turn::failure::Failure;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Sidecar;
use crate::host::mask::Mask;
use crate::host::seed;

#[derive(Deserialize)]
#[serde(tag = "action", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum SetupCall {
    /// What DSH has now. Answered by the conversation's `/` menu.
    Describe {
        session_id: String,
        cwd: PathBuf,
        #[serde(default)]
        servers: Vec<McpRow>,
        #[serde(default)]
        skills: Vec<MenuEntry>,
        /// The names of DSH's own commands.
        #[serde(default)]
        taken: BTreeSet<String>,
    },
    ListTerminal {
        cwd: PathBuf,
    },
    /// Answered by the events of a new conversation.
    ReadTerminal {
        cwd: PathBuf,
        session: String,
        provider: String,
        #[serde(default)]
        is_chinese: bool,
    },
    /// DSH has made that conversation.
    AdoptTerminal {
        session_id: String,
        session: String,
    },
}

impl Sidecar {
    pub(super) async fn serve_setup(self, call: SetupCall) -> Result<Value, Failure> {
        let (agents, context) = (&self.adapter.agents, &self.adapter.context);
        Ok(match call {
            SetupCall::Describe { session_id, cwd, servers, skills, taken } => {
                set_mcp_rows(context, servers);
                json!({"menu": agents.menu(session_id, cwd, skills, taken).await})
            }
            SetupCall::ListTerminal { cwd } => {
                json!({"conversations": agents.terminal_conversations(cwd).await?})
            }
            SetupCall::ReadTerminal { cwd, session, provider, is_chinese } => {
                let turns = agents.read_terminal_conversation(cwd, session).await?;
                let events = seed::events(turns, &provider, is_chinese);
                json!({"events": Mask::new(context.secrets().await).json(events.into())})
            }
            SetupCall::AdoptTerminal { session_id, session } => {
                agents.adopt(&session_id, session).await.map(|()| json!({}))?
            }
        })
    }
}
