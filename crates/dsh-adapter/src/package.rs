//! Packs the embedded shim and some binaries into the tarball that DSH installs.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value;

use crate::failure::Failure;
use crate::{NAME, VERSION, platform};

macro_rules! embed {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("../plugin/", $name)))),*] };
}

const FILES: &[(&str, &str)] = &embed![
    "LICENSE",
    "README.md",
    "adapter.js",
    "binary.js",
    "cards.js",
    "cli.js",
    "cordis.patch.yml",
    "generation.js",
    "index.js",
    "retry-policy.json",
    "search.js",
    "settings.json",
    "sidecar.js",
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
        for (name, text) in [("package.json", manifest.as_str())].iter().chain(FILES) {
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
