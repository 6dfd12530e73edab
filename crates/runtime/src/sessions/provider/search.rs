//! A session that has Google's search and nothing else, used for one prompt.

use acp_driver::Event as Acp;
use agy_programs::{error_text, permission, search};
use dsh_turn::conversation::{Ending, Input, Update};
use dsh_turn::failure::{Code, Failure};
use dsh_turn::history::Part;
use dsh_turn::text;
use serde_json::Value;

use super::ProviderSession;
use super::events::Event;
use crate::sessions::LeaseEvent;
use crate::shared::Shared;

/// One query, and how far it has come.
#[derive(Clone, Debug, Default)]
pub struct Search {
    pub(crate) query: String,
    call: Option<Value>,
    /// The tool's output. Clones share it.
    pub(crate) outcome: Shared<Option<Result<String, Failure>>>,
}

impl Search {
    pub(crate) fn new(query: &str) -> Self {
        Self { query: query.to_owned(), ..Self::default() }
    }

    /// The first outcome counts.
    pub(crate) fn settle(&self, outcome: Result<String, Failure>) {
        self.outcome.update(|it| _ = it.get_or_insert(outcome));
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.outcome.read(Option::is_some)
    }
}

impl ProviderSession {
    /// Gives each search its outcome. Cancel the prompt then, before the model retells them.
    pub(crate) async fn search(&mut self, searches: &mut [Search]) {
        let queries: Vec<_> = searches.iter().map(|search| search.query.clone()).collect();
        let mut inputs =
            Vec::from_iter(self.prompt(vec![Part::Text(search::prompt(&queries))]).await);
        let failure = loop {
            let failure = inputs.into_iter().find_map(failure_in);
            if failure.is_some() || searches.iter().all(Search::is_settled) {
                break failure.unwrap_or_else(Failure::bug);
            }
            inputs = match self.next_event().await {
                Event::Lease(LeaseEvent::Acp(Acp::Permission(request)))
                    if follow(searches, &request.raw()["toolCall"]) =>
                {
                    match permission::option(&request.raw()["options"], "allow_once")
                        .map(str::to_owned)
                    {
                        Some(option) => request.select(&option),
                        None => request.cancel(),
                    }
                    Vec::new()
                }
                Event::Lease(LeaseEvent::Acp(Acp::Update(update)))
                    if follow(searches, &update.raw) =>
                {
                    Vec::new()
                }
                event => self.interpret(event).await,
            };
        };
        searches.iter().for_each(|search| search.settle(Err(failure.clone())));
    }
}

/// Whether `call` is one of the searches. Any beyond them is denied like another built-in.
fn follow(searches: &mut [Search], call: &Value) -> bool {
    let id = call.get("toolCallId");
    let known = searches.iter().position(|it| id.is_some() && it.call.as_ref() == id);
    let new = || {
        let query = search::query_of(call)?;
        let open = searches.iter().enumerate().filter(|(_, it)| it.call.is_none());
        // The model may have reworded it.
        Some(open.min_by_key(|(_, it)| it.query != query)?.0)
    };
    let Some(search) = known.or_else(new).map(|index| &mut searches[index]) else { return false };
    search.call = id.cloned();
    let output = search::output_of(call);
    match call["status"].as_str() {
        Some("completed") => search.settle(Ok(output.to_owned())),
        Some("failed") => search.settle(Err(error_text::classify(output, None, false).failure)),
        _ => {}
    }
    true
}

fn failure_in(input: Input) -> Option<Failure> {
    match input {
        Input::TurnEnded(Ending::Failed(fault)) => Some(fault.failure),
        Input::Lost(failure) | Input::Update(Update::Endless(failure)) => Some(failure),
        Input::Update(Update::Retrying { cause, is_ours: true, .. }) => {
            Some(cause).filter(|cause| matches!(cause.code, Code::Quota | Code::UseRefused))
        }
        Input::TurnEnded(_) => Some(Failure::new(
            Code::UnsupportedOption,
            text!(
                "Google's server made no search, so it may not offer one to this account. Set \
             `webSearch` to false to use DSH's own.",
                "Google 的服务端没有执行搜索，此账号可能没有这项功能。把 `webSearch` 设为 false 即可使用 DSH 自己的搜索。"
            ),
        )),
        _ => None,
    }
}
