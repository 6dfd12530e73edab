//! The first session of a process opens alone, so that concurrent turns share one sign-in.

use std::convert::Infallible;
use std::pin::pin;

use acp_driver::schema::{AuthenticateRequest, NewSessionRequest, ResumeSessionRequest};
use acp_driver::{Error, Session};
use serde_json::Value;
use tokio::sync::{Mutex, watch};
use tokio::time::{sleep, timeout};

use super::context::Context;
use super::server::{Server, too_slow};
use crate::failure::{Code, Failure};
use crate::google::auth_method::AuthMethod;
use crate::google::sign_in;
use crate::log::Timed;
use crate::progress::{Progress, Reporter};

const OPENING: &str = "opening a session";

#[derive(Debug)]
pub(super) struct Gate {
    state: Mutex<State>,
    /// The method that was stored when the server started, which is when it reads it.
    stored_method: Option<String>,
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
    pub(super) fn new(stored_method: Option<String>) -> Self {
        Self { state: Mutex::default(), stored_method, link: watch::Sender::default() }
    }

    pub(super) fn link_sender(&self) -> watch::Sender<Option<String>> {
        self.link.clone()
    }
}

impl Visitor<'_> {
    fn unattended(self) -> Self {
        Self { user: None, ..self }
    }
}

impl Refusal {
    pub(super) fn into_failure(self) -> Failure {
        match self {
            Self::Failed(failure) => failure,
            Self::NeedsUser => Failure::new(
                Code::AuthRequired,
                "You are not signed in. Send a message, or run `/antigravity login` or \
                 `dsh-antigravity-acp login`.",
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
            never = show_links(visitor) => match never {},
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
                // Sessions now open side by side, and a token that has expired would give each a
                // sign-in of its own. At the next process's gate they share one.
                self.request_session(request, visitor.unattended()).await?.ok_or(Refusal::NeedsUser)
            }
            State::Untried => {
                let mut outcome = self.sign_in_and_open(request, visitor).await;
                if let Err(Refusal::Failed(Failure { code: Code::SessionFailed, message })) =
                    &mut outcome
                {
                    message.push_str(&self.log.borrow().last_words());
                }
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
        let has_changed = self.gate.stored_method.as_ref().is_some_and(|stored| stored != method);
        if !has_changed && let Some(opened) = self.request_session(request, visitor).await? {
            return Ok(opened);
        }
        if let Err(error) = self
            .attend(
                Timed::call(
                    "authenticate",
                    self.client.authenticate(AuthenticateRequest::new(method)),
                ),
                visitor,
            )
            .await?
        {
            let failure = match sign_in::not_offered(method, &self.announced, &error) {
                Some(failure) => failure,
                None => self.failure("signing in", error).await,
            };
            return Err(failure.into());
        }
        match self.request_session(request, visitor.unattended()).await {
            Ok(Some(opened)) => Ok(opened),
            Ok(None) | Err(Refusal::NeedsUser) => {
                let message = format!(
                    "Google's server did not accept the `{method}` sign-in. Check its credentials, \
                     or change `auth`."
                );
                Err(Failure::new(Code::AuthRequired, message).into())
            }
            Err(failed) => Err(failed),
        }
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
                match Timed::call("session/resume", self.client.resume_session(resume)).await {
                    Ok((session, reply)) => return Ok((session, reply.raw)),
                    Err(Error::Agent(error)) if sign_in::failure(&error).is_some() => {
                        return Err(Error::Agent(error));
                    }
                    // The history is DSH's, so a session that is gone is only built again.
                    Err(_) => {}
                }
            }
            Timed::call("session/new", self.client.new_session(request.new.clone()))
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
        request: impl Future<Output = Result<T, Error>>,
        Visitor { context, user }: Visitor<'_>,
    ) -> Result<Result<T, Error>, Refusal> {
        let mut links = self.gate.link.subscribe();
        // The server is in a sign-in that nobody attends.
        if links.borrow().is_some() {
            return Err(Refusal::NeedsUser);
        }
        let mut request = pin!(request);
        let mut observed = context.observed.subscribe();
        let mut has_rival = false;
        let watch_for_rival = async {
            has_rival = observed.wait_for(|seen| seen.sign_in_link.is_some()).await.is_ok();
            std::future::pending::<Infallible>().await
        };
        let link = tokio::select! {
            biased;
            never = watch_for_rival => match never {},
            reply = &mut request => return Ok(reply),
            Ok(link) = links.wait_for(Option::is_some) => link.clone().unwrap_or_default(),
            () = sleep(context.settings.request_timeout) => {
                return Err(too_slow(context, OPENING).into());
            }
        };
        user.ok_or(Refusal::NeedsUser)?;
        if has_rival {
            // Another process has asked first, and its token will serve this one's successor.
            let _ = observed.wait_for(|seen| seen.sign_in_link.is_none()).await;
            return Err(Refusal::NeedsUser);
        }
        let _shown = ShownLink::present(context, link);
        let cause = match timeout(context.settings.auth_timeout, request).await {
            // As a lost connection DSH would retry it, and open the browser again and again.
            Ok(Err(Error::Closed)) => "Google's server ended during the sign-in.",
            Ok(reply) => {
                self.gate.link.send_replace(None);
                return Ok(reply);
            }
            Err(_) => sign_in::TOO_LATE,
        };
        Err(sign_in::unfinished(cause, "").into())
    }
}

/// Every turn that waits sees the link, not only the one that caused it.
async fn show_links(Visitor { context, user }: Visitor<'_>) -> Infallible {
    let mut observed = context.observed.subscribe();
    let personal = context.settings.auth == AuthMethod::Personal;
    while let Some(reporter) = user {
        let link = observed.borrow_and_update().sign_in_link.clone();
        let step = link.clone().map(|link| Progress::SignIn { link, personal });
        reporter.send_replace(step.or(Some(Progress::Opening)));
        let _ = observed.wait_for(|seen| seen.sign_in_link != link).await;
    }
    std::future::pending().await
}

/// The one link that the user is asked to follow, until this is dropped.
struct ShownLink<'a>(&'a Context);

impl<'a> ShownLink<'a> {
    fn present(context: &'a Context, link: String) -> Self {
        context.observed.send_modify(|seen| seen.sign_in_link = Some(link.clone()));
        if context.settings.open_browser {
            // The user has the link in any case, so a machine without a browser is no failure.
            tokio::task::spawn_blocking(move || opener::open_browser(link));
        }
        Self(context)
    }
}

impl Drop for ShownLink<'_> {
    fn drop(&mut self) {
        self.0.observed.send_modify(|seen| seen.sign_in_link = None);
    }
}
