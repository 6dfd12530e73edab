//! Finds the code that a project would have Google's program run unasked. All of it blocks.

use std::path::Path;

use agy_programs::agent::project;
use dsh_turn::agent::{CONFIGURATION_FOLDERS, ProjectCode};
use sha2::{Digest, Sha256};

use crate::context::Context;
use crate::store::trusted_projects;

/// `None` if there is none, or the person has agreed to it as it is now.
pub(super) fn untrusted_code(context: &Context, folder: &Path) -> Option<ProjectCode> {
    let (mut digest, mut items) = (Sha256::new(), Vec::new());
    for root in roots(context, folder) {
        let entries = CONFIGURATION_FOLDERS
            .iter()
            .filter(|name| **name != ".git")
            .flat_map(|name| project::ENTRIES.map(|entry| root.join(name).join(entry)));
        for file in entries.flat_map(|entry| context.system.files_under(&entry)) {
            let content = context.system.read(&file, 0).unwrap_or_default();
            digest.update(Sha256::digest(file.as_os_str().as_encoded_bytes()));
            digest.update(Sha256::digest(&content));
            for item in project::describe(file.strip_prefix(root).unwrap_or(&file), &content) {
                items.extend((!items.contains(&item)).then_some(item));
            }
        }
    }
    let digest = hex::encode(digest.finalize());
    (!items.is_empty() && !trusted_projects::has(context, folder, &digest))
        .then_some(ProjectCode { digest, items })
}

/// The folder, and those above it in its repository. What is in the user's home folder is their own.
fn roots<'a>(context: &Context, folder: &'a Path) -> Vec<&'a Path> {
    let top = folder.ancestors().position(|it| context.system.inspect(&it.join(".git")).is_ok());
    let home = std::env::home_dir();
    folder
        .ancestors()
        .take(top.unwrap_or(0) + 1)
        .filter(|it| Some(*it) != home.as_deref())
        .collect()
}
