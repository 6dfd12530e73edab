//! Stores the account that the flags name, and asks on a terminal for what is still open.

use anyhow::{Context, Result, bail};
use dsh_adapter::{Adapter, AuthMethod, KEY_FIELD, Question, personal_use_notice};
use serde_json::{Map, Value};

use crate::terminal::{is_attended, read_line, read_secret};

/// What the account is wanted for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// The user's own CLI will do too, since it has its own sign-in.
    AnyMode,
    GooglesServer,
}

/// Of `flags`, only those that [belong to the home](dsh_adapter::OF_THE_HOME) are stored.
pub(crate) async fn choose(
    adapter: &Adapter,
    flags: Map<String, Value>,
    purpose: Purpose,
) -> Result<()> {
    save(adapter, flags).await?;
    if !is_attended() {
        return Ok(());
    }
    let settings = adapter.settings().await;
    if settings.question() == Some(Question::Account) {
        if purpose == Purpose::AnyMode
            && (settings.allows_only_the_agent() || offer_cli(adapter).await?)
        {
            return Ok(());
        }
        save_one(adapter, "auth", ask_for_account().await?.id()).await?;
    }
    let settings = adapter.settings().await;
    let account = settings.account()?;
    if let Some(variable) = account.key_variable()
        && !adapter.has_key().await
    {
        let place = match account {
            AuthMethod::ApiKey => "from https://aistudio.google.com/apikey",
            _ => "or nothing, for Application Default Credentials",
        };
        eprintln!("Paste your {variable} ({place}). It is kept in DSH's home, and not shown:");
        if let Some(key) = read_secret().await.filter(|key| !key.is_empty()) {
            save_one(adapter, KEY_FIELD, key).await?;
        }
    }
    let needs_project = account == AuthMethod::Business
        || (account == AuthMethod::AgentPlatform && !adapter.has_key().await);
    if needs_project && settings.project().is_none() {
        save_one(adapter, "gcpProject", ask("Google Cloud project:").await?).await?;
        save_one(adapter, "gcpLocation", ask("Its location, such as global:").await?).await?;
    }
    Ok(())
}

/// Asks a person who wants provider mode whether they take its risk on a personal sign-in.
pub(crate) async fn offer_provider_mode(adapter: &Adapter) -> Result<()> {
    if adapter.settings().await.question() == Some(Question::PersonalUse) {
        eprintln!("{}", personal_use_notice());
        let answer = ask("Use DSH's tools and prompts on this account all the same? [y/N]").await?;
        if ["y", "yes"].contains(&answer.to_lowercase().as_str()) {
            save_one(adapter, "personalAsProvider", true).await?;
            eprintln!("{}", adapter.settings().await.defaults_notice());
        }
    }
    Ok(())
}

/// Returns whether the person has taken it.
async fn offer_cli(adapter: &Adapter) -> Result<bool> {
    let Some(cli) = adapter.cli_on_path().await else { return Ok(false) };
    eprintln!(
        "You have Google's Antigravity CLI {}. The agent can run on it, with its sign-in and no download.",
        cli.version
    );
    let is_taken = !["n", "no"].contains(&ask("Use it? [Y/n]").await?.to_lowercase().as_str());
    if is_taken {
        save_one(adapter, "agentCommand", cli.path.display().to_string()).await?;
    }
    Ok(is_taken)
}

async fn ask_for_account() -> Result<AuthMethod> {
    eprintln!("Which Google account should DSH use? The choice holds for every profile.");
    for (index, method) in AuthMethod::ALL.into_iter().enumerate() {
        let description = match method {
            AuthMethod::Personal => "Personal Google account, on your plan's quota",
            AuthMethod::Business => "Gemini Enterprise, your organisation's account",
            AuthMethod::ApiKey => "Gemini API key, paid by use",
            AuthMethod::AgentPlatform => "Google Cloud, paid by use",
        };
        eprintln!("  {}. {description}", index + 1);
    }
    loop {
        let number = ask("Type its number:").await?.parse::<usize>().ok();
        if let Some(method) = number.and_then(|it| AuthMethod::ALL.get(it.checked_sub(1)?)) {
            return Ok(*method);
        }
    }
}

async fn ask(question: &str) -> Result<String> {
    eprint!("{question} ");
    read_line().await.context("The question got no answer. Run this again, or pass --auth METHOD.")
}

async fn save_one(adapter: &Adapter, name: &str, value: impl Into<Value>) -> Result<()> {
    save(adapter, Map::from_iter([(name.to_owned(), value.into())])).await
}

async fn save(adapter: &Adapter, fields: Map<String, Value>) -> Result<()> {
    let saved = adapter.save(fields).await?;
    if let Some(refusal) = saved.refused.values().find_map(|it| it["message"].as_str()) {
        bail!("{refusal}");
    }
    Ok(())
}
