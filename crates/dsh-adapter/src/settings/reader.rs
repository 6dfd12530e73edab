//! Reads one setting of each kind, and collects what is wrong.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub(super) const MAX_NUMBER: u64 = i32::MAX as u64;

#[derive(Default)]
pub(super) struct Reader {
    pub(super) values: Map<String, Value>,
    pub(super) defaults: Vec<(&'static str, Value)>,
    pub(super) changed: Map<String, Value>,
    pub(super) problems: Vec<String>,
}

impl Reader {
    pub(super) fn get<T>(
        &mut self,
        name: &'static str,
        default: T,
        accepts: &str,
        valid: impl Fn(&T) -> bool,
    ) -> T
    where
        T: Serialize + DeserializeOwned,
    {
        self.defaults.push((name, serde_json::json!(default)));
        let Some(given) = self.values.shift_remove(name).filter(|value| !value.is_null()) else {
            return default;
        };
        if given != serde_json::json!(default) {
            self.changed.insert(name.to_owned(), given.clone());
        }
        // The value stays out of the message: a proxy or mirror address can hold a password.
        T::deserialize(given).ok().filter(valid).unwrap_or_else(|| {
            self.problems.push(format!("The setting `{name}` accepts {accepts}."));
            default
        })
    }

    pub(super) fn text(&mut self, name: &'static str) -> Option<String> {
        self.text_that(name, "text", |_| true)
    }

    pub(super) fn text_that(
        &mut self,
        name: &'static str,
        accepts: &str,
        valid: fn(&str) -> bool,
    ) -> Option<String> {
        // A project's number is typed without quotes.
        if let Some(number) = self.values.get_mut(name).filter(|value| value.is_u64()) {
            *number = number.to_string().into();
        }
        let is_valid = |text: &String| text.trim().is_empty() || valid(text.trim());
        let text = self.get(name, String::new(), accepts, is_valid);
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    pub(super) fn list(&mut self, name: &'static str) -> Vec<String> {
        self.get(name, Vec::new(), "a list of texts, such as [\"a\", \"b\"]", |_| true)
    }

    pub(super) fn flag(&mut self, name: &'static str, default: bool) -> bool {
        self.get(name, default, "true or false", |_| true)
    }

    pub(super) fn number(&mut self, name: &'static str, default: u64, least: u64) -> u64 {
        let accepts = format!("a whole number from {least} to {MAX_NUMBER}");
        self.get(name, default, &accepts, |number| (least..=MAX_NUMBER).contains(number))
    }

    pub(super) fn millis(&mut self, name: &'static str, default: u64) -> Duration {
        Duration::from_millis(self.number(name, default, 1))
    }

    pub(super) fn choice<T: Copy>(
        &mut self,
        name: &'static str,
        default: &str,
        choices: &[(&str, T)],
    ) -> T {
        let find =
            |given: &String| choices.iter().find(|(id, _)| id.eq_ignore_ascii_case(given.trim()));
        let ids: Vec<_> = choices.iter().map(|(id, _)| *id).collect();
        let accepts = format!("one of {}", ids.join(", "));
        let chosen = self.get(name, default.to_owned(), &accepts, |given| find(given).is_some());
        find(&chosen).expect("the default is one of the choices").1
    }

    pub(super) fn unknown(&self, name: &str) -> String {
        let spelled = name.replace(['-', '_'], "");
        match self.defaults.iter().find(|(known, _)| known.eq_ignore_ascii_case(&spelled)) {
            Some((known, _)) => {
                format!("`{name}` is not a setting and is ignored. Did you mean `{known}`?")
            }
            None => format!("`{name}` is not a setting and is ignored."),
        }
    }
}
