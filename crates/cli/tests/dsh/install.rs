//! From the tarball to the first answer, and what a damaged install does.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use testkit::dsh::{Dsh, Run};
use testkit::engine::{Engine, Reply};
use testkit::sim::{Script, Sim};
use testkit::{Shape, assert_says, tools};

const NAME: &str = "dsh-antigravity-acp";
const BINARY: &str = env!("CARGO_BIN_EXE_dsh-antigravity-acp");

#[test]
fn the_readmes_command_installs_and_upgrades_on_pnpm_9() {
    assert_installs_and_upgrades(9, "--profile headless");
}

#[test]
fn the_readmes_command_installs_and_upgrades_on_pnpm_10() {
    assert_installs_and_upgrades(10, "--profile headless");
}

#[test]
fn the_readmes_command_installs_and_upgrades_on_pnpm_11() {
    assert_installs_and_upgrades(11, "--profile headless");
}

/// Each profile costs a start of DSH, so only this test installs in all four.
#[test]
fn the_readmes_command_installs_in_four_profiles_and_upgrades_on_pnpm_12() {
    let (dsh, upgrade) = assert_installs_and_upgrades(12, "");
    for profile in ["web", "sdk", "acp"] {
        let manifest = dsh.home().join("profiles").join(profile).join("package.json");
        let manifest: Value = serde_json::from_slice(&fs_err::read(manifest).unwrap()).unwrap();
        assert!(manifest["dsh"]["profile"]["bundles"].as_array().unwrap().contains(&json!(NAME)));
        // The upgrade left this profile out, so the copy that it was installed from must stay.
        let copy = manifest["dependencies"][NAME].as_str().unwrap().trim_start_matches("file:");
        assert!(dsh.home().join("profiles").join(profile).join(copy).is_file(), "{manifest}");
        assert_says(&upgrade.stderr, &[&format!("setup --profile {profile}")]);
    }
}

/// Installs with `flags` after the README's line, and upgrades the profile `headless`.
fn assert_installs_and_upgrades(pnpm: u32, flags: &str) -> (Dsh, Run) {
    let sim = Sim::new(Script::new());
    let dsh = Dsh::new().with_pnpm(pnpm).with_settings(sim.settings());
    let install = dsh.install_by_readme(&tools::tarball(), flags);
    assert_says(install.answer(), &["Installed", env!("CARGO_PKG_VERSION")]);
    let profile = dsh.home().join("profiles/headless");
    let record = fs_err::read_to_string(profile.join("node_modules/.modules.yaml")).unwrap();
    assert_says(&record, &[&format!("pnpm@{pnpm}.")]);

    // The newer release has the same name and version, and a binary for one more platform.
    let vendor = profile.join("node_modules").join(NAME).join("vendor");
    let native = only_entry(&vendor);
    let (platform, program) = (native.file_name().unwrap().display(), only_entry(&native));
    dsh.write("foreign", "a foreign binary");
    let mut pack = dsh.command(&program);
    pack.args(["pack", "--out=newer", "--binary=win32-ia32=foreign"]);
    let newer = dsh.spawn(pack.arg(format!("--binary={platform}={}", program.display()))).wait();
    let upgrade =
        dsh.install_by_readme(&dsh.workspace().join(newer.answer()), "--profile headless");
    let command_line = upgrade.answer().lines().last().unwrap().trim();
    let foreign = vendor.join(format!("win32-ia32/{NAME}.exe"));
    assert_eq!(fs_err::read_to_string(foreign).unwrap(), "a foreign binary");

    let copies = fs_err::read_dir(dsh.home().join("dsh-antigravity-acp/packages")).unwrap();
    let copies = copies.filter(|entry| entry.as_ref().unwrap().path().is_dir()).count();
    assert_eq!(copies, if flags.is_empty() { 2 } else { 1 });

    let version = dsh.spawn(dsh.command(which::which(command_line).unwrap()).arg("-V")).wait();
    assert_says(version.answer(), &[NAME, env!("CARGO_PKG_VERSION")]);
    assert_eq!(dsh.headless("Hello").answer(), "ACP_OK");
    (dsh, upgrade)
}

