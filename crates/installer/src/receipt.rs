//! `receipt.json`, which says what an install folder held when it was published.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Archive;
use crate::checksum::sha256_of;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Receipt {
    format: u32,
    version: String,
    target: String,
    archive_sha256: String,
    pub(crate) server: Program,
    pub(crate) harness: Program,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Program {
    pub(crate) size: u64,
    pub(crate) sha256: String,
}

impl Receipt {
    pub(crate) fn new(archive: &Archive, server: Program, harness: Program) -> Self {
        Self {
            format: FORMAT,
            version: archive.version().to_owned(),
            target: archive.target().to_string(),
            archive_sha256: archive.sha256().to_owned(),
            server,
            harness,
        }
    }

    pub(crate) fn path(folder: &Path) -> PathBuf {
        folder.join("receipt.json")
    }

    /// `None` if it is missing, unreadable, of an unknown format or for another archive. The cure
    /// is the same for all: install again.
    pub(crate) fn read(folder: &Path, archive: &Archive) -> Option<Self> {
        let text = fs_err::read_to_string(Self::path(folder)).ok()?;
        let receipt: Self = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
        (receipt.format == FORMAT && receipt.archive_sha256 == archive.sha256()).then_some(receipt)
    }

    pub(crate) fn write(&self, folder: &Path) -> io::Result<()> {
        let mut file = fs_err::File::create(Self::path(folder))?;
        file.write_all((serde_json::to_string_pretty(self)? + "\n").as_bytes())?;
        file.sync_all()
    }
}

impl Program {
    pub(crate) fn has_size(&self, metadata: &std::fs::Metadata) -> bool {
        metadata.is_file() && metadata.len() == self.size
    }

    pub(crate) fn has_content(&self, path: &Path) -> bool {
        sha256_of(path).is_ok_and(|sha256| sha256 == self.sha256)
    }
}
