//! Models by family and effort, though 1.3.0 offers only ids with the effort in them.

use dsh_turn::conversation::Dialect;
use dsh_turn::failure::{Code, Failure};
use dsh_turn::text;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::options::{MODEL_OPTION, Options, named};

/// The words that mark an effort in a model's name or id, weakest first.
pub const EFFORTS: &[&str] =
    &["off", "minimal", "low", "medium", "high", "extra-high", "xhigh", "max"];
const USUAL_EFFORT: &str = "high";

/// What an account is offered. This is also the stored model catalog.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelCatalog {
    pub models: Vec<Family>,
    pub default_model: String,
    pub default_effort: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Family {
    pub id: String,
    pub name: String,
    /// Weakest first.
    pub efforts: Vec<Effort>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effort {
    pub id: String,
    /// The model id that stands for the family at this effort, if the server has one.
    pub(crate) variant: Option<String>,
}

impl ModelCatalog {
    /// `variants` is the session's `models.availableModels`, which has every family's efforts.
    pub fn read(options: &Options, variants: &Value) -> Self {
        let mut catalog = Self::default();
        for (id, name) in options.choices(MODEL_OPTION) {
            catalog.add(id, name, true);
        }
        for (id, name) in
            variants.as_array().into_iter().flatten().filter_map(|item| named(item, "modelId"))
        {
            catalog.add(id, name, false);
        }
        if let Some((model, effort)) =
            catalog.find(options.current(MODEL_OPTION).unwrap_or_default())
        {
            let level = options
                .choices(options.effort_option())
                .into_iter()
                .find(|c| Some(c.0) == options.current(options.effort_option()));
            let default_effort =
                effort.map(|effort| effort.id.clone()).or(level.map(|(_, name)| slug(name)));
            catalog.default_model = model.id.clone();
            catalog.default_effort = default_effort;
        }
        for model in &mut catalog.models {
            if model.id == catalog.default_model && model.efforts.is_empty() {
                model.efforts = options.efforts();
            }
            model.efforts.sort_by_key(|effort| rank(&effort.id));
            model.efforts.dedup_by(|a, b| a.id == b.id);
        }
        catalog
    }

    /// Keeps what only an `earlier` reading could tell: the default, and efforts of other families.
    pub fn inherit(&mut self, earlier: &Self) {
        if self.find(&earlier.default_model).is_some() {
            self.default_model.clone_from(&earlier.default_model);
            self.default_effort.clone_from(&earlier.default_effort);
        }
        for model in self.models.iter_mut().filter(|model| model.efforts.is_empty()) {
            model.efforts =
                earlier.find(&model.id).map(|(known, _)| known.efforts.clone()).unwrap_or_default();
        }
    }

    /// Adds the models and efforts of `other`, for a picker that serves both programs.
    #[must_use]
    pub fn joined(mut self, other: Self) -> Self {
        if self.models.is_empty() {
            return other;
        }
        for family in other.models {
            let Some(known) = self.models.iter_mut().find(|it| it.id == family.id) else {
                self.models.push(family);
                continue;
            };
            known.efforts.extend(family.efforts);
            known.efforts.sort_by_key(|effort| rank(&effort.id));
            known.efforts.dedup_by(|a, b| a.id == b.id);
        }
        self
    }

    fn add(&mut self, id: &str, name: &str, is_selectable: bool) {
        let (family_id, id_effort) = split_id(id);
        let (family_name, name_effort) = split_name(name);
        let effort = name_effort
            .or(id_effort.map(str::to_owned))
            .map(|effort| Effort { id: effort, variant: Some(id.into()) });
        let is_kin = |model: &&mut Family| {
            model.id == family_id || (effort.is_some() && model.name == family_name)
        };
        match self.models.iter_mut().find(is_kin) {
            Some(model) => {
                // `gemini-pro-agent` lacks the family's id, which its sibling `…-pro-low` has.
                if id_effort.is_some()
                    && model.efforts.iter().any(|known| known.variant.as_ref() == Some(&model.id))
                {
                    model.id = family_id.to_owned();
                }
                model.efforts.extend(effort);
            }
            None if is_selectable => self.models.push(Family {
                id: family_id.to_owned(),
                name: family_name.to_owned(),
                efforts: effort.into_iter().collect(),
            }),
            None => {}
        }
    }

    /// The family that `id` names, and the effort if it names that too.
    pub fn find(&self, id: &str) -> Option<(&Family, Option<&Effort>)> {
        let (family_id, suffix) = split_id(id);
        self.models.iter().find_map(|model| {
            let variant = model.efforts.iter().find(|effort| {
                effort.variant.as_ref().is_some_and(|variant| variant.eq_ignore_ascii_case(id))
                    || (model.id.eq_ignore_ascii_case(family_id) && suffix == Some(&effort.id))
            });
            (variant.is_some() || model.id.eq_ignore_ascii_case(id)).then_some((model, variant))
        })
    }

    /// An effort in the id outranks the Effort menu. One that the family lacks gives its nearest.
    pub fn choose<'a>(
        &'a self,
        id: &str,
        effort: Option<&str>,
    ) -> Result<(&'a Family, Option<&'a Effort>), Failure> {
        let (model, fixed) = self.find(id).ok_or_else(|| self.not_offered(id))?;
        Ok((model, fixed.or_else(|| self.nearest_effort(model, effort))))
    }

    pub fn nearest_effort<'a>(
        &self,
        model: &'a Family,
        wanted: Option<&str>,
    ) -> Option<&'a Effort> {
        let wanted = wanted.or(self.default_effort.as_deref()).unwrap_or(USUAL_EFFORT);
        model.efforts.iter().min_by_key(|effort| distance(&effort.id, wanted))
    }

    fn not_offered(&self, id: &str) -> Failure {
        let ids: Vec<_> = self.models.iter().map(|model| model.id.as_str()).collect();
        let message = text!(
            "This account is not offered the model `{id}`. Pick one of: {}.",
            "此账号无法使用模型 `{id}`。请从这些模型中选择：{}。",
            ids.join(", ")
        );
        Failure::new(Code::InvalidModel, message)
    }
}

