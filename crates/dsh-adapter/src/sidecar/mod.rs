//! The JSON-RPC service that the shim talks to. Both ship in one tarball, so it has no versions.

mod command;
mod fields;
mod page;
mod reply;
mod search;

use duplex_rpc::{ErrorObject, Message, Notification, Options, Peer, Request};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};

use self::page::Page;
use crate::adapter::{Adapter, picker};
use crate::context::Context;
use crate::conversation::GenerationId;
use crate::driver::Stream;
use crate::failure::{Code, Failure};
use crate::home::Home;
use crate::host::chunk::{Chunk, Finish, MessageWriter, Piece};
use crate::host::request::WireRequest;
use crate::log;
use crate::progress::Progress;
use crate::server::machine;
use crate::settings::Settings;
use crate::store::{model_catalog, remembered_settings};

/// Serves DSH's shim until `input` ends or `stop` resolves, and then ends every server process.
pub async fn serve(
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
    stop: impl Future<Output = ()>,
) {
    crate::platform::share_one_heap();
    let on_this_machine = |settings| Ok(machine::context(settings, Home::from_env()?));
    serve_in(on_this_machine, input, output, stop).await;
}

pub(crate) async fn serve_in(
    surround: impl Fn(Settings) -> Result<Context, Failure>,
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
    stop: impl Future<Output = ()>,
) {
    let (peer, mut incoming) = duplex_rpc::connect(input, output, Options::default());
    let mut sidecar = Sidecar {
        peer,
        page: Page::default(),
        searches: Default::default(),
        adapter: Err(Failure::disposed()),
    };
    let serving = async {
        while let Some(message) = incoming.next().await {
            match message {
                Message::Request(request) if request.method() == "initialize" => {
                    let reply =
                        request.params().map(|params| sidecar.initialize(params, &surround));
                    request.respond_now(reply);
                }
                Message::Request(request) => sidecar.on_request(request),
                Message::Notification(notification) => sidecar.on_notification(&notification),
                _ => {}
            }
        }
    };
    tokio::select! {
        biased;
        () = stop => {}
        () = serving => {}
    }
    if let Ok(adapter) = &sidecar.adapter {
        adapter.shut_down().await;
    }
}

struct Sidecar {
    peer: Peer,
    searches: search::Searches,
    /// Wrong settings fail each turn with their message, and never DSH's start.
    adapter: Result<Adapter, Failure>,
    page: Page,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Initialize {
    settings: Value,
    host_stays_up: bool,
    /// Whether we are DSH's default provider, if the shim can tell yet.
    is_chosen: Option<bool>,
    #[serde(default)]
    host_version: String,
}

#[derive(Deserialize)]
struct Generate {
    generation: GenerationId,
    request: WireRequest,
}

#[derive(Serialize)]
struct Streamed<'a> {
    generation: GenerationId,
    chunk: &'a Chunk,
}

impl Sidecar {
    fn on_request(&self, request: Request) {
        let (adapter, page) = (self.adapter.clone(), self.page.clone());
        match request.method() {
            "generate" => match request.params() {
                Ok(params) => self.generate(params, request),
                Err(error) => request.respond_now(Err::<(), _>(error)),
            },
            "search" => reply::when_done(request, |params| self.searches.begin(adapter, params)),
            "page" => reply::when_done(request, |intent| page.carry_out(adapter, intent)),
            "command" => drop(tokio::spawn(command::respond(adapter, request))),
            "listModels" | "resolveModel" => drop(tokio::spawn(describe(adapter, request))),
            method => {
                let unknown = ErrorObject::method_not_found(method);
                request.respond_now(Err::<(), _>(unknown));
            }
        }
    }

    fn on_notification(&self, notification: &Notification) {
        let (Ok(adapter), Ok(params)) = (&self.adapter, notification.params::<Value>()) else {
            return;
        };
        match (notification.method(), params["generation"].as_u64(), params["sessionId"].as_str()) {
            ("abort", Some(generation), _) => {
                adapter.drivers.abort(generation);
                self.searches.abort(generation);
            }
            ("close", _, Some(conversation)) => adapter.drivers.close(conversation.to_owned()),
            ("retire", ..) => adapter.retire(),
            ("wake", _, Some(conversation)) => {
                let (adapter, conversation) = (adapter.clone(), conversation.to_owned());
                tokio::spawn(async move {
                    adapter
                        .wake(conversation, &params["replayState"], params["system"].as_str())
                        .await;
                });
            }
            _ => {}
        }
    }

