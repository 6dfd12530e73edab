//! The account that the user chose for this home, with its key, project, proxy and mirror.

use dsh_turn::failure::Failure;

use super::format::Format;
use crate::context::Context;
use crate::settings::Choice;

impl Format for Choice {
    const VERSION: u32 = 1;
}

/// A file that can't be read means no choice, so the user is asked and nothing is sent.
pub fn load(context: &Context) -> Choice {
    Choice::load(context, &context.home.choice()).unwrap_or_default()
}

pub fn save(context: &Context, choice: &Choice) -> Result<(), Failure> {
    choice.save(context, &context.home.choice()).map(drop).map_err(Failure::storage)
}
