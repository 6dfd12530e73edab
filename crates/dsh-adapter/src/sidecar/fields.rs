//! Settings as they are typed into the web page's fields.

use serde_json::{Map, Value, json};

use crate::failure::Failure;
use crate::server::{locate, proxy};
use crate::settings::Settings;

/// The `values` to save, null for a default, and a message for each field that is `refused`.
pub(super) fn validate(fields: Map<String, Value>) -> Value {
    let (mut values, mut refused) = (Map::new(), Map::new());
    for (name, typed) in fields {
        match read(&name, typed) {
            Ok((_, clean)) => values.insert(name, clean),
            Err(failure) => refused.insert(name, failure.message.into()),
        };
    }
    json!({"values": values, "refused": refused})
}

/// The default settings but for this one, and its clean value.
pub(super) fn read(name: &str, typed: Value) -> Result<(Settings, Value), Failure> {
    let value = match typed.as_str().map(str::trim) {
        Some("") => Value::Null,
        Some(text) if text.starts_with(['[', '{']) => serde_json::from_str(text).unwrap_or(typed),
        _ => typed,
    };
    let settings = Settings::from_json(Map::from_iter([(name.to_owned(), value)]))?;
    // These would otherwise be refused only when they are used.
    match name {
        "proxy" => drop(proxy::variables(settings.proxy.as_deref(), |_| None)?),
        "downloadUrl" | "downloadSha256" => drop(locate::archive(&settings)?),
        _ => {}
    }
    let clean = settings.changed.get(name).cloned().unwrap_or_default();
    Ok((settings, clean))
}

#[test]
fn each_field_is_cleaned_or_refused_by_itself() {
    let typed = json!({"timeoutMs": "60_000", "models": "[\"a\", \"b\"]", "gcpProject": " ",
        "warmStart": true, "proxy": "socks5://me:hunter2@p:1", "contextWindow": "many",
        "downloadSha256": "abc"});
    let outcome = validate(typed.as_object().unwrap().clone());
    assert_eq!(
        outcome["values"],
        json!({"timeoutMs": 60_000, "models": ["a", "b"], "gcpProject": null, "warmStart": null})
    );
    let refused: Vec<_> = outcome["refused"].as_object().unwrap().keys().collect();
    assert_eq!(refused, ["proxy", "contextWindow", "downloadSha256"]);
    assert!(!outcome.to_string().contains("hunter2"));
}
