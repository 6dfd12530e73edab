//! Each program's stored model catalog, which lets the picker be answered without starting it.

use agy_programs::agent::Program;
use agy_programs::models::ModelCatalog;

use super::format::Format;
use crate::context::Context;

impl Format for ModelCatalog {
    const VERSION: u32 = 1;
}

/// The standalone server's.
pub fn load(context: &Context) -> ModelCatalog {
    of(context, Program::Server)
}

pub fn of(context: &Context, program: Program) -> ModelCatalog {
    ModelCatalog::load(context, &context.home.model_catalog(program)).unwrap_or_default()
}

/// DSH has one list for all conversations, so it holds the models of both programs.
pub fn for_picker(context: &Context) -> ModelCatalog {
    let settings = context.settings();
    let program = settings.agent_program();
    match (program.is_self_managed(), settings.provider_account()) {
        (true, Ok(_)) => load(context).joined(of(context, program)),
        _ => of(context, program),
    }
}

/// Returns whether it has changed. It is a cache: a turn doesn't fail for the want of it.
pub fn save(context: &Context, program: Program, catalog: &ModelCatalog) -> bool {
    catalog.save(context, &context.home.model_catalog(program)).unwrap_or(false)
}
