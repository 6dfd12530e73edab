//! A session that is being opened: for a request, or ahead of one while the user types.

use super::attachment::Attachment;
use super::context::Context;
use super::link::{Link, Phase};
use super::session::Session;
use super::{Opened, Output, SyncedHistory, render};
use crate::failure::{Code, Failure};
use crate::history::Prefix;
use crate::progress::Progress;
use crate::request::Request;

#[derive(Debug)]
pub(super) struct Opening {
    purpose: Purpose,
    progress: Option<Progress>,
    /// The user has changed the account or the proxy since the process was started.
    is_outdated: bool,
}

#[derive(Debug)]
enum Purpose {
    /// `instructions` covers the history up to the system prompt that a new session is given.
    Request { resumed: Option<Box<Session>>, instructions: Prefix },
    /// No request has named the system prompt yet, so it is a guess.
    Wake { resumed: Box<Session>, system_prompt: String },
}

/// What the end of an opening means for the request that waits.
pub(super) enum Outcome {
    NewSession,
    Failed(Failure),
    /// The session was resumed, or the request will open another.
    Unaffected,
}

impl Opening {
    pub(super) fn for_request(
        request: &Request,
        resumed: Option<Box<Session>>,
        cx: &mut Context,
    ) -> Self {
        // A side call is given its system prompt in a message, so that any ready session serves it.
        let given = request.history.instructions().filter(|_| !request.kind.is_side_call());
        let (given, instructions) = given.unzip();
        let purpose = Purpose::Request { resumed, instructions: instructions.unwrap_or_default() };
        Self::begin(purpose, render::system_prompt(given, cx.tags), cx)
    }

    pub(super) fn to_wake(resumed: Box<Session>, system_prompt: String, cx: &mut Context) -> Self {
        let purpose = Purpose::Wake { resumed, system_prompt: system_prompt.clone() };
        Self::begin(purpose, system_prompt, cx)
    }

    fn begin(purpose: Purpose, system_prompt: String, cx: &mut Context) -> Self {
        let opening = Self { purpose, progress: None, is_outdated: false };
        let resume = opening.session().map(|session| session.id().to_owned());
        cx.outbox.push(Output::Open { system_prompt, resume });
        opening
    }

    /// The session that is being resumed.
    pub(super) fn session(&self) -> Option<&Session> {
        match &self.purpose {
            Purpose::Request { resumed, .. } => resumed.as_deref(),
            Purpose::Wake { resumed, .. } => Some(resumed),
        }
    }

    pub(super) fn session_mut(&mut self) -> Option<&mut Session> {
        match &mut self.purpose {
            Purpose::Request { resumed, .. } => resumed.as_deref_mut(),
            Purpose::Wake { resumed, .. } => Some(resumed),
        }
    }

    /// The system prompt of a session that is being woken.
    pub(super) fn guess(&self) -> Option<&str> {
        match &self.purpose {
            Purpose::Request { .. } => None,
            Purpose::Wake { system_prompt, .. } => Some(system_prompt),
        }
    }

    pub(super) fn progress(&self) -> Option<&Progress> {
        self.progress.as_ref()
    }

    pub(super) fn is_queued(&self) -> bool {
        self.progress == Some(Progress::Queued)
    }

    pub(super) fn note_progress(&mut self, progress: Progress) {
        self.progress = Some(progress);
    }

    pub(super) fn note_outdated(&mut self) {
        self.is_outdated = true;
    }

    /// Stops opening. Returns the session that was to be resumed.
    pub(super) fn detach(self, cx: &mut Context) -> Option<Box<Session>> {
        cx.outbox.push(Output::Detach);
        match self.purpose {
            Purpose::Request { resumed, .. } => resumed,
            Purpose::Wake { resumed, .. } => Some(resumed),
        }
    }

    pub(super) fn finish(
        self,
        result: Result<Opened, Failure>,
        cx: &mut Context,
    ) -> (Link, Outcome) {
        match result {
            Ok(opened) => self.attach(opened, cx),
            // Nobody waits for a session that is woken. The request will meet the failure itself.
            Err(_) if self.guess().is_some() => {
                (Link::Opening(self).detach(cx), Outcome::Unaffected)
            }
            // The session that we tried to resume may be what broke the server.
            Err(failure) if matches!(failure.code, Code::Disconnected | Code::Timeout) => {
                (Link::Opening(self).discard(cx), Outcome::Failed(failure))
            }
            Err(failure) => (Link::Opening(self).detach(cx), Outcome::Failed(failure)),
        }
    }

    fn attach(self, opened: Opened, cx: &mut Context) -> (Link, Outcome) {
        let (session, phase, outcome) = match self.purpose {
            Purpose::Wake { resumed, system_prompt } if resumed.is_resumed_by(&opened) => {
                (resumed, Phase::Woken { system_prompt }, Outcome::Unaffected)
            }
            Purpose::Request { resumed: Some(resumed), .. } if resumed.is_resumed_by(&opened) => {
                (resumed, Phase::Idle, Outcome::Unaffected)
            }
            Purpose::Request { resumed, instructions }
                if resumed.as_ref().is_none_or(|it| it.id() != opened.session) =>
            {
                if resumed.is_some() {
                    cx.outbox.replace_setback("the server could not resume the session");
                }
                let dialect = opened.capabilities.dialect;
                let synced = SyncedHistory::new(opened.session, dialect, instructions);
                (Session::new(synced, cx.tags), Phase::Idle, Outcome::NewSession)
            }
            // A wake got a new session, or a server of another dialect resumed the old one.
            _ => return (Link::Opening(self).discard(cx), Outcome::Unaffected),
        };
        let mut attachment = Attachment::new(session, opened.capabilities);
        if opened.is_reopened {
            attachment.note_interruption();
        }
        if self.is_outdated {
            attachment.note_outdated();
        }
        (Link::Attached(attachment, phase), outcome)
    }
}
