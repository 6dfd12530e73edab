//! Where an edit would land.

use std::path::{Component, Path, PathBuf};

use dsh_turn::agent::{CONFIGURATION_FOLDERS, Place};

use crate::context::Context;

/// Blocks. In any doubt the answer is [`Place::Elsewhere`], which asks.
pub(super) fn of(context: &Context, project: &Path, file: &Path) -> Place {
    let resolve = |path: &Path| context.system.resolve(path);
    let is_inside = || {
        let (root, real) = (resolve(project)?, resolve(file)?);
        let written = file.strip_prefix(project).or_else(|_| file.strip_prefix(&root)).ok()?;
        let is_named =
            [written, real.strip_prefix(&root).ok()?].into_iter().any(names_configuration);
        // One of these may be a link to an ordinary folder, and the project may hold DSH's home.
        let folders = CONFIGURATION_FOLDERS.map(|name| root.join(name));
        let guarded = folders.iter().map(PathBuf::as_path).chain([context.home.folder()]);
        let is_guarded =
            guarded.filter_map(resolve).any(|it| real.starts_with(&it) && !root.starts_with(&it));
        Some(!is_named && !is_guarded)
    };
    if is_inside() == Some(true) { Place::Project } else { Place::Elsewhere }
}

fn names_configuration(relative: &Path) -> bool {
    relative.components().any(|component| {
        let Component::Normal(name) = component else { return true };
        // Windows drops a name's last dots and spaces, and what follows a colon names a stream.
        let name = name.to_string_lossy();
        let name = name.split(':').next().unwrap_or_default().trim_end_matches(['.', ' ']);
        CONFIGURATION_FOLDERS.iter().any(|folder| folder.eq_ignore_ascii_case(name))
    })
}

#[cfg(unix)]
#[test]
fn only_an_ordinary_file_of_the_project_is_inside_it() {
    let scratch = tempfile::tempdir().unwrap();
    let [project, outside] = ["project", "outside"].map(|name| scratch.path().join(name));
    for folder in [&outside, &project.join("src"), &project.join("rules"), &project.join(".git")] {
        fs_err::create_dir_all(folder).unwrap();
    }
    for (link, target) in [
        ("out", "../outside"),
        ("in", "src"),
        (".agents", "rules"),
        ("g", ".git"),
        ("dangling", "../outside/new"),
    ] {
        std::os::unix::fs::symlink(target, project.join(link)).unwrap();
    }
    let home = crate::home::Home::at(project.join("dsh")).unwrap();
    let context = crate::server::machine::context(Default::default(), home);
    let place = |file: &str| of(&context, &project, &project.join(file));

    for file in ["a.txt", "src/new/deep/a.rs", "in/a.rs", ".gitignore", ".github/ci.yml"] {
        assert_eq!(place(file), Place::Project, "{file}");
    }
    for file in [
        "../outside/a",
        "new/../../outside/a",
        "out/a",
        "dangling",
        ".git/hooks/pre-commit",
        "g/config",
        "src/.GIT/config",
        "src/.git",
        ".gemini./settings.json",
        "rules/a.md",
        "dsh/.env",
    ] {
        assert_eq!(place(file), Place::Elsewhere, "{file}");
    }
    assert_eq!(of(&context, &project, Path::new("a.txt")), Place::Elsewhere);
}
