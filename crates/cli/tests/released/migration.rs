//! Our files leave Google's home, whatever interrupts them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::json;
use testkit::assert_says;
use testkit::sidecar::{Chat, Sidecar};
use testkit::sim::Script;

use crate::machine::{Machine, files_under, write};
use crate::stored::{recordings_with, upgraded};

const GOOGLES: &str = "antigravity-acp";
const OURS: &str = "dsh-antigravity-acp";

type Files = BTreeMap<PathBuf, Vec<u8>>;

/// A home with our files in Google's, and what our folder must hold once they have moved.
fn before_the_move() -> (Machine, Files) {
    let recording = recordings_with("antigravity-acp/dsh-account.json").remove(0);
    let machine = upgraded(&recording, Script::new());
    let files = contents(&machine.dsh.home().join(GOOGLES)).into_iter();
    let mut moved: Files = files.map(|(file, bytes)| (new_name(&file), bytes)).collect();
    moved.insert("lock".into(), Vec::new());
    (machine, moved)
}

fn new_name(former: &Path) -> PathBuf {
    former.to_str().unwrap().strip_prefix("dsh-").unwrap().into()
}

fn contents(folder: &Path) -> Files {
    let read = |file: PathBuf| (file.clone(), fs_err::read(folder.join(file)).unwrap());
    files_under(folder).into_iter().map(read).collect()
}

#[track_caller]
fn assert_moved(machine: &Machine, expected: &Files) {
    let home = machine.dsh.home();
    assert_eq!(fs_err::read_dir(home.join(GOOGLES)).unwrap().count(), 0);
    assert_eq!(&contents(&home.join(OURS)), expected);
}

#[test]
fn a_move_that_stopped_after_any_file_is_finished() {
    for done in 0..before_the_move().1.len() {
        let (machine, expected) = before_the_move();
        let [googles, ours] = [GOOGLES, OURS].map(|name| machine.dsh.home().join(name));
        for (file, bytes) in contents(&googles).into_iter().take(done) {
            write(&ours.join(new_name(&file)), bytes);
            fs_err::remove_file(googles.join(file)).unwrap();
        }
        assert_eq!(machine.report("status")["auth"], "oauth-personal");
        assert_moved(&machine, &expected);
    }
}

#[test]
fn processes_that_start_together_all_find_the_account() {
    let (machine, expected) = before_the_move();
    let start = |_| machine.dsh.spawn(machine.binary().args(["status", "--json"]));
    for run in Vec::from_iter((0..8).map(start)) {
        assert_says(&run.wait().stdout, &[r#""auth": "oauth-personal""#]);
    }
    assert_moved(&machine, &expected);
}

#[test]
fn a_record_that_an_older_dsh_has_locked_stays_locked() {
    let (machine, expected) = before_the_move();
    let record = expected.keys().find(|file| file.starts_with("sessions")).unwrap();
    let former = machine.dsh.home().join(GOOGLES).join(format!("dsh-{}", record.display()));
    let held = std::fs::File::open(former).unwrap();
    held.lock().unwrap();
    machine.report("status");
    let moved = std::fs::File::open(machine.dsh.home().join(OURS).join(record)).unwrap();
    assert!(moved.try_lock().is_err());
}

#[test]
fn a_file_that_appears_in_googles_home_later_is_set_aside_and_changes_no_account() {
    let (machine, mut expected) = before_the_move();
    machine.report("status");
    let later = json!({"version": 1, "settings": {"auth": "gemini-api-key"}}).to_string();
    write(&machine.dsh.home().join(GOOGLES).join("dsh-account.json"), &later);

    assert_eq!(machine.report("status")["auth"], "oauth-personal");
    expected.insert("account.json.old".into(), later.into());
    assert_moved(&machine, &expected);
}

#[test]
fn while_the_files_cannot_move_nothing_is_sent_and_nothing_expires() {
    let (machine, expected) = before_the_move();
    let obstacle = machine.dsh.home().join(OURS).join("agents");
    write(&obstacle, "a file where a folder belongs");
    let data = machine.dsh.home().join(GOOGLES).join(GOOGLES);
    let transcript = data.join("conversations/unrecorded.db");
    write(&transcript, "");
    let long_ago = SystemTime::now() - Duration::from_secs(365 * 24 * 60 * 60);
    std::fs::File::options().write(true).open(&transcript).unwrap().set_modified(long_ago).unwrap();

    let plugin = Sidecar::start(machine.binary(), json!({}));
    assert_says(Chat::new("new").ask(&plugin, "Hello").failure().1, &["could not be moved"]);
    plugin.close();
    machine.run("clean");
    assert!(transcript.exists() && machine.sim.log().launches().is_empty());

    fs_err::remove_file(obstacle).unwrap();
    fs_err::remove_dir_all(data).unwrap();
    machine.report("status");
    let agents = |files: Files| files.into_keys().filter(|it| it.starts_with("agents")).count();
    assert_eq!(agents(contents(&machine.dsh.home().join(OURS))), agents(expected));
}

#[cfg(target_os = "linux")]
#[test]
fn files_are_copied_out_of_a_volume_of_its_own() {
    let (machine, expected) = before_the_move();
    let googles = machine.dsh.home().join(GOOGLES);
    let volume = tempfile::tempdir_in("/dev/shm").unwrap();
    for (file, bytes) in contents(&googles) {
        write(&volume.path().join(file), bytes);
    }
    fs_err::remove_dir_all(&googles).unwrap();
    std::os::unix::fs::symlink(volume.path(), googles).unwrap();

    assert_eq!(machine.report("status")["auth"], "oauth-personal");
    assert_moved(&machine, &expected);
}
