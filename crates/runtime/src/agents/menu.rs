//! What a conversation's `/` menu offers: the agent's commands, and DSH's skills.

use std::collections::BTreeSet;
use std::path::PathBuf;

use agy_programs::agent::aside::SlashCommand;
use dsh_turn::agent::{Message, command_name, refusal_of_command};
use serde::{Deserialize, Serialize};

use super::Agents;
use crate::store::agent_commands;

/// A command of the agent's, or a skill of DSH's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MenuEntry {
    name: String,
    description: String,
    /// The file of a skill, which goes with the message.
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<PathBuf>,
}

impl Agents {
    /// `taken` are the names of DSH's own commands, which must stay within reach.
    pub async fn menu(
        &self,
        conversation: String,
        project: PathBuf,
        skills: Vec<MenuEntry>,
        mut taken: BTreeSet<String>,
    ) -> Vec<MenuEntry> {
        let recorded = self.program_of(&conversation).await;
        let program = recorded.unwrap_or_else(|| self.context.settings().agent_program());
        let read = self.context.unblock(move |context| {
            let own = agent_commands::of(context, program, &project).into_iter().map(
                |SlashCommand { name, description }| MenuEntry { name, description, path: None },
            );
            // A skill that is packed into DSH's executable has no file that the agent could read.
            let is_on_disk = |skill: &MenuEntry| {
                skill
                    .path
                    .as_ref()
                    .is_some_and(|it| matches!(context.system.inspect(it), Ok(Some(_))))
            };
            Vec::from_iter(own.chain(skills.into_iter().filter(is_on_disk)))
        });
        let mut menu = read.await;
        menu.retain(|MenuEntry { name, .. }| {
            command_name(&format!("/{name}")) == Some(name)
                && refusal_of_command(name).is_none()
                && taken.insert(name.clone())
        });
        for entry in menu.iter_mut().filter(|it| it.description.trim().is_empty()) {
            entry.description = format!("/{}", entry.name);
        }
        self.menus.update(|all| all.insert(conversation, menu.clone()));
        menu
    }

    /// Gives a message that begins with a skill's name that skill's file.
    pub(super) fn attach_skill(&self, conversation: &str, message: &mut Message) {
        let file = self.menus.read(|all| {
            let name = command_name(&message.text)?;
            all.get(conversation)?.iter().find(|entry| entry.name == name)?.path.clone()
        });
        message.files.extend(file);
    }
}
