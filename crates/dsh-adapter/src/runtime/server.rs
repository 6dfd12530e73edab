//! One process of Google's server, from its launch to its reply to `initialize`.

use std::path::Path;

use acp_driver::schema::{Implementation, InitializeRequest};
use acp_driver::{AgentProcess, Client, Error, Output, ProtocolVersion};
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::timeout;
use tracing::Instrument;

use super::context::Context;
use super::gate::Gate;
use super::seating::ProcessId;
use crate::failure::{Code, Failure};
use crate::google::diagnosis::{self, NO_IPV6_FLAG, RUN_DOCTOR, Symptom};
use crate::google::dialect::Dialect;
use crate::google::launch::Launch;
use crate::google::locate::Program;
use crate::google::log::{Log, Retry};
use crate::google::{auth_method, network, sign_in, sign_in_link};
use crate::log::{self, Timed};
use crate::progress::{Progress, Reporter};
use crate::scrub::scrub;

#[derive(Debug)]
pub(crate) struct Server {
    pub(crate) client: Client,
    pub(crate) dialect: Dialect,
    /// The reply to `initialize`.
    pub(super) announced: Value,
    pub(super) process: AgentProcess,
    pub(super) log: watch::Sender<Log>,
    /// Each running prompt holds a receiver.
    pub(super) retries: watch::Sender<Option<Retry>>,
    pub(super) gate: Gate,
}

impl Server {
    pub(super) async fn start(
        context: &Context,
        id: ProcessId,
        program: &Program,
        temp: &Path,
        reporter: &Reporter,
    ) -> Result<Self, Failure> {
        reporter.send_replace(Some(Progress::Starting));
        diagnosis::check_harness(program)?;
        let api_key = context.api_key().await;
        let launch = Launch {
            program,
            settings: &context.settings,
            home: &context.home,
            temp,
            api_key: api_key.as_deref(),
        };
        match Self::spawn(context, id, program, launch.command()?).await {
            Err(failure) if failure == Symptom::NoIpv6.failure() => {
                let mut command = launch.command()?;
                command.arg(NO_IPV6_FLAG);
                Self::spawn(context, id, program, command).await
            }
            outcome => outcome,
        }
    }

    async fn spawn(
        context: &Context,
        id: ProcessId,
        program: &Program,
        command: std::process::Command,
    ) -> Result<Self, Failure> {
        let gate = Gate::new(auth_method::stored_method(&context.home));
        tracing::info!(source = %program.source, "launch");
        let spawned = match &context.recording {
            Some(recording) => AgentProcess::spawn_observed(command, recording.tap(id)),
            None => AgentProcess::spawn(command),
        };
        let (process, client, output) =
            spawned.map_err(|error| diagnosis::could_not_spawn(program, &error))?;
        let log = watch::Sender::<Log>::default();
        let retries = watch::Sender::default();
        let reader = tokio::spawn(
            read_output(output, log.clone(), retries.clone(), gate.link_sender()).in_current_span(),
        );

        let request = InitializeRequest::new(ProtocolVersion::V1)
            .client_info(Implementation::new(crate::NAME, crate::VERSION));
        let launch_failed = |problem: String| {
            Failure::new(
                Code::LaunchFailed,
                format!(
                    "{} {problem} Check that it is Google's ACP server.",
                    program.path.display()
                ),
            )
        };
        let announced = match timeout(
            context.settings.startup_timeout,
            Timed::call("initialize", client.initialize(request)),
        )
        .await
        {
            Ok(Ok(reply)) => reply.raw,
            Ok(Err(Error::Closed)) => {
                process.shutdown(context.settings.dispose_grace).await;
                let status = process.exited().await.status;
                let _ = timeout(context.settings.dispose_grace, reader).await;
                let log = log.borrow();
                return Err(diagnosis::died_starting(status, log.symptom(), &log.last_words()));
            }
            Ok(Err(error)) => {
                return Err(launch_failed(format!(
                    "refused to start: {}.",
                    scrub(&error.to_string())
                )));
            }
            Err(_) => {
                let seconds = context.settings.startup_timeout.as_secs_f32();
                let message = format!(
                    "Google's server did not start within {seconds} s. A virus scanner can slow it \
                     that much: exempt DSH's home folder, or raise `startupTimeoutMs`.{}",
                    log.borrow().last_words()
                );
                return Err(Failure::new(Code::Timeout, message));
            }
        };
        diagnosis::check_identity(&announced)?;
        let version =
            announced.pointer("/agentInfo/version").and_then(Value::as_str).map(str::to_owned);
        tracing::info!(server_version = %log::word(version.as_deref().unwrap_or_default()), "ready");
        context.observed.send_modify(|observed| observed.server_version = version);
        Ok(Self {
            client,
            dialect: Dialect::announced_by(&announced),
            announced,
            process,
            log,
            retries,
            gate,
        })
    }

    pub(crate) fn announces(&self, capability: &str) -> bool {
        let value = self.announced["agentCapabilities"].pointer(capability);
        !matches!(value, None | Some(Value::Null | Value::Bool(false)))
    }

    /// The failure for a connection that has closed.
    pub(super) async fn death(&self) -> Failure {
        // A server that only closed its output has no status to wait for.
        let exit = timeout(std::time::Duration::from_millis(500), self.process.exited()).await;
        diagnosis::died(exit.ok().and_then(|exit| exit.status))
    }

    /// The failure for a request that went wrong while we were `doing` something.
    pub(crate) async fn failure(&self, doing: &str, error: Error) -> Failure {
        let said = match error {
            Error::Closed => return self.death().await,
            Error::Agent(error) => match sign_in::failure(&error) {
                Some(failure) => return failure,
                None => sign_in::describe(&error),
            },
            other => other.to_string(),
        };
        if self.log.borrow().symptom() == Some(Symptom::NoHarness) {
            return Symptom::NoHarness.failure();
        }
        network::failure(&said).unwrap_or_else(|| {
            let said = scrub(said.trim_end_matches('.'));
            let message = format!("Google's server failed while {doing}: {said}. {RUN_DOCTOR}");
            Failure::new(Code::SessionFailed, message)
        })
    }
}

pub(crate) fn too_slow(context: &Context, doing: &str) -> Failure {
    let seconds = context.settings.request_timeout.as_secs_f32();
    let message = format!(
        "Google's server took over {seconds} s {doing}. Check your network and `proxy`, or raise \
         `requestTimeoutMs`."
    );
    Failure::new(Code::Timeout, message)
}

async fn read_output(
    mut output: Output,
    log: watch::Sender<Log>,
    retries: watch::Sender<Option<Retry>>,
    link: watch::Sender<Option<String>>,
) {
    while let Some(line) = output.next().await {
        match sign_in_link::link_in(&line.text) {
            Some(found) => {
                tracing::info!("sign-in link");
                link.send_replace(Some(found));
            }
            None => log.send_modify(|log| {
                if let Some(retry) = log.read(&line.text) {
                    let (status, wait_ms) = (retry.http_status, retry.wait.as_millis());
                    tracing::warn!(status, wait_ms, cause = %retry.cause.code.as_str(), "Google retries");
                    retries.send_replace(Some(retry));
                }
            }),
        }
    }
}