/// `gemini-3.8-flash-low` is `gemini-3.8-flash` at `low`.
pub fn split_id(id: &str) -> (&str, Option<&'static str>) {
    let lower = id.to_ascii_lowercase();
    // From the strongest, so that `extra-high` is not taken for `high`.
    let split = EFFORTS
        .iter()
        .rev()
        .find_map(|effort| Some((lower.strip_suffix(effort)?.strip_suffix('-')?.len(), effort)));
    split.map_or((id, None), |(end, effort)| (&id[..end], Some(effort)))
}

/// `Gemini 3.1 Pro (High)` is `Gemini 3.1 Pro` at `high`.
fn split_name(name: &str) -> (&str, Option<String>) {
    match name.strip_suffix(')').and_then(|name| name.rsplit_once(" (")) {
        Some((family, effort)) if EFFORTS.contains(&slug(effort).as_str()) => {
            (family, Some(slug(effort)))
        }
        _ => (name, None),
    }
}

impl Options {
    /// The value of the model option that gives `model` at `effort`.
    pub fn model_value<'a>(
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
    pub fn effort_value(&self, effort: &str) -> Option<&str> {
        let choices = self.choices(self.effort_option()).into_iter();
        Some(choices.min_by_key(|(_, name)| distance(&slug(name), effort))?.0)
    }

    fn efforts(&self) -> Vec<Effort> {
        self.choices(self.effort_option())
            .into_iter()
            .map(|(_, name)| Effort { id: slug(name), variant: None })
            .collect()
    }
}

fn slug(name: &str) -> String {
    name.to_lowercase().replace([' ', '_'], "-")
}

