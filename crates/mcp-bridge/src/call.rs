use std::fmt;
use std::sync::Weak;

use serde_json::{Map, Value};

use crate::call_id::CallId;
use crate::state::Shared;
use crate::tool::{Content, ToolResult};

/// A parked `tools/call`. The client waits until it is answered; dropping it answers with an error.
///
/// Nothing has checked that the tool is listed, or that the arguments fit its schema.
pub struct Call {
    pub(crate) id: CallId,
    pub(crate) name: String,
    pub(crate) arguments: Map<String, Value>,
    pub(crate) endpoint: Weak<Shared>,
}

impl Call {
    /// What [`Event::Abandoned`](crate::Event::Abandoned) will name this call by.
    pub fn id(&self) -> CallId {
        self.id
    }

    /// The tool that the client asked for.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The arguments: empty if the client sent none, and decoded if it sent an object in a string.
    pub fn arguments(&self) -> &Map<String, Value> {
        &self.arguments
    }

    /// Answers the call. After `Ok`, no [`Event::Abandoned`](crate::Event::Abandoned) names it.
    ///
    /// # Errors
    /// The client is known to have given the call up, or the endpoint was dropped. MCP has no
    /// acknowledgement, so a client that leaves at this very moment goes unnoticed.
    pub fn respond(self, result: ToolResult) -> Result<(), Abandoned> {
        self.answer(result)
    }

    fn answer(&self, result: ToolResult) -> Result<(), Abandoned> {
        let endpoint = self.endpoint.upgrade().ok_or(Abandoned)?;
        let delivered = endpoint.lock().answer(self.id, result);
        if delivered { Ok(()) } else { Err(Abandoned) }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let notice = Content::text("The server dropped this call without answering it.");
        // Fails, harmlessly, if the call is already answered or abandoned.
        let _ = self.answer(ToolResult::error(vec![notice]));
    }
}

// Arguments stay out of logs: they hold whatever the model has read.
impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call")
            .field("id", &self.id)
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}

/// The client no longer waits for the call, so the result was not delivered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the client no longer waits for this tool call")]
pub struct Abandoned;
