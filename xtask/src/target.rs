//! The systems that a release has binaries for.

use std::str::FromStr;

use object::{
    Architecture::{self, Aarch64, X86_64},
    BinaryFormat::{self, Elf, MachO, Pe},
};

use crate::{pack::BINARY, platform::choose};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    pub(crate) triple: &'static str,
    /// As Node names it, which is how the shim finds its binary.
    pub(crate) platform: &'static str,
    pub(crate) format: BinaryFormat,
    pub(crate) processor: Architecture,
}

impl Target {
    pub(crate) const LINUX_ARM64: Target =
        Target::new("aarch64-unknown-linux-gnu", "linux-arm64", Elf, Aarch64);

    pub(crate) const RELEASED: &[Target] = &[
        Target::new("aarch64-apple-darwin", "darwin-arm64", MachO, Aarch64),
        Target::new("aarch64-pc-windows-msvc", "win32-arm64", Pe, Aarch64),
        Target::LINUX_ARM64,
        Target::new("x86_64-apple-darwin", "darwin-x64", MachO, X86_64),
        Target::new("x86_64-pc-windows-msvc", "win32-x64", Pe, X86_64),
        Target::new("x86_64-unknown-linux-gnu", "linux-x64", Elf, X86_64),
    ];

    /// The Windows that Linux can build for.
    pub(crate) const MINGW: Target = Target::new("x86_64-pc-windows-gnu", "win32-x64", Pe, X86_64);

    const fn new(
        triple: &'static str,
        platform: &'static str,
        format: BinaryFormat,
        processor: Architecture,
    ) -> Target {
        Target { triple, platform, format, processor }
    }

    pub(crate) fn is_native(&self) -> bool {
        self.format == choose(Elf, MachO, Pe) && self.triple.starts_with(std::env::consts::ARCH)
    }

    pub(crate) fn is_windows(&self) -> bool {
        self.format == Pe
    }

    pub(crate) fn binary_name(&self) -> String {
        format!("{BINARY}{}", if self.is_windows() { ".exe" } else { "" })
    }

    pub(crate) fn archive_name(&self) -> String {
        format!("{BINARY}-{}.{}", self.triple, if self.is_windows() { "zip" } else { "tar.gz" })
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(triple: &str) -> Result<Target, String> {
        let known = || Target::RELEASED.iter().chain([&Target::MINGW]);
        known().find(|target| target.triple == triple).copied().ok_or_else(|| {
            let triples: Vec<_> = known().map(|target| target.triple).collect();
            format!("expected one of {}", triples.join(", "))
        })
    }
}
