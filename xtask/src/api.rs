//! Holds the published crates to the public items that were released.
//!
//! The released items are listed in `xtask/released-api/`, so the check needs neither Git's history
//! nor a registry.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    env,
    path::Path,
    process::{Command, ExitCode},
};

use anyhow::{Context, Result, ensure};
use public_api::{PublicApi, PublicItem, tokens::Token};
use serde_json::Value;
use xshell::Shell;

use crate::system::cargo;

const RELEASED: &str = "xtask/released-api";
/// Set while Cargo runs this program in the place of rustdoc.
pub(crate) const AS_RUSTDOC: &str = "XTASK_AS_RUSTDOC";

/// Fails if a released item has gone or changed, whatever the version number says.
pub(crate) fn check(sh: &Shell) -> Result<()> {
    let current = list(sh)?;
    let files = sh.read_dir(RELEASED)?;
    ensure!(!files.is_empty(), "{RELEASED} is empty");
    let mut lost = Vec::new();
    for file in files {
        let name = file.file_stem().unwrap_or_default().to_string_lossy();
        let items =
            current.get(&*name).with_context(|| format!("{name} is no longer published"))?;
        let released = sh.read_file(&file)?;
        ensure!(!released.is_empty(), "{} is empty", file.display());
        lost.extend(released.lines().filter(|item| !items.contains(*item)).map(str::to_owned));
    }
    ensure!(lost.is_empty(), "these released items have gone or changed:\n{}", lost.join("\n"));
    Ok(())
}

/// Takes today's items as released.
pub(crate) fn pin(sh: &Shell) -> Result<()> {
    for (name, items) in list(sh)? {
        let lines: String = items.into_iter().map(|item| item + "\n").collect();
        sh.write_file(format!("{RELEASED}/{name}.txt"), lines)?;
    }
    Ok(())
}

/// The public items of each published library, by its name.
fn list(sh: &Shell) -> Result<BTreeMap<String, BTreeSet<String>>> {
    let metadata = cargo(sh).args(["metadata", "--no-deps", "--format-version=1"]).read()?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let target = metadata["target_directory"].as_str().context("cargo names no target folder")?;
    let folder = Path::new(target).join("doc");
    describe(sh)?;
    let read = |library: String| {
        let api = public_api::Builder::from_rustdoc_json(folder.join(format!("{library}.json")))
            .omit_blanket_impls(true)
            .build()
            .context(
                "`public-api` cannot read this Rust's rustdoc: use the Rust of ci.yml's lint",
            )?;
        let promised = promises(&api, &library);
        Ok((library, promised))
    };
    published_libraries(&metadata)?.into_iter().map(read).collect()
}

fn published_libraries(metadata: &Value) -> Result<Vec<String>> {
    let packages = metadata["packages"].as_array().context("cargo lists no packages")?;
    let name = |package: &Value| {
        let library = package["targets"].as_array()?.iter().find(|it| it["kind"][0] == "lib")?;
        library["name"].as_str().map(str::to_owned)
    };
    Ok(packages.iter().filter(|package| package["publish"].is_null()).filter_map(name).collect())
}

/// Has rustdoc describe the libraries as JSON.
fn describe(sh: &Shell) -> Result<()> {
    // The same selection as the lint's own `cargo doc`, so that no dependency is checked again.
    cargo(sh)
        .args("doc --quiet --locked --workspace --no-deps --lib".split(' '))
        .env("RUSTDOC", env::current_exe()?)
        .env(AS_RUSTDOC, "1")
        .env("RUSTDOCFLAGS", "-Z unstable-options --output-format json")
        .quiet()
        .run()?;
    Ok(())
}

/// Runs rustdoc with its unstable options unlocked. Were `RUSTC_BOOTSTRAP` set for Cargo itself,
/// build scripts would see it, and most dependencies would be built again.
pub(crate) fn rustdoc() -> Result<ExitCode> {
    let mut rustdoc = Command::new("rustdoc");
    let status = rustdoc.args(env::args_os().skip(1)).env("RUSTC_BOOTSTRAP", "1").status()?;
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The items, without what can change unnoticed by callers.
fn promises(api: &PublicApi, library: &str) -> BTreeSet<String> {
    let items: Vec<_> = api.items().map(|item| (item, render(item, library))).collect();
    let trait_impls: HashSet<_> = (items.iter())
        .filter(|(_, text)| text.starts_with("impl") && text.contains(" for "))
        .map(|(item, _)| item.id())
        .collect();
    // The trait fixes their signatures, which a derive and a hand spell differently.
    let is_trait_method = |item: &PublicItem, text: &str| {
        text.contains(" fn ") && item.parent_id().is_some_and(|id| trait_impls.contains(&id))
    };
    (items.iter())
        .filter(|(item, text)| is_a_promise(text) && !is_trait_method(item, text))
        .map(|(_, text)| without_private_fields(text).to_owned())
        .collect()
}

fn without_private_fields(item: &str) -> &str {
    match item.split_once('(') {
        Some((name, fields)) if fields.chars().all(|c| "_, )".contains(c)) && fields != ")" => name,
        _ => item,
    }
}

/// The library's own items come by their public paths, but another crate's by the module that
/// defines them, which may be private and may move. So those keep only their crate and name.
fn render(item: &PublicItem, library: &str) -> String {
    let mut tokens = item.tokens().peekable();
    let (mut text, mut is_foreign) = (String::new(), false);
    while let Some(token) = tokens.next() {
        if let Token::Identifier(name) = token {
            if !text.ends_with("::") {
                is_foreign = name != library;
            } else if is_foreign && tokens.next_if(|next| next.text() == "::").is_some() {
                continue;
            }
        }
        text += token.text();
    }
    text
}

/// To lack an auto trait is no promise, and nobody can name the unstable ones.
fn is_a_promise(item: &str) -> bool {
    let unstable = ["::Freeze for", "::UnsafeUnpin for", "::StructuralPartialEq for"];
    !item.contains(" !") && !unstable.iter().any(|name| item.contains(name))
}
