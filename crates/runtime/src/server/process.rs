//! Sees a server from its download to its reply to `initialize`, and later to its end.

use std::sync::Arc;

use acp_driver::schema::{
    ElicitationCapabilities, ElicitationFormCapabilities, Implementation, InitializeRequest,
};
use acp_driver::{Error, ProtocolVersion};
use agy_programs::diagnosis::{self, NO_IPV6_FLAG, Symptom};
use agy_programs::dialect;
use agy_programs::stderr::Stderr;
use dsh_turn::failure::{Code, Failure};
use dsh_turn::progress::Progress;
use dsh_turn::scrub::scrub;
use dsh_turn::text;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;
use tracing::{Instrument, Span};

use super::connection::{Key, Server, SideChannel};
use super::install::{self, Download};
use super::{Class, cli};
use crate::context::Context;
use crate::log::{self, Timed};
use crate::progress::Reporter;
use crate::settings::AuthMethod;
use crate::store::server_settings;
use crate::store::shell_proof::Build;
use crate::system::{Executable, Launch};
use crate::time;

/// Dropping it ends whatever it has launched.
pub(crate) struct Process {
    context: Arc<Context>,
    number: u64,
    class: Class,
    stop: DropGuard,
    launches: TaskTracker,
}

impl Process {
    pub(crate) fn new(context: Arc<Context>, number: u64, class: Class) -> Self {
        let stop = CancellationToken::new().drop_guard();
        Self { context, number, class, stop, launches: TaskTracker::new() }
    }

    pub(crate) async fn start(
        &self,
        download: Download,
        reporter: &Reporter,
    ) -> Result<Server, Failure> {
        // A wrong value stands at its default, and that could be no proxy.
        self.context.settings().check()?;
        if self.class.program().is_self_managed() {
            let program =
                Executable { path: cli::chosen(&self.context).await?.path, source: "agentCommand" };
            return self.launch(program, None, SideChannel::default()).await;
        }
        let program = install::obtain(&self.context, download, reporter).await?;
        reporter.set(Some(Progress::Starting));
        let side_channel = SideChannel::default();
        let failure = match self.launch(program.clone(), None, side_channel.clone()).await {
            Ok(server) => return Ok(server),
            Err(failure) => failure,
        };
        if side_channel.stderr.read(Stderr::symptom) == Some(Symptom::NoIpv6) {
            return self.launch(program, Some(NO_IPV6_FLAG), SideChannel::default()).await;
        }
        if matches!(failure.code, Code::Disconnected | Code::LaunchFailed)
            && download == Download::IfMissing
            && let Some(repaired) = install::repair(&self.context, &program, reporter).await?
        {
            reporter.set(Some(Progress::Starting));
            return self.launch(repaired, None, SideChannel::default()).await;
        }
        Err(failure)
    }

    /// Returns when nothing is left of it.
    pub(crate) async fn end(self) {
        drop(self.stop);
        self.launches.close();
        self.launches.wait().await;
        self.context.unblock(|context| context.system.tidy()).await;
    }

