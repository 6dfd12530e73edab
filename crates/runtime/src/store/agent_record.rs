//! Which session of which program holds the history of a conversation with Google's own agent.

use std::io::ErrorKind;
use std::path::PathBuf;

use agy_programs::agent::Program;
use agy_programs::agent::aside::Fill;
use dsh_turn::agent::LooseEnds;
use dsh_turn::failure::{Code, Failure};
use dsh_turn::text;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::format::Format;
use crate::context::Context;
use crate::home::{Home, file_of};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct AgentRecord {
    /// `None` until the first message is sent.
    pub(crate) current: Option<StoredSession>,
    /// Those that the person has given up, which may still be recovered by hand.
    pub(crate) former: Vec<StoredSession>,
    /// Whether the conversation shows messages that the current session does not hold.
    pub(crate) has_gap: bool,
    /// How full the context was when the latest prompt ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) fill: Option<Fill>,
    pub(crate) loose_ends: LooseEnds,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredSession {
    pub(crate) program: Program,
    pub(crate) session: String,
}

impl Format for AgentRecord {
    const VERSION: u32 = 2;

    fn upgrade(_version: u32, content: &mut Value) {
        *content = json!({"current": content.take()});
    }
}

fn file(home: &Home, conversation: &str) -> PathBuf {
    home.agent_records().join(file_of(conversation))
}

impl AgentRecord {
    /// Unlike the other formats it can't be made again, so one that can't be read is not replaced.
    pub(crate) fn of(context: &Context, conversation: &str) -> Result<Option<Self>, Failure> {
        let file = file(&context.home, conversation);
        match context.system.read(&file, 0).map(|bytes| Self::decode(&bytes)) {
            Ok(Some(record)) => Ok(Some(record)),
            Ok(None) => {
                let message = text!(
                    "{} is damaged, or comes from a later version of the plugin. Upgrade the plugin, \
                     or delete that file to go on without the agent's memory of this conversation.",
                    "{} 已损坏，或来自更高版本的插件。请升级插件，或删除该文件以继续，但智能体将不再记得这个对话。",
                    file.display()
                );
                Err(Failure::new(Code::Storage, message))
            }
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Failure::storage(error)),
        }
    }

    pub(crate) fn program(&self) -> Option<Program> {
        self.current.as_ref().map(|current| current.program)
    }

    pub(crate) fn keep(&self, context: &Context, conversation: &str) -> Result<(), Failure> {
        self.save(context, &file(&context.home, conversation)).map(drop).map_err(Failure::storage)
    }
}
