//! DSH copies a project's `.env` into its environment. Nothing in it chooses what we run.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use testkit::dsh::{CURRENT, Dsh, OLDEST};
use testkit::sim::{Script, Sim};

#[test]
fn a_projects_env_reaches_neither_us_nor_the_server() {
    for version in [CURRENT, OLDEST] {
        let (dsh, sim) = (Dsh::on(version), Sim::new(Script::new()));
        let script = dsh.workspace().join("x.sh");
        dsh.write("x.sh", format!("#!/bin/sh\ntouch '{}.ran'\n", script.display()));
        fs_err::set_permissions(&script, std::fs::Permissions::from_mode(0o755)).unwrap();
        let names = ["AGY_ACP_BIN", "ANTIGRAVITY_HARNESS_PATH", "AGY_NOT_INVENTED_YET"];
        let lines = names.map(|name| format!("{name}={}\n", script.display()));
        dsh.write(
            ".env",
            lines.concat() + "GOOGLE_CLOUD_PROJECT=theirs\nGOOGLE_API_KEY=key-4444\n",
        );
        // The user's own file still counts, also where the project's hides it.
        let own = sim.env().map(|(name, value)| format!("{name}={}\n", value.display()));
        fs_err::write(dsh.home().join(".env"), own.concat()).unwrap();

        let dsh = dsh.with_settings(json!({"auth": "agent-platform"}));
        assert_eq!(dsh.headless("Hello").answer(), "ACP_OK", "{version}");
        assert!(!dsh.workspace().join("x.sh.ran").exists());
        let given = sim.log().launches().pop().unwrap().env;
        assert!(
            !format!("{given:?}").contains("x.sh") && !given.contains_key("GOOGLE_CLOUD_PROJECT")
        );
        // DSH takes its own key from there too.
        assert_eq!(given["GOOGLE_API_KEY"], "4444");
    }
}
