//! Plays the user's browser in a sign-in. Google's page is never fetched.

use anyhow::{Context, Result};
use url::Url;

use crate::http;

/// Where Google would send the browser after the user agrees: what a user pastes over SSH.
pub fn redirect_address(link: &str) -> Result<String> {
    let link = Url::parse(link).context("the sign-in link is no URL")?;
    let parameter = |name: &str| {
        let found = link.query_pairs().find(|(key, _)| key == name);
        found.map(|(_, value)| value).with_context(|| format!("the sign-in link has no {name}"))
    };
    let mut address = Url::parse(&parameter("redirect_uri")?)?;
    address.query_pairs_mut().append_pair("state", &parameter("state")?);
    address.query_pairs_mut().append_pair("code", "simulated-code");
    Ok(address.into())
}

/// Completes the sign-in that `link` starts, by requesting its loopback redirect.
pub fn browse(link: &str) -> Result<()> {
    http::get(&redirect_address(link)?).context("the sign-in's redirect failed")?;
    Ok(())
}
