//! The stored model catalog, which lets the picker be answered without a server.

use super::format::Format;
use crate::context::Context;
use crate::google::models::ModelCatalog;

impl Format for ModelCatalog {
    const VERSION: u32 = 1;
}

pub(crate) fn load(context: &Context) -> ModelCatalog {
    ModelCatalog::load(context, &context.home.model_catalog()).unwrap_or_default()
}

/// Returns whether it has changed. It is a cache: a turn doesn't fail for the want of it.
pub(crate) fn save(context: &Context, catalog: &ModelCatalog) -> bool {
    catalog.save(context, &context.home.model_catalog()).unwrap_or(false)
}
