//! A model that does as the prompts say, knowing only what the engine sends it.

use std::time::Duration;

use serde_json::Value;
use testkit::engine::{Reply, Request};

use crate::checks::{CALL, COUNT, RECALL, REMEMBER};

pub(crate) fn reply(request: &Request) -> Reply {
    if let Some(result) = request.new_result() {
        return Reply::text(result);
    }
    let prompt = request.prompt();
    if let Some(last) = line_after(&prompt, COUNT) {
        count_to(last.parse().expect("a number"))
    } else if prompt.contains(RECALL) {
        Reply::text(line_after(&request.transcript(), REMEMBER).unwrap_or("I was told no code."))
    } else if let Some(call) = line_after(&prompt, CALL) {
        let mut call: Value = serde_json::from_str(call).expect("a call in JSON");
        let arguments = call["arguments"].take();
        Reply::call(call["tool"].as_str().expect("a tool's name"), arguments)
    } else {
        // A code to keep in mind, or a late result.
        Reply::text(format!("OK. You said: {prompt}"))
    }
}

fn count_to(last: u32) -> Reply {
    (1..=last).fold(Reply::default(), |reply, number| {
        reply.then(Reply::text(format!("{number} "))).then(Reply::pause(Duration::from_millis(15)))
    })
}

fn line_after<'a>(text: &'a str, start: &str) -> Option<&'a str> {
    text.rsplit_once(start)?.1.lines().next()
}
