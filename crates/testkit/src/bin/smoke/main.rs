//! Checks the packed plugin through real DSH and Google's real server. Run it with
//! `cargo xtask smoke`.

mod checks;
mod model;

use std::{
    env,
    panic::{self, AssertUnwindSafe},
    process::ExitCode,
    time::Instant,
};

use anyhow::{Result, anyhow, ensure};
use clap::Parser;
use serde_json::{Map, Value, json};
use testkit::{Shape, dsh::Dsh, engine::Engine};

use crate::checks::{CHECKS, Stage};

/// What the server needs of the maintainer's environment. The fixture passes on nothing unasked.
const INHERITED_PREFIXES: &[&str] =
    &["AGY_ACP_", "GEMINI_API_KEY", "GOOGLE_", "SSL_CERT_", "ALL_PROXY"];

/// Downloads the server and signs in, all in a scratch home that is deleted afterwards.
#[derive(Debug, Parser)]
#[command(bin_name = "cargo xtask smoke")]
struct Args {
    /// The model to ask
    #[arg(long, value_name = "ID", default_value = "server-default")]
    model: String,
    /// A setting of the plugin, such as auth=gemini-api-key; may be repeated
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting)]
    settings: Vec<(String, Value)>,
    /// Use Google's engine with a scripted model: no account, and nothing leaves this machine
    #[arg(long)]
    scripted: bool,
}

fn main() -> Result<ExitCode> {
    let args = Args::parse();
    let engine = args.scripted.then(|| Engine::new(Shape::V1_5_2, model::reply).signed_out());
    let (dsh, server_mark) = match &engine {
        Some(engine) => (Dsh::new().with_server(engine.command()), "--model-url="),
        None => (with_the_internet(Dsh::new()), "agy_acp_server"),
    };
    let mut settings = Map::from_iter(args.settings);
    // A browser would start with the scratch home's empty profile.
    settings.entry("openBrowser").or_insert(false.into());
    let dsh = dsh.with_settings(settings.clone().into());
    sign_in(&dsh, &settings)?;

    let server = if args.scripted { "the engine front and a scripted model" } else { "the server" };
    println!("Checking DSH {} with {server}. One check takes over three minutes.", dsh.version());
    let mut stage = Stage::new(&dsh, json!({"model": args.model}), server_mark);
    // The drivers fail by panicking, and the line of the check gives the reason.
    panic::set_hook(Box::new(|_| {}));
    let mut status = ExitCode::SUCCESS;
    for (name, check) in CHECKS {
        let start = Instant::now();
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| check(&mut stage)));
        let outcome = outcome.unwrap_or_else(|panic| {
            Err(anyhow!(
                panic.downcast_ref::<String>().cloned().unwrap_or("a driver panicked".into())
            ))
        });
        let (verdict, detail) = match outcome {
            Ok(detail) => ("passed", detail),
            Err(error) => {
                status = ExitCode::FAILURE;
                ("FAILED", format!("{error:#}"))
            }
        };
        println!("{verdict}  {name:<17} {:>6.1} s  {detail}", start.elapsed().as_secs_f64());
    }
    Ok(status)
}

/// Swaps the fixture's refusing proxy for the maintainer's own, or none.
fn with_the_internet(mut dsh: Dsh) -> Dsh {
    for name in ["HTTP_PROXY", "HTTPS_PROXY"] {
        let proxy = env::var_os(name).or_else(|| env::var_os(name.to_lowercase()));
        dsh = dsh.with_env(name, proxy.unwrap_or_default());
    }
    env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value)))
        .filter(|(name, _)| INHERITED_PREFIXES.iter().any(|prefix| name.starts_with(prefix)))
        .fold(dsh, |dsh, (name, value)| dsh.with_env(&name, value))
}

/// Runs the plugin's own `login` at this terminal, so that no check waits for a person.
fn sign_in(dsh: &Dsh, settings: &Map<String, Value>) -> Result<()> {
    let status = dsh
        .command("node")
        .arg(dsh.plugin_dir("sdk").join("cli.js"))
        .arg("login")
        .args(settings.iter().map(|(name, value)| format!("--set={name}={value}")))
        .status()?;
    ensure!(status.success(), "the sign-in failed, so nothing was checked");
    Ok(())
}

fn setting(text: &str) -> Result<(String, Value), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), serde_json::from_str(value).unwrap_or_else(|_| value.into())))
}
