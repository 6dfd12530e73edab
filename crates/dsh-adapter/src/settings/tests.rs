use serde_json::json;

use super::*;

fn read(values: Value) -> Result<Settings, Failure> {
    Settings::from_json(serde_json::from_value(values).unwrap())
}

#[test]
fn every_wrong_value_is_named_with_what_it_accepts() {
    let failure =
        read(json!({"toolPolicy": "yolo", "timeoutMs": "10s", "args": "--debug"})).unwrap_err();
    assert_eq!(failure.code, Code::InvalidSetting);
    assert_eq!(
        failure.message,
        "The setting `args` accepts a list of texts, such as [\"a\", \"b\"]. \
             The setting `toolPolicy` accepts one of bridge, text-only, reject. \
             The setting `timeoutMs` accepts a whole number from 1 to 2147483647."
    );
}

#[test]
fn values_read_as_people_type_them() {
    let settings = read(json!({"toolPolicy": " Text-Only ", "command": "", "auth": null})).unwrap();
    assert_eq!(settings.tool_policy, ToolPolicy::TextOnly);
    assert_eq!(settings.command, None);
    assert_eq!(settings.auth, AuthMethod::Personal);
    assert_eq!(read(json!({"gcpProject": 1234})).unwrap().gcp_project.unwrap(), "1234");
}

#[test]
fn a_proxy_is_an_address_or_none() {
    for proxy in ["None", "localhost:7890", "http://me:pw@proxy", "socks5h://[::1]:1080"] {
        assert_eq!(read(json!({"proxy": proxy})).unwrap().proxy.unwrap(), proxy);
    }
    for proxy in [json!(7890), json!(true), json!("my proxy"), json!("htp://p:1")] {
        let message = read(json!({"proxy": proxy})).unwrap_err().message;
        assert!(message.starts_with("The setting `proxy` accepts a proxy's address"), "{proxy}");
    }
}

#[test]
fn version_1_of_the_remembered_settings_opens() {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::at(folder.path()).unwrap();
    let stored = br#"{"version": 1, "settings": {"proxy": "none"}}"#;
    home::replace(&home.remembered_settings(), stored).unwrap();
    assert_eq!(Value::from(Settings::last_given(&home)), json!({"proxy": "none"}));
}

#[test]
fn an_unknown_name_only_warns() {
    let settings = read(json!({"timeout_ms": 5, "colour": true})).unwrap();
    assert_eq!(
        settings.warnings(),
        [
            "`timeout_ms` is not a setting and is ignored. Did you mean `timeoutMs`?",
            "`colour` is not a setting and is ignored."
        ]
    );
}

#[test]
fn a_wrong_value_does_not_hide_an_unknown_name() {
    assert_eq!(
        read(json!({"colour": true, "warmStart": "no"})).unwrap_err().message,
        "The setting `warmStart` accepts true or false. `colour` is not a setting and is ignored."
    );
}

#[test]
fn the_shim_and_the_reference_page_agree_with_the_code() {
    let mut reader = Reader::default();
    reader.read();
    let ours: BTreeMap<String, Value> =
        reader.defaults.into_iter().map(|(name, default)| (name.to_owned(), default)).collect();

    let shim: BTreeMap<String, Value> =
        serde_json::from_str(include_str!("../../plugin/settings.json")).unwrap();
    assert_eq!(shim, ours);

    let page =
        fs_err::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/settings.md"))
            .unwrap();
    let documented: BTreeMap<String, Value> = page
        .lines()
        .filter_map(|row| row.strip_prefix("| `")?.split_once("` | `"))
        .map(|(name, rest)| {
            (name.to_owned(), serde_json::from_str(rest.split('`').next().unwrap()).unwrap())
        })
        .collect();
    assert_eq!(documented, ours);
}

#[test]
fn a_password_stays_out_of_debug_output_and_a_size_can_be_large() {
    let given =
        json!({"proxy": "http://me:hunter2@proxy", "transcriptMaxBytes": 10_000_000_000_u64});
    assert!(!format!("{:?}", read(given).unwrap()).contains("hunter2"));
}
