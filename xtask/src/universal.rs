//! Packs the binaries in dist's archives into the one tarball that serves every platform.

use std::{
    io::{Cursor, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;
use sha2::{Digest, Sha256};
use xshell::{Shell, cmd};
use zip::ZipArchive;

use crate::{binary, pack::BINARY, platform, target::Target};

/// Returns the path of the tarball, which has a copy with no version in its name beside it, and
/// the checksum of each.
///
/// This machine's binary from the same archives does the packing, so the shim is the one that the
/// binaries were built with, and nothing but the archives decides the bytes.
pub(crate) fn pack(sh: &Shell, archives: &Path, targets: &[Target]) -> Result<PathBuf> {
    // After a failure, an earlier run's tarball could pass for this one's.
    let out = crate::target().join("universal");
    sh.remove_path(&out)?;

    let stage = sh.create_temp_dir()?;
    let staged = |target: &Target| stage.path().join(target.platform).join(target.binary_name());
    require_archives(archives, targets)?;
    for target in targets {
        let archive = archives.join(target.archive_name());
        let program = unpack(sh, &archive, target)
            .and_then(|program| binary::check(&program, target).map(|()| program))
            .with_context(|| format!("{} can't be released", archive.display()))?;
        sh.write_file(staged(target), program)?;
    }

    let native = targets.iter().find(|target| target.is_native());
    let packer =
        staged(native.context("name this machine's target too: its binary packs the rest")?);
    platform::make_executable(&packer)?;
    let binaries = targets
        .iter()
        .map(|target| format!("--binary={}={}", target.platform, staged(target).display()));
    let tarball = PathBuf::from(cmd!(sh, "{packer} pack --out {out} {binaries...}").read()?);

    let unversioned = out.join(format!("{BINARY}.tgz"));
    sh.copy_file(&tarball, &unversioned)?;
    for file in [&tarball, &unversioned] {
        let name = file.file_name().context("the binary named no tarball")?.display();
        let line = format!("{} *{name}\n", sha256(&sh.read_binary_file(file)?));
        sh.write_file(file.with_added_extension("sha256"), line)?;
    }
    Ok(tarball)
}

fn require_archives(folder: &Path, targets: &[Target]) -> Result<()> {
    let names = targets.iter().map(Target::archive_name);
    let missing: Vec<_> = names.filter(|name| !folder.join(name).is_file()).collect();
    ensure!(
        missing.is_empty(),
        "{} lacks {}. Add what is missing, or name the targets to take with --target.",
        folder.display(),
        missing.join(", "),
    );
    Ok(())
}

fn unpack(sh: &Shell, archive: &Path, target: &Target) -> Result<Vec<u8>> {
    let bytes = sh.read_binary_file(archive)?;
    let checksum = sh.read_file(archive.with_added_extension("sha256"))?;
    ensure!(checksum.starts_with(&sha256(&bytes)), "it differs from its .sha256; fetch both again");

    let name = target.binary_name();
    let absent = || format!("it holds no {name}");
    let mut program = Vec::new();
    if target.is_windows() {
        let mut zip = ZipArchive::new(Cursor::new(bytes))?;
        zip.by_name(&name).with_context(absent)?.read_to_end(&mut program)?;
    } else {
        let mut tar = tar::Archive::new(GzDecoder::new(bytes.as_slice()));
        let mut entries = tar.entries()?.map_while(Result::ok);
        let entry = entries.find(|entry| entry.path().is_ok_and(|path| path.ends_with(BINARY)));
        entry.with_context(absent)?.read_to_end(&mut program)?;
    }
    Ok(program)
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::{Compression, write::GzEncoder};
    use zip::{ZipWriter, write::SimpleFileOptions};

    use super::*;

    /// An archive laid out as dist's are, in which each file holds its own name.
    fn archive(target: &Target, files: &[&str]) -> Vec<u8> {
        if target.is_windows() {
            let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
            for file in files {
                zip.start_file(*file, SimpleFileOptions::default()).unwrap();
                zip.write_all(file.as_bytes()).unwrap();
            }
            return zip.finish().unwrap().into_inner();
        }
        let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for file in files {
            let mut header = tar::Header::new_gnu();
            header.set_size(file.len() as u64);
            let path = format!("{BINARY}-{}/{file}", target.triple);
            tar.append_data(&mut header, path, file.as_bytes()).unwrap();
        }
        tar.into_inner().unwrap().finish().unwrap()
    }

    fn unpacked(target: &Target, bytes: &[u8], checksum: &str) -> Result<String, String> {
        let sh = Shell::new().unwrap();
        let dir = sh.create_temp_dir().unwrap();
        sh.write_file(dir.path().join("a"), bytes).unwrap();
        sh.write_file(dir.path().join("a.sha256"), format!("{checksum} *a\n")).unwrap();
        let program = unpack(&sh, &dir.path().join("a"), target).map_err(|error| error.to_string());
        program.map(|program| String::from_utf8(program).unwrap())
    }

    #[test]
    fn only_the_binary_of_a_whole_archive_is_taken() {
        for target in Target::RELEASED {
            let name = target.binary_name();
            let (whole, empty) =
                (archive(target, &["LICENSE", &name]), archive(target, &["LICENSE"]));
            assert_eq!(unpacked(target, &whole, &sha256(&whole)).as_ref(), Ok(&name));
            assert_eq!(
                unpacked(target, &empty, &sha256(&empty)),
                Err(format!("it holds no {name}"))
            );
            assert!(unpacked(target, &whole, &sha256(&empty)).unwrap_err().contains(".sha256"));
        }
    }

    #[test]
    fn every_missing_archive_is_named() {
        let sh = Shell::new().unwrap();
        let dir = sh.create_temp_dir().unwrap();
        let (present, absent) = Target::RELEASED.split_at(1);
        sh.write_file(dir.path().join(present[0].archive_name()), "").unwrap();

        require_archives(dir.path(), present).unwrap();
        let error = require_archives(dir.path(), Target::RELEASED).unwrap_err().to_string();
        assert!(absent.iter().all(|target| error.contains(target.triple)), "{error}");
        assert!(!error.contains(present[0].triple), "{error}");
    }
}
