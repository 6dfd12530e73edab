//! The installed package's JavaScript, under plain Node.

use testkit::assert_says;
use testkit::sim::{Script, Sim, step};

use crate::dsh_on;

#[test]
fn the_shim_passes_its_own_tests() {
    let sim = Sim::new(
        Script::new()
            .on("Hold on", [step::text("Holding"), step::silence()])
            .on("Flood", [step::chunks(300, 0, "x".repeat(100_000)), step::silence()])
            .on("Use a tool", [step::call("bash", serde_json::json!({}))])
            .on("", [step::echo()]),
    );
    run_in_node("shim.test.mjs", &sim);
}

#[test]
fn the_shim_sees_a_sign_in_through() {
    run_in_node("shim_sign_in.test.mjs", &Sim::new(Script::new().signed_out()));
}

fn run_in_node(file: &str, sim: &Sim) {
    let dsh = dsh_on(sim);
    let mut node = dsh.command("node");
    node.args(["--test", &format!("{}/tests/web/{file}", env!("CARGO_MANIFEST_DIR"))]);
    let run = dsh.spawn(node.env("PLUGIN", dsh.plugin_dir("web"))).wait();
    assert!(run.status.success(), "{}{}", run.stdout, run.stderr);
    dsh.assert_no_processes();
}

#[test]
fn the_packages_bin_forwards_arguments_output_and_exit_status() {
    let sim = Sim::new(Script::new());
    let dsh = dsh_on(&sim);
    let bin = dsh.plugin_dir("web").with_file_name(".bin");
    let bin = which::which_in("dsh-antigravity-acp", Some(bin), dsh.workspace()).unwrap();
    let run = |args: &[&str]| dsh.spawn(dsh.command(&bin).args(args)).wait();

    let version = run(&["--version"]);
    assert_eq!(version.status.code(), Some(0));
    assert_says(&version.stdout, &[env!("CARGO_PKG_VERSION")]);
    let missing = run(&["models", "--command", "no such 服务器"]);
    assert_eq!(missing.status.code(), Some(1));
    assert_says(&missing.stderr, &["no such 服务器"]);
    assert_eq!(run(&["--no-such-flag"]).status.code(), Some(2));
}
