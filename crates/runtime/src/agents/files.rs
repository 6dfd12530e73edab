//! What the disk says about the file of a read or an edit. All of it blocks.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use agy_programs::agent::edit;
use agy_programs::agent::folders::{self, Folders};
use dsh_turn::agent::{Action, CONFIGURATION_FOLDERS, Diff, FileFacts, Place};

use crate::context::Context;

/// A larger file is not read, so an edit of it asks.
const MAX_BYTES: u64 = 32 << 20;
/// A larger file is not shown.
const MAX_SHOWN_BYTES: u64 = 1 << 20;

/// The places that one conversation's agent has a claim to.
#[derive(Clone, Debug, Default)]
pub(super) struct Surroundings {
    pub(super) project: PathBuf,
    pub(super) artifacts: PathBuf,
    pub(super) attachments: BTreeSet<PathBuf>,
}

pub(super) fn googles_folders(context: &Context) -> Folders {
    Folders { server: context.home.server_data(), user: std::env::home_dir().unwrap_or_default() }
}

pub(super) fn facts(
    context: &Context,
    around: &Surroundings,
    action: &Action,
) -> Option<FileFacts> {
    let file = Path::new(action.path()?);
    let real = context.system.resolve(file);
    let mut facts = FileFacts {
        place: real.as_ref().map_or(Place::Elsewhere, |real| place(context, around, file, real)),
        leads_to: real.as_ref().and_then(|real| leads_to(context, &around.project, file, real)),
        ..FileFacts::default()
    };
    let Action::Edit(asked) = action else {
        let may_show = real.is_some() && facts.place != Place::Credentials;
        return Some(FileFacts {
            content: may_show.then(|| text(context, file)).flatten(),
            ..facts
        });
    };
    if real.is_some()
        && facts.place != Place::Credentials
        && let Some((bytes, names)) = read(context, file)
    {
        let before = String::from_utf8_lossy(&bytes);
        facts.is_hard_linked = names > 1;
        facts.has_other_encoding =
            before.as_bytes() != bytes || before.starts_with('\u{feff}') || before.contains('\0');
        let after = edit::apply(&asked.change, &before);
        facts.preview = after.as_ref().map(|after| Diff::between(&before, after));
        // An edit that asks must show as an edit.
        let is_plain = !facts.is_hard_linked && !facts.has_other_encoding;
        facts.content =
            after.filter(|_| is_plain && facts.place == Place::Artifact).map(Into::into);
        facts.before = Some(before.into());
    }
    Some(facts)
}

/// What an edit has really done to a file that held `before`.
pub(super) fn change_since(context: &Context, file: &str, before: &str) -> Option<Diff> {
    let (after, _) =
        read(context, Path::new(file)).filter(|(after, _)| after != before.as_bytes())?;
    Some(Diff::between(before, &String::from_utf8_lossy(&after)))
}

fn text(context: &Context, file: &Path) -> Option<std::sync::Arc<str>> {
    context.system.inspect(file).ok()?.filter(|info| info.bytes <= MAX_SHOWN_BYTES)?;
    let text = String::from_utf8(context.system.read(file, 0).ok()?).ok()?;
    (!text.contains('\0')).then(|| text.into())
}

/// Its bytes, and how many names it has. A file that does not exist yet is empty.
fn read(context: &Context, file: &Path) -> Option<(Vec<u8>, u64)> {
    match context.system.inspect(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Some((Vec::new(), 1)),
        info => {
            let info = info.ok()?.filter(|info| info.bytes <= MAX_BYTES)?;
            Some((context.system.read(file, 0).ok()?, info.names))
        }
    }
}

/// A link above the project, such as macOS has for `/tmp`, is not worth mentioning.
fn leads_to(context: &Context, project: &Path, file: &Path, real: &Path) -> Option<String> {
    let expected = match file.strip_prefix(project) {
        Ok(rest) => context.system.resolve(project)?.join(rest),
        Err(_) => file.to_owned(),
    };
    (expected != real).then(|| real.display().to_string())
}

/// In any doubt the answer is [`Place::Elsewhere`], which asks.
fn place(context: &Context, around: &Surroundings, file: &Path, real: &Path) -> Place {
    let is_real =
        |path: &Path, wanted: &Path| context.system.resolve(path).is_some_and(|it| it == wanted);
    let name = real.file_name().unwrap_or_default().to_string_lossy();
    let is_sign_in = folders::is_sign_in(&name)
        && real.parent().is_some_and(|parent| {
            googles_folders(context).with_sign_ins().iter().any(|it| is_real(it, parent))
        });
    // Beside its documents, that folder has scripts that the engine runs.
    let is_artifact =
        name.ends_with(".md") && real.parent().is_some_and(|it| is_real(&around.artifacts, it));
    let mut keys = context.home.credentials_of_dsh().into_iter().chain([context.home.choice()]);
    if is_sign_in || keys.any(|it| is_real(&it, real)) {
        Place::Credentials
    } else if is_artifact {
        Place::Artifact
    } else if around.attachments.contains(file) {
        Place::Attachment
    } else if is_ordinary(context, &around.project, file, real) == Some(true) {
        Place::Project
    } else {
        Place::Elsewhere
    }
}

fn is_ordinary(context: &Context, project: &Path, file: &Path, real: &Path) -> Option<bool> {
    let resolve = |path: &Path| context.system.resolve(path);
    let root = resolve(project)?;
    let written = file.strip_prefix(project).or_else(|_| file.strip_prefix(&root)).ok()?;
    let is_named = [written, real.strip_prefix(&root).ok()?].into_iter().any(names_configuration);
    // One of these may be a link to an ordinary folder, and the project may hold DSH's home.
    let folders = CONFIGURATION_FOLDERS.map(|name| root.join(name));
    let guarded = folders.iter().map(PathBuf::as_path).chain([context.home.folder()]);
    let is_guarded =
        guarded.filter_map(resolve).any(|it| real.starts_with(&it) && !root.starts_with(&it));
    Some(!is_named && !is_guarded)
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
    let around = Surroundings { project: project.clone(), ..Surroundings::default() };
    let of = |path: &Path| {
        facts(&context, &around, &Action::Read { path: path.display().to_string() }).unwrap().place
    };
    let place = |file: &str| of(&project.join(file));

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
        "dsh/settings.yaml",
    ] {
        assert_eq!(place(file), Place::Elsewhere, "{file}");
    }
    assert_eq!(place("dsh/.env"), Place::Credentials);
    assert_eq!(of(Path::new("a.txt")), Place::Elsewhere);
}
