//! One tarball serves several releases of DSH.

use serde_json::{Value, json};
use testkit::Shape;
use testkit::dsh::{Dsh, OLDEST};
use testkit::engine::{Engine, Reply, in_order};

#[test]
fn the_oldest_host_streams_an_answer_and_runs_tools() {
    let read = |file: &str| Reply::call("read", json!({"file_path": file}));
    let script = in_order([
        Reply::thought("Hm.").then(Reply::text("Looking.")).then(read("a.txt")),
        read("absent.txt"),
        Reply::text("It says ").then(Reply::text("你好.")),
    ]);
    let engine = Engine::new(Shape::V1_5_2, script);
    let dsh = Dsh::on(OLDEST).with_server(engine.command());
    dsh.write("a.txt", "the file's text");
    assert_eq!(dsh.headless("Read a.txt").answer(), "It says 你好.");

    let (record, request) = (dsh.record(), engine.last_request());
    assert!(record.reasoning().ends_with("Hm."), "{}", record.reasoning());
    assert_eq!(record.texts(), ["Looking.", "", "It says 你好."]);
    let results = record.tool_results();
    assert_eq!(results.iter().map(|result| result.is_error).collect::<Vec<_>>(), [false, true]);
    assert_eq!(request.count("the file's text"), 1);
    assert!(request.new_result().unwrap().contains(&results[1].text), "{request:?}");
    assert_eq!(engine.received("session/prompt").len(), 1);
    dsh.assert_no_processes();
}

#[test]
fn dsh_admits_the_plugin_on_the_releases_that_it_serves() {
    // The oldest host has no such check, so this one is not left to `--dsh`.
    let dsh = Dsh::on(testkit::dsh::CURRENT);
    let manifest = fs_err::read(dsh.plugin_dir("sdk").join("package.json")).unwrap();
    let manifest: Value = serde_json::from_slice(&manifest).unwrap();
    let sdk = dsh.sdk();
    for version in [
        "0.1.5-rc.1",
        "0.2.0-rc.2",
        "0.2.1-alpha.1",
        "0.2.1-rc.2",
        "0.3.0-alpha.1",
        "0.4.0-rc.1",
        "0.4.9",
    ] {
        assert!(sdk.admits(&manifest, version), "{version} is refused");
    }
    for version in ["0.1.2-rc.1", "0.1.5-alpha.1", "0.1.6-alpha.1", "0.5.0-alpha.1", "1.0.0"] {
        assert!(!sdk.admits(&manifest, version), "{version} is admitted");
    }
}
