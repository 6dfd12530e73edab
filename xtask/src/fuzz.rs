//! Runs libFuzzer on what the product parses by hand.

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::system;

const TARGETS: [&str; 3] = ["frames", "error_texts", "sign_in_links"];
/// The instrumentation that libFuzzer steers by. With no sanitizer, it needs no nightly compiler.
const RUSTFLAGS: &str = "--cfg fuzzing -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=4 -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table -Cllvm-args=-sanitizer-coverage-trace-compares";

pub(crate) fn fuzz(sh: &Shell, only: Option<&str>, seconds: u32) -> Result<()> {
    ensure!(
        only.is_none_or(|name| TARGETS.contains(&name)),
        "there is no such target: choose from {}",
        TARGETS.join(", ")
    );
    // The versions that are fuzzed are the ones that ship.
    sh.copy_file("Cargo.lock", "fuzz/Cargo.lock")?;
    let output = crate::target().join("fuzz");
    // Naming the platform keeps the flags from build scripts.
    let platform = cmd!(sh, "rustc --print host-tuple").read()?;
    for name in TARGETS.into_iter().filter(|name| only.is_none_or(|only| only == *name)) {
        let found = sh.create_dir(output.join("corpus").join(name))?;
        let corpus = format!("fuzz/corpus/{name}");
        system::cargo(sh)
            .args(["run", "--manifest-path=fuzz/Cargo.toml", "--bin", name, "--target", &platform])
            .env("RUSTFLAGS", RUSTFLAGS)
            .env("CARGO_TARGET_DIR", &output)
            .args(["--", "-timeout=20", "-print_final_stats=1"])
            .args([format!("-max_total_time={seconds}"), format!("-artifact_prefix={corpus}/")])
            .arg(found)
            .arg(&corpus)
            .run()
            .with_context(|| {
                format!("an input that fails is now in {corpus}, where `cargo test` replays it")
            })?;
    }
    Ok(())
}

#[test]
fn every_target_calls_the_property_of_its_name() {
    let sh = Shell::new().unwrap();
    sh.change_dir(crate::root());
    assert_eq!(sh.read_dir("fuzz/src/bin").unwrap().len(), TARGETS.len());
    let properties = ["codec", "antigravity"]
        .map(|folder| sh.read_file(format!("crates/{folder}/src/fuzzing.rs")).unwrap())
        .concat();
    for name in TARGETS {
        let target = sh.read_file(format!("fuzz/src/bin/{name}.rs")).unwrap();
        assert!(target.contains(&format!("::fuzzing::{name}(input)")), "{name}");
        assert!(properties.contains(&format!("pub fn {name}(input: &[u8])")), "{name}");
    }
}
