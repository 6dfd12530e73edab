//! The service that the shim talks to, for as long as DSH runs.

mod agent;
mod generate;
mod host;
mod page;
mod protocol;
mod setup;
mod slash;

use std::collections::BTreeMap;
use std::sync::Arc;

use agy_runtime::context::Context;
use agy_runtime::home::Home;
use agy_runtime::log;
use agy_runtime::server::machine;
use agy_runtime::settings::{Layers, Settings};
use agy_runtime::shared::Shared;
use agy_runtime::store::{model_catalog, remembered_settings};
use dsh_turn::agent::Input;
use dsh_turn::conversation::GenerationId;
use dsh_turn::failure::Failure;
use duplex_rpc::{Message, Options, Peer, Request};
use serde::Serialize;
use serde_json::json;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;

use self::protocol::{Call, Configuration, Configured, Failed, Greeting, Notice, Update, decode};
use crate::adapter::{Adapter, picker};

/// Serves DSH's shim until `input` ends or `stop` resolves, and then ends every server process.
pub async fn serve(
    home: Home,
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
    stop: impl Future<Output = ()>,
) {
    serve_in(|settings| Ok(machine::context(settings, home.clone())), input, output, stop).await;
}

pub(crate) async fn serve_in(
    surround: impl Fn(Settings) -> Result<Context, Failure>,
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
    stop: impl Future<Output = ()>,
) {
    let (peer, mut incoming) = duplex_rpc::connect(input, output, Options::default());
    let mut started = None;
    let serving = async {
        let Message::Request(request) = incoming.next().await? else { return None };
        let Ok(Call::Initialize(greeting)) = read_call(&request) else { return None };
        let sidecar =
            started.insert(Sidecar::new(surround(Settings::default()).ok()?, peer, &greeting));
        let configured = tokio::spawn(sidecar.configure(greeting.configuration)).await;
        request.respond_now(Ok(configured.unwrap_or_default()));
        while let Some(message) = incoming.next().await {
            match message {
                Message::Request(request) => sidecar.on_request(request),
                Message::Notification(it) => {
                    if let Ok(notice) = it.params().and_then(|raw| decode(it.method(), raw)) {
                        sidecar.on_notice(notice);
                    }
                }
                _ => {}
            }
        }
        Some(())
    };
    tokio::select! {
        biased;
        () = stop => {}
        _ = serving => {}
    }
    if let Some(sidecar) = started {
        sidecar.adapter.shut_down().await;
    }
}

#[derive(Clone)]
struct Sidecar {
    peer: Peer,
    adapter: Adapter,
    /// Whether a turn is likely enough to start the server for.
    expects_turns: bool,
    /// What `abort` stops here: searches, and generations that no conversation has yet.
    stoppable: Shared<BTreeMap<GenerationId, CancellationToken>>,
    has_described_host: Arc<tokio::sync::OnceCell<()>>,
}

fn read_call(request: &Request) -> Result<Call, duplex_rpc::ErrorObject> {
    decode(request.method(), request.params()?)
}

impl Sidecar {
    fn new(mut context: Context, peer: Peer, greeting: &Greeting) -> Self {
        let (dsh_version, stays_up) = (log::word(&greeting.host_version), greeting.host_stays_up);
        tracing::info!(version = %crate::VERSION, %dsh_version, stays_up, "start");
        (context.host, context.host_stays_up) = (Arc::new(host::Shim(peer.clone())), stays_up);
        Self {
            peer,
            adapter: Adapter::around(context, Layers::default()),
            expects_turns: stays_up || greeting.is_chosen != Some(false),
            stoppable: Shared::default(),
            has_described_host: Arc::default(),
        }
    }

    fn on_request(&self, request: Request) {
        let (sidecar, adapter) = (self.clone(), self.adapter.clone());
        match read_call(&request) {
            Err(error) => request.respond_now(Err::<(), _>(error)),
            Ok(
                Call::Initialize(Greeting { configuration, .. }) | Call::Configure(configuration),
            ) => {
                let configured = self.configure(configuration);
                answer(request, async { Ok(configured.await) });
            }
            Ok(Call::Generate { generation, request: wire, may_wait }) => {
                // Answered now, so that the request's bytes are not held while the model thinks.
                request.respond_now(Ok(()));
                let stop = self.watch_for_abort(generation);
                tokio::spawn(sidecar.generate(generation, *wire, may_wait, stop));
            }
            Ok(Call::Step { generation, step }) => {
                request.respond_now(Ok(()));
                tokio::spawn(sidecar.step(generation, step, self.watch_for_abort(generation)));
            }
            Ok(Call::Card { session_id, card, is_chinese }) => {
                let events = adapter.agents.card(&session_id, card.clone());
                answer(request, async move { Ok(sidecar.card(card, is_chinese, events).await) });
            }
            Ok(Call::Search { generation, queries, max_results }) => {
                let stop = self.watch_for_abort(generation);
                answer(request, async move {
                    scopeguard::defer!(sidecar.stop_watching(generation));
                    let settings = adapter.settings().await;
                    if !settings.web_search {
                        return Ok(json!({"found": []}));
                    }
                    settings.provider_account()?;
                    let most = max_results.unwrap_or(usize::MAX);
                    Ok(json!({"found": adapter.search(&queries, most, &stop).await?}))
                });
            }
            Ok(Call::Command { input, place }) => {
                drop(tokio::spawn(sidecar.command(input, place, request)))
            }
            Ok(Call::Setup(call)) => answer(request, sidecar.serve_setup(call)),
            Ok(Call::Page(intent)) => answer(request, sidecar.serve_page(intent)),
            Ok(Call::ListModels { is_chinese }) => answer(request, async move {
                let catalog = adapter.context.unblock(model_catalog::for_picker).await;
                let mut models = picker::list(&adapter.context.settings(), &catalog, is_chinese);
                let of_cli = adapter.context.unblock(model_catalog::other_default_of_cli).await;
                picker::name_both_defaults(&mut models[0], of_cli);
                Ok(models)
            }),
            Ok(Call::ResolveModel { model, is_chinese }) => answer(request, async move {
                let catalog = adapter.context.unblock(model_catalog::for_picker).await;
                Ok(picker::describe(&adapter.context.settings(), &catalog, &model, is_chinese))
            }),
        }
    }

