//! The size of a model's context, as DSH is told it.

use agy_programs::models::{ModelCatalog, split_id};
use dsh_turn::request::DEFAULT_MODEL;

use crate::settings::Settings;

/// The model that `id` stands for.
pub fn meant_by<'a>(settings: &'a Settings, catalog: &'a ModelCatalog, id: &'a str) -> &'a str {
    let default = settings.default_model.as_ref().unwrap_or(&catalog.default_model);
    if id == DEFAULT_MODEL { default } else { id }
}

pub fn of(settings: &Settings, catalog: &ModelCatalog, id: &str) -> u64 {
    let meant = meant_by(settings, catalog, id);
    let own =
        [id, meant, split_id(meant).0].iter().find_map(|id| settings.context_windows.get(*id));
    *own.unwrap_or(&settings.context_window)
}
