//! DSH's sandbox, and whether commands are confined on this machine.

use std::path::Path;
use std::sync::Arc;

use agy_programs::agent::Program;
use dsh_turn::agent::{Hindrance, SandboxMode};

use crate::context::Context;
use crate::host::{Confined, Enforcement};
use crate::store::{last_sandbox, shell_proof};
use crate::system::shell::Sandbox;

/// DSH's sandbox for `project`, if it has one that confines all writes.
pub(super) async fn of(
    context: &Arc<Context>,
    mode: SandboxMode,
    project: &Path,
) -> Result<Sandbox, Hindrance> {
    let asked = context.ask_host(context.host.confine(mode, project));
    let confined = asked.await.filter(|it| it.argv.len() > 1 && it.argv.ends_with(&["--".into()]));
    let enforcement = confined.as_ref().map_or(Enforcement::Absent, |it| it.enforcement);
    drop(context.unblock(move |context| last_sandbox::save(context, enforcement)));
    require_full(enforcement)?;
    let Confined { argv, denial_signatures, .. } = confined.ok_or(Hindrance::NoSandbox)?;
    Ok(Sandbox {
        mode,
        project: project.to_owned(),
        wrapper: argv,
        denial_signs: denial_signatures,
    })
}

fn require_full(enforcement: Enforcement) -> Result<(), Hindrance> {
    match enforcement {
        Enforcement::Full => Ok(()),
        Enforcement::Partial => Err(Hindrance::PartialSandbox),
        Enforcement::Absent => Err(Hindrance::NoSandbox),
    }
}

/// Whether the commands of `program` are confined, in any project that does not stand in the way.
/// It starts no program, and so goes by the build that last ran a command.
pub async fn outlook(context: &Arc<Context>, program: Program) -> Result<(), Hindrance> {
    let shell = context.shell().await?;
    if context.host.is_present() {
        let sandbox = of(context, SandboxMode::ReadOnly, context.home.folder()).await?;
        context.unblock(move |_| shell.check(&sandbox)).await?;
    } else {
        context.unblock(last_sandbox::load).await.map_or(Ok(()), require_full)?;
    }
    context.unblock(move |it| shell_proof::check(it, |build| build.program == program)).await
}
