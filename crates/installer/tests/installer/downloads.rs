//! Good, bad and broken sources.

use std::thread;
use std::time::Duration;

use agy_installer::Progress::{Downloading, Unpacking};

use crate::mirror::Mirror;
use crate::support::{Home, assert_says, assert_whole, build_at, good_zip, pinned_at, sha256};

const PAGE: &[u8] = "\u{feff}\r\n  <!DOCTYPE html><title>Sign in to the Wi-Fi</title>".as_bytes();

#[test]
fn the_first_install_shows_progress_and_the_second_does_nothing() {
    let (home, zip) = (Home::new(), good_zip());
    let mirror = Mirror::of(&zip);
    let archive = build_at(&mirror.url(), &zip);
    let mut steps = Vec::new();
    let installation = home.installer.install(&archive, |step| steps.push(step)).unwrap();
    assert_whole(&installation);
    assert_eq!(home.entries().len(), 1);

    let size = zip.len() as u64;
    let [Downloading { done: 0, total: None, .. }, .., last] = steps[..] else {
        panic!("{steps:?}")
    };
    let is_the_turn = |pair: &[_]| match *pair {
        [Downloading { done, total, .. }, Unpacking { done: 0, total: 800_000, .. }] => {
            (done, total) == (size, Some(size))
        }
        _ => false,
    };
    assert!(steps.windows(2).any(is_the_turn), "{steps:?}");
    assert!(matches!(last, Unpacking { done: 800_000, total: 800_000, .. }), "{last:?}");

    let again = home.installer.install(&archive, |step| panic!("{step:?}"));
    assert_eq!(again.unwrap(), installation);
    assert_eq!(mirror.offsets(), [0]);
}

#[test]
fn a_local_zip_is_taken_by_path_or_url_and_left_in_place() {
    let (source, zip) = (Home::new(), good_zip());
    let by_path = source.local(&zip);
    assert!(by_path.url().starts_with("file://") && by_path.url().contains("%20"));
    for archive in [&by_path, &build_at(by_path.url(), &zip)] {
        assert_whole(&Home::new().install(archive).unwrap());
    }
    std::fs::remove_file(by_path.location()).unwrap();
    source.assert_refuses(&by_path, "本地.zip", "Check the path");
}

#[test]
fn redirects_are_followed_without_passing_credentials_on() {
    let (home, zip) = (Home::new(), good_zip());
    let mirror = Mirror::of(&zip);
    let moved = format!("302 Found\r\nLocation: {}", mirror.url());
    let front = Mirror::new(move |request| request.reply(&moved, b""));
    assert_whole(&home.install(&build_at(&front.url().replace("//", "//me:pw@"), &zip)).unwrap());
    assert!(front.heads()[0].contains("authorization: basic"));
    assert!(!mirror.heads()[0].contains("authorization"));

    let circle = Mirror::new(|request| request.reply("302 Found\r\nLocation: /again", b""));
    Home::new().assert_refuses(&pinned_at(&circle.url()), "redirects without end", "mirror");
}

#[test]
fn a_wrong_hash_is_refused_with_both_hashes() {
    let zip = good_zip();
    let archive = build_at(&Mirror::of(&zip).url(), b"another");
    let cause = format!("SHA-256 {}, but {} was expected", sha256(&zip), sha256(b"another"));
    Home::new().assert_refuses(&archive, &cause, "Nothing was installed");
}

#[test]
fn a_url_alone_is_held_to_the_pin() {
    let (home, zip) = (Home::new(), good_zip());
    let cause = format!("has {} bytes, but the pinned archive has 273964075", zip.len());
    for url in [&Mirror::of(&zip).url(), home.local(&zip).url()] {
        home.assert_refuses(&pinned_at(url), &cause, "give its SHA-256 too");
    }
}

#[test]
fn what_is_not_a_zip_is_told_from_a_wrong_one() {
    let home = Home::new();
    home.assert_refuses(&pinned_at(&Mirror::of(PAGE).url()), "is a web page", "Sign in");
    for body in [&b"{}"[..], b""] {
        home.assert_refuses(&pinned_at(&Mirror::of(body).url()), "is not a zip", "download URL");
    }
}

#[test]
fn an_archive_past_its_limit_is_refused() {
    let huge = Mirror::new(|request| {
        request.start("200 OK", 3 << 30);
        request.send(&good_zip());
    });
    let cause = "larger than the limit of 2147483648 bytes";
    Home::new().assert_refuses(&build_at(&huge.url(), b"any"), cause, "Nothing was installed");

    let endless = Mirror::new(|request| {
        request.send(b"HTTP/1.1 200 OK\r\n\r\nPK");
        let _ = std::io::copy(&mut std::io::repeat(0), &mut request.socket);
    });
    let cause = "larger than the limit of 273964075 bytes";
    Home::new().assert_refuses(&pinned_at(&endless.url()), cause, "Nothing was installed");
}

