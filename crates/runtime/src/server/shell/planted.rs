//! Notices files that a confined command has left for something unconfined to run: the agent's
//! hooks, git's hooks and git's configuration.
//!
//! No sandbox can protect a path that does not exist yet, and Landlock can protect none of them.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use dsh_turn::agent::CONFIGURATION_FOLDERS;
use walkdir::WalkDir;

use crate::system::shell::Watch;

/// In a git folder. `commondir` can lead git to another folder's configuration.
const GIT_PLACES: [&str; 4] = ["hooks", "config", "config.worktree", "commondir"];

/// The keys that `git init`, `git clone` and everyday work write, none of which names a program.
const HARMLESS_KEYS: [(&str, &str); 6] = [
    (
        "core",
        "repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode symlinks",
    ),
    ("extensions", "objectformat refstorage"),
    ("user", "name email"),
    ("remote", "url fetch"),
    ("branch", "remote merge vscode-merge-base"),
    ("submodule", "url active"),
];

/// The paths in `project` whose content runs later. They need not exist.
pub(super) fn places(project: &Path) -> Vec<PathBuf> {
    let git = project.join(".git");
    let mut places: Vec<_> = CONFIGURATION_FOLDERS.map(|name| project.join(name)).into();
    if git.is_file() {
        return places;
    }
    // The rest of a git folder stays writable, or nothing could be committed.
    places.retain(|place| *place != git);
    let mut git_folders = vec![git];
    while let Some(folder) = git_folders.pop() {
        places.extend(GIT_PLACES.map(|name| folder.join(name)));
        git_folders.extend(["modules", "worktrees"].iter().flat_map(|it| nested(&folder.join(it))));
    }
    places
}

/// The git folders of submodules or worktrees. A submodule's name can have several parts.
fn nested(folder: &Path) -> Vec<PathBuf> {
    let (mut found, mut walk) =
        (Vec::new(), WalkDir::new(folder).follow_root_links(false).into_iter());
    while let Some(Ok(entry)) = walk.next() {
        if entry.file_type().is_dir() && entry.path().join("HEAD").exists() {
            found.push(entry.into_path());
            walk.skip_current_dir();
        }
    }
    found
}

#[derive(Debug)]
pub(super) struct Planted {
    project: PathBuf,
    /// What the sandbox itself keeps from changing. A change there is the person's own.
    guarded: Vec<PathBuf>,
    seen: BTreeMap<PathBuf, State>,
}

#[derive(Debug, PartialEq)]
enum State {
    /// The inode and the time of its last change, which no program can set.
    File(u64, i64, i64),
    /// The lines of a git configuration that are not known to be harmless.
    Settings(Vec<String>),
}

impl Planted {
    pub(super) fn watch(project: &Path, is_guarded: impl Fn(&Path) -> bool) -> Self {
        let guarded = places(project).into_iter().filter(|place| is_guarded(place)).collect();
        let mut planted = Self { project: project.to_owned(), guarded, seen: BTreeMap::new() };
        planted.seen = planted.look();
        planted
    }

    fn look(&self) -> BTreeMap<PathBuf, State> {
        let open = places(&self.project).into_iter().filter(|place| !self.guarded.contains(place));
        let entries = open.flat_map(|place| WalkDir::new(place).follow_links(true)).flatten();
        let files = entries.filter(|entry| !entry.file_type().is_dir()).map(|it| it.into_path());
        files.filter_map(|file| state(&file).map(|state| (file, state))).collect()
    }
}

impl Watch for Planted {
    fn take_changes(&mut self) -> Vec<PathBuf> {
        let now = self.look();
        let before = std::mem::replace(&mut self.seen, now);
        let changed = self.seen.iter().filter(|(file, state)| before.get(*file) != Some(state));
        changed.map(|(file, _)| file.clone()).collect()
    }
}

/// `None` for a file that runs nothing.
fn state(file: &Path) -> Option<State> {
    const MAX_CONFIGURATION: u64 = 1 << 20;
    let metadata = file.metadata().ok()?;
    let is_gits = file.components().any(|part| part.as_os_str() == ".git");
    if is_gits && file.extension().is_some_and(|extension| extension == "sample") {
        return None;
    }
    // `git worktree add` writes this, which leads back to the repository that holds it.
    let is_worktrees = file.ancestors().nth(2).is_some_and(|it| it.ends_with("worktrees"));
    if is_gits
        && is_worktrees
        && file.ends_with("commondir")
        && metadata.len() == 6
        && fs_err::read(file).is_ok_and(|it| it == b"../..\n")
    {
        return None;
    }
    if is_gits
        && file.ends_with("config")
        && metadata.is_file()
        && metadata.len() < MAX_CONFIGURATION
        && let Ok(text) = fs_err::read_to_string(file)
    {
        return Some(doubtful_lines(&text)).filter(|it| !it.is_empty()).map(State::Settings);
    }
    Some(State::File(metadata.ino(), metadata.ctime(), metadata.ctime_nsec()))
}

/// Each with its section. Whatever is not in the form that git itself writes counts as doubtful.
fn doubtful_lines(configuration: &str) -> Vec<String> {
    let (mut header, mut doubtful) = ("", Vec::new());
    for line in configuration.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let is_harmless = if line.starts_with('[') {
            header = line;
            line.find(']') == Some(line.len() - 1)
        } else {
            let section = header.trim_start_matches('[').split([' ', ']']).next();
            let key = line.split_once(" = ").map(|(key, _)| key);
            let keys = HARMLESS_KEYS.iter().find(|(known, _)| Some(*known) == section);
            keys.is_some_and(|(_, keys)| keys.split(' ').any(|known| Some(known) == key))
        };
        if !is_harmless || line.contains(['\\', '\r']) {
            doubtful.push(format!("{header} {line}"));
        }
    }
    doubtful
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_could_run_is_noticed_once_and_what_git_writes_by_itself_is_not() {
        let project = tempfile::tempdir().unwrap();
        let mut planted = Planted::watch(project.path(), |_| false);
        let mut is_noticed = |name: &str, content: &str| {
            let file = project.path().join(name);
            fs_err::create_dir_all(file.parent().unwrap()).unwrap();
            fs_err::write(&file, content).unwrap();
            let changes = planted.take_changes();
            assert!(changes.iter().all(|changed| *changed == file), "{changes:?}");
            !changes.is_empty()
        };
        let cloned = "[core]\n\tbare = false\n[remote \"origin\"]\n\turl = /a\n";
        assert!(!is_noticed(".git/config", cloned));
        assert!(!is_noticed(".git/hooks/pre-commit.sample", "#!/bin/sh"));
        assert!(!is_noticed(".git/modules/lib/a/HEAD", "ref: refs/heads/main"));
        assert!(!is_noticed(".git/refs/heads/hooks", ""));
        assert!(!is_noticed("src/hooks.json", "{}"));
        assert!(!is_noticed(".git/worktrees/a/HEAD", "ref: refs/heads/a"));
        assert!(!is_noticed(".git/worktrees/a/commondir", "../..\n"));
        assert!(is_noticed(".git/worktrees/a/commondir", "../b/\n"));

        for line in ["[core]\n\tfsmonitor = a", "[core] fsmonitor = a", "[pager]\n\tfetch = a"] {
            assert!(is_noticed(".git/config", &format!("{cloned}{line}")), "{line}");
        }
        let hooks = [".git/hooks/pre-commit", ".git/modules/lib/a/hooks/post-merge"];
        for name in hooks.iter().chain(&[".git/commondir", ".agents/hooks.json", ".gemini/a/b"]) {
            assert!(is_noticed(name, "a"), "{name}");
        }
    }
}
