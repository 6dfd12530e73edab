use std::io;
use std::path::PathBuf;
use std::time::Duration;

use crate::versions;

/// Why an archive can't be named, installed or found whole.
///
/// `Display` gives the whole cause, and [`hint`](Self::hint) the next step. No URL in an error has
/// credentials or a query.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum Error {
    #[error("Google has no build of the server for {0}")]
    UnsupportedPlatform(String),
    #[error("server version {0:?} is unknown; the known ones are {known}", known = versions().join(", "))]
    UnknownVersion(String),
    #[error("the download URL is not valid: {0}")]
    InvalidUrl(String),
    #[error("the archive's SHA-256 is not 64 hexadecimal digits")]
    InvalidSha256,
    #[error("the proxy's address is not valid")]
    InvalidProxy,

    #[error("can't reach {url}: {cause}")]
    #[non_exhaustive]
    Unreachable { url: String, cause: String },
    #[error("can't reach {url} through the proxy {proxy}: {cause}")]
    #[non_exhaustive]
    Proxy { url: String, proxy: String, cause: String },
    #[error("no secure connection to {url}: {cause}")]
    #[non_exhaustive]
    Tls { url: String, cause: String },
    #[error("{url} answered with HTTP status {status}")]
    #[non_exhaustive]
    Status { url: String, status: u16 },
    #[error("the download from {url} stalled: nothing arrived for {timeout:?}")]
    #[non_exhaustive]
    Stalled { url: String, timeout: Duration },
    #[error("the download from {url} broke off: {cause}")]
    #[non_exhaustive]
    Interrupted { url: String, cause: String },
    #[error("can't read the local archive: {0}")]
    LocalArchive(io::Error),

    #[error("{url} is a web page, not a zip archive")]
    #[non_exhaustive]
    WebPage { url: String },
    #[error("{url} is not a zip archive")]
    #[non_exhaustive]
    NotZip { url: String },
    #[error("{url} has {actual} bytes, but the pinned archive has {expected}")]
    #[non_exhaustive]
    WrongSize { url: String, expected: u64, actual: u64 },
    #[error("{url} is larger than the limit of {limit} bytes")]
    #[non_exhaustive]
    ArchiveTooLarge { url: String, limit: u64 },
    #[error("{url} has the SHA-256 {actual}, but {expected} was expected")]
    #[non_exhaustive]
    WrongHash { url: String, expected: String, actual: String },

    #[error("the archive's member {name:?} points outside the install folder")]
    #[non_exhaustive]
    UnsafePath { name: String },
    #[error("the archive's member {name:?} is larger than its limit of {limit} bytes")]
    #[non_exhaustive]
    MemberTooLarge { name: String, limit: u64 },
    #[error("the archive has no {name:?} at its top level")]
    #[non_exhaustive]
    MissingMember { name: String },
    #[error("the archive can't be unpacked: {0}")]
    Corrupt(String),

    #[error("the disk is full: {0}")]
    DiskFull(io::Error),
    #[error("{0}")]
    Io(io::Error),
    #[error("the install was stopped")]
    Stopped,
    #[error("another install is running in {}", .0.display())]
    Busy(PathBuf),
    #[error("the server is not installed in {}", .0.display())]
    NotInstalled(PathBuf),
    #[error("the installed server is damaged: {} is missing or has changed", .0.display())]
    Damaged(PathBuf),
}

impl Error {
    /// What the user can do about it, in whole sentences.
    pub fn hint(&self) -> &'static str {
        match self {
            Self::UnsupportedPlatform(_) => "Use Linux, macOS or Windows on x86-64 or 64-bit Arm.",
            Self::UnknownVersion(_) => {
                "Choose a known version, or give the URL and SHA-256 of another build."
            }
            Self::InvalidUrl(_) => "Give an http, https or file URL, or the path of a zip.",
            Self::InvalidSha256 => "Give the digits that sha256sum or Get-FileHash prints.",
            Self::InvalidProxy => "Write it like http://127.0.0.1:7890 or socks5://127.0.0.1:1080.",
            Self::Unreachable { .. } => {
                "Check the network. If you need a proxy, set HTTPS_PROXY; or name a mirror or a \
                 local zip as the download URL."
            }
            Self::Proxy { .. } => {
                "Check that the proxy is running, and that its address and password are right."
            }
            Self::Tls { .. } => {
                "Check the clock. If your network inspects TLS, add its certificate to the \
                 system's store (on Linux, SSL_CERT_FILE can name it)."
            }
            Self::Status { status: 408 | 429 | 500.., .. } => "Try again later, or use a mirror.",
            Self::Status { .. } => "Check the download URL, and any credentials that it needs.",
            Self::Stalled { .. } | Self::Interrupted { .. } => {
                "Check the network and try again: the download resumes where it stopped."
            }
            Self::LocalArchive(_) => {
                "Check the path. The URL of a mirror starts with http:// or https://."
            }
            Self::WebPage { .. } => {
                "Sign in to the network if it asks you to, and check that the URL is the zip's \
                 own and not a page about it."
            }
            Self::NotZip { .. } => "Check that the download URL names the server's zip.",
            Self::WrongSize { .. } | Self::ArchiveTooLarge { .. } | Self::WrongHash { .. } => {
                "Nothing was installed. Check that the URL has the archive for this version and \
                 system; to use another build, give its SHA-256 too."
            }
            Self::UnsafePath { .. } | Self::MemberTooLarge { .. } => {
                "Nothing was installed. Don't trust this archive; use Google's own."
            }
            Self::MissingMember { .. } | Self::Corrupt(_) => {
                "Nothing was installed. Use Google's archive for this system, as it was published."
            }
            Self::DiskFull(_) => "Free some space and try again: an install needs up to 1.4 GB.",
            Self::Io(_) => {
                "Check that you may write to that folder, and that no running server is using it."
            }
            Self::Stopped => "Begin it again, and it resumes.",
            Self::Busy(_) => "Try again when it has finished.",
            Self::NotInstalled(_) => "Install it first.",
            Self::Damaged(_) => "Install it again, which repairs it.",
        }
    }

    /// Classifies a failure in the cache folder. `fs_err` has put the path in its message.
    pub(crate) fn disk(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::DiskFull(error),
            _ => Self::Io(error),
        }
    }
}