    async fn launch(
        &self,
        program: Executable,
        extra_argument: Option<&'static str>,
        side_channel: SideChannel,
    ) -> Result<Server, Failure> {
        let (context, settings) = (&self.context, self.context.settings());
        let launch_number = context.launch_changes.get();
        let (is_self_managed, is_agent) =
            (self.class.program().is_self_managed(), self.class.runs_the_agent());
        side_channel
            .stderr
            .set(Stderr::new(settings.auth == Some(AuthMethod::Personal) && !is_agent));
        let api_key = if is_self_managed { None } else { context.api_key(&settings).await };
        let (path, stop) = (program.path.clone(), self.stop.token().child_token());
        tracing::info!(source = %program.source, "launch");
        let (reader, exit) = (side_channel.clone(), side_channel.exit.clone());
        let shell = if is_agent { context.shell().await.ok() } else { None };
        let launch = Launch {
            class: self.class,
            program,
            settings: settings.clone(),
            api_key: api_key.clone(),
            extra_argument,
            shell,
            released: context.released.clone(),
            on_line: Box::new(move |line| reader.read(line)),
            tap: context.recording.as_ref().map(|recording| recording.tap(self.number)),
            stop: stop.clone(),
        };
        let (counted, span, asked) = (self.launches.token(), Span::current(), stop.clone());
        // If this fails or is dropped, the process is not left running beside the next.
        let unwanted = stop.drop_guard();
        let launched = context.unblock(move |context| {
            let stored_method = server_settings::method(&*context.system, &context.home);
            let (client, run) = context.system.launch(launch)?;
            let watch = async move {
                let status = run.await;
                let how = status.map(|status| status.to_string());
                tracing::info!(how, was_asked = asked.is_cancelled(), "exit");
                exit.set(Some(status));
            };
            counted.task_tracker().spawn(watch.instrument(span));
            Ok::<_, Failure>((client, stored_method))
        });
        let (client, method_before) = launched.await?;

        let mut request = InitializeRequest::new(ProtocolVersion::V1)
            .client_info(Implementation::new(crate::NAME, crate::VERSION));
        let forms = || ElicitationCapabilities::new().form(ElicitationFormCapabilities::new());
        request.client_capabilities.elicitation = self.class.program().asks_by_forms().then(forms);
        let request = Timed::call("initialize", client.initialize(request));
        let last_words = || side_channel.stderr.read(Stderr::last_words);
        let announced = match time::within(settings.startup_timeout, request).await {
            Some(Ok(reply)) => reply.raw,
            Some(Err(Error::Closed)) => {
                drop(unwanted);
                let (status, symptom) =
                    (side_channel.exited().await, side_channel.stderr.read(Stderr::symptom));
                return Err(diagnosis::died_starting(status, symptom, &last_words()));
            }
            Some(Err(error)) => {
                let message = text!(
                    "{} refused to start: {}. Check that it is Google's ACP server.",
                    "{} 拒绝启动：{}。请确认它是 Google 的 ACP 服务端。",
                    path.display(),
                    scrub(&error.to_string())
                );
                return Err(Failure::new(Code::LaunchFailed, message));
            }
            None => {
                let message = text!(
                    "Google's server did not start within {} s. A virus scanner can slow it that \
                     much: exempt DSH's home folder, or raise `startupTimeoutMs`.",
                    "Google 的服务端没有在 {} 秒内启动。杀毒软件可能让它慢到这种程度：请把 DSH 的主目录加入排除项，或调高 `startupTimeoutMs`。",
                    settings.startup_timeout.as_secs_f32(),
                );
                return Err(Failure::new(Code::Timeout, message).with_last_words(&last_words()));
            }
        };
        if diagnosis::is_the_cli(&announced) && !is_self_managed {
            return Err(diagnosis::cli_in_place_of_server());
        }
        unwanted.disarm();
        let version = announced["agentInfo"]["version"].as_str();
        tracing::info!(server_version = %log::word(version.unwrap_or_default()), "ready");
        if !is_self_managed {
            context.last_seen.update(|seen| seen.server_version = version.map(str::to_owned));
        }
        // A profile with another account may have written the file while the server started.
        let method_after =
            context.unblock(|it| server_settings::method(&*it.system, &it.home)).await;
        let is_other = |method: &String| settings.auth.is_none_or(|auth| auth.id() != method);
        let build = Build {
            program: self.class.program(),
            path: path.display().to_string(),
            release: version.unwrap_or_default().to_owned(),
        };
        Ok(Server {
            build,
            client,
            class: self.class,
            dialect: dialect::announced_by(&announced),
            announced,
            auth: settings.auth,
            may_have_other_method: method_before.iter().chain(&method_after).any(is_other),
            key_to_pass: api_key.filter(|_| is_agent).map(Key),
            first_session: Default::default(),
            side_channel,
            running_prompts: Default::default(),
            past_sessions: Default::default(),
            launch_number,
        })
    }
}
