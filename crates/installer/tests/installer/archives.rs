//! What is in a zip.

use std::io::Cursor;

use agy_installer::{Archive, Target};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::support::{HARNESS, Home, SERVER, assert_whole, names_in, program, sha256, zip_of};

/// A zip whose headers give the server's size as `declared`, though it has 400,000 bytes.
fn zip_declaring(declared: u32) -> Vec<u8> {
    let mut zip = zip_of(&[(SERVER, &[0; 400_000]), (HARNESS, b"harness")]);
    let central = zip.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    for field in [22, central + 24] {
        zip[field..field + 4].copy_from_slice(&declared.to_le_bytes());
    }
    zip
}

#[test]
fn every_target_gets_its_two_programs_and_nothing_else() {
    let home = Home::new();
    for &target in Target::ALL {
        let (server, harness) = (target.server_name(), target.harness_name());
        let zip = zip_of(&[("NOTES", b"hi"), (harness, &program(2)), (server, &program(1))]);
        let archive = Archive::pinned("1.3.0", target)
            .and_then(|archive| archive.with_url(home.local(&zip).url()))
            .and_then(|archive| archive.with_sha256(&sha256(&zip)));
        let installation = home.install(&archive.unwrap()).unwrap();
        assert_whole(&installation);
        assert_eq!(server.ends_with(".exe"), target.to_string().starts_with("windows"));
        assert_eq!(
            names_in(installation.server.parent().unwrap()),
            [server, harness, "receipt.json"]
        );
    }
}

#[test]
fn a_path_that_escapes_is_refused() {
    let home = Home::new();
    for name in ["../out", "a/../../out", "..\\out", "/out", "\\out", "C:\\out"] {
        let zip = zip_of(&[(SERVER, b"server"), (HARNESS, b"harness"), (name, b"x")]);
        home.assert_refuses(&home.local(&zip), &format!("{name:?} points outside"), "Don't trust");
    }
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    zip.add_symlink(SERVER, "../out", SimpleFileOptions::default()).unwrap();
    let zip = zip.finish().unwrap().into_inner();
    home.assert_refuses(&home.local(&zip), "points outside", "Don't trust");
}

#[test]
fn an_oversized_member_is_refused() {
    let home = Home::new();
    let cause = format!("{SERVER:?} is larger than its limit of 2147483648 bytes");
    home.assert_refuses(&home.local(&zip_declaring(3 << 30)), &cause, "Don't trust");
    let cause = format!("{SERVER}: File is larger than its declared");
    home.assert_refuses(&home.local(&zip_declaring(1000)), &cause, "Nothing was installed");
}

#[test]
fn a_missing_member_is_named() {
    let home = Home::new();
    let archive = home.local(&zip_of(&[(SERVER, b"server")]));
    home.assert_refuses(&archive, &format!("has no {HARNESS:?}"), "for this system");
}

#[test]
fn a_broken_zip_is_refused_even_with_the_right_hash() {
    let home = Home::new();
    let good = zip_of(&[(SERVER, &program(1)), (HARNESS, b"harness")]);
    let mut flipped = good.clone();
    flipped[1000] ^= 1;
    let mut twins = zip_of(&[(SERVER, b"1"), (HARNESS, b"2"), ("agy_acp_server.paX", b"3")]);
    while let Some(at) = twins.windows(4).position(|bytes| bytes == b".paX") {
        twins[at + 3] = b'r';
    }
    for zip in [&good[..good.len() / 2], &flipped, &twins, &zip_declaring(500_000)] {
        home.assert_refuses(&home.local(zip), "can't be unpacked", "Nothing was installed");
    }
}
