//! A session's options, and the values in them that give a model and an effort.

use serde_json::Value;

use super::dialect::Dialect;
use super::models::{Effort, Family, distance, slug};

pub(crate) const MODEL_OPTION: &str = "model";
pub(crate) const EFFORT_OPTION: &str = "thinking_level";

/// A session's select options, as the server last reported them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options(pub(crate) Value);

impl Options {
    fn option(&self, id: &str) -> Option<&Value> {
        self.0.as_array()?.iter().find(|option| option["id"] == id)
    }

    pub(crate) fn current(&self, id: &str) -> Option<&str> {
        self.option(id)?["currentValue"].as_str()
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

    /// The value of the model option that gives `model` at `effort`.
    pub(crate) fn model_value<'a>(
        &self,
        model: &'a Family,
        effort: Option<&'a Effort>,
        dialect: Dialect,
    ) -> &'a str {
        let variant = effort.and_then(|effort| effort.variant.as_deref());
        let choices = self.choices(MODEL_OPTION);
        // The reply to a resume need not list the options.
        let is_choice = |id: &&str| match choices[..] {
            [] => dialect == Dialect::Lazy,
            _ => choices.iter().any(|(value, _)| value == id),
        };
        variant.filter(is_choice).unwrap_or(&model.id)
    }

    /// The value of the effort option that comes closest to `effort`, if the model has that option.
    pub(crate) fn effort_value(&self, effort: &str) -> Option<&str> {
        let choices = self.choices(EFFORT_OPTION).into_iter();
        Some(choices.min_by_key(|(_, name)| distance(&slug(name), effort))?.0)
    }

    pub(super) fn efforts(&self) -> Vec<Effort> {
        self.choices(EFFORT_OPTION)
            .into_iter()
            .map(|(_, name)| Effort { id: slug(name), variant: None })
            .collect()
    }
}

pub(super) fn named<'a>(item: &'a Value, id_field: &str) -> Option<(&'a str, &'a str)> {
    let id = item[id_field].as_str()?;
    Some((id, item["name"].as_str().filter(|name| !name.is_empty()).unwrap_or(id)))
}
