//! Moves our files out of Google's home, where earlier releases kept them.
//!
//! Each file moves by one rename, so a crash leaves it in one place or the other, and the next start
//! moves the rest. A rename also keeps the lock that a running DSH holds on a session's record.

use std::io::{self, ErrorKind};
use std::path::Path;

use dsh_turn::failure::{Code, Failure};
use dsh_turn::text;

use crate::home::Home;
use crate::platform;

/// In Google's home, each name began with `dsh-`.
const NAMES: [&str; 7] = [
    "account.json",
    "agents",
    "sessions",
    "settings.json",
    "refused-images.json",
    "spare.json",
    "spare-headless.json",
];

/// Until this has succeeded, a file that is missing from our folder may still exist.
pub(crate) fn run(home: &Home) -> Result<(), Failure> {
    move_all(home).map_err(|error| {
        let data = home.data();
        let message = text!(
            "The plugin's files could not be moved to {}: {error}. Nothing is lost. Make sure that \
             DSH's home can be written and has room, then restart DSH.",
            "无法把插件的文件移到 {}：{error}。没有丢失任何内容。请确认 DSH 的主目录可写且有空间，然后重启 DSH。",
            data.display()
        );
        Failure::new(Code::Storage, message)
    })
}

fn move_all(home: &Home) -> io::Result<()> {
    let former = |name| home.google().join(format!("dsh-{name}"));
    if !NAMES.iter().any(|name| former(name).exists()) {
        return Ok(());
    }
    platform::create_private_folder(&home.data())?;
    let lock = fs_err::File::create(home.data().join("lock"))?;
    lock.file().lock()?;
    let mut remaining = NAMES.iter().filter(|name| former(name).exists());
    remaining.try_for_each(|name| move_entry(&former(name), &home.data().join(name)))
}

fn move_entry(from: &Path, to: &Path) -> io::Result<()> {
    if !fs_err::symlink_metadata(from)?.is_dir() {
        return move_file(from, to);
    }
    platform::create_private_folder(to)?;
    for entry in fs_err::read_dir(from)?.collect::<io::Result<Vec<_>>>()? {
        move_entry(&entry.path(), &to.join(entry.file_name()))?;
    }
    // If an older DSH has added a file meanwhile, the next start moves it.
    let _ = fs_err::remove_dir(from);
    Ok(())
}

/// Never replaces a file of ours, since anything may have written to Google's home since it moved.
fn move_file(from: &Path, to: &Path) -> io::Result<()> {
    let to = if to.exists() { to.with_added_extension("old") } else { to.to_owned() };
    match fs_err::rename(from, &to) {
        // Google's home can be a volume of its own.
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {
            let draft = to.with_added_extension("part");
            fs_err::copy(from, &draft)?;
            fs_err::OpenOptions::new().write(true).open(&draft)?.sync_all()?;
            fs_err::rename(draft, to)?;
            fs_err::remove_file(from)
        }
        renamed => renamed,
    }
}
