//! Which step a waiting request takes, from opening a session to a prompt or an answer on its way.

use super::attachment::Attachment;
use super::calls::Parked;
use super::context::Context;
use super::fence::Section;
use super::generation::{Chunk, Generation};
use super::link::{Link, Phase};
use super::opening::Opening;
use super::running::Running;
use super::session::{Queued, Session};
use super::standby::Standby;
use super::{Output, State, Step, render};

const HISTORY_CHANGED: &str = "DSH's history has changed";

/// Takes the next step that `link` allows, or goes on waiting.
pub(super) fn advance(link: Link, generation: Generation, cx: &mut Context) -> State {
    match check_woken_session(link, &generation, cx) {
        Link::Detached(Some(session)) if session.delta(generation.request()).is_none() => {
            cx.outbox.note_setback(HISTORY_CHANGED);
            cx.outbox.push(Output::Record(None));
            open(None, generation, cx)
        }
        Link::Detached(session) => open(session, generation, cx),
        Link::Attached(attachment, Phase::Idle) => prompt(attachment, generation, cx),
        Link::Attached(attachment, Phase::Parked(it)) => answer(attachment, it, generation, cx),
        link => wait(link, generation),
    }
}

/// Leaves a woken session if its system prompt was guessed wrong, or if it found no seat: nobody
/// waited for it then, so it stands at the back of the queue.
fn check_woken_session(link: Link, generation: &Generation, cx: &mut Context) -> Link {
    let is_wrong = |guess: &str| {
        let given = generation.request().history.instructions().map(|(text, _)| text);
        guess != render::system_prompt(given, cx.tags)
    };
    match link {
        Link::Opening(ref it) if it.guess().is_some_and(|own| it.is_queued() || is_wrong(own)) => {
            link.detach(cx)
        }
        Link::Attached(_, Phase::Woken { ref system_prompt }) if is_wrong(system_prompt) => {
            link.detach(cx)
        }
        Link::Attached(attachment, Phase::Woken { .. }) => Link::Attached(attachment, Phase::Idle),
        link => link,
    }
}

fn wait(link: Link, generation: Generation) -> State {
    Standby::new(link, Some(generation)).into()
}

fn open(resumed: Option<Box<Session>>, mut generation: Generation, cx: &mut Context) -> State {
    generation.set_step(Step::Resume);
    wait(Link::Opening(Opening::for_request(generation.request(), resumed, cx)), generation)
}

fn rebuild(attachment: Attachment, generation: Generation, cx: &mut Context) -> State {
    attachment.discard(cx);
    open(None, generation, cx)
}

/// Sends what an idle session lacks as a prompt.
fn prompt(mut attachment: Attachment, mut generation: Generation, cx: &mut Context) -> State {
    let request = generation.request();
    let Some(delta) = attachment.session().delta(request) else {
        cx.outbox.note_setback(HISTORY_CHANGED);
        return rebuild(attachment, generation, cx);
    };
    if !attachment.takes_prompts(cx.now) {
        return open(attachment.detach(cx), generation, cx);
    }
    if attachment.may_lose_history_with(&request.setup) {
        return rebuild(attachment, generation, cx);
    }
    if !attachment.has_setup(&request.setup) {
        cx.outbox.push(Output::Configure(request.setup.clone()));
        let phase = Phase::Configuring(request.setup.clone());
        return wait(Link::Attached(attachment, phase), generation);
    }

    let capabilities = attachment.capabilities();
    let session = attachment.session_mut();
    let step = generation.step().unwrap_or_else(|| session.step_for(delta));
    let Queued { has_news, notice } = session.queue_delta(delta, &capabilities);
    let mut trailing = cx.carryover.take_trailing();
    // Trailing text belongs only to the generation that follows its call's result.
    if !request.history.ends_a_tool_round() {
        trailing.clear();
    }
    if step == Step::Rebuild {
        // Another session wrote it, and DSH will keep it as the start of this one's answer.
        session.queue(as_section(&trailing));
    }
    if has_news {
        attachment.note_messages_sent();
    }
    cx.outbox.announce(step);
    cx.outbox
        .push(Output::Prompt(attachment.session_mut().next_prompt(cx.limits.max_prompt_bytes)));
    generation.end_progress(cx);
    generation.begin(notice, trailing, cx);
    Running::prompted(generation, attachment, cx.now).into()
}

/// Gives DSH's results to the parked calls. Failing that, it ends their prompt to hand them over.
fn answer(
    mut attachment: Attachment,
    parked: Parked,
    mut generation: Generation,
    cx: &mut Context,
) -> State {
    let request = generation.request();
    let Some(delta) = attachment.session().delta(request) else {
        cx.outbox.note_setback(HISTORY_CHANGED);
        return rebuild(attachment, generation, cx);
    };
    let capabilities = attachment.capabilities();
    // The engine takes up another model, or other eager tools, only between prompts.
    let results = if attachment.has_setup(&request.setup) {
        let results = attachment.session_mut().take_results(delta, &capabilities);
        results.ok_or("the result is too large, or more came with it")
    } else {
        Err("the model or the tools were changed")
    };
    match results {
        Ok((results, notice)) => {
            cx.outbox.announce(Step::Continue);
            let calls = parked.answer(results, cx);
            generation.begin(notice, cx.carryover.take_trailing(), cx);
            Running::answered(generation, attachment, calls, cx.now).into()
        }
        Err(setback) => {
            cx.outbox.note_setback(setback);
            wait(Link::cancel(attachment, parked.passed_on(), cx), generation)
        }
    }
}

fn as_section(trailing: &[Chunk]) -> Option<Section> {
    let texts = trailing.iter().filter_map(|chunk| match chunk {
        Chunk::Text(text) => Some(text.as_str()),
        Chunk::Thought(_) => None,
    });
    let said = String::from_iter(texts);
    (!said.is_empty()).then(|| Section::text("assistant", said))
}
