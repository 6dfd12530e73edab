//! Which failures DSH retries is the shim's to say, and the manual's.

use dsh_turn::failure::Code;

#[test]
fn the_troubleshooting_page_has_every_code_and_says_which_are_retried() {
    let policy: serde_json::Value =
        serde_json::from_str(include_str!("../plugin/retry-policy.json")).unwrap();
    let retried = policy["retryableCodes"].as_array().unwrap();
    assert!(retried.iter().all(|name| Code::ALL.iter().any(|code| name == code.as_str())));

    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/troubleshooting.md");
    let page = fs_err::read_to_string(page).unwrap();
    for code in Code::ALL.iter().map(|code| code.as_str()) {
        let answer = if retried.contains(&code.into()) { "yes" } else { "no" };
        assert!(page.contains(&format!("| `{code}` | {answer} |")), "{code}: {answer}");
    }
}
