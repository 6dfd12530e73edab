//! A model as users see it.

use std::fmt;

use agy_programs::models::Family;
use serde::Serialize;

/// A model that the account is offered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Model {
    /// The id to pick it by.
    pub id: String,
    /// The name that Google gives it.
    pub name: String,
    /// Its levels of effort, such as `low`, weakest first.
    pub efforts: Vec<String>,
}

impl Model {
    pub(super) fn of(Family { id, name, efforts }: Family) -> Self {
        Self { id, name, efforts: efforts.into_iter().map(|effort| effort.id).collect() }
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.id, self.name)?;
        if self.efforts.is_empty() { Ok(()) } else { write!(f, " ({})", self.efforts.join(", ")) }
    }
}
