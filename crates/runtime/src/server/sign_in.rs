//! Opens a session, signing in if need be. A process's first session opens alone.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;

use acp_driver::schema::{AuthenticateRequest, NewSessionRequest, ResumeSessionRequest};
use acp_driver::{Error, Session};
use agy_programs::stderr::Stderr;
use agy_programs::{dialect, sign_in};
use dsh_turn::failure::{Code, Failure};
use dsh_turn::progress::Progress;
use dsh_turn::text;
use serde_json::Value;

use super::connection::{OpenError, Server};
use crate::account::project;
use crate::context::{Context, Doing};
use crate::home_state::SignIn;
use crate::log::Timed;
use crate::progress::Reporter;
use crate::store::sign_ins::{self, Plan, Standing};
use crate::time;

#[derive(Clone, Copy)]
pub(crate) struct SessionRequest<'a> {
    pub(crate) context: &'a Arc<Context>,
    pub(crate) new: &'a NewSessionRequest,
    /// Tried first.
    pub(crate) resume: Option<&'a ResumeSessionRequest>,
    /// Whether a new session will do if the resume fails.
    pub(crate) may_start_over: bool,
    /// `None` if nobody is there to see a sign-in link.
    pub(crate) user: Option<&'a Reporter>,
}

/// With the reply that announced it.
type Opened = (Session, Value);

impl SessionRequest<'_> {
    fn unattended(self) -> Self {
        Self { user: None, ..self }
    }
}

impl Server {
    /// After an error, retire the process.
    pub(crate) async fn open(&self, request: SessionRequest<'_>) -> Result<Opened, OpenError> {
        // The CLI's sign-in is the user's own, and is never ours to begin.
        if self.class.program().is_self_managed() {
            return self.request_session(request.unattended()).await?.ok_or(OpenError::NeedsUser);
        }
        let outcome = tokio::select! {
            biased;
            never = show_links(request) => match never {},
            outcome = self.open_in_turn(request) => outcome,
        };
        let (standing, plan) = match &outcome {
            Ok((_, reply)) => (Standing::SignedIn, dialect::plan(reply)),
            // `attend` has noted it, and the caller must retire this process before it is stopped.
            Err(OpenError::Failed(_)) if self.side_channel.link.get().is_some() => return outcome,
            Err(OpenError::Failed(Failure { code: Code::Ineligible, .. })) => {
                (Standing::Refused, None)
            }
            Err(
                OpenError::Failed(Failure { code: Code::AuthRequired, .. }) | OpenError::NeedsUser,
            ) => (Standing::SignedOut, None),
            // Only a server that has accepted the sign-in looks for the session.
            Err(OpenError::Gone) => (Standing::SignedIn, None),
            Err(OpenError::Failed(_) | OpenError::CannotResume(_)) => return outcome,
        };
        // A sign-in that another process is waiting for will have the last word.
        if request.context.state.sign_in_link().is_none() {
            self.note_standing(request.context, standing, plan).await;
        }
        outcome
    }

    async fn note_standing(&self, context: &Arc<Context>, standing: Standing, plan: Option<&str>) {
        // The project of an outdated server may not be the one in the settings.
        let plan = plan.filter(|_| self.launch_number == context.launch_changes.get());
        let plan =
            plan.map(|name| Plan { name: name.into(), project: project(&context.settings()) });
        if let Some(method) = self.auth.filter(|method| method.uses_a_browser()) {
            context.unblock(move |context| sign_ins::note(context, method, standing, plan)).await;
        }
    }

    async fn open_in_turn(&self, request: SessionRequest<'_>) -> Result<Opened, OpenError> {
        let mut first = self.first_session.lock().await;
        if let Some(outcome) = first.clone() {
            drop(first);
            outcome?;
            // Sessions now open side by side, and a token that has expired would give each a
            // sign-in of its own. In the next process they share one.
            return self.request_session(request.unattended()).await?.ok_or(OpenError::NeedsUser);
        }
        let mut outcome = self.sign_in_and_open(request).await;
        if let Err(OpenError::Failed(failure @ Failure { code: Code::SessionFailed, .. })) =
            &mut outcome
        {
            let lines = self.side_channel.stderr.read(Stderr::last_words);
            *failure = failure.clone().with_last_words(&lines);
        }
        // One session that can't be resumed says nothing about the next.
        if !matches!(outcome, Err(OpenError::Gone | OpenError::CannotResume(_))) {
            *first = Some(outcome.as_ref().map(drop).map_err(OpenError::clone));
        }
        outcome
    }

    /// Signs in at most once, so a failure can't loop.
    async fn sign_in_and_open(&self, request: SessionRequest<'_>) -> Result<Opened, OpenError> {
        let Some(method) = self.auth.map(|auth| auth.id()) else {
            return Err(OpenError::NeedsUser);
        };
        if !self.may_have_other_method
            && self.key_to_pass.is_none()
            && let Some(opened) = self.request_session(request).await?
        {
            return Ok(opened);
        }
        let meta = self.key_to_pass.as_ref().map(|key| sign_in::key_meta(&key.0));
        let authenticate = self.client.authenticate(AuthenticateRequest::new(method).meta(meta));
        if let Err(error) = self.attend(Timed::call("authenticate", authenticate), request).await? {
            return Err(match sign_in::not_offered(method, &self.announced, &error) {
                Some(failure) => failure.into(),
                None => self.failure(Doing::SigningIn, error).await.into(),
            });
        }
        match self.request_session(request.unattended()).await {
            Ok(Some(opened)) => Ok(opened),
            Ok(None) | Err(OpenError::NeedsUser) => {
                let message = text!(
                    "Google's server did not accept the `{method}` sign-in. Check its credentials, \
                     or change `auth`.",
                    "Google 的服务端没有接受 `{method}` 登录。请检查它的凭据，或修改 `auth`。"
                );
                // A sign-in that could not be stored looks the same.
                let cause = request.context.full_disk().await;
                Err(cause.unwrap_or_else(|| Failure::new(Code::AuthRequired, message)).into())
            }
            Err(failed) => Err(failed),
        }
    }

