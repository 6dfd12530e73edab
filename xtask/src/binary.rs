//! What a released binary must be: for its target, small, and content with an old glibc.

use std::io;

use anyhow::{Context, Result, ensure};
use flate2::{Compression, read::GzEncoder};
use object::{Endianness, File, Object, read::elf::ElfFile64};

use crate::target::Target;

/// That of RHEL 8 and Debian 10, and the oldest that DSH's Node runs on.
pub(crate) const GLIBC: &str = "2.28";
const MAX_GZIPPED_BYTES: u64 = 5_000_000;

pub(crate) fn check(program: &[u8], target: &Target) -> Result<()> {
    let file = File::parse(program).context("the binary is no program")?;
    let (format, processor) = (file.format(), file.architecture());
    ensure!(
        (format, processor) == (target.format, target.processor),
        "the binary is {format:?} for {processor:?}, which is not {}",
        target.triple,
    );
    if let File::Elf64(elf) = &file {
        check_glibc(&symbol_versions(elf)?)?;
    }
    let gzipped = check_size(program)?;
    eprintln!("{}: {} bytes, {gzipped} gzipped", target.triple, program.len());
    Ok(())
}

fn check_size(program: &[u8]) -> Result<u64> {
    let gzipped = io::copy(&mut GzEncoder::new(program, Compression::default()), &mut io::sink())?;
    ensure!(
        gzipped <= MAX_GZIPPED_BYTES,
        "the binary takes {gzipped} bytes gzipped, over the limit of {MAX_GZIPPED_BYTES}"
    );
    Ok(gzipped)
}

fn check_glibc(versions: &[String]) -> Result<()> {
    let numbers =
        |version: &str| version.split('.').map(str::parse).collect::<Result<Vec<u32>, _>>();
    let floor = numbers(GLIBC)?;
    for version in versions.iter().filter_map(|version| version.strip_prefix("GLIBC_")) {
        // A name in place of a number, such as `ABI_DT_RELR`, is newer than the floor too.
        ensure!(
            numbers(version).is_ok_and(|needed| needed <= floor),
            "the binary needs glibc {version}; link it against {GLIBC}, as docs/releasing.md shows"
        );
    }
    Ok(())
}

/// The versions that the loader will insist on, such as `GLIBC_2.17`.
fn symbol_versions(elf: &ElfFile64<'_, Endianness>) -> Result<Vec<String>> {
    let (endian, sections) = (elf.endian(), elf.elf_section_table());
    let needs = sections.gnu_verneed(endian, elf.data())?;
    let (mut libraries, link) = needs.context("the binary lists no symbol versions")?;
    let names = sections.strings(endian, elf.data(), link)?;
    let mut found = Vec::new();
    while let Some((_, mut versions)) = libraries.next()? {
        while let Some(version) = versions.next()? {
            found.push(String::from_utf8_lossy(version.name(endian, names)?).into_owned());
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn this_program() -> Vec<u8> {
        std::fs::read(std::env::current_exe().unwrap()).unwrap()
    }

    #[test]
    fn a_binary_for_another_target_is_refused() {
        let program = this_program();
        for target in Target::RELEASED.iter().filter(|target| !target.is_native()) {
            let error = check(&program, target).unwrap_err().to_string();
            assert!(error.ends_with(&format!("which is not {}", target.triple)), "{error}");
        }
    }

    #[test]
    fn the_size_that_counts_is_the_gzipped_one() {
        let mut bytes = vec![0; MAX_GZIPPED_BYTES as usize + 1];
        check_size(&bytes).unwrap();
        fastrand::Rng::with_seed(1).fill(&mut bytes);
        assert!(check_size(&bytes).unwrap_err().to_string().contains("over the limit"));
    }

    #[test]
    fn glibc_versions_compare_as_numbers() {
        let passes = |version: &str| check_glibc(&[version.to_owned()]).is_ok();
        assert!(["GLIBC_2.2.5", "GLIBC_2.9", "GLIBC_2.28", "GCC_4.2.0"].into_iter().all(passes));
        assert!(!["GLIBC_2.29", "GLIBC_2.100", "GLIBC_ABI_DT_RELR"].into_iter().any(passes));
    }

    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[test]
    fn symbol_versions_are_read_from_a_real_binary() {
        let versions = symbol_versions(&ElfFile64::parse(this_program().as_slice()).unwrap());
        // The version of `statx`, or of `clock_gettime` where glibc is older.
        assert!(versions.unwrap().iter().any(|name| name == "GLIBC_2.28" || name == "GLIBC_2.17"));
    }
}
