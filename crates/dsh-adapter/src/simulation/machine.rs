//! The seam's other side: a disk, a listener and processes that exist only in memory.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::{Arc, Mutex};

use acp_driver::Client;
use agy_runtime::progress::Reporter;
use agy_runtime::system::shell::Shell;
use agy_runtime::system::{CliFile, Executable, FileInfo, Later, Launch, LockedFile, System};
use deferred_mcp::Bridge;
use dsh_turn::agent::Hindrance;
use dsh_turn::failure::{Code, Failure};
use tokio::io::DuplexStream;
use tokio::sync::{mpsc, oneshot};

use super::mishap::Mishap;
use super::world::{World, happens, within, world};

#[derive(Debug)]
pub(super) struct Machine {
    pub(super) launches: mpsc::UnboundedSender<Launched>,
    pub(super) connections: Mutex<Option<mpsc::UnboundedReceiver<DuplexStream>>>,
}

/// A process that is yet to run. It has exited when this is dropped.
pub(super) struct Launched {
    pub(super) launch: Launch,
    pub(super) stdio: DuplexStream,
    pub(super) _alive: oneshot::Sender<()>,
}

#[derive(Debug)]
struct Locked(PathBuf);

/// The world, for a method that would block.
fn blocking<R>(act: impl FnOnce(&mut World) -> R) -> R {
    assert!(world(|world| world.is_in_blocking_job), "the runtime's only thread is blocked");
    if happens(Mishap::Panic, 60) {
        // Unlike `panic!`, this passes the hook by, which takes every panic for a fault.
        std::panic::resume_unwind(Box::new(()));
    }
    world(act)
}

impl World {
    pub(super) fn write(&mut self, file: &Path, bytes: &[u8]) -> io::Result<()> {
        if self.is_frozen || (self.full_since.is_some() && !bytes.is_empty()) {
            return Err(ErrorKind::StorageFull.into());
        }
        self.files.insert(file.to_owned(), bytes.to_owned());
        Ok(())
    }
}

