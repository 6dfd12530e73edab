//! Kills, races and full disks, in real processes.

use std::time::Duration;
use std::{fs, thread};

use crate::child::{Child, command};
use crate::mirror::Mirror;
use crate::support::{Home, assert_says, assert_whole, build_at, good_zip};

#[test]
fn installers_at_once_share_one_download() {
    let (home, zip) = (Home::new(), good_zip());
    let mirror = Mirror::of(&zip);
    let archive = build_at(&mirror.url(), &zip);
    let mut first = Child::spawn(command(&home, &archive).env("INSTALL_PAUSE", "1"));
    first.wait_for("Paused");
    let mut others = [(); 2].map(|()| Child::spawn(&mut command(&home, &archive)));
    others.iter_mut().for_each(|other| other.wait_for("Downloading"));

    assert_eq!(first.finish(), "Installed");
    assert_eq!(others.map(Child::finish), ["Installed"; 2]);
    assert_eq!(mirror.offsets(), [0]);
    assert_whole(&home.installer.verify(&archive).unwrap());
}

#[test]
fn a_waiting_installer_resumes_the_download_of_one_that_is_killed() {
    let mirror = Mirror::new(|request| match request.number {
        0 => {
            request.serve_part(&good_zip(), 100_000);
            request.stall();
        }
        _ => request.serve(&good_zip()),
    });
    let (home, archive) = (Home::new(), build_at(&mirror.url(), &good_zip()));
    let mut first = Child::spawn(&mut command(&home, &archive));
    first.wait_for("Downloading { done: 100000,");
    let mut second = Child::spawn(&mut command(&home, &archive));
    second.wait_for("Downloading { done: 100000,");
    drop(first);
    assert_eq!(second.finish(), "Installed");
    assert_eq!(mirror.offsets(), [0, 100_000]);
    assert_whole(&home.installer.verify(&archive).unwrap());
}

#[test]
fn a_suspended_installer_does_not_hold_another_for_ever() {
    let (home, zip) = (Home::new(), good_zip());
    let archive = build_at(&Mirror::of(&zip).url(), &zip);
    let mut first = Child::spawn(command(&home, &archive).env("INSTALL_PAUSE", "1"));
    first.wait_for("Paused");
    let second = home.installer.clone().stall_timeout(Duration::from_millis(50));
    let error = second.install(&archive, |_| {}).unwrap_err();
    assert_says(&error, "another install is running", "when it has finished");
}

#[test]
fn a_kill_while_unpacking_publishes_nothing_and_costs_no_second_download() {
    let (home, zip) = (Home::new(), good_zip());
    let mirror = Mirror::of(&zip);
    let archive = build_at(&mirror.url(), &zip);
    for step in ["Unpacking { done: 0,", "Unpacking { done: 400000,", "Unpacking { done: 800000,"] {
        Child::spawn(command(&home, &archive).env("INSTALL_PAUSE", step)).wait_for("Paused");
        let is_scratch = |name: &String| name.ends_with(".part") || name.ends_with(".staging");
        assert!(home.entries().iter().all(is_scratch), "{:?}", home.entries());
        assert_eq!(home.installer.find(&archive), None);
    }
    assert_whole(&home.install(&archive).unwrap());
    assert_eq!((mirror.offsets(), home.entries().len()), (vec![0], 1));
}

#[test]
fn a_kill_at_a_random_moment_leaves_nothing_or_a_whole_install() {
    let zip = good_zip();
    let archive = build_at(&Mirror::of(&zip).url(), &zip);
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..30 {
        let home = Home::new();
        if round % 2 == 1 {
            fs::write(home.install(&archive).unwrap().server, "damaged").unwrap();
        }
        let mut child = Child::spawn(&mut command(&home, &archive));
        child.wait_for(["Downloading", "Unpacking", "Unpacking { done: 800000,"][round % 3]);
        thread::sleep(Duration::from_micros(random.u64(..5000)));
        drop(child);
        home.installer.find(&archive).iter().for_each(assert_whole);
        assert_whole(&home.install(&archive).unwrap());
    }
}

/// The disk is a small tmpfs in a mount namespace that only the child sees.
#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_named_while_downloading_and_while_unpacking() {
    let (home, zip) = (Home::new(), good_zip());
    let archive = build_at(&Mirror::of(&zip).url(), &zip);
    fs::create_dir(home.cache()).unwrap();
    for (size, file) in [("256k", ".part"), ("1m", "agy_acp_server.par")] {
        let script = r#"mount -t tmpfs -o "size=$0" tmpfs "$INSTALL_CACHE" && exec "$@""#;
        let mut unshare = std::process::Command::new("unshare");
        unshare.args(["--map-root-user", "--mount", "sh", "-c", script, size]);
        unshare.arg(std::env::current_exe().unwrap());
        let outcome =
            Child::spawn(&mut crate::child::installing(unshare, &home, &archive)).finish();
        assert!(
            outcome.starts_with("Failed: the disk is full"),
            "{outcome} (this test needs unprivileged user namespaces)"
        );
        assert!(outcome.contains(file) && outcome.contains("Free some space"), "{outcome}");
    }
}
