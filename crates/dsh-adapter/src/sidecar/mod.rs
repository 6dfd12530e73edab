//! The JSON-RPC service that the shim talks to. Both ship in one tarball, so it has no versions.

mod command;

use duplex_rpc::{ErrorObject, Message, Notification, Options, Peer, Request};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::mpsc;

use crate::adapter::Adapter;
use crate::conversation::GenerationId;
use crate::failure::{Code, Failure};
use crate::google::models::Offer;
use crate::home::Home;
use crate::host::chunk::Chunk;
use crate::host::picker;
use crate::host::request::WireRequest;
use crate::log;
use crate::progress::Progress;
use crate::runtime::catalog;
use crate::settings::Settings;

/// Serves DSH's shim until `input` ends or `stop` resolves, and then ends every server process.
pub async fn serve(
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
    stop: impl Future<Output = ()>,
) {
    let (peer, mut incoming) = duplex_rpc::connect(input, output, Options::default());
    let mut sidecar = Sidecar { peer, adapter: Err(Failure::disposed()) };
    let serving = async {
        while let Some(message) = incoming.next().await {
            match message {
                Message::Request(request) => sidecar.on_request(request).await,
                Message::Notification(notification) => sidecar.on_notification(&notification),
                _ => {}
            }
        }
    };
    tokio::select! {
        () = serving => {}
        () = stop => {}
    }
    if let Ok(adapter) = &sidecar.adapter {
        adapter.shut_down().await;
    }
}

struct Sidecar {
    peer: Peer,
    /// Wrong settings fail each turn with their message, and never DSH's start.
    adapter: Result<Adapter, Failure>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Initialize {
    settings: Value,
    host_stays_up: bool,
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
    async fn on_request(&mut self, request: Request) {
        let outcome = match request.method() {
            "initialize" => request.params().map(|params| self.initialize(params)),
            "generate" => match request.params::<Generate>() {
                Ok(params) => return self.generate(params, request),
                Err(error) => Err(error),
            },
            "command" => {
                tokio::spawn(command::respond(self.adapter.clone(), request));
                return;
            }
            "listModels" => {
                Ok(self.with_catalog(|settings, offer| json!(picker::list(settings, offer))))
            }
            "resolveModel" => request.params::<Value>().map(|params| {
                let id = params["model"].as_str().unwrap_or_default();
                self.with_catalog(|settings, offer| picker::describe(settings, offer, id))
            }),
            method => Err(ErrorObject::method_not_found(method)),
        };
        request.respond(outcome).await;
    }

    /// Null under wrong settings: the shim then makes do, and the turn says what is wrong.
    fn with_catalog(&self, read: impl FnOnce(&Settings, &Offer) -> Value) -> Value {
        let Ok(Adapter { context, .. }) = &self.adapter else { return Value::Null };
        read(&context.settings, &catalog::stored(context))
    }

    fn on_notification(&self, notification: &Notification) {
        let (Ok(adapter), Ok(params)) = (&self.adapter, notification.params::<Value>()) else {
            return;
        };
        match (notification.method(), params["generation"].as_u64(), params["sessionId"].as_str()) {
            ("abort", Some(generation), _) => adapter.router.abort(generation),
            ("close", _, Some(conversation)) => adapter.router.close(conversation.to_owned()),
            _ => {}
        }
    }

    fn initialize(&mut self, params: Initialize) -> Value {
        let dsh_version = log::word(&params.host_version);
        tracing::info!(version = %crate::VERSION, %dsh_version, stays_up = params.host_stays_up, "start");
        let host = Some(self.peer.clone());
        self.adapter = Settings::from_config(params.settings)
            .and_then(|settings| Ok(Adapter::with_host(settings, Home::from_env()?, host)));
        match self.adapter.clone() {
            Ok(adapter) => {
                adapter.warm(params.host_stays_up);
                let warnings = json!({"warnings": adapter.context.settings.warnings()});
                tokio::spawn(async move { adapter.tidy().await });
                warnings
            }
            Err(failure) => json!({"warnings": [failure.message]}),
        }
    }

    /// The request reaches its conversation before the next message is read, so no abort overtakes
    /// it.
    fn generate(&self, Generate { generation, request: wire }: Generate, request: Request) {
        let chunks = self.adapter.as_ref().map_err(Failure::clone).and_then(|adapter| {
            Ok(adapter
                .router
                .generate(generation, wire.normalise(adapter.context.settings.tool_policy)?))
        });
        if let Err(failure) = &chunks {
            log::Timed::begin("generate", 0).end(failure.code.as_str());
        }
        // Answered now, so that the request's bytes are not held while the model thinks.
        request.respond_now(Ok(()));
        tokio::spawn(stream(self.peer.clone(), generation, chunks));
    }
}

async fn stream(
    peer: Peer,
    generation: GenerationId,
    mut chunks: Result<mpsc::Receiver<Chunk>, Failure>,
) {
    loop {
        let chunk = match &mut chunks {
            Ok(chunks) => chunks.recv().await.unwrap_or_else(|| Chunk::failed(Failure::disposed())),
            Err(failure) => Chunk::failed(failure.clone()),
        };
        let sent = match &chunk {
            Chunk::Progress(progress @ Progress::SignIn { .. }) => {
                peer.notify(
                    "signIn",
                    &json!({"generation": generation, "text": progress.to_string()}),
                )
                .await
            }
            Chunk::Progress(_) => continue,
            chunk => peer.notify("chunk", &Streamed { generation, chunk }).await,
        };
        match sent {
            Err(duplex_rpc::Error::TooLarge { limit, .. }) => {
                let message = format!(
                    "The answer is over the limit of {limit} bytes. Ask for a shorter one."
                );
                chunks = Err(Failure::new(Code::InvalidRequest, message));
            }
            Ok(()) if !matches!(chunk, Chunk::Finish { .. }) => {}
            _ => return,
        }
    }
}