fn rank(effort: &str) -> usize {
    EFFORTS.iter().position(|known| *known == effort).unwrap_or(EFFORTS.len())
}

fn distance(effort: &str, wanted: &str) -> (bool, usize) {
    (effort != wanted, rank(effort).abs_diff(rank(wanted)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const VARIANTS: [(&str, &str); 5] = [
        ("gemini-3.8-flash-high", "Gemini 3.8 Flash (High)"),
        ("gemini-3.8-flash-low", "Gemini 3.8 Flash (Low)"),
        ("gemini-pro-agent", "Gemini 3.1 Pro (High)"),
        ("gemini-3.1-pro-low", "Gemini 3.1 Pro (Low)"),
        ("other", "Other (Thinking)"),
    ];

    fn select(id: &str, current: &str, choices: &[(&str, &str)]) -> Value {
        let options: Vec<_> =
            choices.iter().map(|(value, name)| json!({"value": value, "name": name})).collect();
        json!({"id": id, "currentValue": current, "options": options})
    }

    fn shapes() -> [(Options, ModelCatalog); 2] {
        let variants = json!(VARIANTS.map(|(id, name)| json!({"modelId": id, "name": name})));
        let families = [
            ("gemini-3.8-flash", "Gemini 3.8 Flash"),
            ("gemini-3.1-pro", "Gemini 3.1 Pro"),
            VARIANTS[4],
        ];
        let levels = select("thinking_level", "high", &[("low", "Low"), ("high", "High")]);
        let old = json!([select(MODEL_OPTION, "gemini-3.8-flash-high", &VARIANTS)]);
        let new = json!([select(MODEL_OPTION, "gemini-3.8-flash", &families), levels]);
        [old, new]
            .map(Options)
            .map(|options| (options.clone(), ModelCatalog::read(&options, &variants)))
    }

    #[test]
    fn both_shapes_give_the_same_families() {
        let [(_, old), (_, new)] = shapes();
        assert_eq!(old, new);
        let listed: Vec<_> =
            new.models.iter().map(|model| (model.id.as_str(), model.efforts.len())).collect();
        assert_eq!(listed, [("gemini-3.8-flash", 2), ("gemini-3.1-pro", 2), ("other", 0)]);
        assert_eq!(
            (new.default_model.as_str(), new.default_effort.as_deref()),
            ("gemini-3.8-flash", Some("high"))
        );
    }

    #[test]
    fn a_choice_becomes_each_shapes_own_values() {
        let [old, new] = shapes();
        for (id, effort, on_old, on_new) in [
            ("gemini-3.1-pro", None, "gemini-pro-agent", ("gemini-3.1-pro", "high")),
            ("gemini-pro-agent", None, "gemini-pro-agent", ("gemini-3.1-pro", "high")),
            (
                "Gemini-3.8-Flash-Low",
                Some("high"),
                "gemini-3.8-flash-low",
                ("gemini-3.8-flash", "low"),
            ),
            (
                "gemini-3.8-flash",
                Some("max"),
                "gemini-3.8-flash-high",
                ("gemini-3.8-flash", "high"),
            ),
        ] {
            let (model, chosen) = old.1.choose(id, effort).unwrap();
            assert_eq!(old.0.model_value(model, chosen, Dialect::Lazy), on_old);
            assert_eq!(Options::default().model_value(model, chosen, Dialect::Lazy), on_old);
            let (model, chosen) = new.1.choose(id, effort).unwrap();
            assert_eq!(
                (
                    new.0.model_value(model, chosen, Dialect::Eager),
                    new.0.effort_value(&chosen.unwrap().id).unwrap()
                ),
                on_new
            );
        }
        let message = new.1.choose("gpt", None).unwrap_err().message();
        assert!(
            message.ends_with("`gpt`. Pick one of: gemini-3.8-flash, gemini-3.1-pro, other."),
            "{message}"
        );
    }
}
