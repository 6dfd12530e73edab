//! Finding the server: the setting `command`, `AGY_ACP_BIN`, `PATH`, the cache, then a download.

use std::path::Path;

use agy_installer::{Archive, Installation, Installer, Target};

use crate::env::inherited;
use crate::failure::{Code, Failure};
use crate::home::{Home, expand_tilde};
use crate::outside::Program;
use crate::platform;
use crate::settings::Settings;
use crate::settings::address::DIRECT;

pub(super) const CACHE: &str = "cache";

impl From<Installation> for Program {
    fn from(installation: Installation) -> Self {
        Self { path: installation.server, source: CACHE }
    }
}

/// Never downloads. A `command` that is wrong is an error, not a reason to look further.
pub(crate) fn find(settings: &Settings, home: &Home) -> Result<Option<Program>, Failure> {
    let named = [("command", settings.command.clone()), ("AGY_ACP_BIN", inherited("AGY_ACP_BIN"))];
    if let Some((source, command)) =
        named.into_iter().find_map(|(source, command)| Some((source, command?)))
    {
        return resolve(&command, source).map(Some);
    }
    if let Some(path) = platform::SERVER_NAMES.iter().find_map(|name| which::which(name).ok()) {
        return Ok(Some(Program { path, source: "PATH" }));
    }
    Ok(installer(settings, home).find(&archive(settings)?).map(Program::from))
}

fn resolve(command: &str, source: &'static str) -> Result<Program, Failure> {
    let failed = |problem: String| {
        Failure::new(
            Code::LaunchFailed,
            format!("`{source}` names {problem}, or unset it to have the server downloaded."),
        )
    };
    // Windows' "Copy as path" adds the quotes.
    let typed = Path::new(command.trim_matches('"'));
    let typed = expand_tilde(typed).unwrap_or_else(|| typed.to_owned());
    if typed.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("agy")) {
        return Err(failed(format!(
            "the Antigravity CLI, which is another program. Point it at {}",
            platform::SERVER_NAMES[0]
        )));
    }
    match which::which(&typed) {
        Ok(path) => {
            Ok(Program { path: std::path::absolute(path).map_err(Failure::storage)?, source })
        }
        Err(_) if typed.is_file() => Err(failed(format!(
            "{}, which is not executable. Run `chmod +x` on it",
            typed.display()
        ))),
        Err(_) => {
            Err(failed(format!("{}, where there is no program. Correct it", typed.display())))
        }
    }
}

pub(crate) fn installer(settings: &Settings, home: &Home) -> Installer {
    let installer = Installer::new(home.servers()).stall_timeout(settings.install_timeout);
    match settings.proxy.as_deref() {
        Some(direct) if direct.eq_ignore_ascii_case(DIRECT) => installer.without_proxy(),
        Some(proxy) => installer.proxy(proxy),
        None => installer,
    }
}

pub(crate) fn archive(settings: &Settings) -> Result<Archive, Failure> {
    let build = || {
        let mut archive = Archive::pinned(&settings.server_version, Target::current()?)?;
        if let Some(url) = &settings.download_url {
            archive = archive.with_url(url)?;
        }
        match settings.download_sha256.clone().or_else(|| inherited("AGY_ACP_DOWNLOAD_SHA256")) {
            Some(sha256) => archive.with_sha256(&sha256),
            None => Ok(archive),
        }
    };
    build().map_err(install_failure)
}

pub(crate) fn install_failure(error: agy_installer::Error) -> Failure {
    use agy_installer::Error::*;
    let settings = match error {
        Unreachable { .. } => " The settings are `proxy` and `downloadUrl`.",
        InvalidProxy | Proxy { .. } => " The setting is `proxy`.",
        InvalidUrl(_) | LocalArchive(_) | WebPage { .. } | NotZip { .. } | Status { .. } => {
            " The setting is `downloadUrl`."
        }
        InvalidSha256 | WrongHash { .. } | WrongSize { .. } => {
            " The settings are `downloadUrl` and `downloadSha256`."
        }
        _ => "",
    };
    Failure::new(
        Code::InstallFailed,
        format!("Google's server could not be installed: {error}. {}{settings}", error.hint()),
    )
}