#[test]
fn an_http_error_is_shown_without_credentials_or_query() {
    let mirror = Mirror::new(|request| request.reply("404 Not Found", PAGE));
    let url = mirror.url().replace("//", "//me:secret@") + "?key=secret";
    let error = Home::new().install(&pinned_at(&url)).unwrap_err();
    assert_eq!(error.to_string(), format!("{} answered with HTTP status 404", mirror.url()));
    assert!(!format!("{error:?}").contains("secret"));
    assert_eq!(mirror.offsets(), [0]);
}

#[test]
fn a_server_that_hangs_up_or_stays_busy_is_reported() {
    let rude = Mirror::new(|_| {});
    Home::new().assert_refuses(&pinned_at(&rude.url()), "can't reach", "HTTPS_PROXY");
    let busy = Mirror::new(|request| request.reply("503 Busy", b""));
    Home::new().assert_refuses(&pinned_at(&busy.url()), "HTTP status 503", "Try again later");
    assert_eq!(busy.offsets().len(), 4);
}

#[test]
fn a_download_that_keeps_breaking_resumes_each_time() {
    let mirror = Mirror::new(|request| request.serve_part(&good_zip(), 150_000));
    assert_whole(&Home::new().install(&build_at(&mirror.url(), &good_zip())).unwrap());
    assert_eq!(mirror.offsets(), [0, 150_000, 300_000, 450_000, 600_000, 750_000]);
}

#[test]
fn a_server_that_ignores_or_botches_ranges_is_read_from_the_start() {
    let botched = "206 Partial\r\nContent-Range: bytes 5-6/7";
    for answer in ["200 OK", botched, "416 Range Not Satisfiable"] {
        let mirror = Mirror::new(move |request| match request.number {
            0 => request.serve_part(&good_zip(), 100_000),
            1 => request.reply(answer, &good_zip()),
            _ => request.serve(&good_zip()),
        });
        assert_whole(&Home::new().install(&build_at(&mirror.url(), &good_zip())).unwrap());
    }
}

#[test]
fn a_download_that_never_gets_further_is_given_up() {
    let mirror = Mirror::new(|request| {
        request.start("200 OK", 500_000);
        request.send(&good_zip()[..100_000]);
    });
    let error = Home::new().install(&build_at(&mirror.url(), &good_zip())).unwrap_err();
    assert_says(&error, "broke off", "resumes");
}

#[test]
fn a_sign_in_page_does_not_cost_the_bytes_already_fetched() {
    let mirror = Mirror::new(|request| match request.number {
        0 => request.serve_part(&good_zip(), 100_000),
        1 => request.reply("200 OK", PAGE),
        _ => request.serve(&good_zip()),
    });
    let (home, archive) = (Home::new(), build_at(&mirror.url(), &good_zip()));
    assert_says(&home.install(&archive).unwrap_err(), "is a web page", "Sign in");
    assert_whole(&home.install(&archive).unwrap());
    assert_eq!(mirror.offsets(), [0, 100_000, 100_000]);
}

#[test]
fn bad_bytes_from_an_earlier_run_are_replaced() {
    let mirror = Mirror::new(|request| match request.number {
        0 => request.serve_part(&b"PK".repeat(100_000), 100_000),
        1 => request.reply("404 Not Found", b""),
        _ => request.serve(&good_zip()),
    });
    let (home, archive) = (Home::new(), build_at(&mirror.url(), &good_zip()));
    home.install(&archive).unwrap_err();
    assert_whole(&home.install(&archive).unwrap());
    assert_eq!(mirror.offsets(), [0, 100_000, 100_000, 0]);
}

#[test]
fn a_stall_times_out_before_or_in_the_body() {
    for sent in [None, Some(0), Some(100_000)] {
        let mirror = Mirror::new(move |request| {
            if let (0, Some(count)) = (request.number, sent) {
                request.serve_part(&good_zip(), count);
            }
            request.stall();
        });
        let home = Home::new();
        let installer = home.installer.clone().stall_timeout(Duration::from_secs(1));
        let error = installer.install(&build_at(&mirror.url(), &good_zip()), |_| {}).unwrap_err();
        assert_says(&error, "stalled: nothing arrived for 1s", "resumes");
    }
}

#[test]
fn a_slow_line_is_not_a_stall() {
    let (home, zip) = (Home::new(), good_zip());
    let served = zip.clone();
    let mirror = Mirror::new(move |request| {
        request.start("200 OK", served.len());
        for piece in served.chunks(served.len() / 70) {
            request.send(piece);
            thread::sleep(Duration::from_millis(100));
        }
    });
    let installer = home.installer.clone().stall_timeout(Duration::from_secs(5));
    assert_whole(&installer.install(&build_at(&mirror.url(), &zip), |_| {}).unwrap());
    assert_eq!(mirror.offsets(), [0]);
}
