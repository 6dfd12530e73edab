//! Our shell on this machine. Windows has none.

mod planted;
mod sandbox;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use agy_programs::agent::folders::{Folders, is_sign_in};
use agy_programs::shell::{COMMAND_VARIABLE, PLAIN_TERMINAL, SESSION_VARIABLE};
use dsh_turn::agent::{Hindrance, SandboxMode};
use supervised_shell::{Installation, Markers, Plan, Request, SHELLS};
use tokio::net::UnixListener;

use self::planted::Planted;
use self::sandbox::{Backend, Guards};
use super::scratch::Scratch;
use crate::env;
use crate::home::Home;
use crate::system::Later;
use crate::system::shell::{Connection, Prepared, Sandbox, Shell, Watch};

#[derive(Debug)]
struct LocalShell {
    home: Home,
    folder: Scratch,
    executable: PathBuf,
    installation: Installation,
    listener: Arc<UnixListener>,
    variables: Vec<(&'static str, Option<OsString>)>,
}

pub(super) fn open(home: &Home) -> io::Result<Arc<dyn Shell>> {
    let (folder, executable) = (Scratch::create(home)?, std::env::current_exe()?.canonicalize()?);
    // In a program that only links this crate, `bash` would start that program.
    if executable.file_name() != Some(crate::NAME.as_ref()) {
        return Err(io::Error::other(format!("this program is not named {}", crate::NAME)));
    }
    let markers = Markers { command: COMMAND_VARIABLE, owner: SESSION_VARIABLE };
    let (installation, listener) = Installation::create(folder.path(), &executable, markers)?;
    listener.set_nonblocking(true)?;
    let (listener, variables) =
        (UnixListener::from_std(listener)?.into(), installation.variables()?);
    let shell =
        LocalShell { home: home.clone(), folder, executable, installation, listener, variables };
    fs_err::create_dir(shell.logs())?;
    Ok(Arc::new(shell))
}

impl Shell for LocalShell {
    fn accept(&self) -> Later<io::Result<Box<dyn Connection>>> {
        let listener = Arc::clone(&self.listener);
        Box::pin(async move { Ok(Box::new(listener.accept().await?.0) as _) })
    }

    fn variables(&self) -> &[(&'static str, Option<OsString>)] {
        &self.variables
    }

    fn log(&self, job: u64) -> PathBuf {
        self.logs().join(format!("{job}.log"))
    }

    fn check(&self, sandbox: &Sandbox) -> Result<(), Hindrance> {
        if let Some(file) = self.installation.damaged_file() {
            return Err(Hindrance::Damaged(file.to_owned()));
        }
        let writable = writable_roots(sandbox);
        // With the user's home, a command could write a file such as `.bashrc`.
        let decisive = [self.folder.path(), &self.executable, self.home.folder()];
        for path in decisive.map(Path::to_owned).into_iter().chain(std::env::home_dir()) {
            if is_within(&writable, &path) {
                return Err(Hindrance::Writable(path));
            }
        }
        find_outside(&writable, sandbox.wrapper.first()).map(drop).ok_or(Hindrance::NoSandbox)
    }

    fn prepare(&self, request: &Request, sandbox: Option<&Sandbox>) -> Result<Prepared, Hindrance> {
        let writable = sandbox.map(writable_roots).unwrap_or_default();
        let shell = find_outside(&writable, SHELLS.iter().find(|known| **known == request.shell))
            .ok_or_else(|| {
            Hindrance::NoShell(format!("{} is not on the PATH", request.shell))
        })?;
        let mut environment = env::for_commands();
        environment.extend(PLAIN_TERMINAL.map(|(name, value)| (name.into(), value.into())));
        let mut plan = Plan {
            program: shell,
            // The last is `$0`, with which the shell's messages begin.
            arguments: vec!["-c".into(), request.line.clone(), request.shell.clone()],
            environment,
            takes_input: true,
            keeps_children: sandbox.is_none(),
        };
        let Some(sandbox) = sandbox else {
            return Ok(Prepared { plan, denial_signs: Vec::new(), watch: None });
        };

        let (backend, guards) = (Backend::of(&sandbox.wrapper), self.guards(sandbox));
        let wrapper = backend.wrapper(&sandbox.wrapper, &guards, &request.folder);
        let runner = find_outside(&writable, wrapper.first()).ok_or(Hindrance::NoSandbox)?;
        let shell = std::mem::replace(&mut plan.program, runner).display().to_string();
        plan.arguments.splice(..0, wrapper.into_iter().skip(1).chain([shell]));
        // A mounted file loses its protection when the user's own git replaces it.
        let is_guarded =
            |path: &Path| backend == Backend::Bubblewrap && guards.protects(path) && path.is_dir();
        let watch = (sandbox.mode == SandboxMode::WorkspaceWrite)
            .then(|| Box::new(Planted::watch(&sandbox.project, is_guarded)) as Box<dyn Watch>);
        let mut denial_signs = sandbox.denial_signs.clone();
        denial_signs.extend(backend.further_denial_signs().iter().map(|&sign| sign.to_owned()));
        Ok(Prepared { plan, denial_signs, watch })
    }
}

impl LocalShell {
    fn logs(&self) -> PathBuf {
        self.folder.path().join("logs")
    }

    fn guards(&self, sandbox: &Sandbox) -> Guards {
        let home = &self.home;
        let mut hidden = vec![self.folder.path().to_owned(), home.google(), home.data()];
        hidden.extend(home.credentials_of_dsh());
        let user = std::env::home_dir().unwrap_or_default();
        let folders = Folders { server: home.server_data(), user }.with_sign_ins();
        let files = folders.iter().flat_map(fs_err::read_dir).flatten().flatten();
        let sign_ins = files.filter(|file| is_sign_in(&file.file_name().to_string_lossy()));
        // Those in Google's home are hidden with it.
        hidden.extend(sign_ins.map(|file| file.path()).filter(|it| !it.starts_with(home.google())));
        // The agent keeps its own scripts in `brain`.
        let shown = vec![self.logs(), home.server_data().join("brain")];
        let mut guards = Guards::hiding(hidden, shown);
        if sandbox.mode == SandboxMode::WorkspaceWrite {
            guards.protect(&sandbox.project, planted::places(&sandbox.project));
        }
        guards
    }
}

/// Where a command in `sandbox` can write files that outlast it.
fn writable_roots(sandbox: &Sandbox) -> Vec<PathBuf> {
    let mut roots = Vec::new();
    if sandbox.mode == SandboxMode::WorkspaceWrite {
        roots.push(sandbox.project.clone());
        if Backend::of(&sandbox.wrapper) != Backend::Bubblewrap {
            roots.extend(["/tmp".into(), std::env::temp_dir()]);
        }
    }
    roots.into_iter().filter_map(|root| root.canonicalize().ok()).collect()
}

/// A link on the way counts too, since a command could point it elsewhere.
fn is_within(roots: &[PathBuf], path: &Path) -> bool {
    let mut steps = path.ancestors().filter_map(|step| step.canonicalize().ok());
    !roots.is_empty() && steps.any(|step| roots.iter().any(|root| step.starts_with(root)))
}

/// The first program of that name on the user's `PATH` that no confined command could have put there.
fn find_outside(writable: &[PathBuf], name: Option<impl AsRef<Path>>) -> Option<PathBuf> {
    let mut found = which::which_all(name?.as_ref().to_owned()).ok()?;
    found.find(|program| program.is_absolute() && !is_within(writable, program))
}
