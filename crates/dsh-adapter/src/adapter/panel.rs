//! What the panel above each conversation's composer has to tell, beside a turn's progress.

use std::collections::BTreeMap;

use agy_programs::agent::Program;
use dsh_turn::Text;
use dsh_turn::conversation::GenerationId;
use dsh_turn::failure::{Code, Failure, Occasion};
use serde::Serialize;

use super::circumstances::Circumstances;
use super::quota::Quotas;
use super::{Adapter, Outcome};
use crate::host::turn::TurnKind;

/// Those of conversations that nobody returns to must not pile up.
const MAX_PANELS: usize = 200;

/// By conversation, with the one that was changed last at the end.
#[derive(Clone, Debug, Default)]
pub(super) struct Panels(Vec<(String, Panel)>);

#[derive(Clone, Debug, Default)]
pub(super) struct Panel {
    /// The latest. What is learnt of an earlier one comes too late.
    pub(super) generation: Option<GenerationId>,
    /// Whether that has ended in tool calls, so that the next belongs to the same turn.
    pub(super) awaits_tools: bool,
    pub(super) failed: Option<Failed>,
    pub(super) line: Option<Line>,
}

/// The last turn or compaction has failed.
#[derive(Clone, Debug)]
pub(super) struct Failed {
    pub(super) failure: Failure,
    pub(super) program: Program,
    /// As it was picked.
    pub(super) model: String,
    pub(super) kind: TurnKind,
    pub(super) then: Circumstances,
}

#[derive(Clone, Debug)]
pub(super) enum Line {
    /// Something that happened to the last turn, which stays true.
    Notice(Text),
    /// What came of a command, where the conversation can't show it.
    Result(Box<(Result<Outcome, Failure>, Circumstances)>),
}

/// A panel as the page draws it.
#[derive(Debug, Serialize)]
pub(super) struct PanelView {
    notice: Option<NoticeView>,
    failure: Option<FailureView>,
}

#[derive(Debug, Serialize)]
#[serde(tag = "kind", content = "text", rename_all = "camelCase")]
enum NoticeView {
    Success(Text),
    Error(Text),
}

#[derive(Debug, Serialize)]
struct FailureView {
    code: Code,
    /// Without one, the page shows its own for that code.
    cure: Option<Text>,
    /// DSH shows why a turn failed, but not why a compaction did.
    cause: Option<Text>,
    /// If picking another model is a cure, those for which it is none.
    models: Option<Vec<String>>,
}

impl Panels {
    pub(super) fn change<R>(
        &mut self,
        conversation: &str,
        change: impl FnOnce(&mut Panel) -> R,
    ) -> R {
        let mut panel = self.take(conversation).unwrap_or_default();
        let outcome = change(&mut panel);
        self.0.drain(..self.0.len().saturating_sub(MAX_PANELS - 1));
        self.0.push((conversation.to_owned(), panel));
        outcome
    }

    fn take(&mut self, conversation: &str) -> Option<Panel> {
        let place = self.0.iter().position(|(id, _)| id == conversation)?;
        Some(self.0.remove(place).1)
    }

    /// The panel of the conversation whose latest generation this is.
    pub(super) fn of_generation(&mut self, id: GenerationId) -> Option<&mut Panel> {
        self.0.iter_mut().map(|(_, panel)| panel).find(|panel| panel.generation == Some(id))
    }
}

impl Failed {
    fn view(&self, now: &Circumstances, quotas: &Quotas) -> Option<FailureView> {
        let code = self.failure.code;
        now.still_cause(code, self.program, &self.then).then_some(())?;
        let models = match code {
            Code::Quota => {
                let quota = quotas.of(self.program);
                quota.is_spent(&self.model).then_some(())?;
                Some([quota.spent_models(), vec![self.model.clone()]].concat())
            }
            Code::InvalidModel | Code::ModelOutput | Code::NoLongerSupported | Code::Server => {
                Some(vec![self.model.clone()])
            }
            _ => None,
        };
        // The page's cures speak of the server and of trying again. The agent's failures know their
        // program, and whether it has worked. A quota's time to its reset would go stale.
        let ours = Failure { said: None, last_words: None, ..self.failure.clone() };
        let cure = (self.kind == TurnKind::Agent && code != Code::Quota).then(|| ours.whole());
        let cause = (self.kind == TurnKind::Compaction).then(|| self.failure.whole());
        Some(FailureView { code, cure, cause, models })
    }
}

impl Adapter {
    /// The user has closed the panel, or DSH the conversation.
    pub(crate) fn dismiss(&self, conversation: &str) {
        self.remembered.panels.update(|all| {
            all.change(conversation, |panel| (panel.failed, panel.line) = (None, None));
        });
    }

    /// The user has stopped a generation, or the tools that it asked for.
    pub(crate) fn note_stop(&self, id: GenerationId) {
        self.remembered
            .panels
            .update(|all| all.of_generation(id).map(|it| it.awaits_tools = false));
    }

    pub(crate) fn clear_line(&self, conversation: &str) {
        self.remembered.panels.update(|all| all.change(conversation, |panel| panel.line = None));
    }

    pub(super) fn show_notice(&self, conversation: &str, text: Text) {
        let line = Some(Line::Notice(text));
        self.remembered.panels.update(|all| all.change(conversation, |panel| panel.line = line));
    }

    pub(crate) async fn show_result(&self, conversation: &str, result: Result<Outcome, Failure>) {
        // The sign-in that an address completes may end, and say so, before this is told.
        let gives_way = matches!(result, Ok(Outcome::CompleteLogin));
        let line = Line::Result(Box::new((result, self.circumstances().await)));
        self.remembered.panels.update(|all| {
            all.change(conversation, |panel| {
                panel.line = panel.line.take().filter(|_| gives_way).or(Some(line));
            });
        });
    }

    /// Those that have something to show.
    pub(super) async fn view_panels(
        &self,
        panels: Panels,
        now: &Circumstances,
        quotas: &Quotas,
    ) -> BTreeMap<String, PanelView> {
        let mut views = BTreeMap::new();
        for (conversation, Panel { failed, line, .. }) in panels.0 {
            let failure = failed.and_then(|failed| failed.view(now, quotas));
            let notice = match line {
                Some(Line::Notice(text)) => Some(NoticeView::Success(text)),
                Some(Line::Result(result)) => self.view_result(*result, now, quotas).await,
                None => None,
            };
            if failure.is_some() || notice.is_some() {
                views.insert(conversation, PanelView { notice, failure });
            }
        }
        views
    }

    async fn view_result(
        &self,
        (result, then): (Result<Outcome, Failure>, Circumstances),
        now: &Circumstances,
        quotas: &Quotas,
    ) -> Option<NoticeView> {
        let outcome = match result {
            Ok(outcome) => outcome,
            Err(failure) => {
                let is_true = now.still_cause(failure.code, Program::Server, &then);
                return is_true.then(|| NoticeView::Error(failure.words(Occasion::Command)));
            }
        };
        let is_true = match &outcome {
            Outcome::Status(_) => return Some(NoticeView::Success(self.status(now).await.text())),
            Outcome::CompleteLogin if now.is_signed_in() => {
                let login = Outcome::Login { signed_in: true, is_by_key: false };
                return now.uses_a_browser().then(|| NoticeView::Success(login.text()));
            }
            Outcome::Usage(usage) => quotas.of(usage.program).has_figures(&usage.groups),
            Outcome::Restart => self.sessions.counts().processes == 0,
            _ => now.are_as(&then),
        };
        is_true.then(|| NoticeView::Success(outcome.text_with_rows()))
    }
}
