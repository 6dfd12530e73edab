//! Takes the two programs out of a zip. No name in the zip ever becomes a path.

use std::fmt::Display;
use std::io::{BufReader, Read, Write};
use std::path::Path;

use fs_err::File;
use sha2::{Digest, Sha256};
use zip::ZipArchive;

use crate::archive::MAX_UNPINNED_BYTES;
use crate::checksum::CHUNK_BYTES;
use crate::download::VerifiedZip;
use crate::receipt::{Program, Receipt};
use crate::{Archive, Error, Progress, platform};

type Zip = ZipArchive<BufReader<File>>;

/// Fills a new `folder` with both programs and their receipt, all flushed to disk.
pub(crate) fn unpack(
    zip: &VerifiedZip<'_>,
    archive: &Archive,
    folder: &Path,
    on_progress: &mut dyn FnMut(Progress),
) -> Result<(), Error> {
    let file = File::open(zip.path()).map_err(Error::disk)?;
    let mut zip = ZipArchive::new(BufReader::new(file)).map_err(corrupt)?;
    check_names(&zip)?;
    let (target, sizes) = (archive.target(), archive.sizes);
    let server = Member::find(&zip, target.server_name(), sizes.map(|sizes| sizes.server))?;
    let harness = Member::find(&zip, target.harness_name(), sizes.map(|sizes| sizes.harness))?;

    let (mut done, total) = (0, server.size + harness.size);
    let mut advance = |bytes| {
        done += bytes;
        on_progress(Progress::Unpacking { done, total });
    };
    advance(0);
    fs_err::create_dir(folder).map_err(Error::disk)?;
    let server = server.extract(&mut zip, folder, &mut advance)?;
    let harness = harness.extract(&mut zip, folder, &mut advance)?;
    Receipt::new(archive, server, harness).write(folder).map_err(Error::disk)
}

/// Other members are never written, but a hostile one condemns the whole archive.
fn check_names(zip: &Zip) -> Result<(), Error> {
    if zip.has_duplicate_names() {
        return Err(corrupt("two members have the same name"));
    }
    for index in 0..zip.len() {
        let member = zip.by_index_data(index).map_err(corrupt)?;
        let name = String::from_utf8_lossy(member.name_raw());
        let is_absolute = name.starts_with(['/', '\\']) || name.contains(':');
        if is_absolute || name.split(['/', '\\']).any(|part| part == "..") || member.is_symlink() {
            return Err(Error::UnsafePath { name: name.into_owned() });
        }
    }
    Ok(())
}

struct Member {
    name: &'static str,
    index: usize,
    /// As the zip declares it. The reader fails rather than give more.
    size: u64,
}

impl Member {
    fn find(zip: &Zip, name: &'static str, pinned_size: Option<u64>) -> Result<Self, Error> {
        let index = zip.index_for_name(name).ok_or(Error::MissingMember { name: name.into() })?;
        let size = zip.by_index_data(index).map_err(corrupt)?.size();
        let limit = pinned_size.unwrap_or(MAX_UNPINNED_BYTES);
        if size > limit {
            return Err(Error::MemberTooLarge { name: name.into(), limit });
        }
        Ok(Self { name, index, size })
    }

    fn extract(
        &self,
        zip: &mut Zip,
        folder: &Path,
        advance: &mut dyn FnMut(u64),
    ) -> Result<Program, Error> {
        let Self { name, index, size } = *self;
        let path = folder.join(name);
        let mut reader = zip.by_index(index).map_err(corrupt)?;
        let mut file = File::create(&path).map_err(Error::disk)?;
        let (mut hasher, mut written) = (Sha256::new(), 0);
        let mut buffer = vec![0; CHUNK_BYTES];
        loop {
            let read = reader.read(&mut buffer).map_err(|e| corrupt(format!("{name}: {e}")))?;
            if read == 0 {
                break;
            }
            written += read as u64;
            hasher.update(&buffer[..read]);
            file.write_all(&buffer[..read]).map_err(Error::disk)?;
            advance(read as u64);
        }
        if written < size {
            return Err(corrupt(format!("{name} ends after {written} of its {size} bytes")));
        }
        platform::make_executable(&path).and_then(|()| file.sync_all()).map_err(Error::disk)?;
        Ok(Program { size, sha256: hex::encode(hasher.finalize()) })
    }
}

fn corrupt(cause: impl Display) -> Error {
    Error::Corrupt(cause.to_string())
}

#[cfg(test)]
mod tests {
    use zip::ZipWriter;
    use zip::write::SimpleFileOptions;

    use super::*;

    // No zip that a test can make has a pinned hash, so `install` never gets this far with a pin.
    #[test]
    fn a_member_is_held_to_its_pinned_size() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut writer = ZipWriter::new(file.as_file());
        writer.start_file("server", SimpleFileOptions::default()).unwrap();
        writer.write_all(b"12345").unwrap();
        writer.finish().unwrap();
        let zip = ZipArchive::new(BufReader::new(File::open(file.path()).unwrap())).unwrap();

        assert_eq!(Member::find(&zip, "server", Some(5)).unwrap().size, 5);
        let refused = Member::find(&zip, "server", Some(4));
        assert!(matches!(refused, Err(Error::MemberTooLarge { limit: 4, .. })));
    }
}
