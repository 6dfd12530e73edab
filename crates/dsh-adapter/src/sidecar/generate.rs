//! One generation: from DSH's request to the finish that the shim gets.

use agy_runtime::driver::Stream;
use agy_runtime::log::Timed;
use dsh_turn::answer::{Finish, Piece};
use dsh_turn::conversation::GenerationId;
use dsh_turn::failure::{Code, Failure};
use dsh_turn::progress::Progress;
use dsh_turn::text;
use tokio_util::sync::CancellationToken;

use super::protocol::Update;
use super::{Sidecar, catching_panics};
use crate::adapter::turn_watch::TurnWatch;
use crate::host::chunk::{Chunk, MessageWriter};
use crate::host::request::WireRequest;

impl Sidecar {
    pub(super) async fn generate(
        self,
        id: GenerationId,
        request: WireRequest,
        may_wait: bool,
        stop: CancellationToken,
    ) {
        let watch = request.drawn_turn().map(|turn| self.adapter.watch(id, turn));
        let stream = catching_panics(self.clone().begin(id, request, may_wait, stop)).await;
        self.stop_watching(id);
        if let Err(failure) = &stream {
            Timed::begin("generate", 0).end(failure.code.as_str());
        }
        // By the first turn DSH has loaded its services, and after the last it may exit at once.
        let sidecar = self.clone();
        tokio::spawn(async move {
            let describe = async || drop(sidecar.adapter.host_report().await);
            sidecar.has_described_host.get_or_init(describe).await;
        });
        self.forward(id, MessageWriter::default(), stream, watch).await;
    }

    async fn begin(
        self,
        id: GenerationId,
        request: WireRequest,
        may_wait: bool,
        stop: CancellationToken,
    ) -> Result<Stream, Failure> {
        let answered = async {
            self.adapter.reload().await;
            self.adapter.context.until_settings(|it| !may_wait || it.question().is_none()).await;
        };
        tokio::select! {
            biased;
            () = stop.cancelled() => Err(Failure::stopped()),
            () = answered => self.adapter.generate(id, request),
        }
    }

    /// Passes a generation on to the shim, and then has the page learn from its ending.
    pub(super) async fn forward(
        &self,
        generation: GenerationId,
        writer: MessageWriter,
        stream: Result<Stream, Failure>,
        mut watch: Option<TurnWatch>,
    ) {
        watch.iter_mut().for_each(TurnWatch::note_settings);
        let finish = self.pass_on(generation, writer, stream, &mut watch).await;
        if let Some((watch, finish)) = watch.zip(finish) {
            watch.end(finish).await;
        }
    }

    /// Returns how the generation ended, unless the shim has gone.
    async fn pass_on(
        &self,
        generation: GenerationId,
        mut writer: MessageWriter,
        mut stream: Result<Stream, Failure>,
        watch: &mut Option<TurnWatch>,
    ) -> Option<Finish> {
        loop {
            let piece = match &mut stream {
                Ok(stream) => stream.next().await,
                Err(failure) if failure.code == Code::Aborted => {
                    Piece::unfinished(Finish::Aborted { failure: failure.clone() })
                }
                Err(failure) => Piece::failed(failure.clone()),
            };
            watch.iter_mut().for_each(|watch| watch.see(&piece));
            if let Piece::Progress(step) = &piece {
                let sign_in = step.as_ref().filter(|step| matches!(step, Progress::SignIn { .. }));
                let sign_in = sign_in.map(ToString::to_string);
                self.tell(Update::Progress { generation, progress: step.as_ref(), sign_in })
                    .await
                    .ok()?;
            }
            for chunk in writer.write(piece) {
                match (self.tell(Update::Chunk { generation, chunk: &chunk }).await, chunk) {
                    (Ok(()), Chunk::Finish { reason, .. }) => return Some(reason),
                    (Ok(()), _) => {}
                    (Err(duplex_rpc::Error::TooLarge { limit, .. }), _) => {
                        let message = text!(
                            "The answer is over the limit of {limit} bytes. Ask for a shorter one.",
                            "回答超过了 {limit} 字节的上限。请要求更短的回答。"
                        );
                        stream = Err(Failure::new(Code::InvalidRequest, message));
                        break;
                    }
                    (Err(_), _) => return None,
                }
            }
        }
    }
}
