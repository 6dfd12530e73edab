//! A file for each stored format. All of it blocks.

pub(crate) mod agent_commands;
pub(crate) mod agent_record;
pub mod choice;
pub mod format;
pub mod grants;
pub mod last_host;
pub mod last_quota;
pub(crate) mod last_sandbox;
pub(crate) mod migration;
pub mod model_catalog;
pub(crate) mod refused_images;
pub mod remembered_settings;
pub mod server_settings;
pub(crate) mod session_record;
pub mod shell_proof;
pub mod sign_ins;
pub mod spare_recipe;
#[cfg(test)]
mod tests;
pub(crate) mod transcripts;
pub(crate) mod trusted_projects;
