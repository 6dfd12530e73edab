//! Finding the server: the setting `command`, `AGY_ACP_BIN`, `PATH`, the cache, then a download.

use std::path::Path;

use agy_installer::{Archive, Installation, Installer, Target};
use dsh_turn::failure::{Code, Failure};
use dsh_turn::{Text, text};

use super::install_failure::install_failure;
use super::proxy::Route;
use crate::env::inherited;
use crate::home::{Home, expand_tilde};
use crate::settings::Settings;
use crate::system::Executable;

pub(super) const CACHE: &str = "cache";

impl From<Installation> for Executable {
    fn from(installation: Installation) -> Self {
        Self { path: installation.server, source: CACHE }
    }
}

/// Never downloads. A `command` that is wrong is an error, not a reason to look further.
pub fn find(settings: &Settings, home: &Home) -> Result<Option<Executable>, Failure> {
    let named = [("command", settings.command.clone()), ("AGY_ACP_BIN", inherited("AGY_ACP_BIN"))];
    if let Some((source, command)) =
        named.into_iter().find_map(|(source, command)| Some((source, command?)))
    {
        let name = Path::new(command.trim_matches('"')).file_stem();
        if name.is_some_and(|name| name.eq_ignore_ascii_case(agy_programs::cli::NAME)) {
            return Err(agy_programs::diagnosis::cli_in_place_of_server());
        }
        return resolve(&command, source).map(Some);
    }
    if let Some(path) =
        agy_programs::platform::SERVER_NAMES.iter().find_map(|name| which::which(name).ok())
    {
        return Ok(Some(Executable { path, source: "PATH" }));
    }
    Ok(cache(home).find(&archive(settings)?).map(Executable::from))
}

pub(super) fn resolve(command: &str, source: &'static str) -> Result<Executable, Failure> {
    let failed = |Text { en, zh }| {
        Failure::new(
            Code::LaunchFailed,
            text!(
                "`{source}` names {en}, or unset it to have the server downloaded.",
                "`{source}` 指向 {zh}，或清除它以自动下载服务端。"
            ),
        )
    };
    // Windows' "Copy as path" adds the quotes.
    let typed = Path::new(command.trim_matches('"'));
    let typed = expand_tilde(typed).unwrap_or_else(|| typed.to_owned());
    match which::which(&typed) {
        Ok(path) => {
            Ok(Executable { path: std::path::absolute(path).map_err(Failure::storage)?, source })
        }
        Err(_) if typed.is_file() => Err(failed(text!(
            "{}, which is not executable. Run `chmod +x` on it",
            "{}，但它不可执行。请对它运行 `chmod +x`",
            typed.display()
        ))),
        Err(_) => Err(failed(text!(
            "{}, where there is no program. Correct it",
            "{}，但那里没有程序。请更正它",
            typed.display()
        ))),
    }
}

/// For `url`, by the way that Google's server takes too.
pub(crate) fn installer(settings: &Settings, home: &Home, url: &str) -> Result<Installer, Failure> {
    let installer = cache(home).stall_timeout(settings.install_timeout);
    Ok(match Route::choose(settings.proxy.as_deref())?.proxy_for(url) {
        Some(proxy) => installer.proxy(proxy),
        None => installer.without_proxy(),
    })
}

pub fn cache(home: &Home) -> Installer {
    Installer::new(home.servers())
}

pub fn archive(settings: &Settings) -> Result<Archive, Failure> {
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
