//! A file for each stored format. All of it blocks.

pub(crate) mod choice;
pub(crate) mod format;
pub(crate) mod last_host;
pub(crate) mod last_quota;
pub(crate) mod model_catalog;
pub(crate) mod refused_images;
pub(crate) mod remembered_settings;
pub(crate) mod server_settings;
pub(crate) mod session_record;
pub(crate) mod spare_recipe;
#[cfg(test)]
mod tests;
pub(crate) mod transcripts;
