//! A session that has Google's search and nothing else, used for one call's queries.

use acp_driver::Event as Acp;
use serde_json::Value;

use super::Session;
use super::events::Event;
use crate::conversation::Input;
use crate::failure::{Code, Failure};
use crate::google::turn::{Ending, Update};
use crate::google::{error_text, permission, search};
use crate::host::history::Part;

/// One query, and how far it has come.
struct Search<'a> {
    query: &'a str,
    call: Option<Value>,
    outcome: Option<Result<String, Failure>>,
}

impl Session {
    /// The tool's output for each query. Cancel the prompt then, before the model retells it.
    pub(crate) async fn search(&mut self, queries: &[String]) -> Vec<Result<String, Failure>> {
        let mut searches: Vec<_> =
            queries.iter().map(|query| Search { query, call: None, outcome: None }).collect();
        let mut inputs =
            Vec::from_iter(self.prompt(vec![Part::Text(search::prompt(queries))]).await);
        let failure = loop {
            let failure = inputs.into_iter().find_map(failure_in);
            if failure.is_some() || searches.iter().all(|search| search.outcome.is_some()) {
                break failure.unwrap_or_else(Failure::bug);
            }
            inputs = match self.next_event().await {
                Event::Acp(Acp::Permission(request))
                    if follow(&mut searches, &request.raw()["toolCall"]) =>
                {
                    match permission::option(&request.raw()["options"], "allow_once")
                        .map(str::to_owned)
                    {
                        Some(option) => request.select(&option),
                        None => request.cancel(),
                    }
                    Vec::new()
                }
                Event::Acp(Acp::Update(update)) if follow(&mut searches, &update.raw) => Vec::new(),
                event => self.interpret(event).await,
            };
        };
        searches.into_iter().map(|it| it.outcome.unwrap_or_else(|| Err(failure.clone()))).collect()
    }
}

/// Whether `call` is one of the searches. Any beyond them is denied like another built-in.
fn follow(searches: &mut [Search<'_>], call: &Value) -> bool {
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
        Some("completed") => search.outcome = Some(Ok(output.to_owned())),
        Some("failed") => search.outcome = Some(Err(error_text::classify(output, None).failure)),
        _ => {}
    }
    true
}

fn failure_in(input: Input) -> Option<Failure> {
    match input {
        Input::TurnEnded(Ending::Failed(fault)) => Some(fault.failure),
        Input::Lost(failure) | Input::Update(Update::Hopeless(failure)) => Some(failure),
        Input::Update(Update::Retrying { retry, is_ours: true }) => {
            Some(retry.cause).filter(|cause| cause.code == Code::Quota)
        }
        Input::TurnEnded(_) => Some(Failure::new(
            Code::UnsupportedOption,
            "Google's server made no search, so it may not offer one to this account. Set \
             `webSearch` to false to use DSH's own.",
        )),
        _ => None,
    }
}
