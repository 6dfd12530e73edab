//! The real system: this machine's processes, loopback and disk.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use acp_driver::{AgentProcess, Client};
use agy_installer::{Installer, Reach};
use agy_programs::diagnosis;
use deferred_mcp::Bridge;
use dsh_turn::agent::Hindrance;
use dsh_turn::failure::Failure;
use dsh_turn::progress::Progress;
use dsh_turn::tool_names::MCP_SERVER;
use tokio_util::sync::CancellationToken;

use super::install_failure::install_failure;
use super::proxy::GOOGLE;
use super::scratch::{self, Scratch};
use super::{command, locate};
use crate::context::Context;
use crate::home::Home;
use crate::platform;
use crate::progress::Reporter;
use crate::settings::Settings;
use crate::shared::Shared;
use crate::store::{migration, transcripts};
use crate::system::shell::Shell;
use crate::system::{CliFile, Executable, FileInfo, HEADROOM, Later, Launch, LockedFile, System};

const REACH_WAIT: Duration = Duration::from_secs(8);
/// Another profile may pin another version, so a server is removed only when none has started it.
const UNUSED_SERVER_AGE: Duration = Duration::from_secs(3 * 24 * 60 * 60);

#[derive(Debug)]
struct Machine {
    settings: Shared<Arc<Settings>>,
    home: Home,
    is_migrated: bool,
}

/// Blocks while it moves the files of an earlier release.
pub fn context(settings: Settings, home: Home) -> Context {
    let (settings, migration) = (Shared::new(Arc::new(settings)), migration::run(&home));
    let machine =
        Machine { settings: settings.clone(), home: home.clone(), is_migrated: migration.is_ok() };
    let mut context = Context::sharing(settings, home, Arc::new(machine));
    context.migration = migration;
    context
}

impl System for Machine {
    fn run_blocking(&self, job: Box<dyn FnOnce() + Send>) {
        tokio::task::spawn_blocking(job);
    }

    fn listen(&self) -> Later<io::Result<Bridge>> {
        Box::pin(Bridge::bind(MCP_SERVER, crate::VERSION))
    }

    fn ask_cli(&self, program: &Path, args: &[&str]) -> Later<Result<String, Failure>> {
        let command = command::cli(&self.home, &self.settings.get(), program, args);
        let program = program.to_owned();
        Box::pin(async move {
            let mut command = tokio::process::Command::from(command?);
            platform::hide_window(&mut command);
            let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await;
            let output = output.map_err(|error| diagnosis::could_not_spawn(&program, &error))?;
            Ok(String::from_utf8_lossy(&output.stdout).into_owned())
        })
    }

