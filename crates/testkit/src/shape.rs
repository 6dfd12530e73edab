//! Which release of Google's server a stand-in imitates.

use serde::{Deserialize, Serialize};

/// The two releases of the standalone server that the product drives, and the CLI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shape {
    /// Takes a system prompt, eager tools, a result limit, model families and `thinking_level`.
    #[serde(rename = "1.5.2")]
    V1_5_2,
    /// Takes only the tool filter, and has the effort in the model's id.
    #[serde(rename = "1.3.0")]
    V1_3_0,
    /// `agy acp` 1.5.18, which serves agent mode alone. Only the simulated server has this shape.
    Cli,
}

impl Shape {
    /// Both servers, for a test to loop over.
    pub const ALL: [Self; 2] = [Self::V1_5_2, Self::V1_3_0];

    /// The release's number.
    pub fn version(self) -> &'static str {
        match self {
            Self::V1_5_2 => "1.5.2",
            Self::V1_3_0 => "1.3.0",
            Self::Cli => "1.5.18",
        }
    }
}
