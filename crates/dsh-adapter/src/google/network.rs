//! What the server says when it can't reach Google, and the CA bundle that it needs.

use std::path::Path;

use super::contains_any;
use crate::failure::{Code, Failure};
use crate::platform;
use crate::scrub::scrub;

pub(crate) const CERTIFICATE_SIGNS: &[&str] = &["CERTIFICATE_VERIFY_FAILED", "x509: "];
pub(crate) const CERTIFICATE_CURE: &str = "Google's server cannot verify Google's certificate. \
    Install your system's CA certificates, or set SSL_CERT_FILE to a CA bundle.";
pub(crate) const UNREACHABLE_CURE: &str = "Google's server could not reach Google. Check your \
    connection, and if you need a proxy, set `proxy` to its HTTP address.";
pub(crate) const SOCKS_CURE: &str = "Your only proxy is a SOCKS proxy, which Google's server cannot use. Set \
    `proxy` to an HTTP proxy (most proxy apps have such a port, as in http://127.0.0.1:7890), or \
    to `none` to connect directly.";

/// The failure, if `said` is the server's Python failing to reach Google, as in a sign-in.
pub(crate) fn failure(said: &str) -> Option<Failure> {
    let says = |phrases: &[&str]| contains_any(said, phrases);
    let lead = if says(CERTIFICATE_SIGNS) {
        CERTIFICATE_CURE
    } else if says(&["SOCKS", "socksio"]) {
        SOCKS_CURE
    } else if says(&["ProxyError", "ConnectError", "Max retries exceeded", "urlopen error"]) {
        UNREACHABLE_CURE
    } else {
        return None;
    };
    Some(Failure::new(Code::NetworkSetup, format!("{lead} It says: {}", scrub(said))))
}

/// Without a bundle every turn fails with a false 502.
pub(crate) fn check_certificates(
    inherited: impl Fn(&str) -> Option<String>,
) -> Result<(), Failure> {
    let problem = match inherited("SSL_CERT_FILE") {
        Some(file) if !Path::new(&file).is_file() => {
            format!("SSL_CERT_FILE names {file}, which is not a file.")
        }
        None if !platform::CA_BUNDLES.is_empty()
            && !platform::CA_BUNDLES.iter().any(|file| Path::new(file).is_file()) =>
        {
            "This system has no CA bundle in a usual place.".to_owned()
        }
        _ => return Ok(()),
    };
    Err(Failure::new(Code::NetworkSetup, format!("{problem} {CERTIFICATE_CURE}")))
}
