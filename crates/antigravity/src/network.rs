//! What the server says when it can't reach Google, and the CA bundle that it needs.

use std::path::Path;

use dsh_turn::failure::{Code, Failure};
use dsh_turn::{Text, text};

use super::contains_any;
use crate::platform;

pub(crate) const CERTIFICATE_SIGNS: &[&str] = &["CERTIFICATE_VERIFY_FAILED", "x509: "];

pub(crate) fn certificate_cure() -> Text {
    text!(
        "Google's server cannot verify Google's certificate. Install your system's CA certificates, \
         or set SSL_CERT_FILE to a CA bundle.",
        "Google 的服务端无法验证 Google 的证书。请安装系统的 CA 证书，或用 SSL_CERT_FILE 指定证书包。"
    )
}

pub(crate) fn unreachable_cure() -> Text {
    text!(
        "Google's server could not reach Google. Check your connection, and if you need a proxy, \
         set `proxy` to its HTTP address.",
        "Google 的服务端连不上 Google。请检查网络；如果需要代理，请把 `proxy` 设为它的 HTTP 地址。"
    )
}

pub fn socks_cure() -> Text {
    text!(
        "Your only proxy is a SOCKS proxy, which Google's server cannot use. Set `proxy` to an HTTP \
         proxy (most proxy apps have such a port, as in http://127.0.0.1:7890), or to `none` to \
         connect directly.",
        "你只配置了 SOCKS 代理，而 Google 的服务端无法使用它。请把 `proxy` 设为 HTTP 代理（多数代理软件都有这样的端口，例如 http://127.0.0.1:7890），或设为 `none` 直接连接。"
    )
}

/// The failure, if `said` is the server's Python failing to reach Google, as in a sign-in.
pub fn failure(said: &str) -> Option<Failure> {
    let says = |phrases: &[&str]| contains_any(said, phrases);
    let lead = if says(CERTIFICATE_SIGNS) {
        certificate_cure()
    } else if says(&["SOCKS", "socksio"]) {
        socks_cure()
    } else if says(&["ProxyError", "ConnectError", "Max retries exceeded", "urlopen error"]) {
        unreachable_cure()
    } else {
        return None;
    };
    Some(Failure::new(Code::NetworkSetup, lead).quoting(said))
}

/// Without a bundle every turn fails with a false 502.
pub fn check_certificates(inherited: impl Fn(&str) -> Option<String>) -> Result<(), Failure> {
    let problem = match inherited("SSL_CERT_FILE") {
        Some(file) if !Path::new(&file).is_file() => {
            text!(
                "SSL_CERT_FILE names {file}, which is not a file.",
                "SSL_CERT_FILE 指向 {file}，但它不是文件。"
            )
        }
        None if !platform::CA_BUNDLES.is_empty()
            && !platform::CA_BUNDLES.iter().any(|file| Path::new(file).is_file()) =>
        {
            text!(
                "This system has no CA bundle in a usual place.",
                "在此系统的常见位置找不到 CA 证书包。"
            )
        }
        _ => return Ok(()),
    };
    Err(Failure::new(Code::NetworkSetup, problem + certificate_cure()))
}
