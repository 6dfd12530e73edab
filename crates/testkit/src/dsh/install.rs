//! Installs the tarball once for each release and profile, and hands out copies.

use std::{
    fs::File,
    path::Path,
    sync::LazyLock,
    time::{Duration, SystemTime},
};

use sha2::{Digest, Sha256};

use super::Dsh;
use crate::{files, tools};

/// Every build leaves templates of its own, each holding the binary.
const KEEP_UNUSED: Duration = Duration::from_secs(30 * 60);

/// Read once, so that a test run is not affected by a later `pack`.
static TARBALL: LazyLock<(String, Vec<u8>)> = LazyLock::new(|| {
    let bytes = fs_err::read(tools::tarball()).unwrap();
    (hex::encode(&Sha256::digest(&bytes)[..8]), bytes)
});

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
