//! The first session of a process opens alone, so that concurrent turns share one sign-in.

use std::convert::Infallible;
use std::pin::pin;

use acp_driver::schema::{AuthenticateRequest, NewSessionRequest, ResumeSessionRequest};
use acp_driver::{Error, Session};
use serde_json::Value;
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep_until};

use super::context::Context;
use super::server::{Server, too_slow};
use crate::failure::{Code, Failure};
use crate::google::sign_in::{self, AuthMethod};
use crate::progress::{Progress, Reporter};

const OPENING: &str = "opening a session";

#[derive(Debug, Default)]
pub(super) struct Gate {
    state: Mutex<State>,
    /// The sign-in link that the server waits on.
    link: watch::Sender<Option<String>>,
}

#[derive(Debug, Default)]
enum State {
    #[default]
    Untried,
    Open,
    Shut(Refusal),
}

#[derive(Clone, Debug)]
pub(super) enum Refusal {
    Failed(Failure),
    /// This process is of no more use, but another could sign the user in.
    NeedsUser,
}

#[derive(Debug)]
pub(super) struct SessionRequest {
    pub(super) new: NewSessionRequest,
    /// Tried first.
    pub(super) resume: Option<ResumeSessionRequest>,
}

/// Who asks for a session.
#[derive(Clone, Copy)]
pub(super) struct Visitor<'a> {
    pub(super) context: &'a Context,
    /// `None` if nobody is there to see a sign-in link.
    pub(super) user: Option<&'a Reporter>,
}

impl Gate {
    pub(super) fn link_sender(&self) -> watch::Sender<Option<String>> {
        self.link.clone()
    }
}

impl Refusal {
    pub(super) fn into_failure(self) -> Failure {
        match self {
            Self::Failed(failure) => failure,
            Self::NeedsUser => Failure::new(
                Code::AuthRequired,
                "You are not signed in. Send a message, or run `/antigravity login` or `dsh-antigravity-acp login`.",
            ),
        }
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl Server {
    /// Returns the session with the reply that announced it. After a refusal, retire the process.
    pub(super) async fn open(
        &self,
        request: &SessionRequest,
        visitor: Visitor<'_>,
    ) -> Result<(Session, Value), Refusal> {
        tokio::select! {
            outcome = self.pass_gate(request, visitor) => outcome,
            never = self.show_links(visitor) => match never {},
        }
    }

    async fn pass_gate(
        &self,
        request: &SessionRequest,
        visitor: Visitor<'_>,
    ) -> Result<(Session, Value), Refusal> {
        let mut state = self.gate.state.lock().await;
        match &*state {
            State::Shut(refusal) => Err(refusal.clone()),
            State::Open => {
                drop(state);
                self.request_session(request, visitor).await?.ok_or(Refusal::NeedsUser)
            }
            State::Untried => {
                let outcome = self.sign_in_and_open(request, visitor).await;
                *state = outcome
                    .as_ref()
                    .map_or_else(|refusal| State::Shut(refusal.clone()), |_| State::Open);
                outcome
            }
        }
    }

    /// Signs in at most once, so a failure can't loop.
    async fn sign_in_and_open(
        &self,
        request: &SessionRequest,
        visitor: Visitor<'_>,
    ) -> Result<(Session, Value), Refusal> {
        let method = visitor.context.settings.auth.id();
        let has_changed =
            sign_in::stored_method(&visitor.context.home).is_some_and(|stored| stored != method);
        if !has_changed && let Some(opened) = self.request_session(request, visitor).await? {
            return Ok(opened);
        }
        if let Err(error) =
            self.attend(self.client.authenticate(AuthenticateRequest::new(method)), visitor).await?
        {
            return Err(self.failure("signing in", error).await.into());
        }
        let message = format!(
            "Google's server did not accept the `{method}` sign-in. Check its credentials, or change `auth`."
        );
        self.request_session(request, visitor)
            .await?
            .ok_or_else(|| Failure::new(Code::AuthRequired, message).into())
    }

    /// `None` if the server wants a sign-in first.
    async fn request_session(
        &self,
        request: &SessionRequest,
        visitor: Visitor<'_>,
    ) -> Result<Option<(Session, Value)>, Refusal> {
        let resume_or_open = async {
            if let Some(resume) =
                request.resume.clone().filter(|_| self.announces("/sessionCapabilities/resume"))
            {
                match self.client.resume_session(resume).await {
                    Ok((session, reply)) => return Ok((session, reply.raw)),
                    Err(Error::Agent(error)) if sign_in::failure(&error).is_some() => {
                        return Err(Error::Agent(error));
                    }
                    // The history is DSH's, so a session that is gone is only built again.
                    Err(_) => {}
                }
            }
            self.client
                .new_session(request.new.clone())
                .await
                .map(|(session, reply)| (session, reply.raw))
        };
        match self.attend(resume_or_open, visitor).await? {
            Ok(opened) => Ok(Some(opened)),
            Err(Error::Agent(error)) if sign_in::is_needed(&error) => Ok(None),
            Err(error) => Err(self.failure(OPENING, error).await.into()),
        }
    }

    /// Awaits a request during which the server may print a link and wait for the user.
    async fn attend<T>(
        &self,
        request: impl Future<Output = T>,
        Visitor { context, user }: Visitor<'_>,
    ) -> Result<T, Refusal> {
        let mut request = pin!(request);
        let mut links = self.gate.link.subscribe();
        let mut deadline = Instant::now() + context.settings.request_timeout;
        let mut awaits_user = false;
        let outcome = loop {
            tokio::select! {
                reply = &mut request => break Ok(reply),
                Ok(()) = links.changed() => {
                    let Some(link) = links.borrow_and_update().clone() else { continue };
                    if user.is_none() {
                        return Err(Refusal::NeedsUser);
                    }
                    (awaits_user, deadline) = (true, Instant::now() + context.settings.auth_timeout);
                    present(context, link);
                }
                () = sleep_until(deadline) => break Err(if awaits_user { abandoned() } else { too_slow(context, OPENING) }),
            }
        };
        if awaits_user {
            self.gate.link.send_replace(None);
            context.observed.send_modify(|observed| observed.sign_in_link = None);
        }
        Ok(outcome?)
    }

    /// Every turn that waits sees the link, not only the one that caused it.
    async fn show_links(&self, Visitor { context, user }: Visitor<'_>) -> Infallible {
        let mut links = self.gate.link.subscribe();
        let personal = context.settings.auth == AuthMethod::Personal;
        while let Some(reporter) = user {
            let link = links.borrow_and_update().clone();
            reporter.send_replace(Some(
                link.map_or(Progress::Opening, |link| Progress::SignIn { link, personal }),
            ));
            let _ = links.changed().await;
        }
        std::future::pending().await
    }
}

fn present(context: &Context, link: String) {
    let is_new = context
        .observed
        .send_if_modified(|seen| seen.sign_in_link.replace(link.clone()).as_ref() != Some(&link));
    if is_new && context.settings.open_browser {
        // The user has the link in any case, so a machine without a browser is no failure.
        tokio::task::spawn_blocking(move || opener::open_browser(link));
    }
}

fn abandoned() -> Failure {
    let message = "The sign-in was not completed in time. Send the message again, or run `dsh-antigravity-acp login`, \
        which also works over SSH.";
    Failure::new(Code::AuthRequired, message)
}