    fn on_notice(&self, notice: Notice) {
        let adapter = self.adapter.clone();
        match notice {
            Notice::Abort { generation } => {
                self.stoppable.read(|all| all.get(&generation).map(CancellationToken::cancel));
                adapter.note_stop(generation);
                adapter.drivers.abort(generation);
                adapter.agents.abort(generation);
            }
            Notice::Close { session_id } => {
                adapter.dismiss(&session_id);
                adapter.agents.notify(&session_id, Input::Close);
                adapter.drivers.close(session_id);
            }
            Notice::WakeAgent { session_id, cwd } => adapter.wake_agent(session_id, cwd),
            Notice::Answer { session_id, card, answer } => {
                adapter.agents.notify(&session_id, Input::Answer(card, answer));
            }
            Notice::EndTurn { session_id, is_completed } => {
                adapter.agents.notify(
                    &session_id,
                    if is_completed { Input::TurnCompleted } else { Input::Stop },
                );
            }
            Notice::Steered { session_id, id, source } if source.is_typed() => {
                adapter.agents.notify(&session_id, Input::Steered(id));
            }
            Notice::Steered { .. } => {}
            Notice::Withdrawn { session_id, id } => {
                adapter.agents.notify(&session_id, Input::Withdrawn(id))
            }
            Notice::Wake { session_id, replay_state, system } => drop(tokio::spawn(async move {
                adapter.wake(session_id, &replay_state, system.as_deref()).await;
            })),
            Notice::StopJob { job } => adapter.agents.stop_job(job),
            Notice::CredentialChanged { name } => adapter.note_changed_credential(&name),
        }
    }

    /// The row is taken at once, so that every later message is served under it.
    fn configure(&self, configuration: Configuration) -> impl Future<Output = Configured> + use<> {
        let (adapter, expects_turns) = (self.adapter.clone(), self.expects_turns);
        let layers = Layers::of_row(configuration.settings);
        let row = layers.own().clone();
        adapter.set_layers(layers);
        adapter.context.set_attended(!configuration.is_unattended);
        async move {
            let settings = adapter.settings().await;
            drop(adapter.context.unblock(|context| remembered_settings::remember(context, row)));
            tokio::spawn(async move {
                if expects_turns {
                    adapter.warm().await;
                }
                adapter.context.unblock(|context| context.system.tidy()).await;
            });
            let warnings = match settings.check() {
                Ok(()) => settings.warnings().iter().map(ToString::to_string).collect(),
                Err(failure) => vec![failure.message()],
            };
            Configured { warnings, allows_only_the_agent: settings.allows_only_the_agent() }
        }
    }

    /// Called before the next message is read, so that no abort overtakes its work.
    fn watch_for_abort(&self, id: GenerationId) -> CancellationToken {
        self.stoppable.update(|all| all.entry(id).or_default().clone())
    }

    fn stop_watching(&self, id: GenerationId) {
        self.stoppable.update(|all| all.remove(&id));
    }

    async fn tell(&self, update: Update<'_>) -> Result<(), duplex_rpc::Error> {
        self.peer.notify(update.method(), &update).await
    }
}

/// Answers `request` whatever becomes of `work`.
fn answer<T: Serialize + Send + Sync + 'static>(
    request: Request,
    work: impl Future<Output = Result<T, Failure>> + Send + 'static,
) {
    tokio::spawn(async {
        match catching_panics(work).await {
            Ok(reply) => request.respond(Ok(reply)).await,
            Err(failure) => request.respond(Ok(Failed { failure })).await,
        }
    });
}

async fn catching_panics<T: Send + 'static>(
    work: impl Future<Output = Result<T, Failure>> + Send + 'static,
) -> Result<T, Failure> {
    tokio::spawn(work).await.unwrap_or_else(|_| Err(Failure::bug()))
}
