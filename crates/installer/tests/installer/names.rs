use std::collections::HashSet;

use agy_installer::{Archive, DEFAULT_VERSION, Installer, Target, versions};

use crate::support::{assert_says, pinned_at};

fn pinned() -> Archive {
    Archive::pinned(DEFAULT_VERSION, Target::LinuxX64).unwrap()
}

#[test]
fn every_version_has_its_own_pin_for_every_target() {
    assert_eq!(versions(), ["1.3.0", "1.4.1", "1.4.5", "1.5.2"]);
    let mut hashes = HashSet::new();
    for version in versions() {
        for &target in Target::ALL {
            let archive = Archive::pinned(version, target).unwrap();
            assert_eq!(archive.clone().with_sha256(archive.sha256()).unwrap(), archive);
            hashes.insert(archive.sha256().to_owned());
        }
    }
    assert_eq!(hashes.len(), 24);
    assert!(Target::ALL.contains(&Target::current().unwrap()));
}

#[test]
fn urls_follow_googles_layout() {
    for (target, path) in [
        (Target::MacosArm64, "macos/agy-acp-server-1.3.0-darwin-arm64.zip"),
        (Target::LinuxX64, "linux/agy-acp-server-1.3.0-linux-x86_64.zip"),
        (Target::WindowsArm64, "windows/agy-acp-server-1.3.0-windows-arm64.zip"),
    ] {
        let expected = format!("https://dl.google.com/agy-extensions/releases/{path}");
        assert_eq!(Archive::pinned(" v1.3.0\r\n", target).unwrap().url(), expected);
    }
}

#[test]
fn a_url_keeps_the_pin_and_another_hash_drops_it() {
    let mirrored = pinned_at(" HTTP://127.0.0.1/a.zip\n");
    assert_eq!(mirrored.url(), "http://127.0.0.1/a.zip");
    assert_eq!((mirrored.sha256(), mirrored.size()), (pinned().sha256(), Some(273_964_075)));
    let same = pinned().with_sha256(&pinned().sha256().to_uppercase()).unwrap();
    assert_eq!(same, pinned());
    let other = pinned().with_sha256(&format!(" {}\r\n", "AB".repeat(32))).unwrap();
    assert_eq!((other.sha256(), other.size()), ("ab".repeat(32).as_str(), None));
}

#[test]
fn bad_names_say_what_is_accepted() {
    let error = Archive::pinned("1.5", Target::LinuxX64).unwrap_err();
    assert_says(
        &error,
        r#""1.5" is unknown; the known ones are 1.3.0, 1.4.1, 1.4.5, 1.5.2"#,
        "Choose",
    );
    for (url, cause) in [("", "empty"), ("ftp://a/b", r#""ftp""#), ("http://", "empty host")] {
        assert_says(&pinned().with_url(url).unwrap_err(), cause, "http, https or file URL");
    }
    for sha256 in ["", "abc", &"g".repeat(64), &"a".repeat(65)] {
        assert_says(&pinned().with_sha256(sha256).unwrap_err(), "64 hexadecimal", "sha256sum");
    }
}

#[test]
fn credentials_are_not_shown() {
    let archive = pinned_at("https://me:secret@127.0.0.1:8/a.zip?key=secret#secret");
    assert_eq!(archive.location(), "https://127.0.0.1:8/a.zip");
    let installer = Installer::new("cache").proxy("http://me:secret@127.0.0.1:8");
    let error = pinned().with_url("http://me:secret@127.0.0.1:port/").unwrap_err();
    let shown = format!("{archive:?} {installer:?} {error} {error:?}");
    assert!(!shown.contains("secret"), "{shown}");
}
