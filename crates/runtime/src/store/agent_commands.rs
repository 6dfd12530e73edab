//! The commands that each program last announced in each project. The `/` menu needs them before
//! a session opens.

use std::collections::BTreeMap;
use std::path::Path;

use agy_programs::agent::Program;
use agy_programs::agent::aside::SlashCommand;
use serde::{Deserialize, Serialize};

use super::format::Format;
use crate::context::Context;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct AgentCommands {
    projects: BTreeMap<String, Vec<SlashCommand>>,
}

impl Format for AgentCommands {
    const VERSION: u32 = 1;
}

pub(crate) fn of(context: &Context, program: Program, project: &Path) -> Vec<SlashCommand> {
    let stored = AgentCommands::load(context, &context.home.agent_commands(program));
    let known = stored.and_then(|mut all| all.projects.remove(&*project.to_string_lossy()));
    known.unwrap_or_else(|| program.usual_commands())
}

/// Returns whether they have changed.
pub(crate) fn note(
    context: &Context,
    program: Program,
    project: &Path,
    commands: Vec<SlashCommand>,
) -> bool {
    AgentCommands::amend(context, &context.home.agent_commands(program), |all| {
        all.projects.insert(project.to_string_lossy().into(), commands.clone()) != Some(commands)
    })
}
