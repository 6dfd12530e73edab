//! What each shape of the server says about itself, its models and its commands.

use serde_json::{Value, json};

use crate::Shape;
use crate::sim::Model;

pub(super) const AUTH_METHODS: [(&str, &str); 4] = [
    ("oauth-personal", "Log in with Google"),
    ("oauth-business", "Log in with Gemini Enterprise"),
    ("gemini-api-key", "Gemini API key"),
    ("agent-platform", "Gemini Enterprise Agent Platform"),
];

const MODES: [(&str, &str); 3] =
    [("default", "Default"), ("auto_edit", "Auto Edit"), ("yolo", "YOLO")];

const EFFORTS: [(&str, &str); 4] =
    [("low", "Low"), ("medium", "Medium"), ("high", "High"), ("xhigh", "XHigh")];

/// The result of `initialize`.
pub(super) fn agent(shape: Shape, protocol_version: &Value) -> Value {
    let mut capabilities = json!({
        "loadSession": true,
        "promptCapabilities": {"image": true, "audio": true, "embeddedContext": true},
        "mcpCapabilities": {"http": true, "sse": true},
        "sessionCapabilities": {"list": {}, "resume": {}},
        "auth": {"logout": {}},
    });
    if shape == Shape::Cli {
        capabilities["mcpCapabilities"].take();
        capabilities["sessionCapabilities"]["close"] = json!({});
    }
    if shape != Shape::V1_3_0 {
        capabilities["sessionCapabilities"]["additionalDirectories"] = json!({});
        capabilities["_meta"] =
            json!({"antigravity": {"tier": true, "systemPrompt": {"append": true}}});
    }
    json!({
        "protocolVersion": protocol_version,
        "agentCapabilities": capabilities,
        "authMethods": AUTH_METHODS.map(|(id, name)| json!({"id": id, "name": name})),
        "agentInfo": {
            "name": if shape == Shape::Cli { "Antigravity ACP Server" } else { "antigravity-acp" },
            "title": "Google Antigravity",
            "version": shape.version(),
        },
    })
}

/// The result of `session/resume`, and all but the id of `session/new`'s.
pub(super) fn session(shape: Shape, models: &[Model], current: &Model, mode: &str) -> Value {
    let listed = |m: &Model| json!({"modelId": m.id, "name": name(m), "description": m.id});
    let mut result = json!({
        "modes": {
            "currentModeId": mode,
            "availableModes": MODES.map(|(id, name)| json!({"id": id, "name": name})),
        },
        "configOptions": options(shape, models, current, mode),
        "models": {
            "availableModels": models.iter().map(listed).collect::<Vec<_>>(),
            "currentModelId": current.id,
        },
    });
    if shape == Shape::V1_5_2 {
        result["_meta"] =
            json!({"antigravity": {"tier": {"name": "Google AI Pro", "id": "g1-pro-tier"}}});
    }
    result
}

pub(super) fn options(shape: Shape, models: &[Model], current: &Model, mode: &str) -> Vec<Value> {
    let mut options = match shape {
        Shape::V1_5_2 => family_options(models, current, "thinking_level"),
        Shape::Cli => family_options(models, current, "thought_level"),
        Shape::V1_3_0 => {
            let choices = models.iter().map(|model| choice(&model.id, &name(model))).collect();
            vec![select("model", "Model", "model", &current.id, choices)]
        }
    };
    let modes = MODES.map(|(id, name)| choice(id, name)).into();
    options.push(select("mode", "Session Mode", "mode", mode, modes));
    options
}

fn family_options(models: &[Model], current: &Model, effort_id: &str) -> Vec<Value> {
    let mut families: Vec<_> = models.iter().map(|m| choice(&m.family, &m.family_name)).collect();
    families.dedup();
    let mut options = vec![select("model", "Model", "model", &current.family, families)];

    let variants = models.iter().filter(|model| model.family == current.family);
    let mut efforts: Vec<_> = variants.filter_map(|model| model.effort.as_deref()).collect();
    efforts.sort_by_key(|effort| EFFORTS.iter().position(|(known, _)| known == effort));
    if let Some(effort) = current.effort.as_ref().filter(|_| efforts.len() > 1) {
        let choices = efforts.iter().map(|effort| choice(effort, effort_name(effort))).collect();
        options.push(select(effort_id, "Thinking Level", "thought_level", effort, choices));
    }
    options
}

pub(super) fn commands(shape: Shape) -> Value {
    let names: &[&str] = match shape {
        Shape::V1_5_2 => &["plan", "logout", "usage"],
        Shape::V1_3_0 => &["plan", "logout"],
        Shape::Cli => &["goal", "compact", "schedule", "plan"],
    };
    let command = |name| json!({"name": name, "description": format!("Run /{name}.")});
    let commands: Vec<_> = names.iter().map(command).collect();
    json!({"availableCommands": commands, "sessionUpdate": "available_commands_update"})
}

fn select(id: &str, name: &str, category: &str, current: &str, choices: Vec<Value>) -> Value {
    json!({
        "currentValue": current,
        "options": choices,
        "id": id,
        "name": name,
        "category": category,
        "type": "select",
    })
}

fn choice(value: &str, name: &str) -> Value {
    json!({"value": value, "name": name})
}

fn name(model: &Model) -> String {
    match &model.effort {
        Some(effort) => format!("{} ({})", model.family_name, effort_name(effort)),
        None => model.family_name.clone(),
    }
}

fn effort_name(effort: &str) -> &str {
    EFFORTS.iter().find(|(known, _)| *known == effort).map_or(effort, |(_, name)| name)
}
