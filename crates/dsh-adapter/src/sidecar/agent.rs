//! Agent mode's two calls: a step, and a card.

use dsh_turn::agent::{Action, CardEvent, Cause, Outcome};
use dsh_turn::conversation::GenerationId;
use dsh_turn::failure::Failure;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::protocol::Update;
use super::{Sidecar, catching_panics};
use crate::host::card::{self, CardResult};
use crate::host::chunk::MessageWriter;
use crate::host::step::WireStep;
use crate::host::turn::{Turn, TurnKind};

impl Sidecar {
    pub(super) async fn step(self, id: GenerationId, step: WireStep, stop: CancellationToken) {
        let (writer, adapter) = (MessageWriter::for_agent(step.is_chinese), self.adapter.clone());
        let (conversation, step) = step.normalise();
        let (model, kind) = (step.selection.model.clone(), TurnKind::Agent);
        let watch = adapter.watch(id, Turn { conversation: conversation.clone(), model, kind });
        let begin = async move {
            if step.cause == Cause::Other {
                return Err(Cause::refusal());
            }
            tokio::select! {
                biased;
                () = stop.cancelled() => Err(Failure::stopped()),
                ready = adapter.until_agent_may_run(&conversation, step.cause) => {
                    ready.map(|()| adapter.agents.step(conversation, id, step))
                }
            }
        };
        let stream = catching_panics(begin).await;
        self.stop_watching(id);
        self.forward(id, writer, stream, Some(watch)).await;
    }

    pub(super) async fn card(
        self,
        card: String,
        mut events: mpsc::UnboundedReceiver<CardEvent>,
    ) -> CardResult {
        while let Some(event) = events.recv().await {
            match event {
                CardEvent::Ask { action, unsent } => {
                    let _ = self
                        .tell(Update::Ask { card: &card, ask: card::ask(&action, unsent) })
                        .await;
                }
                CardEvent::Close(action, outcome) => return card::result(&action, outcome),
            }
        }
        card::result(&Action::Questions(Vec::new()), Outcome::Unknown)
    }
}