    fn initialize(
        &mut self,
        params: Initialize,
        surround: impl Fn(Settings) -> Result<Context, Failure>,
    ) -> Value {
        let dsh_version = log::word(&params.host_version);
        tracing::info!(version = %crate::VERSION, %dsh_version, stays_up = params.host_stays_up, "start");
        self.adapter =
            Settings::from_config(params.settings).and_then(surround).map(|mut context| {
                (context.host, context.host_stays_up) =
                    (Some(self.peer.clone()), params.host_stays_up);
                Adapter::around(context)
            });
        match self.adapter.clone() {
            Ok(adapter) => {
                let warnings = json!({"warnings": adapter.context.settings().warnings()});
                drop(adapter.context.unblock(remembered_settings::remember));
                tokio::spawn(async move {
                    if params.host_stays_up || params.is_chosen != Some(false) {
                        adapter.warm().await;
                    }
                    adapter.context.unblock(|context| context.outside.tidy()).await;
                });
                warnings
            }
            Err(failure) => json!({"warnings": [failure.message]}),
        }
    }

    /// The request reaches its conversation before the next message is read, so no abort overtakes
    /// it.
    fn generate(&self, Generate { generation, request: wire }: Generate, request: Request) {
        let is_drawn = wire.is_progress_drawn;
        let stream = self
            .adapter
            .as_ref()
            .map_err(Failure::clone)
            .and_then(|it| it.generate(generation, wire));
        if let Err(failure) = &stream {
            log::Timed::begin("generate", 0).end(failure.code.as_str());
        }
        // Answered now, so that the request's bytes are not held while the model thinks.
        request.respond_now(Ok(()));
        let (peer, page) = (self.peer.clone(), self.page.clone());
        let watched = self.adapter.clone().ok().filter(|_| is_drawn);
        tokio::spawn(async move {
            if let Some((finish, adapter)) = forward(peer, generation, stream).await.zip(watched) {
                page.after_turn(&adapter, &finish);
            }
        });
    }
}

/// Null under wrong settings: the shim then makes do, and the turn says what is wrong.
async fn describe(adapter: Result<Adapter, Failure>, request: Request) {
    let Ok(Adapter { context, .. }) = adapter else { return request.respond(Ok(())).await };
    let catalog = context.unblock(model_catalog::load).await;
    let reply = match request.params::<Value>().unwrap_or_default()["model"].as_str() {
        Some(id) => picker::describe(&context.settings(), &catalog, id),
        None => picker::list(&context.settings(), &catalog).into(),
    };
    request.respond(Ok(reply)).await;
}

/// Returns how the generation ended, unless the shim has gone.
async fn forward(
    peer: Peer,
    generation: GenerationId,
    mut stream: Result<Stream, Failure>,
) -> Option<Finish> {
    let mut writer = MessageWriter::default();
    loop {
        let piece = match &mut stream {
            Ok(stream) => stream.next().await,
            Err(failure) => Piece::failed(failure.clone()),
        };
        if let Piece::Progress(step) = &piece {
            let progress = step.as_ref().map(Progress::for_page);
            let sign_in = step.as_ref().filter(|step| matches!(step, Progress::SignIn { .. }));
            let sign_in = sign_in.map(ToString::to_string);
            let params = json!({"generation": generation, "progress": progress, "signIn": sign_in});
            peer.notify("progress", &params).await.ok()?;
        }
        for chunk in writer.write(piece) {
            match (peer.notify("chunk", &Streamed { generation, chunk: &chunk }).await, chunk) {
                (Ok(()), Chunk::Finish { reason, .. }) => return Some(reason),
                (Ok(()), _) => {}
                (Err(duplex_rpc::Error::TooLarge { limit, .. }), _) => {
                    let message = format!(
                        "The answer is over the limit of {limit} bytes. Ask for a shorter one."
                    );
                    stream = Err(Failure::new(Code::InvalidRequest, message));
                    break;
                }
                (Err(_), _) => return None,
            }
        }
    }
}
