//! Learns from a generation what the page will show: its notice, its failure, and the quota.

use std::sync::Arc;

use agy_programs::agent::Program;
use agy_runtime::settings::Settings;
use agy_runtime::shared::Shared;
use dsh_turn::answer::{Finish, Piece};
use dsh_turn::conversation::GenerationId;
use dsh_turn::progress::Progress;
use scopeguard::ScopeGuard;

use super::Adapter;
use super::panel::Failed;
use crate::host::turn::{Turn, TurnKind};

pub(crate) struct TurnWatch {
    adapter: Adapter,
    id: GenerationId,
    turn: Turn,
    /// Those under which it has reached the model. It ends on them, whatever is saved meanwhile.
    settings: Arc<Settings>,
    /// Makes the page wait from the turn's last piece until its ending is noted.
    unnoted: Option<Unnoted>,
}

type Unnoted = ScopeGuard<Shared<usize>, fn(Shared<usize>)>;

impl Adapter {
    /// Clears the conversation's panel, though a notice stays through the tool rounds of its turn.
    pub(crate) fn watch(&self, id: GenerationId, turn: Turn) -> TurnWatch {
        self.remembered.panels.update(|all| {
            all.change(&turn.conversation, |panel| {
                let is_same_turn = std::mem::take(&mut panel.awaits_tools);
                panel.line = panel.line.take().filter(|_| is_same_turn);
                (panel.generation, panel.failed) = (Some(id), None);
            });
        });
        TurnWatch {
            adapter: self.clone(),
            id,
            turn,
            settings: self.context.settings(),
            unnoted: None,
        }
    }
}

impl TurnWatch {
    /// Until the model has the request, a turn starts over whenever the settings change.
    pub(crate) fn note_settings(&mut self) {
        self.settings = self.adapter.context.settings();
    }

    /// Call it before the shim is told of `piece`.
    pub(crate) fn see(&mut self, piece: &Piece) {
        let remembered = &self.adapter.remembered;
        match piece {
            Piece::Progress(Some(Progress::Retrying { .. })) => {}
            Piece::Progress(Some(_)) => self.note_settings(),
            Piece::Notice(text) => self.adapter.show_notice(&self.turn.conversation, text.clone()),
            Piece::End { finish: Finish::ToolCalls, .. } => remembered.panels.update(|all| {
                if let Some(panel) = all.of_generation(self.id) {
                    panel.awaits_tools = true;
                }
            }),
            Piece::End { .. } => {
                remembered.unnoted_endings.update(|count| *count += 1);
                let noted = |count: Shared<usize>| count.update(|count| *count -= 1);
                self.unnoted = Some(scopeguard::guard(remembered.unnoted_endings.clone(), noted));
            }
            _ => {}
        }
    }

    pub(crate) async fn end(self, finish: Finish) {
        let Self { adapter, id, turn, settings, unnoted } = self;
        let failure = match finish {
            Finish::Stop | Finish::MaxTokens => None,
            Finish::Error { failure } => Some(failure),
            Finish::ToolCalls | Finish::Aborted { .. } => return,
        };
        let program = match turn.kind {
            TurnKind::Agent => adapter.program_for(&turn.conversation).await,
            TurnKind::Provider | TurnKind::Compaction => Program::Server,
        };
        // What an account that is no longer chosen has met says nothing of the present one.
        if !program.is_self_managed() && !settings.has_account_of(&adapter.context.settings()) {
            return;
        }
        if failure.is_none() {
            adapter.remembered.answers.update(|it| *it.entry(program).or_default() += 1);
        }
        let then = adapter.circumstances().await;
        let is_due =
            adapter.note_turn_in_quota(&then, program, &turn.model, failure.as_ref()).await;
        let is_refused = failure.is_some();
        if let Some(failure) = failure {
            let failed =
                Some(Failed { failure, program, model: turn.model, kind: turn.kind, then });
            adapter
                .remembered
                .panels
                .update(|all| all.of_generation(id).map(|it| it.failed = failed));
        }
        drop(unnoted);
        // A failure to get figures leaves the last ones in place.
        match (is_due, is_refused) {
            (false, _) => {}
            (true, false) => drop(adapter.usage(program).await),
            (true, true) => drop(adapter.usage_after_a_refusal(program).await),
        }
    }
}