    /// `None` if the server wants a sign-in first.
    async fn request_session(
        &self,
        request: SessionRequest<'_>,
    ) -> Result<Option<Opened>, OpenError> {
        let resume = request.resume.filter(|_| self.announces("/sessionCapabilities/resume"));
        let needs_the_old_one = request.resume.is_some() && !request.may_start_over;
        let resume_or_open = async {
            if let Some(resume) = resume {
                let resumed =
                    Timed::call("session/resume", self.client.resume_session(resume.clone()));
                match resumed.await {
                    Ok((session, reply)) => return Ok((session, reply.raw)),
                    Err(Error::Agent(error)) if sign_in::failure(&error).is_some() => {
                        return Err(Error::Agent(error));
                    }
                    Err(error) if needs_the_old_one => return Err(error),
                    Err(_) => {}
                }
            }
            let opened = Timed::call("session/new", self.client.new_session(request.new.clone()));
            opened.await.map(|(session, reply)| (session, reply.raw))
        };
        if needs_the_old_one && resume.is_none() {
            return Err(OpenError::Gone);
        }
        match self.attend(resume_or_open, request).await? {
            Ok(opened) => Ok(Some(opened)),
            Err(Error::Agent(error)) if sign_in::is_needed(&error) => Ok(None),
            Err(Error::Agent(error))
                if needs_the_old_one && sign_in::is_unknown_session(&error) =>
            {
                Err(OpenError::Gone)
            }
            Err(error) => Err(match self.failure(Doing::Opening, error).await {
                failure if needs_the_old_one && failure.code == Code::SessionFailed => {
                    OpenError::CannotResume(failure)
                }
                failure => failure.into(),
            }),
        }
    }

    /// Awaits a call during which the server may print a link and wait for the user.
    async fn attend<T>(
        &self,
        call: impl Future<Output = Result<T, Error>>,
        SessionRequest { context, user, .. }: SessionRequest<'_>,
    ) -> Result<Result<T, Error>, OpenError> {
        // The server is in a sign-in that nobody attends.
        if self.side_channel.link.get().is_some() {
            return Err(OpenError::NeedsUser);
        }
        let (mut call, mut has_rival) = (pin!(call), false);
        let watch_for_rival = async {
            context.state.sign_in.until(SignIn::link).await;
            has_rival = true;
            std::future::pending::<Infallible>().await
        };
        let link = tokio::select! {
            biased;
            never = watch_for_rival => match never {},
            reply = &mut call => return Ok(reply),
            link = context.in_time(Doing::Opening, self.side_channel.link.until(Option::clone)) => link?,
        };
        user.ok_or(OpenError::NeedsUser)?;
        if has_rival {
            // Another process has asked first, and its token will serve this one's successor.
            context.state.sign_in.until(|it| it.link().is_none().then_some(())).await;
            return Err(OpenError::NeedsUser);
        }
        let sign_in = &context.state.sign_in;
        sign_in.set(SignIn::Waiting(link.clone()));
        scopeguard::defer!(sign_in.set(SignIn::Idle));
        self.note_standing(context, Standing::SignedOut, None).await;
        if context.settings().open_browser {
            drop(context.unblock(move |context| context.system.open_browser(&link)));
        }
        let outcome = tokio::select! {
            biased;
            outcome = time::within(context.settings().auth_timeout, call) => outcome,
            () = sign_in.until(|it| it.link().is_none().then_some(())) => {
                let cause = text!("The sign-in was cancelled.", "登录已取消。");
                return Err(sign_in::unfinished(cause).into());
            }
        };
        let cause = match outcome {
            // As a lost connection DSH would retry it, and open the browser again and again.
            Some(Err(Error::Closed)) => text!(
                "Google's server ended during the sign-in.",
                "Google 的服务端在登录过程中退出了。"
            ),
            Some(reply) => {
                self.side_channel.link.set(None);
                return Ok(reply);
            }
            None => sign_in::too_late(),
        };
        Err(sign_in::unfinished(cause).into())
    }
}

/// Whether the server has a sign-in by the chosen method, and has not shown it to be void.
pub async fn is_signed_in(context: &Arc<Context>) -> bool {
    let Some(method) = context.settings().auth else { return false };
    let record = context.unblock(move |context| sign_ins::of(context, method)).await;
    record.standing == Standing::SignedIn && context.state.sign_in_link().is_none()
}

/// Every turn that waits sees the link, not only the one that caused it.
async fn show_links(SessionRequest { context, user, .. }: SessionRequest<'_>) -> Infallible {
    let mut sign_in = context.state.sign_in.get();
    while let Some(reporter) = user {
        reporter
            .set(Some(sign_in.link().map_or(Progress::Opening, |link| Progress::SignIn { link })));
        context.state.sign_in.next(&mut sign_in).await;
    }
    std::future::pending().await
}
