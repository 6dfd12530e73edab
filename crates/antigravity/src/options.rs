//! A session's options.

use serde_json::Value;

pub const MODEL_OPTION: &str = "model";
/// The server's id for the effort, and the CLI's.
const EFFORT_OPTIONS: [&str; 2] = ["thinking_level", "thought_level"];

/// A session's select options, as the server last reported them.
#[derive(Clone, Debug, Default)]
pub struct Options(pub Value);

impl Options {
    fn option(&self, id: &str) -> Option<&Value> {
        self.0.as_array()?.iter().find(|option| option["id"] == id)
    }

    pub fn has(&self, id: &str) -> bool {
        self.option(id).is_some()
    }

    pub fn effort_option(&self) -> &'static str {
        EFFORT_OPTIONS.into_iter().find(|id| self.option(id).is_some()).unwrap_or(EFFORT_OPTIONS[0])
    }

    pub fn current(&self, id: &str) -> Option<&str> {
        self.option(id)?["currentValue"].as_str()
    }

    /// Takes the option's value for unknown, until the program reports it again.
    pub fn forget_value(&mut self, id: &str) {
        let options = self.0.as_array_mut().into_iter().flatten();
        options.filter(|option| option["id"] == id).for_each(|it| it["currentValue"] = Value::Null);
    }

    /// Values with their names. ACP lets them stand in groups.
    pub(super) fn choices(&self, id: &str) -> Vec<(&str, &str)> {
        let listed =
            self.option(id).and_then(|option| option["options"].as_array()).into_iter().flatten();
        let flat = listed.flat_map(|item| {
            item["options"].as_array().map_or(std::slice::from_ref(item), Vec::as_slice)
        });
        flat.filter_map(|item| named(item, "value")).collect()
    }
}

pub(super) fn named<'a>(item: &'a Value, id_field: &str) -> Option<(&'a str, &'a str)> {
    let id = item[id_field].as_str()?;
    Some((id, item["name"].as_str().filter(|name| !name.is_empty()).unwrap_or(id)))
}
