//! Reads one setting of each kind, and collects what is wrong.

use std::time::Duration;

use dsh_turn::{Text, text};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Problem, typed};

pub(super) const MAX_NUMBER: u64 = i32::MAX as u64;

#[derive(Default)]
pub(super) struct Reader {
    pub(super) values: Map<String, Value>,
    pub(super) defaults: Vec<(&'static str, Value)>,
    pub(super) changed: Map<String, Value>,
    pub(super) problems: Vec<Problem>,
}

impl Reader {
    pub(super) fn get<T>(
        &mut self,
        name: &'static str,
        default: T,
        accepts: Text,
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
            let Text { en, zh } = accepts;
            let message = text!("The setting `{name}` accepts {en}.", "设置 `{name}` 只接受{zh}。");
            self.problems.push(Problem { setting: Some(name), message });
            default
        })
    }

    /// Puts the clean value in the place of the given one, if `clean` knows what was meant.
    pub(super) fn mend(&mut self, name: &str, clean: fn(&Value) -> Option<Value>) -> &mut Self {
        if let Some(given) = self.values.get_mut(name)
            && let Some(meant) = clean(given)
        {
            *given = meant;
        }
        self
    }

    pub(super) fn text(&mut self, name: &'static str) -> Option<String> {
        self.mend(name, typed::text).text_that(name, text!("text", "文本"), |_| true)
    }

    pub(super) fn text_that(
        &mut self,
        name: &'static str,
        accepts: Text,
        valid: fn(&str) -> bool,
    ) -> Option<String> {
        let is_valid = |text: &String| text.trim().is_empty() || valid(text.trim());
        let text = self.get(name, String::new(), accepts, is_valid);
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    pub(super) fn list(&mut self, name: &'static str) -> Vec<String> {
        let accepts =
            text!("a list of texts, such as [\"a\", \"b\"]", "文本列表，例如 [\"a\", \"b\"]");
        self.mend(name, typed::list).get(name, Vec::new(), accepts, |_| true)
    }

    pub(super) fn flag(&mut self, name: &'static str, default: bool) -> bool {
        self.mend(name, typed::flag).get(
            name,
            default,
            text!("true or false", " true 或 false"),
            |_| true,
        )
    }

    pub(super) fn number(&mut self, name: &'static str, default: u64, least: u64) -> u64 {
        let accepts = text!(
            "a whole number from {least} to {MAX_NUMBER}",
            " {least} 到 {MAX_NUMBER} 之间的整数"
        );
        self.mend(name, typed::number);
        self.get(name, default, accepts, |number| (least..=MAX_NUMBER).contains(number))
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
        self.optional_choice(name, default, choices).expect("the default is one of the choices")
    }

    /// `None` for a `default` that is none of the `choices`.
    pub(super) fn optional_choice<T: Copy>(
        &mut self,
        name: &'static str,
        default: &str,
        choices: &[(&str, T)],
    ) -> Option<T> {
        let find =
            |given: &String| choices.iter().find(|(id, _)| id.eq_ignore_ascii_case(given.trim()));
        let ids: Vec<_> = choices.iter().map(|(id, _)| *id).collect();
        let accepts = text!("one of {}", "这些值之一：{}", ids.join(", "));
        let chosen = self.get(name, default.to_owned(), accepts, |given| {
            given == default || find(given).is_some()
        });
        find(&chosen).map(|(_, choice)| *choice)
    }

    /// A warning for each name that was not read, or a problem if it is a setting and its value.
    pub(super) fn leftovers(&mut self) -> Vec<Text> {
        let mut warnings = Vec::new();
        for given in self.values.keys() {
            // YAML reads `{proxy:http://me:secret@host}` as one name.
            let name = given.split([':', '=']).next().unwrap_or_default();
            if let Some((name, _)) = self.defaults.iter().find(|(known, _)| *known == name) {
                let message = text!(
                    "Write the setting `{name}` as `{name}: value`, with a space after the colon.",
                    "请把设置 `{name}` 写成 `{name}: 值`，冒号后要有空格。"
                );
                self.problems.push(Problem { setting: Some(name), message });
            } else {
                warnings.push(self.unknown(name));
            }
        }
        warnings
    }

    fn unknown(&self, name: &str) -> Text {
        let spelled = name.replace(['-', '_'], "");
        match self.defaults.iter().find(|(known, _)| known.eq_ignore_ascii_case(&spelled)) {
            Some((known, _)) => {
                text!(
                    "`{name}` is not a setting and is ignored. Did you mean `{known}`?",
                    "`{name}` 不是设置项，已忽略。你是想写 `{known}` 吗？"
                )
            }
            None => {
                text!("`{name}` is not a setting and is ignored.", "`{name}` 不是设置项，已忽略。")
            }
        }
    }
}
