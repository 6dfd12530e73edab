//! The stored model catalog, which lets the picker be answered without a server.

use agy_programs::models::ModelCatalog;

use super::format::Format;
use crate::context::Context;

impl Format for ModelCatalog {
    const VERSION: u32 = 1;
}

pub fn load(context: &Context) -> ModelCatalog {
    ModelCatalog::load(context, &context.home.model_catalog()).unwrap_or_default()
}

/// Returns whether it has changed. It is a cache: a turn doesn't fail for the want of it.
pub fn save(context: &Context, catalog: &ModelCatalog) -> bool {
    catalog.save(context, &context.home.model_catalog()).unwrap_or(false)
}
