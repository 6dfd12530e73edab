//! A zip shaped like Google's.

use std::fmt;
use std::io::{Cursor, Write};
use std::sync::Arc;

use anyhow::Result;
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::Sim;
use super::platform::ARCHIVE_MEMBERS;

/// This platform's archive, with `sim-server` as the server and a placeholder as the engine.
///
/// The unpacked server finds its script through `SIM_SCRIPT`.
#[derive(Clone)]
pub struct Archive {
    /// The zip.
    pub bytes: Arc<[u8]>,
    /// Its SHA-256, in hex.
    pub sha256: String,
}

impl Archive {
    /// Zips the built `sim-server`.
    pub fn build() -> Result<Self> {
        let contents = [fs_err::read(Sim::executable())?, b"not an engine\n".to_vec()];
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Deflated)
            .compression_level(Some(1))
            .unix_permissions(0o755);
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        for (name, content) in ARCHIVE_MEMBERS.into_iter().zip(contents) {
            zip.start_file(name, options)?;
            zip.write_all(&content)?;
        }
        let bytes = zip.finish()?.into_inner();
        Ok(Self { sha256: hex::encode(Sha256::digest(&bytes)), bytes: bytes.into() })
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Archive").field("sha256", &self.sha256).finish_non_exhaustive()
    }
}
