//! Installs the tarball: as the README says, or once for each release and profile, to hand out
//! copies.

use std::{
    env,
    ffi::OsString,
    fs::File,
    path::{Path, PathBuf},
    sync::LazyLock,
    time::{Duration, SystemTime},
};

use sha2::{Digest, Sha256};

use super::{Dsh, Run};
use crate::{files, tools};

/// Every build leaves templates of its own, each holding the binary.
const KEEP_UNUSED: Duration = Duration::from_secs(30 * 60);

/// Read once, so that a test run is not affected by a later `pack`.
static TARBALL: LazyLock<(String, Vec<u8>)> = LazyLock::new(|| {
    let bytes = fs_err::read(tools::tarball()).unwrap();
    (hex::encode(&Sha256::digest(&bytes)[..8]), bytes)
});

impl Dsh {
    /// Puts a major version of pnpm, from 9 to 12, first on the `PATH`.
    pub fn with_pnpm(self, major: u32) -> Dsh {
        let path = self.path_with(tools::pnpm_folders(major));
        self.with_env("PATH", path)
    }

    /// Downloads `tarball` into the workspace, and has a shell run the README's first command
    /// there, followed by `more_words`.
    pub fn install_by_readme(&self, tarball: &Path, more_words: &str) -> Run {
        self.write("dsh-antigravity-acp.tgz", fs_err::read(tarball).unwrap());
        let readme = fs_err::read_to_string(tools::asset("../../README.md")).unwrap();
        let line = readme.lines().skip_while(|line| *line != "```sh").nth(1);
        let line = line.expect("the README has a command");

        let (shell, flag) = if cfg!(windows) { ("pwsh", "-Command") } else { ("sh", "-c") };
        let path = self.path_with(self.executable().parent().map(Path::to_owned));
        let mut command = self.command(shell);
        self.spawn(command.env("PATH", path).args([flag, &format!("{line} {more_words}")])).wait()
    }

    /// This fixture's `PATH`, with `folders` in front.
    fn path_with(&self, folders: impl IntoIterator<Item = PathBuf>) -> OsString {
        let command = self.command("");
        let path = command.get_envs().find_map(|(name, value)| value.filter(|_| name == "PATH"));
        let rest = env::split_paths(path.unwrap_or_default());
        env::join_paths(folders.into_iter().chain(rest)).unwrap()
    }
}

/// Fills `to` with a profile in which `dsh plugin add` has installed the tarball.
pub(super) fn copy_template(version: &str, profile: &str, to: &Path) {
    let (hash, tarball) = &*TARBALL;
    let templates = tools::target().join("dsh-templates");
    fs_err::create_dir_all(&templates).unwrap();
    let lock = File::create(templates.join(".lock")).unwrap();
    lock.lock().unwrap();

    let template = templates.join(format!("{hash}-{version}-{profile}"));
    let stamp = template.join("last-used");
    if !stamp.exists() {
        remove_unused(&templates);
        install(version, profile, tarball, &template.join("profile"));
    }
    fs_err::write(stamp, hash).unwrap();
    files::copy_tree(&template.join("profile"), to).unwrap();
}

fn install(version: &str, profile: &str, tarball: &[u8], to: &Path) {
    let dsh = Dsh::on(version);
    dsh.write("plugin.tgz", tarball);
    let path = dsh.workspace().join("plugin.tgz").display().to_string();
    let run = dsh.run(["plugin", "--profile", profile, "add", &path]);
    assert!(run.status.success(), "`dsh plugin add` failed: {run:?}");
    files::copy_tree(&dsh.profile_dir(profile), to).unwrap();
}

/// A template with no stamp is an interrupted one, and goes too.
fn remove_unused(templates: &Path) {
    let cutoff = SystemTime::now() - KEEP_UNUSED;
    for template in files::entries(templates).iter().filter(|path| path.is_dir()) {
        let used = template.join("last-used").metadata().and_then(|stamp| stamp.modified());
        if !used.is_ok_and(|time| time > cutoff) {
            fs_err::remove_dir_all(template).unwrap();
        }
    }
}
