use serde_json::json;

use super::*;

fn read(values: Value) -> Result<Settings, Failure> {
    let settings = Layers::of_row(values).around(&Choice::default());
    settings.check().map(|()| settings)
}

#[test]
fn every_wrong_value_is_named_with_what_it_accepts() {
    let failure = read(json!({"toolPolicy": "yolo", "timeoutMs": "10s", "args": "--debug --fast"}))
        .unwrap_err();
    assert_eq!(failure.code, Code::InvalidSetting);
    assert_eq!(
        failure.message(),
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
    assert_eq!(settings.auth, None);
    assert_eq!(read(json!({"gcpProject": 1234})).unwrap().gcp_project.unwrap(), "1234");
}

#[test]
fn quoted_and_lone_values_read_as_the_clean_ones() {
    let typed = json!({
        "args": ["--level", 3], "models": "one", "contextWindows": {"one": "90000"},
        "warmStart": "false", "openBrowser": " OFF", "autoInstall": "Yes", "reuseSessions": 0,
        "timeoutMs": " 60000 ", "transcriptMaxBytes": "10_000_000_000",
    });
    let clean = json!({
        "args": ["--level", "3"], "models": ["one"], "contextWindows": {"one": 90_000},
        "warmStart": false, "openBrowser": false, "reuseSessions": false,
        "timeoutMs": 60_000, "transcriptMaxBytes": 10_000_000_000_u64,
    });
    let settings = read(typed).unwrap();
    assert_eq!((settings.silence_timeout.as_secs(), settings.warm_start), (60, false));
    assert_eq!(Value::from(settings.changed), clean);
    for wrong in ["0", "-1", "1.5", "60,000", ""] {
        assert!(read(json!({"timeoutMs": wrong})).is_err(), "{wrong}");
    }
}

#[test]
fn a_proxy_is_taken_as_meant() {
    let proxy = |typed: Value| read(json!({"proxy": typed})).unwrap().proxy;
    for off in ["None", "off", "NO", " Direct ", "false"] {
        assert_eq!(proxy(off.into()).unwrap(), "none");
    }
    assert_eq!(proxy(false.into()).unwrap(), "none");
    assert_eq!(proxy("System".into()), None);
    for typed in ["p:1", "HTTP://p:1", "http:/p:1", "http:p:1", "http//p:1", r"http:\\p:1"] {
        assert_eq!(proxy(typed.into()).unwrap(), "http://p:1", "{typed}");
    }
    for (typed, meant) in [
        ("squid.lan", "http://squid.lan"),
        ("socks:1080", "http://socks:1080"),
        ("[::1]:1", "http://[::1]:1"),
        ("socks5h:/[::1]:1080", "socks5h://[::1]:1080"),
        ("http://me:p%40w@proxy/", "http://me:p%40w@proxy/"),
        ("http:pw@p:1", "http://http:pw@p:1"),
        ("me:12/a #b@p:1", "http://me:12%2Fa%20%23b@p:1"),
    ] {
        assert_eq!(proxy(typed.into()).unwrap(), meant);
    }
}

#[test]
fn what_names_no_proxy_is_refused() {
    let words =
        ["7890", "on", "disabled", "True", "my proxy", "htp://p:1", "htp:/p:1", "http:/", "p/7890"];
    for proxy in words.map(Value::from).into_iter().chain([json!(7890), json!(true)]) {
        let message = read(json!({"proxy": proxy})).unwrap_err().message();
        assert!(message.starts_with("The setting `proxy` accepts a proxy's address"), "{proxy}");
    }
}

#[test]
fn a_mirror_gets_its_scheme_and_a_path_stays_a_path() {
    let url = |typed: &str| read(json!({"downloadUrl": typed})).unwrap().download_url.unwrap();
    assert_eq!(url("me:pw@mirror/a.zip"), "https://me:pw@mirror/a.zip");
    assert_eq!(url("http:/mirror/a.zip"), "http://mirror/a.zip");
    for kept in [r"C:\me@corp\a.zip", "file:/me@corp/a.zip", "/a:b@c.zip", "http://m:1/@a/b.zip"] {
        assert_eq!(url(kept), kept);
    }
}

#[test]
fn a_missing_space_is_refused_without_the_value() {
    let line = "proxy:http://me:hunter2@p:1";
    for config in [json!(line), json!([line]), json!({line: null})] {
        let failure = read(config).unwrap_err();
        assert_eq!(failure.code, Code::InvalidSetting);
        assert!(failure.message().contains("a space after the colon"), "{failure:?}");
        assert!(!failure.message().contains("hunter2"), "{failure:?}");
    }
    let warnings = read(json!({"proxi:me:hunter2@p": null})).unwrap().warnings.remove(0).en;
    assert_eq!(warnings, "`proxi` is not a setting and is ignored.");
}

#[test]
fn an_unknown_name_only_warns() {
    let settings = read(json!({"timeout_ms": 5, "colour": true})).unwrap();
    assert_eq!(
        Vec::from_iter(settings.warnings().iter().map(|warning| &warning.en)),
        [
            "`timeout_ms` is not a setting and is ignored. Did you mean `timeoutMs`?",
            "`colour` is not a setting and is ignored."
        ]
    );
}

#[test]
fn a_wrong_value_does_not_hide_an_unknown_name() {
    assert_eq!(
        read(json!({"colour": true, "warmStart": "maybe"})).unwrap_err().message(),
        "The setting `warmStart` accepts true or false. `colour` is not a setting and is ignored."
    );
}

#[test]
fn the_reference_page_agrees_with_the_code() {
    let ours = BTreeMap::from_iter(Settings::defaults());
    let page =
        fs_err::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/settings.md"))
            .unwrap();
    let documented: BTreeMap<String, Value> = page
        .lines()
        .skip_while(|line| !line.starts_with("| name |"))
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

#[test]
fn a_row_outranks_the_home_and_the_home_outranks_the_row_that_was_last_seen() {
    let map = |value: Value| value.as_object().unwrap().clone();
    let choice = Choice {
        settings: map(json!({"auth": "gemini-api-key", "proxy": "http://home:1"})),
        keys: BTreeMap::from([("GEMINI_API_KEY".into(), "saved".into())]),
    };
    let seen = |layers: Layers| {
        let settings = layers.around(&choice);
        (settings.auth.unwrap(), settings.proxy.clone().unwrap(), settings.saved_key().is_some())
    };
    let of_home = (AuthMethod::ApiKey, "http://home:1".to_owned(), true);
    let other = json!({"auth": "oauth-business", "proxy": "none"});
    let of_other = (AuthMethod::Business, "none".to_owned(), false);

    assert_eq!(seen(Layers::of_row(json!({"auth": null, "proxy": " "}))), of_home);
    assert_eq!(seen(Layers::of_row(other.clone())), of_other);
    assert_eq!(seen(Layers::of_flags(Map::new(), map(other.clone()))), of_home);
    assert_eq!(seen(Layers::of_flags(map(other), Map::new())), of_other);
}