    fn find_cli(&self, command: &str) -> Result<CliFile, Failure> {
        let path = locate::resolve(command, "agentCommand")?.path;
        let changed = fs_err::metadata(&path).and_then(|it| it.modified()).ok();
        Ok((path, changed))
    }

    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        // A link that leads nowhere exists too, and then fails to resolve.
        let existing = path.ancestors().find(|it| it.symlink_metadata().is_ok())?;
        let rest = path.strip_prefix(existing).ok().filter(|_| path.is_absolute())?;
        Some(existing.canonicalize().ok()?.components().chain(rest.components()).collect())
    }

    fn inspect(&self, file: &Path) -> io::Result<Option<FileInfo>> {
        let metadata = fs_err::metadata(file)?;
        let info = || Ok(FileInfo { bytes: metadata.len(), names: platform::link_count(file)? });
        metadata.is_file().then(info).transpose()
    }

    fn files_under(&self, path: &Path) -> Vec<PathBuf> {
        let entries = walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name();
        let files = entries.into_iter().flatten().filter(|entry| entry.file_type().is_file());
        files.map(walkdir::DirEntry::into_path).collect()
    }

    fn free_memory(&self) -> u64 {
        let mut system = sysinfo::System::new();
        system.refresh_memory();
        let in_container = system.cgroup_limits().map(|it| it.total_memory.saturating_sub(it.rss));
        system.available_memory().min(in_container.unwrap_or(u64::MAX))
    }

    fn find_server(&self) -> Result<Option<Executable>, Failure> {
        locate::find(&self.settings.get(), &self.home)
    }

    fn install(
        &self,
        reporter: Reporter,
        stop: CancellationToken,
    ) -> Later<Result<Executable, Failure>> {
        let (settings, home) = (self.settings.get(), self.home.clone());
        let installed = tokio::task::spawn_blocking(move || {
            let archive = locate::archive(&settings)?;
            let installer = locate::installer(&settings, &home, &archive.location())?;
            let report = |step| reporter.set(Some(progress_of(step)));
            let installed =
                installer.stop_when(move || stop.is_cancelled()).install(&archive, report);
            installed.map(Executable::from).map_err(install_failure)
        });
        Box::pin(async { installed.await.unwrap_or_else(|_| Err(Failure::bug())) })
    }

    fn is_damaged(&self, program: &Executable) -> bool {
        let differs = |archive| locate::cache(&self.home).verify(&archive).is_err();
        program.source == locate::CACHE && locate::archive(&self.settings.get()).is_ok_and(differs)
    }

    fn redirect_target(&self, link: &str, patience: Duration) -> Option<String> {
        let installer = locate::installer(&self.settings.get(), &self.home, link).ok()?;
        installer.stall_timeout(patience).redirect_target(link)
    }

    fn launch(&self, launch: Launch) -> Result<(Client, Later<Option<ExitStatus>>), Failure> {
        let scratch = Scratch::create(&self.home).map_err(Failure::storage)?;
        let mut command = match launch.class {
            class if class.program().is_self_managed() => command::cli(
                &self.home,
                &launch.settings,
                &launch.program.path,
                agy_programs::cli::ACP_ARGS,
            )?,
            _ => command::build(self, &self.home, &launch, scratch.path())?,
        };
        for (name, value) in launch.shell.iter().flat_map(|shell| shell.variables()) {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let (locate::CACHE, Ok(archive)) =
            (launch.program.source, locate::archive(&launch.settings))
        {
            locate::cache(&self.home).mark_used(&archive);
        }
        let Launch { class, program, settings, on_line, released, tap, stop, .. } = launch;
        let spawned = match tap {
            Some(tap) => AgentProcess::spawn_observed(command, tap),
            None => AgentProcess::spawn(command),
        };
        let (process, client, mut output) =
            spawned.map_err(|error| diagnosis::could_not_spawn(&program.path, &error))?;
        if class.runs_the_agent() {
            process.watch_descendants(move |id| released.read(|all| all.contains(&id)));
        }
        let grace = settings.dispose_grace;
        let run = async move {
            let read = async move {
                while let Some(line) = output.next().await {
                    on_line(&line.text);
                }
            };
            let end = async {
                stop.run_until_cancelled(process.exited()).await;
                process.shutdown(grace).await;
            };
            tokio::join!(read, end);
            drop(scratch);
            process.exited().await.status
        };
        Ok((client, Box::pin(run)))
    }

    fn open_shell(&self) -> Result<Arc<dyn Shell>, Hindrance> {
        #[cfg(unix)]
        return super::shell::open(&self.home).map_err(|it| Hindrance::NoShell(it.to_string()));
        #[cfg(windows)]
        Err(Hindrance::Windows)
    }

    fn open_browser(&self, link: &str) {
        // The user has the link in any case, so a machine without a browser is no failure.
        let _ = opener::open_browser(link);
    }

    fn reach_google(&self, proxy: Option<&str>) -> Reach {
        let installer = locate::cache(&self.home).stall_timeout(REACH_WAIT).without_proxy();
        proxy.into_iter().fold(installer, Installer::proxy).reach(GOOGLE)
    }

    fn read(&self, file: &Path, offset: u64) -> io::Result<Vec<u8>> {
        read_from(&fs_err::File::open(file)?, offset)
    }

    fn replace(&self, file: &Path, bytes: &[u8]) -> io::Result<()> {
        let folder = file.parent().unwrap_or(Path::new("."));
        self.home.create_folders().and_then(|()| fs_err::create_dir_all(folder))?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(bytes)?;
        Ok(draft.persist(file).map(drop)?)
    }

    fn lock(&self, file: &Path) -> io::Result<Option<Box<dyn LockedFile>>> {
        let file = fs_err::OpenOptions::new().read(true).write(true).create(true).open(file)?;
        Ok(file.file().try_lock().ok().map(|()| Box::new(file) as _))
    }

    fn tidy(&self) {
        scratch::sweep(&self.home);
        if let Ok(keep) = locate::archive(&self.settings.get()) {
            // What can't be removed now is tried again at the next sweep.
            let _ = locate::cache(&self.home).clean_unused(&keep, UNUSED_SERVER_AGE);
        }
        // A session whose record has not moved yet would look abandoned.
        if self.is_migrated {
            transcripts::expire(self, &self.home, &self.settings.get());
        }
    }
}

fn progress_of(step: agy_installer::Progress) -> Progress {
    use agy_installer::Progress::{Downloading, Unpacking};
    match step {
        Downloading { done, total, .. } => Progress::Downloading { done, total },
        Unpacking { done, total, .. } => Progress::Unpacking { done, total },
        _ => Progress::AwaitingInstall,
    }
}

impl LockedFile for fs_err::File {
    fn overwrite(mut self: &Self, bytes: &[u8]) -> io::Result<()> {
        self.set_len(0)?;
        if bytes.is_empty() {
            return Ok(());
        }
        self.rewind()?;
        // Alone, a record would fit in the block that it has just freed.
        let written = self.write_all(&[bytes, &[b' '; HEADROOM]].concat());
        self.set_len(if written.is_ok() { bytes.len() as u64 } else { 0 }).and(written)
    }

    fn content(&self) -> io::Result<Vec<u8>> {
        read_from(self, 0)
    }
}

fn read_from(mut file: &fs_err::File, offset: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(offset))?;
    file.read_to_end(&mut bytes).map(|_| bytes)
}
