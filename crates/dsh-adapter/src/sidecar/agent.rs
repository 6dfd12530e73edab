//! Agent mode's two calls: a step, and a card.

use dsh_turn::agent::{CardEvent, Cause, Outcome};
use dsh_turn::conversation::GenerationId;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::protocol::Update;
use super::{Sidecar, catching_panics};
use crate::host::card;
use crate::host::chunk::MessageWriter;
use crate::host::mask::Mask;
use crate::host::step::WireStep;
use crate::host::turn::{Turn, TurnKind};

impl Sidecar {
    pub(super) async fn step(self, id: GenerationId, step: WireStep, stop: CancellationToken) {
        let (is_chinese, adapter) = (step.is_chinese, self.adapter.clone());
        let (conversation, step) = step.normalise();
        let (model, kind) = (step.selection.model.clone(), TurnKind::Agent);
        let watch = adapter.watch(id, Turn { conversation: conversation.clone(), model, kind });
        let begin = async move {
            if step.cause == Cause::Other {
                return Err(Cause::refusal());
            }
            if step.cause == Cause::Person {
                adapter.reload().await;
            }
            // The thread gets even a step that was stopped meanwhile, so that it marks the message.
            let stream = adapter.agents.step(conversation, id, step);
            if stop.is_cancelled() {
                adapter.agents.abort(id);
            }
            Ok(stream)
        };
        let stream = catching_panics(begin).await;
        self.stop_watching(id);
        let writer = MessageWriter::for_agent(is_chinese, self.mask().await);
        self.forward(id, writer, stream, Some(watch)).await;
    }

    pub(super) async fn card(
        self,
        card: String,
        is_chinese: bool,
        mut events: mpsc::UnboundedReceiver<CardEvent>,
    ) -> Value {
        let mask = self.mask().await;
        while let Some(event) = events.recv().await {
            match event {
                CardEvent::Ask { call, unsent } => {
                    let ask = card::ask(&call, unsent, is_chinese);
                    let _ = self.tell(Update::Ask { card: &card, ask }).await;
                }
                CardEvent::Close(call, outcome) => {
                    return mask.json(json!(card::result(call.as_deref(), outcome)));
                }
            }
        }
        json!(card::result(None, Outcome::Unknown))
    }

    async fn mask(&self) -> Mask {
        Mask::new(self.adapter.context.secrets().await)
    }
}
