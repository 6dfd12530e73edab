//! Rules for the repository that no linter knows.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::PathBuf,
};

use serde_json::Value;

use crate::{binary::GLIBC, host, pack::BINARY, target::Target};

fn read(path: &str) -> String {
    fs::read_to_string(crate::root().join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

fn files_under(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files_under(entry.unwrap().path())).collect(),
        Err(_) => vec![path],
    }
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).expect("a JSON manifest")
}

#[test]
fn the_lockfile_matches_the_manifest() {
    let manifest = json(include_str!("../tools/package.json"));
    let lockfile = json(include_str!("../tools/package-lock.json"));
    for (name, version) in manifest["dependencies"].as_object().unwrap() {
        let locked = &lockfile["packages"][format!("node_modules/{name}")]["version"];
        assert_eq!(locked, version, "{name}: run `npm install --package-lock-only` in xtask/tools");
    }
}

#[test]
fn the_lockfile_works_with_any_registry() {
    let lockfile = json(include_str!("../tools/package-lock.json"));
    for (name, entry) in lockfile["packages"].as_object().unwrap() {
        assert_eq!(entry.get("resolved"), None, "{name} is tied to one registry");
    }
}

#[test]
fn tools_are_pinned() {
    let lists = ["checkers", "cross", "engine", "lint", "zig"]
        .map(|name| read(&format!("xtask/tools/{name}.txt")));
    for line in lists.iter().flat_map(|list| list.lines()) {
        assert!(line.starts_with('#') || line.contains("=="), "{line} is not pinned");
    }
}

#[test]
fn the_general_crates_hold_no_word_of_the_product() {
    let banned = ["agy", "antigravity", "deepseek", "dsh", "gemini", "google"];
    for name in ["acp", "codec", "mcp-bridge", "rpc", "shell"] {
        let files = files_under(crate::root().join("crates").join(name));
        // The licence names the copyright holder.
        for file in files.iter().filter(|file| !file.ends_with("LICENSE")) {
            let text = fs::read_to_string(file).unwrap().to_lowercase();
            let mut words = text.split(|c: char| !c.is_alphabetic());
            let found = words.find(|word| banned.iter().any(|banned| word.starts_with(banned)));
            assert_eq!(found, None, "in {}", file.display());
        }
    }
}

#[test]
fn each_published_crate_carries_the_licence() {
    for name in "acp antigravity cli codec dsh-adapter installer mcp-bridge rpc runtime shell turn"
        .split(' ')
    {
        assert_eq!(read(&format!("crates/{name}/LICENSE")), read("LICENSE"), "{name}");
    }
}

#[test]
fn dist_releases_what_xtask_packs() {
    let dist = read("dist-workspace.toml");
    let tarball = format!("target/universal/{BINARY}-{}.tgz", env!("CARGO_PKG_VERSION"));
    let triples: String =
        Target::RELEASED.iter().map(|target| format!("    \"{}\",\n", target.triple)).collect();
    let wanted = [
        format!("\"{tarball}\""),
        format!("\"{tarball}.sha256\""),
        format!("targets = [\n{triples}]"),
        format!("\"*\" = \"{GLIBC}\""),
    ];
    for text in wanted {
        assert!(dist.contains(&text), "dist-workspace.toml should have {text}");
    }
}

#[test]
fn ci_tests_the_pinned_versions() {
    let (ci, rust) = (read(".github/workflows/ci.yml"), env!("CARGO_PKG_RUST_VERSION"));
    assert!(ci.contains(&format!("dsh: [{},", host::current())), "ci.yml has another DSH");
    assert!(ci.contains(&format!("RUSTUP_TOOLCHAIN: \"{rust}\"")), "ci.yml has another Rust");
    assert!(read("xtask/tools/cross.txt").contains(&format!("\nrust=={rust}.")));
}

#[test]
fn the_modules_of_the_runtime_form_no_circle() {
    let source = crate::root().join("crates/runtime/src");
    let mut uses = BTreeMap::<String, BTreeSet<String>>::new();
    for file in files_under(source.clone()) {
        let top = file.strip_prefix(&source).unwrap().iter().next().unwrap().to_string_lossy();
        let text = fs::read_to_string(&file).unwrap();
        let paths = text.split("crate::").skip(1).filter(|_| !file.ends_with("tests.rs"));
        let names = paths.flat_map(|path| match path.strip_prefix('{') {
            Some(list) => list.split('}').next().unwrap().split(',').collect(),
            None => vec![path],
        });
        let first_word = |name: &str| {
            name.trim().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect()
        };
        uses.entry(first_word(&top)).or_default().extend(names.map(first_word));
    }
    assert!(uses["server"].contains("context"), "the imports were not read");
    // What is left, once every module that rests only on removed ones is removed, is in a circle.
    while let Some(lowest) = (uses.iter())
        .find(|(module, used)| used.iter().all(|it| it == *module || !uses.contains_key(it)))
        .map(|(module, _)| module.clone())
    {
        uses.remove(&lowest);
    }
    assert!(uses.is_empty(), "these are in a circle, or rest on one: {uses:#?}");
}