/// pnpm reads a profile's tarball again at every `dsh plugin add`, and fails without it.
#[test]
fn a_copy_in_googles_home_stays_until_no_profile_names_it() {
    let dsh = Dsh::new();
    let former = dsh.home().join("antigravity-acp/packages");
    let copy = former.join("0123456789ab/plugin.tgz");
    fs_err::create_dir_all(copy.parent().unwrap()).unwrap();
    fs_err::copy(tools::tarball(), &copy).unwrap();
    fs_err::write(former.join("lock"), "").unwrap();
    dsh.run(["plugin", "--profile", "headless", "add", copy.to_str().unwrap()]).answer();
    let setup = |profile| {
        let mut setup = dsh.command(BINARY);
        dsh.spawn(setup.args(["setup", "--profile", profile, "--dsh"]).arg(dsh.executable())).wait()
    };

    assert_says(&setup("sdk").stderr, &["setup --profile headless"]);
    assert!(copy.exists());
    setup("headless").answer();
    assert!(!former.exists());
}

#[test]
fn setup_refuses_a_mistyped_profile_before_it_changes_anything() {
    let dsh = Dsh::new().without_account();
    let own = dsh.home().join("profiles/work");
    fs_err::create_dir_all(&own).unwrap();
    fs_err::write(own.join("package.json"), "{}").unwrap();
    let setup = |profile: &str| {
        let flags = ["setup", "--dsh=absent", "--profile=web", &format!("--profile={profile}")];
        dsh.spawn(dsh.command(BINARY).args(flags)).wait()
    };
    for wrong in ["wbe", "Web", "", "../profiles/work"] {
        assert_says(setup(wrong).failure(), &[&format!("no profile `{wrong}`"), "web", "work"]);
    }
    assert_eq!(only_entry(&dsh.home()), dsh.home().join("profiles"));
    assert_says(setup("work").failure(), &["`absent` was not found"]);
}

#[test]
fn the_tarball_alone_makes_antigravity_answer() {
    let engine = Engine::new(Shape::V1_5_2, |_| Reply::text("ACP_").then(Reply::text("OK")));
    let dsh = Dsh::new().with_server(engine.command());
    dsh.run(["plugin", "--profile", "headless", "add", tools::tarball().to_str().unwrap()])
        .answer();

    let prompt = "Reply exactly with ACP_OK. Do not use tools.";
    assert_eq!(dsh.headless(prompt).answer(), "ACP_OK");
    assert_eq!(engine.last_request().count(prompt), 1);
    dsh.assert_no_processes();
    let patch = fs_err::read_to_string(dsh.home().join("profiles/headless/cordis.patch.yml"));
    let patch = patch.unwrap();
    assert_eq!(patch.lines().filter(|line| !line.starts_with('#')).collect::<String>(), "[]");
    assert_eq!(dsh.outbound_requests(), [""; 0]);
}

#[test]
fn a_damaged_binary_fails_turns_with_advice_until_it_is_back() {
    let sim = Sim::new(Script::new());
    let dsh = Dsh::new().with_settings(sim.settings());
    let (binary, intact) = (binary(&dsh), dsh.workspace().join("intact"));
    fs_err::rename(&binary, &intact).unwrap();
    let sdk = dsh.sdk();
    let chat = sdk.conversation();
    let assert_fails = |cause: &str| {
        let turn = chat.ask("Hello");
        let failure = turn.failure();
        assert!(failure.starts_with("ACP_LAUNCH_FAILED: ") && failure.contains(cause), "{failure}");
        assert!(failure.ends_with("add the tarball of a release again."), "{failure}");
        assert_eq!(turn.of_type("llm/retry"), [&Value::Null; 0]);
    };
    assert_fails("has no binary for");

    // A new file has no run bit, which the plugin must mend each time.
    let program = fs_err::read(&intact).unwrap();
    for damaged in [&program[..4096], b"not a program", b""] {
        fs_err::write(&binary, damaged).unwrap();
        assert_fails("does not run");
        fs_err::remove_file(&binary).unwrap();
    }
    fs_err::write(&binary, program).unwrap();
    assert_eq!(chat.ask("Hello").answer(), "ACP_OK");
}

#[test]
fn a_wrong_setting_fails_the_turn_and_not_the_boot() {
    let dsh = Dsh::new().with_settings(json!({"toolPolicy": 7}));
    let run = dsh.headless("Hello");
    for expected in ["dsh: ACP_INVALID_SETTING: ", "`toolPolicy`", "text-only"] {
        assert!(run.failure().contains(expected), "no {expected} in {run:?}");
    }
    assert!(dsh.record().failure().starts_with("ACP_INVALID_SETTING"));
    dsh.assert_no_processes();
}

fn binary(dsh: &Dsh) -> PathBuf {
    only_entry(&only_entry(&dsh.plugin_dir("sdk").join("vendor")))
}

#[track_caller]
fn only_entry(folder: &Path) -> PathBuf {
    let entries = fs_err::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let [entry] = entries.collect::<Vec<_>>().try_into().unwrap();
    entry
}
