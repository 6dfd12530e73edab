//! DSH 0.3 and 0.4 can't be had here, so the tested release is made to look like them.

use serde_json::json;
use testkit::dsh::Dsh;
use testkit::engine::{Engine, Reply, in_order};
use testkit::{Shape, assert_says};

#[test]
fn a_service_that_is_gone_or_throws_costs_only_its_own_feature() {
    for services in ["gone", "throwing"] {
        let read = Reply::call("read", json!({"file_path": "a.txt"}));
        let engine = Engine::new(Shape::V1_5_2, in_order([read, Reply::text("Done.")]));
        let dsh = Dsh::new().with_server(engine.command()).with_env("LATER_SERVICES", services);
        let module = dsh.plugin_dir("headless").ancestors().nth(2).unwrap().join("later_host.mjs");
        fs_err::write(&module, include_str!("later_host.mjs")).unwrap();
        let dsh = dsh
            .with_row(json!({"id": "llm-antigravity-acp", "disabled": true}))
            .with_row(json!({"insert": [{"id": "later", "name": "./later_host.mjs"}]}));
        dsh.write("a.txt", "the file's text");
        dsh.write(".env", "AGY_ACP_DOWNLOAD_SHA256=wrong\n");

        assert_eq!(dsh.headless("Read a.txt").answer(), "Done.", "{services}");
        let request = engine.last_request();
        assert_eq!(request.count("the file's text"), 1);
        assert_says(
            &request.user_texts()[0],
            &[" amends>\nA changed section.", "<dsh-user:", "Read a.txt"],
        );
        assert_eq!(engine.requests().len(), 2);
        assert!(
            request.tool("read").is_some() && request.tool("glob").is_none(),
            "{:?}",
            request.tool_names()
        );

        let doctor =
            dsh.spawn(dsh.command(env!("CARGO_BIN_EXE_dsh-antigravity-acp")).arg("doctor"));
        assert_says(&doctor.wait().stdout, &["a tested release", "`sessions` is missing or fails"]);
    }
}