impl System for Machine {
    fn run_blocking(&self, job: Box<dyn FnOnce() + Send>) {
        tokio::spawn(async {
            within(2).await;
            world(|world| world.is_in_blocking_job = true);
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(job));
            world(|world| world.is_in_blocking_job = false);
        });
    }

    fn listen(&self) -> Later<io::Result<Bridge>> {
        let mut pipes = self.connections.lock().unwrap().take().expect("only one listens");
        let incoming = futures_util::stream::poll_fn(move |context| {
            // Only a connection that waits shows the want of a descriptor.
            if !world(|world| world.has_descriptors) && !pipes.is_empty() {
                return Some(Err(io::Error::other("too many open files"))).into();
            }
            pipes.poll_recv(context).map(|pipe| pipe.map(Ok))
        });
        let bridge = Bridge::serve(incoming, ([127, 0, 0, 1], 1).into(), "simulation", "1");
        Box::pin(std::future::ready(Ok(bridge)))
    }

    fn ask_cli(&self, _: &Path, _: &[&str]) -> Later<Result<String, Failure>> {
        Box::pin(async {
            within(200).await;
            Ok("1.5.18".to_owned())
        })
    }

    fn find_cli(&self, command: &str) -> Result<CliFile, Failure> {
        Ok(blocking(|_| (command.into(), None)))
    }

    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        let beyond_link =
            path.strip_prefix("/project/link").map(|rest| Path::new("/outside").join(rest));
        blocking(|_| Some(beyond_link.unwrap_or_else(|_| path.to_owned())))
    }

    fn inspect(&self, file: &Path) -> io::Result<Option<FileInfo>> {
        let info = |bytes: &Vec<u8>| Some(FileInfo { bytes: bytes.len() as u64, names: 1 });
        blocking(|world| world.files.get(file).map(info).ok_or(ErrorKind::NotFound.into()))
    }

    fn files_under(&self, path: &Path) -> Vec<PathBuf> {
        // Every message looks in many places, which would use up the chances of mishaps.
        world(|world| world.files.keys().filter(|file| file.starts_with(path)).cloned().collect())
    }

    fn free_memory(&self) -> u64 {
        blocking(|world| if world.has_seen(&[Mishap::RoomyMachine]) { 8 << 30 } else { 0 })
    }

    fn find_server(&self) -> Result<Option<Executable>, Failure> {
        Ok(blocking(|world| world.is_installed).then(program))
    }

    fn install(
        &self,
        _: Reporter,
        _: tokio_util::sync::CancellationToken,
    ) -> Later<Result<Executable, Failure>> {
        Box::pin(async {
            world(|world| world.is_downloading = true);
            for _ in 0..world(|world| world.rng.u8(..40)) {
                // It waits for the lock of another download, and then finds it done.
                within(if world(|world| world.is_installed) { 0 } else { 40_000 }).await;
            }
            let fails = happens(Mishap::DownloadFails, 3);
            world(|world| {
                (world.is_downloading, world.is_installed) = (false, world.is_installed || !fails)
            });
            if fails {
                Err(Failure::new(Code::InstallFailed, dsh_turn::Text::verbatim("No way out.")))
            } else {
                Ok(program())
            }
        })
    }

    fn is_damaged(&self, _: &Executable) -> bool {
        blocking(|_| false)
    }

    fn redirect_target(&self, _: &str, _: std::time::Duration) -> Option<String> {
        blocking(|world| world.rng.bool().then(|| "http://site.test/".to_owned()))
    }

    fn launch(&self, launch: Launch) -> Result<(Client, Later<Option<ExitStatus>>), Failure> {
        blocking(|_| ());
        let ((ours, stdio), (_alive, exited)) = (tokio::io::duplex(1 << 16), oneshot::channel());
        let _ = self.launches.send(Launched { launch, stdio, _alive });
        let (reader, writer) = tokio::io::split(ours);
        Ok((Client::connect(reader, writer), Box::pin(async { exited.await.ok().and(None) })))
    }

    fn open_shell(&self) -> Result<Arc<dyn Shell>, Hindrance> {
        Ok(blocking(super::agent::shell::open))
    }

    fn open_browser(&self, _: &str) {
        blocking(|_| ());
    }

    fn reach_google(&self, _: Option<&str>) -> agy_installer::Reach {
        blocking(|_| agy_installer::Reach::Direct)
    }

    fn read(&self, file: &Path, offset: u64) -> io::Result<Vec<u8>> {
        let rest = |bytes: &Vec<u8>| bytes.get(offset as usize..).unwrap_or_default().to_vec();
        // A silent prompt's transcript is read so often that it would use up the chances of mishaps.
        let access = if file.ends_with("transcript_full.jsonl") { world } else { blocking };
        access(|world: &mut World| {
            world.files.get(file).map(rest).ok_or(ErrorKind::NotFound.into())
        })
    }

    fn replace(&self, file: &Path, bytes: &[u8]) -> io::Result<()> {
        blocking(|world| world.write(file, bytes))
    }

    fn lock(&self, file: &Path) -> io::Result<Option<Box<dyn LockedFile>>> {
        let is_free = blocking(|world| world.locked.insert(file.to_owned()));
        Ok(is_free.then(|| Box::new(Locked(file.to_owned())) as _))
    }

    fn tidy(&self) {
        blocking(|world| {
            let is_free = |file: &&PathBuf| {
                let is_its_lock = |locked: &PathBuf| locked.file_stem() == file.file_stem();
                file.extension().is_some_and(|it| it == "db")
                    && !world.locked.iter().any(is_its_lock)
            };
            let free = world.files.keys().find(is_free).cloned();
            if let Some(file) = free.filter(|_| world.happens(Mishap::TranscriptExpired, 3)) {
                world.files.remove(&file);
            }
        });
    }
}

fn program() -> Executable {
    Executable { path: "server".into(), source: "cache" }
}

impl LockedFile for Locked {
    fn overwrite(&self, bytes: &[u8]) -> io::Result<()> {
        assert!(world(|world| world.is_in_blocking_job), "the runtime's only thread is blocked");
        world(|world| world.write(&self.0, b"").and_then(|()| world.write(&self.0, bytes)))
    }

    fn content(&self) -> io::Result<Vec<u8>> {
        Ok(blocking(|world| world.files.get(&self.0).cloned().unwrap_or_default()))
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        world(|world| world.locked.remove(&self.0));
    }
}
