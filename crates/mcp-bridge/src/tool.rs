//! Tools and their results, wrapped so that rmcp's version is no part of our API.

use rmcp::model::{self, CallToolResult, ContentBlock};
use serde_json::{Map, Value};

/// A tool as clients see it in `tools/list`.
#[derive(Clone, Debug, PartialEq)]
pub struct Tool(pub(crate) model::Tool);

impl Tool {
    /// Describes a tool. The JSON Schema is published as it is, and never enforced.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        input_schema: Map<String, Value>,
    ) -> Self {
        Self(model::Tool::new(name.into(), description.into(), input_schema))
    }
}

/// The answer to a [`Call`](crate::Call).
#[derive(Clone, Debug, PartialEq)]
pub struct ToolResult(pub(crate) CallToolResult);

impl ToolResult {
    /// The tool did its work.
    pub fn success(content: Vec<Content>) -> Self {
        Self(CallToolResult::success(blocks(content)))
    }

    /// The tool failed. This is a result with `isError`, which the model reads, not an RPC error.
    pub fn error(content: Vec<Content>) -> Self {
        Self(CallToolResult::error(blocks(content)))
    }
}

/// One block of a [`ToolResult`].
#[derive(Clone, Debug, PartialEq)]
pub struct Content(ContentBlock);

impl Content {
    /// Plain text.
    pub fn text(text: impl Into<String>) -> Self {
        Self(ContentBlock::text(text))
    }

    /// An image, already encoded in base64.
    pub fn image(base64: impl Into<String>, mime_type: impl Into<String>) -> Self {
        Self(ContentBlock::image(base64, mime_type))
    }
}

fn blocks(content: Vec<Content>) -> Vec<ContentBlock> {
    content.into_iter().map(|Content(block)| block).collect()
}
