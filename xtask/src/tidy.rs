//! Rules for the manifests that `provision` installs from.

use serde_json::Value;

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
fn python_requirements_are_pinned() {
    let lists = [include_str!("../tools/engine.txt"), include_str!("../tools/lint.txt")];
    for line in lists.into_iter().flat_map(str::lines) {
        assert!(line.starts_with('#') || line.contains("=="), "{line} is not pinned");
    }
}
