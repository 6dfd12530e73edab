//! Answers a prompt in a DSH that lives under `target/`, with the plugin installed as a user would.

use std::{
    env,
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
    process::{Command, ExitCode},
};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::{
    host,
    pack::{self, Profile},
    provision, system,
};

pub(crate) fn run(sh: &Shell, profile: Profile, prompt: &str) -> Result<ExitCode> {
    system::require_for_dsh(&[])?;
    let tarball = pack::pack(sh, profile)?;
    let pnpm_dir = provision::node_modules(sh)?.join(".bin");
    let launch = provision::dsh(sh, &host::current())?;
    let (dsh, dsh_args) = launch.split_first().context("DSH's launch.txt is empty")?;

    // The home lasts, and with it Google's server and the sign-in.
    let home = sh.create_dir(crate::target().join("dsh-home"))?;
    let _home = sh.push_env("DSH_HOME", &home);

    // pnpm knows a tarball by its path, so each build gets a path of its own.
    let packs = home.join("packs");
    let copy = packs.join(format!("{:016x}.tgz", fingerprint(sh, &tarball)?));
    let stamp = copy.with_extension("installed");
    if !stamp.exists() {
        eprintln!("Installing the plugin in target/dsh-home");
        let stale = sh.read_dir(sh.create_dir(&packs)?)?;
        sh.copy_file(&tarball, &copy)?;
        let log = cmd!(sh, "{dsh} {dsh_args...} plugin --profile headless add {copy}")
            .env("PATH", system::path_with(sh, &pnpm_dir)?)
            .read()?;
        stale.iter().filter(|path| **path != copy).try_for_each(|path| sh.remove_path(path))?;
        sh.write_file(&stamp, log)?;
    }

    let binary = pack::build(sh, profile, pack::BINARY)?;
    // `run` would give it no standard input.
    if !Command::from(cmd!(sh, "{binary} choose-account")).status()?.success() {
        return Ok(ExitCode::FAILURE);
    }

    // DSH works where the user stands, and its exit status is the answer's.
    let status = Command::from(cmd!(sh, "{dsh} {dsh_args...} --profile headless {prompt}"))
        .current_dir(env::current_dir()?)
        .status()
        .context("cannot start DSH")?;
    Ok(status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(1).into())
}

fn fingerprint(sh: &Shell, file: &Path) -> Result<u64> {
    let mut hasher = DefaultHasher::new();
    sh.read_binary_file(file)?.hash(&mut hasher);
    Ok(hasher.finish())
}
