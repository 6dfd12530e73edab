//! Finding, verifying, repairing and cleaning.

use std::fs;
use std::path::Path;

use agy_installer::Installation;

use crate::mirror::Mirror;
use crate::support::{
    HARNESS, Home, SERVER, assert_says, assert_whole, good_zip, pinned_at, program, zip_of,
};

#[test]
fn damage_that_find_can_see_is_repaired() {
    let (home, zip) = (Home::new(), good_zip());
    let archive = home.local(&zip);
    let damages: [fn(&Installation, &Path); 6] = [
        |paths, _| fs::write(&paths.server, "short").unwrap(),
        |paths, _| fs::remove_file(&paths.harness).unwrap(),
        |_, receipt| fs::remove_file(receipt).unwrap(),
        |_, receipt| fs::write(receipt, "{").unwrap(),
        |_, receipt| {
            let later = fs::read_to_string(receipt).unwrap().replace("at\": 1", "at\": 2");
            fs::write(receipt, later).unwrap();
        },
        |_, receipt| {
            fs::remove_dir_all(receipt.parent().unwrap()).unwrap();
            fs::write(receipt.parent().unwrap(), "a file in the folder's place").unwrap();
        },
    ];
    let installation = home.install(&archive).unwrap();
    for damage in damages {
        damage(&installation, &installation.server.with_file_name("receipt.json"));
        assert_eq!(home.installer.find(&archive), None);
        assert_whole(&home.install(&archive).unwrap());
        assert_eq!(home.entries().len(), 1);
    }
}

#[test]
fn damage_that_only_verify_can_see_is_repaired_after_it() {
    let home = Home::new();
    let archive = home.local(&good_zip());
    assert_says(&home.installer.verify(&archive).unwrap_err(), "not installed", "Install it");
    let installation = home.install(&archive).unwrap();
    for path in [&installation.server, &installation.harness] {
        assert_eq!(home.installer.verify(&archive).unwrap(), installation);
        fs::write(path, program(3)).unwrap();
        assert!(home.installer.find(&archive).is_some());
        let cause = format!("damaged: {}", path.display());
        assert_says(&home.installer.verify(&archive).unwrap_err(), &cause, "repairs");
        assert_eq!(home.installer.find(&archive), None);
        assert_whole(&home.install(&archive).unwrap());
    }
}

#[cfg(unix)]
#[test]
fn a_lost_run_bit_is_restored_without_a_download() {
    use std::os::unix::fs::PermissionsExt;

    let (home, zip) = (Home::new(), good_zip());
    let mirror = Mirror::of(&zip);
    let archive = crate::support::build_at(&mirror.url(), &zip);
    let harness = home.install(&archive).unwrap().harness;
    fs::set_permissions(harness, fs::Permissions::from_mode(0o644)).unwrap();
    assert_eq!(home.installer.find(&archive), None);
    assert_whole(&home.install(&archive).unwrap());
    assert_eq!(mirror.offsets(), [0]);
}

#[test]
fn a_cache_with_a_version_1_receipt_opens() {
    let (home, mirror) = (Home::new(), Mirror::of(b""));
    let pinned = pinned_at(&mirror.url());
    // An install of another build lends its programs, with whatever makes them executable here.
    let lender = home.local(&zip_of(&[(SERVER, b"server"), (HARNESS, b"harness")]));
    let lent = home.install(&lender).unwrap();
    assert_eq!(home.installer.find(&pinned), None, "builds are cached apart");
    let folder = home.builds().join("1.5.2-linux-x86_64-99dd86124508");
    fs::rename(lent.server.parent().unwrap(), &folder).unwrap();
    assert_eq!(home.installer.find(&pinned), None, "the receipt is another archive's");

    let receipt = include_str!("fixtures/receipt-v1.json");
    for text in [receipt.to_owned(), format!("\u{feff}{}", receipt.replace('\n', "\r\n"))] {
        fs::write(folder.join("receipt.json"), text).unwrap();
        assert_eq!(home.installer.verify(&pinned).unwrap().server, folder.join(SERVER));
        assert_eq!(home.install(&pinned).unwrap().harness, folder.join(HARNESS));
    }
}

#[test]
fn clean_removes_other_builds_and_stale_downloads() {
    let home = Home::new();
    let keep = home.local(&good_zip());
    assert_eq!(home.installer.clean(&keep).unwrap().removed.len(), 0);
    assert!(!home.cache().exists());

    let old = home.local(&zip_of(&[(SERVER, b"server"), (HARNESS, b"harness")]));
    let old = home.install(&old).unwrap().server.parent().unwrap().to_owned();
    let receipt_bytes = old.join("receipt.json").metadata().unwrap().len();
    let kept = home.install(&keep).unwrap().server.parent().unwrap().to_owned();
    let (own_part, other_part) = (kept.with_added_extension("part"), home.builds().join("x.part"));
    let not_ours = home.cache().join("notes.txt");
    for path in [&own_part, &other_part, &not_ours] {
        fs::write(path, "12345").unwrap();
    }

    let cleaned = home.installer.clean(&keep).unwrap();
    let mut expected = [old, own_part.clone(), other_part];
    expected.sort();
    assert_eq!(cleaned.removed, expected);
    assert_eq!(cleaned.bytes_freed, 6 + 7 + receipt_bytes + 5 + 5);
    assert_whole(&home.installer.verify(&keep).unwrap());
    assert!(not_ours.exists() && home.entries().len() == 1);

    fs::remove_dir_all(kept).unwrap();
    fs::write(&own_part, "PK").unwrap();
    assert_eq!(home.installer.clean(&keep).unwrap().bytes_freed, 0, "it can still be resumed");
}

#[test]
fn clean_leaves_a_running_install_alone() {
    let home = Home::new();
    let (archive, other) = (home.local(&good_zip()), home.local(b"other"));
    let mut refusals = Vec::new();
    let installation = home.installer.install(&archive, |_| {
        refusals.push(home.installer.clean(&other).unwrap_err());
    });
    assert_whole(&installation.unwrap());
    assert_says(&refusals[0], "another install is running", "when it has finished");
}

#[test]
fn a_cache_that_cannot_be_made_is_named() {
    let home = Home::new();
    fs::write(home.cache(), "a file").unwrap();
    let error = home.install(&home.local(&good_zip())).unwrap_err();
    assert_says(&error, home.cache().to_str().unwrap(), "may write to that folder");
}
