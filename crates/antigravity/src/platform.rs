//! How Google's server differs between operating systems.

use std::process::ExitStatus;

pub const SERVER_NAMES: &[&str] =
    if cfg!(windows) { &["agy_acp_server.exe"] } else { &["agy_acp_server.par", "agy_acp_server"] };

pub const HARNESS_NAME: &str =
    if cfg!(windows) { "localharness_external.exe" } else { "localharness_external" };

/// Without `--uid=`, the Linux server aborts looking up the group `nobody`.
pub const SERVER_ARGS: &[&str] = if cfg!(target_os = "linux") { &["--uid="] } else { &[] };

/// Where a CA bundle is expected. The other systems have a store instead.
pub(crate) const CA_BUNDLES: &[&str] = if cfg!(target_os = "linux") {
    &[
        "/etc/ssl/certs/ca-certificates.crt",
        "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/ssl/ca-bundle.pem",
        "/etc/ssl/cert.pem",
    ]
} else {
    &[]
};

#[cfg(unix)]
pub(crate) fn hit_illegal_instruction(status: ExitStatus) -> bool {
    use std::os::unix::process::ExitStatusExt;
    const SIGILL: i32 = 4;
    status.signal() == Some(SIGILL) || status.code() == Some(128 + SIGILL)
}

#[cfg(windows)]
pub(crate) fn hit_illegal_instruction(status: ExitStatus) -> bool {
    const STATUS_ILLEGAL_INSTRUCTION: u32 = 0xC000_001D;
    status.code().map(i32::cast_unsigned) == Some(STATUS_ILLEGAL_INSTRUCTION)
}
