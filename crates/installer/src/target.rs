use std::env::consts::{ARCH, OS};
use std::fmt;

use crate::Error;

/// A system that Google builds the server for. It displays as in the archives' names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// macOS on Apple silicon.
    MacosArm64,
    /// macOS on Intel.
    MacosX64,
    /// Linux with glibc on x86-64.
    LinuxX64,
    /// Linux with glibc on 64-bit Arm.
    LinuxArm64,
    /// Windows on x86-64.
    WindowsX64,
    /// Windows on 64-bit Arm.
    WindowsArm64,
}

impl Target {
    /// Every target.
    pub const ALL: &[Self] = &[
        Self::MacosArm64,
        Self::MacosX64,
        Self::LinuxX64,
        Self::LinuxArm64,
        Self::WindowsX64,
        Self::WindowsArm64,
    ];

    /// The target that this program was built for.
    ///
    /// # Errors
    /// Google has no build for it.
    pub fn current() -> Result<Self, Error> {
        match (OS, ARCH) {
            ("macos", "aarch64") => Ok(Self::MacosArm64),
            ("macos", "x86_64") => Ok(Self::MacosX64),
            ("linux", "x86_64") => Ok(Self::LinuxX64),
            ("linux", "aarch64") => Ok(Self::LinuxArm64),
            ("windows", "x86_64") => Ok(Self::WindowsX64),
            ("windows", "aarch64") => Ok(Self::WindowsArm64),
            _ => Err(Error::UnsupportedPlatform(format!("{OS} on {ARCH}"))),
        }
    }

    /// The file name of the server, in the archive and once installed.
    pub fn server_name(self) -> &'static str {
        if self.is_windows() { "agy_acp_server.exe" } else { "agy_acp_server.par" }
    }

    /// The file name of the harness, in the archive and once installed.
    pub fn harness_name(self) -> &'static str {
        if self.is_windows() { "localharness_external.exe" } else { "localharness_external" }
    }

    /// The folder of Google's download site.
    pub(crate) fn folder(self) -> &'static str {
        match self {
            Self::MacosArm64 | Self::MacosX64 => "macos",
            Self::LinuxX64 | Self::LinuxArm64 => "linux",
            Self::WindowsX64 | Self::WindowsArm64 => "windows",
        }
    }

    fn is_windows(self) -> bool {
        matches!(self, Self::WindowsX64 | Self::WindowsArm64)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::MacosArm64 => "darwin-arm64",
            Self::MacosX64 => "darwin-x86_64",
            Self::LinuxX64 => "linux-x86_64",
            Self::LinuxArm64 => "linux-arm64",
            Self::WindowsX64 => "windows-x86_64",
            Self::WindowsArm64 => "windows-arm64",
        })
    }
}
