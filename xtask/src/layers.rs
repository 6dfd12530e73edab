//! The imports of `dsh-adapter` run one way: down the table in `docs/architecture.md`, and in no circle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Result, bail};
use syn::visit::{self, Visit};
use syn::{Attribute, ItemFn, ItemMod, ItemUse, UseTree, Visibility};

/// Top first. Folders in one row know nothing of each other, and all else is the ground.
const ROWS: &[&[&str]] = &[
    &["simulation", "fuzzing"],
    &["sidecar"],
    &["adapter"],
    &["driver"],
    &["session"],
    &["pool"],
    &["server"],
    &["store"],
    &["conversation"],
    &["google", "host"],
];

/// A path from the crate's root.
type Module = Vec<String>;

pub(crate) fn check() -> Result<()> {
    let mut sources = BTreeMap::new();
    read(&crate::root().join("crates/dsh-adapter/src"), &Module::new(), &mut sources)?;
    match &faults(&sources)?[..] {
        [] => Ok(()),
        faults => bail!("{}", faults.join("\n")),
    }
}

fn read(folder: &Path, parent: &Module, sources: &mut BTreeMap<Module, String>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let module = [&parent[..], std::slice::from_ref(&name)].concat();
        match &*name {
            _ if path.is_dir() => read(&path, &module, sources)?,
            _ if path.extension().is_none_or(|extension| extension != "rs") => {}
            "mod" => drop(sources.insert(parent.clone(), fs::read_to_string(path)?)),
            _ if name == "lib" || name.ends_with("tests") => {}
            _ => drop(sources.insert(module, fs::read_to_string(path)?)),
        }
    }
    Ok(())
}

fn faults(sources: &BTreeMap<Module, String>) -> Result<Vec<String>> {
    let mut imports = BTreeMap::<&Module, BTreeSet<&Module>>::new();
    for (module, source) in sources {
        let mut paths = Paths::default();
        paths.visit_file(&syn::parse_file(source)?);
        let named = paths.0.iter().filter_map(|path| resolve(module, path, sources));
        imports.insert(module, named.filter(|target| *target != module).collect());
    }
    let row = |module: &Module| {
        ROWS.iter().position(|row| row.contains(&&*module[0])).unwrap_or(ROWS.len())
    };
    let mut faults = Vec::new();
    for (&from, targets) in &imports {
        for &to in targets {
            let is_beside = row(from) == row(to) && row(to) < ROWS.len() && from[0] != to[0];
            let knows_settings = ["google", "host"].contains(&&*from[0]) && to[0] == "settings";
            let why = if row(to) < row(from) || is_beside || knows_settings {
                "which is not below it"
            } else if reaches(to, from, &imports, &mut BTreeSet::new()) {
                "which leads back to it"
            } else {
                continue;
            };
            faults.push(format!("{} imports {}, {why}", from.join("::"), to.join("::")));
        }
    }
    Ok(faults)
}

/// The file that `path` names, as `module` writes it.
fn resolve<'a>(
    module: &Module,
    path: &[String],
    sources: &'a BTreeMap<Module, String>,
) -> Option<&'a Module> {
    let mut absolute = module.clone();
    for segment in path {
        match &**segment {
            "crate" => absolute.clear(),
            "super" => drop(absolute.pop()),
            "self" => {}
            _ => absolute.push(segment.clone()),
        }
    }
    (1..=absolute.len()).rev().find_map(|len| Some(sources.get_key_value(&absolute[..len])?.0))
}

fn reaches<'a>(
    from: &'a Module,
    goal: &Module,
    imports: &BTreeMap<&Module, BTreeSet<&'a Module>>,
    seen: &mut BTreeSet<&'a Module>,
) -> bool {
    from == goal
        || seen.insert(from) && imports[from].iter().any(|next| reaches(next, goal, imports, seen))
}

/// Every path outside tests. What a module only passes on from its own files is no import.
#[derive(Default)]
struct Paths(Vec<Vec<String>>);

impl Paths {
    fn add(&mut self, mut path: Vec<String>, tree: &UseTree) {
        match tree {
            UseTree::Path(step) => {
                self.add([path, vec![step.ident.to_string()]].concat(), &step.tree)
            }
            UseTree::Group(group) => {
                group.items.iter().for_each(|item| self.add(path.clone(), item))
            }
            UseTree::Name(syn::UseName { ident })
            | UseTree::Rename(syn::UseRename { ident, .. }) => {
                path.push(ident.to_string());
                self.0.push(path);
            }
            UseTree::Glob(_) => self.0.push(path),
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item_use(&mut self, item: &ItemUse) {
        let leaves =
            matches!(&item.tree, UseTree::Path(it) if it.ident == "crate" || it.ident == "super");
        if leaves || matches!(item.vis, Visibility::Inherited) {
            self.add(Vec::new(), &item.tree);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.0.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_item_mod(&mut self, item: &ItemMod) {
        if item.ident != "tests" {
            visit::visit_item_mod(self, item);
        }
    }

    fn visit_item_fn(&mut self, item: &ItemFn) {
        if !item.attrs.iter().map(Attribute::path).any(|path| path.is_ident("test")) {
            visit::visit_item_fn(self, item);
        }
    }
}

#[test]
fn an_import_that_runs_up_sideways_or_in_a_circle_is_named() {
    let sources = [
        ("pool", "use crate::{server::launch::Launch, driver::Driver};"),
        ("driver", ""),
        ("server::launch", "use super::stop::Stop;"),
        ("server::stop", "fn stop() { super::launch::again() }"),
        ("google", "use crate::host::Chunk;"),
        ("host", "mod tests { use crate::google::Quirk; }"),
    ];
    let sources =
        sources.map(|(name, text)| (name.split("::").map(Into::into).collect(), text.into()));
    assert_eq!(
        faults(&sources.into()).unwrap(),
        [
            "google imports host, which is not below it",
            "pool imports driver, which is not below it",
            "server::launch imports server::stop, which leads back to it",
            "server::stop imports server::launch, which leads back to it",
        ]
    );
}

#[test]
fn the_adapter_keeps_to_its_rows() {
    check().unwrap();
}
