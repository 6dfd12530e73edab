//! Words for the user, in both of the languages that DSH's web UI speaks.

use std::fmt;
use std::ops::Add;

use serde::{Deserialize, Serialize};

/// One or more sentences. `Display` gives the English.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Text {
    /// In English.
    pub en: String,
    /// In Chinese.
    pub zh: String,
}

/// Formats a [`Text`] from an English and a Chinese template, which share their arguments.
#[macro_export]
macro_rules! text {
    ($en:literal, $zh:literal $(, $argument:expr)* $(,)?) => {{
        // A template in English twice would compile, and pass for a translation.
        const { assert!(!$zh.is_ascii(), "this text has no translation") };
        $crate::Text { en: format!($en $(, $argument)*), zh: format!($zh $(, $argument)*) }
    }};
}

impl Text {
    /// For what no language changes: a path, a version, or another program's words.
    pub fn verbatim(text: impl Into<String>) -> Self {
        let en = text.into();
        Self { zh: en.clone(), en }
    }

    pub fn in_language(&self, is_chinese: bool) -> &str {
        if is_chinese { &self.zh } else { &self.en }
    }

    /// Changes both languages alike.
    #[must_use]
    pub fn map(&self, change: impl Fn(&str) -> String) -> Self {
        Self { en: change(&self.en), zh: change(&self.zh) }
    }

    /// One text to a line.
    pub fn lines(lines: impl IntoIterator<Item = Self>) -> Self {
        let (en, zh): (Vec<_>, Vec<_>) = lines.into_iter().map(|it| (it.en, it.zh)).unzip();
        Self { en: en.join("\n"), zh: zh.join("\n") }
    }
}

/// Adds a sentence.
impl Add for Text {
    type Output = Self;

    fn add(self, next: Self) -> Self {
        let space = if self.en.is_empty() || next.en.is_empty() { "" } else { " " };
        Self { en: format!("{}{space}{}", self.en, next.en), zh: self.zh + &next.zh }
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.en)
    }
}
