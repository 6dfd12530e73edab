//! What we add to DSH's sandbox: it hides secrets, and keeps hooks and git's configuration read-only.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Backend {
    Bubblewrap,
    Seatbelt,
    /// Such as Landlock, which can't make an exception within a writable folder.
    Other,
}

/// Every path exists, and has its links resolved.
#[derive(Debug, Default)]
pub(super) struct Guards {
    /// Folders that stay writable but can't be renamed, which would free the name of a protected path.
    pinned: BTreeSet<PathBuf>,
    read_only: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    /// Readable, though within a hidden folder.
    shown: Vec<PathBuf>,
    /// The protected paths, as they were named.
    protected: Vec<PathBuf>,
}

impl Guards {
    pub(super) fn hiding(hidden: Vec<PathBuf>, shown: Vec<PathBuf>) -> Self {
        let existing =
            |paths: Vec<PathBuf>| paths.iter().flat_map(|it| it.canonicalize()).collect();
        Self { hidden: existing(hidden), shown: existing(shown), ..Self::default() }
    }

    /// Makes each of `places` read-only, unless it is missing or reached through a link.
    pub(super) fn protect(&mut self, project: &Path, places: Vec<PathBuf>) {
        let Ok(root) = project.canonicalize() else { return };
        for place in places {
            let Ok(within) = place.strip_prefix(project).map(|rest| root.join(rest)) else {
                continue;
            };
            if place.canonicalize().is_ok_and(|real| real == within) {
                let folders = within.ancestors().skip(1).take_while(|folder| *folder != root);
                self.pinned.extend(folders.map(Path::to_owned));
                self.read_only.push(within);
                self.protected.push(place);
            }
        }
    }

    pub(super) fn protects(&self, place: &Path) -> bool {
        self.protected.iter().any(|protected| protected == place)
    }
}

impl Backend {
    pub(super) fn of(wrapper: &[String]) -> Self {
        match wrapper {
            [program, ..] if Path::new(program).ends_with("bwrap") => Self::Bubblewrap,
            [program, flag, _, ..]
                if Path::new(program).ends_with("sandbox-exec") && flag == "-p" =>
            {
                Self::Seatbelt
            }
            _ => Self::Other,
        }
    }

    /// DSH's `wrapper` with the guards added, for a command that starts in `folder`.
    pub(super) fn wrapper(self, wrapper: &[String], guards: &Guards, folder: &Path) -> Vec<String> {
        let mut wrapper = wrapper.to_vec();
        match self {
            Self::Bubblewrap => {
                let before_separator = wrapper.len() - 1;
                wrapper.splice(before_separator..before_separator, mounts(guards, folder));
            }
            Self::Seatbelt => wrapper[2] += &seatbelt_rules(guards),
            Self::Other => {}
        }
        wrapper
    }

    pub(super) fn further_denial_signs(self) -> &'static [&'static str] {
        match self {
            Self::Bubblewrap => &[
                // A file that is mounted can't be replaced.
                "device or resource busy",
                "bwrap: ",
                // The sandbox has a `/tmp` of its own, without the socket of an SSH agent.
                "permission denied (publickey",
                // `sudo` says so.
                "\"no new privileges\" flag",
            ],
            Self::Seatbelt | Self::Other => &[],
        }
    }
}

/// Later mounts cover earlier ones, so the order matters.
fn mounts(guards: &Guards, folder: &Path) -> Vec<String> {
    // Under root, a command would otherwise have the right to undo the mounts.
    let mut arguments = vec!["--cap-drop".to_owned(), "CAP_SYS_ADMIN".to_owned()];
    let mut add = |flag: &str, paths: &[&Path]| {
        arguments.push(flag.to_owned());
        arguments.extend(paths.iter().map(|path| path.display().to_string()));
    };
    // Without it, a folder that the sandbox lacks would be replaced by another in silence.
    add("--chdir", &[folder]);
    guards.pinned.iter().for_each(|path| add("--bind", &[path, path]));
    guards.read_only.iter().for_each(|path| add("--ro-bind", &[path, path]));
    let (folders, files): (Vec<_>, Vec<_>) = guards.hidden.iter().partition(|path| path.is_dir());
    files.iter().for_each(|path| add("--ro-bind", &[Path::new("/dev/null"), path]));
    folders.iter().for_each(|path| add("--tmpfs", &[path]));
    guards.shown.iter().for_each(|path| add("--ro-bind", &[path, path]));
    folders.iter().for_each(|path| add("--remount-ro", &[path]));
    arguments
}

/// In a profile, the last rule that matches holds.
fn seatbelt_rules(guards: &Guards) -> String {
    let rules = |rule: &str, paths: &[PathBuf]| -> String {
        let quoted =
            |path: &PathBuf| path.display().to_string().replace('\\', r"\\").replace('"', "\\\"");
        paths.iter().map(|path| format!(" ({rule} (subpath \"{}\"))", quoted(path))).collect()
    };
    rules("deny file-write*", &guards.read_only)
        + &rules("deny file-read-data", &guards.hidden)
        + &rules("allow file-read-data", &guards.shown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seatbelt_profile_gets_rules_in_which_a_path_stays_text() {
        let guards = Guards {
            read_only: vec![r#"/a"b\/.git/hooks"#.into()],
            hidden: vec!["/home".into()],
            shown: vec!["/home/brain".into()],
            ..Guards::default()
        };
        let given = ["sandbox-exec", "-p", "(version 1)", "--"].map(String::from);
        let wrapper = Backend::of(&given).wrapper(&given, &guards, Path::new("/"));
        let profile = concat!(
            r#"(version 1) (deny file-write* (subpath "/a\"b\\/.git/hooks"))"#,
            r#" (deny file-read-data (subpath "/home")) (allow file-read-data (subpath "/home/brain"))"#
        );
        assert_eq!(wrapper, ["sandbox-exec", "-p", profile, "--"]);
    }
}
