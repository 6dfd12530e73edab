//! The models as DSH's picker sees them.

use agy_programs::models::{EFFORTS, ModelCatalog};
use agy_runtime::settings::Settings;
use agy_runtime::window;
use dsh_turn::request::DEFAULT_MODEL;
use dsh_turn::{Text, text};
use serde_json::{Value, json};

/// Declared where the model is not known, so that an effort saved in DSH still resolves.
const COMMON_EFFORTS: [&str; 3] = ["low", "medium", "high"];

pub(crate) fn list(settings: &Settings, catalog: &ModelCatalog, is_chinese: bool) -> Vec<Value> {
    let offered = catalog.models.iter().map(|model| model.id.as_str());
    let mut ids = Vec::new();
    for id in
        [DEFAULT_MODEL].into_iter().chain(offered).chain(settings.models.iter().map(String::as_str))
    {
        if !id.is_empty() && !ids.contains(&id) {
            ids.push(id);
        }
    }
    ids.into_iter().map(|id| describe(settings, catalog, id, is_chinese)).collect()
}

pub(crate) fn describe(
    settings: &Settings,
    catalog: &ModelCatalog,
    id: &str,
    is_chinese: bool,
) -> Value {
    let found = catalog.find(window::meant_by(settings, catalog, id));
    let name = match found {
        Some((model, _)) if id == DEFAULT_MODEL => text!("Default ({})", "默认（{}）", model.name),
        None if id == DEFAULT_MODEL => text!("Antigravity default", "Antigravity 默认模型"),
        Some((model, Some(effort))) => {
            Text::verbatim(format!("{} ({})", model.name, title_case(&effort.id)))
        }
        Some((model, None)) => Text::verbatim(&model.name),
        None => Text::verbatim(id),
    };
    let mut info = json!({
        "id": id,
        "name": if is_chinese { name.zh } else { name.en },
        "inputModalities": ["text", "image"],
        "context": {"contextWindow": window::of(settings, catalog, id)},
        "systemPromptUpdate": "in-history",
    });

    let mut efforts: Vec<&str> =
        found.iter().flat_map(|(model, _)| &model.efforts).map(|effort| &*effort.id).collect();
    let family = found.filter(|(model, _)| model.id == id).map(|(model, _)| model);
    if family.is_none() {
        efforts.retain(|effort| !COMMON_EFFORTS.contains(effort));
        efforts.splice(..0, COMMON_EFFORTS);
    }
    let named = |ids: &[&str]| -> Value {
        ids.iter().map(|id| json!({"id": id, "name": title_case(id)})).collect()
    };
    // A call takes any effort, as the model's nearest: DSH may have saved one for another model.
    // The model's own come first, since DSH makes its title call at the first.
    let others = EFFORTS.iter().copied().filter(|id| !efforts.contains(id));
    info["acceptedEfforts"] = named(&efforts.iter().copied().chain(others).collect::<Vec<_>>());
    if !efforts.is_empty() {
        info["reasoning"] = json!({"efforts": named(&efforts)});
        let default =
            found.and_then(|(_, fixed)| fixed).or_else(|| catalog.nearest_effort(family?, None));
        if let Some(default) = default {
            info["reasoning"]["defaultEffort"] = json!(default.id);
        }
    }
    info
}

/// DSH has one picker for all conversations, so where the programs' defaults differ it names both.
pub(crate) fn name_both_defaults(default: &mut Value, of_cli: Option<String>) {
    if let Some((name, of_cli)) = default["name"].as_str().zip(of_cli) {
        default["name"] = format!("{name} · CLI: {of_cli}").into();
    }
}

fn title_case(id: &str) -> String {
    let capitalised = |word: &str| {
        let mut letters = word.chars();
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect::<String>()
    };
    id.split('-').map(capitalised).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_1_catalog_opens_and_fills_the_picker() {
        let settings = Settings::default();
        assert_eq!(list(&settings, &ModelCatalog::default(), false).len(), 1);

        let efforts =
            json!([{"id": "low", "variant": "f-low"}, {"id": "extra-high", "variant": null}]);
        let catalog = json!({"version": 1, "defaultModel": "f", "defaultEffort": "low",
            "models": [{"id": "f", "name": "Flash", "efforts": efforts},
                {"id": "p", "name": "Plain", "efforts": []}]});
        let catalog =
            agy_runtime::store::format::Format::decode(catalog.to_string().as_bytes()).unwrap();

        let [default, flash, plain] = &list(&settings, &catalog, false)[..] else {
            panic!("three models")
        };
        assert_eq!(default["name"], "Default (Flash)");
        assert_eq!(default["reasoning"]["efforts"].as_array().unwrap().len(), 4);
        let efforts =
            json!([{"id": "low", "name": "Low"}, {"id": "extra-high", "name": "Extra High"}]);
        assert_eq!(flash["reasoning"], json!({"efforts": efforts, "defaultEffort": "low"}));
        assert_eq!(
            (&plain["reasoning"], &plain["context"]["contextWindow"]),
            (&Value::Null, &json!(180_000))
        );
        assert_eq!(describe(&settings, &catalog, "f-low", false)["name"], "Flash (Low)");
        assert_eq!(list(&settings, &catalog, true)[0]["name"], "默认（Flash）");
    }
}
