//! The secrets that we know of, and that one of the agent's commands could print.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use dsh_turn::scrub::Secrets;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::Settings;
use super::address::with_scheme;
use crate::env;

/// What `encodeURIComponent` and its like escape.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

impl Settings {
    /// The passwords of the proxy and the mirror, and the API keys, from the settings and from the
    /// environment. `Context::secrets` adds the key that DSH keeps.
    pub fn secrets(&self) -> Secrets {
        let variables = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        self.secrets_with(variables)
    }

    fn secrets_with(&self, variables: impl IntoIterator<Item = (String, String)>) -> Secrets {
        let mut secrets = Secrets::from_iter(self.saved_keys.values().cloned());
        secrets.extend(self.proxy.iter().chain(&self.download_url).flat_map(|it| passwords(it)));
        for (name, value) in variables {
            let (name, value) = (name.to_ascii_uppercase(), value.trim());
            if name.ends_with("_PROXY") || name == "AGY_ACP_DOWNLOAD_URL" {
                secrets.extend(passwords(value));
            } else if env::is_for_the_cli(&name) && env::is_secret(&name, value.as_ref()) {
                secrets.extend([value.to_owned()]);
            }
        }
        secrets
    }
}

/// The password of `address` as it was typed, as we pass it on, decoded, encoded, and as the header
/// that `curl -v` prints.
pub(crate) fn passwords(address: &str) -> Vec<String> {
    let mut forms = Vec::new();
    for address in [address.to_owned(), with_scheme(address, "http")] {
        let place = address.split_once("://").map_or(&*address, |(_, place)| place);
        let Some((login, _)) = place.rsplit_once('@') else { continue };
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        // Such an `@` is in a path, as in `mirror/tools@2/a.zip`.
        if user.contains(['/', '\\']) || password.starts_with('\\') {
            continue;
        }
        // A login with no password is a token.
        let written = if password.is_empty() { user } else { password };
        let plain = percent_decode_str(written).decode_utf8_lossy().into_owned();
        let header = format!("{user}:{password}");
        let header = BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&header)));
        let encoded = utf8_percent_encode(&plain, RESERVED).to_string();
        forms.extend([written.to_owned(), encoded, plain, header]);
    }
    forms
}

#[test]
fn every_known_secret_is_masked_in_each_of_its_forms() {
    let values = serde_json::json!({
        "proxy": "me:p@ss/word#1@proxy:8080",
        "downloadUrl": "https://me:mirror%20pass@mirror.test/a.zip",
    });
    let mut settings = Settings::read(values.as_object().unwrap().clone());
    settings.saved_keys.insert("GOOGLE_API_KEY".into(), "saved-key".into());
    let variables = [
        ("https_proxy", "http://you:of-the-env@other:1"),
        ("AGY_ACP_DOWNLOAD_URL", "https://only-a-token@mirror.test/a.zip"),
        ("ALL_PROXY", "socks5://proxy/with@a-path"),
        ("GEMINI_API_KEY", " passed-key "),
        ("AGY_LLM_GATEWAY_API_KEY", "gateway-key"),
        ("GOOGLE_CLOUD_PROJECT", "my-project"),
    ];
    let secrets = settings.secrets_with(variables.map(|(name, it)| (name.into(), it.into())));

    assert_eq!(secrets.mask(settings.proxy.as_ref().unwrap()), "http://me:********@proxy:8080");
    for secret in [
        "p@ss/word#1",
        "p%40ss%2Fword%231",
        &BASE64_STANDARD.encode("me:p@ss/word#1"),
        "mirror%20pass",
        "mirror pass",
        "of-the-env",
        "only-a-token",
        "saved-key",
        "passed-key",
        "gateway-key",
    ] {
        assert_eq!(secrets.mask(&format!("<{secret}>")), "<********>", "{secret}");
    }
    let harmless = "me you my-project proxy/with mirror.test";
    assert_eq!(secrets.mask(harmless), harmless);
}
