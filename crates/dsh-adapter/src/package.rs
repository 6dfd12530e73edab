//! Packs the embedded shim and some binaries into the tarball that DSH installs.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use agy_runtime::platform;
use agy_runtime::settings::Settings;
use dsh_turn::failure::Failure;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value;

use crate::{NAME, VERSION};

macro_rules! embed {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("../plugin/", $name)))),*] };
}

const FILES: &[(&str, &str)] = &embed![
    "LICENSE",
    "README.md",
    "actions.js",
    "adapter.js",
    "agent.js",
    "binary.js",
    "board.js",
    "cards.js",
    "cli.js",
    "commands.js",
    "config.js",
    "cordis.patch.yml",
    "daily.js",
    "default-model.js",
    "environment.js",
    "generation.js",
    "history.js",
    "host.js",
    "icon.svg",
    "index.js",
    "jobs.js",
    "link.js",
    "locale/en.json",
    "locale/zh.json",
    "menu.js",
    "panels.js",
    "preset.js",
    "retry-policy.json",
    "routes.js",
    "search.js",
    "services.js",
    "sidecar.js",
];

/// The browser half, each module after those that it imports.
const CLIENT_MODULES: &[(&str, &str)] = &embed![
    "client/en.js",
    "client/zh.js",
    "client/style.js",
    "client/store.js",
    "client/controls.js",
    "client/progress.js",
    "client/quota.js",
    "client/fields.js",
    "client/agent.js",
    "client/account.js",
    "client/diagnosis.js",
    "client/page.js",
    "client/daily.js",
    "client/result.js",
    "client/call.js",
    "client/composer.js",
    "client/approval.js",
    "client/main.js",
];

/// The plugin's tarball, yet to be written.
#[derive(Clone, Debug, Default)]
pub struct Package {
    binaries: BTreeMap<String, PathBuf>,
}

impl Package {
    /// Adds the binary for a platform as Node names it, such as `linux-x64` or `win32-arm64`.
    #[must_use]
    pub fn with_binary(mut self, platform: &str, binary: impl Into<PathBuf>) -> Self {
        self.binaries.insert(platform.to_owned(), binary.into());
        self
    }

    /// Adds the binary for this machine's platform.
    #[must_use]
    pub fn with_native_binary(self, binary: impl Into<PathBuf>) -> Self {
        self.with_binary(&platform::node_platform(), binary)
    }

    /// Writes `dsh-antigravity-acp-<version>.tgz` into `folder`. The same input gives the same
    /// bytes.
    pub fn write(&self, folder: &Path) -> Result<PathBuf, Failure> {
        let tarball = folder.join(format!("{NAME}-{VERSION}.tgz"));
        fs_err::create_dir_all(folder)
            .and_then(|()| fs_err::write(&tarball, self.bytes()?))
            .map_err(Failure::storage)?;
        Ok(tarball)
    }

    fn bytes(&self) -> io::Result<Vec<u8>> {
        let mut manifest: Value = serde_json::from_str(include_str!("../plugin/package.json"))?;
        manifest["version"] = VERSION.into();
        let manifest = serde_json::to_string_pretty(&manifest)?;

        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
        let mut append = |name: &str, is_program: bool, size: u64, content: &mut dyn Read| {
            let mut header = tar::Header::new_ustar();
            header.set_entry_type(tar::EntryType::Regular);
            header.set_mode(if is_program { 0o755 } else { 0o644 });
            header.set_size(size);
            header.set_mtime(0);
            header.set_uid(0);
            header.set_gid(0);
            archive.append_data(&mut header, format!("package/{name}"), content)
        };
        let client = client_script();
        let settings = Value::from(Settings::defaults()).to_string();
        let made =
            [("package.json", &*manifest), ("client.js", &*client), ("settings.json", &*settings)];
        for (name, text) in made.iter().chain(FILES) {
            append(name, text.starts_with("#!"), text.len() as u64, &mut text.as_bytes())?;
        }
        for (platform, path) in &self.binaries {
            let mut binary = fs_err::File::open(path)?;
            let extension = if platform.starts_with("win32") { ".exe" } else { "" };
            append(
                &format!("vendor/{platform}/{NAME}{extension}"),
                true,
                binary.metadata()?.len(),
                &mut binary,
            )?;
        }
        archive.into_inner()?.finish()
    }
}

/// DSH's page takes one classic script, so the modules are joined in one scope: their top-level
/// names must differ, and the only package that they may import is React.
fn client_script() -> String {
    let mut body = String::new();
    let mut is_in_import = false;
    for line in CLIENT_MODULES.iter().flat_map(|(_, source)| source.lines()) {
        if is_in_import || line.starts_with("import ") {
            is_in_import = !line.ends_with(';');
        } else {
            body.extend([line.strip_prefix("export ").unwrap_or(line), "\n"]);
        }
    }
    format!(
        "window.__ModuleLoader__.load({{ id: '{NAME}', factory(require) {{\n'use strict';\n\
         const React = require('react');\n{body}return {{ inject, apply }};\n}} }});\n"
    )
}
