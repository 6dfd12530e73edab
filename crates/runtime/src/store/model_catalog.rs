//! Each program's stored model catalog, which lets the picker be answered without starting it.

use agy_programs::agent::{Program, failure};
use agy_programs::models::ModelCatalog;
use dsh_turn::failure::Failure;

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

/// The name of the CLI's default model, where the picker names another as the default.
pub fn other_default_of_cli(context: &Context) -> Option<String> {
    let settings = context.settings();
    let program = settings.agent_program();
    (program.is_self_managed() && settings.default_model.is_none()).then_some(())?;
    let cli = of(context, program);
    let (model, _) = cli.find(&cli.default_model)?;
    (model.id != for_picker(context).default_model).then(|| model.name.clone())
}

/// Why a session of `program` can't have a model that the picker lists for the other program.
pub(crate) fn offered_elsewhere(context: &Context, program: Program, id: &str) -> Option<Failure> {
    context.settings().agent_program().is_self_managed().then_some(())?;
    let other = of(context, program.other());
    Some(failure::offered_by_the_other(program, &other.find(id)?.0.name))
}

/// Returns whether it has changed. It is a cache: a turn doesn't fail for the want of it.
pub fn save(context: &Context, program: Program, catalog: &ModelCatalog) -> bool {
    catalog.save(context, &context.home.model_catalog(program)).unwrap_or(false)
}
