//! The binary `dsh-antigravity-acp`: the plugin's sidecar, and its command line.

mod actions;
mod args;
mod platform;
mod settings;
mod setup;
mod terminal;

use std::process::ExitCode;

use anyhow::Result;
use args::{Action, Args, ServerAction};
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use dsh_adapter::{Adapter, Failure, Home, Log, Package};
use serde_json::json;
use terminal::print_line;

/// What a shell reports for a program that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

fn main() -> ExitCode {
    let args = Args::parse();
    run(&args).unwrap_or_else(|error| {
        if args.json {
            let report = match error.downcast_ref::<Failure>() {
                Some(failure) => json!(failure),
                None => json!({"message": format!("{error:#}")}),
            };
            let _ = print_line(json!({"error": report}));
        }
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(args: &Args) -> Result<ExitCode> {
    match args.action.clone().unwrap_or(Action::Server(ServerAction::Doctor)) {
        Action::Server(action) => return block_on(with_server(action, args))?,
        Action::Report => {
            let report = dsh_adapter::report(&Home::from_env()?);
            print_line(if args.json { json!({"report": report}).to_string() } else { report })?;
        }
        Action::Sidecar => block_on(async {
            // A home that is not known fails each turn with its message.
            let _log = Home::from_env().map(|home| Log::start(&home));
            dsh_adapter::serve(tokio::io::stdin(), tokio::io::stdout(), platform::asked_to_stop())
                .await;
        })?,
        // Else `setup --auth gemini-api-key` would seem to have taken effect.
        Action::Setup(_) if !args.settings().is_empty() => {
            let message = "`setup` stores no settings. Run it without them, and put them in the \
                profile's cordis.patch.yml.";
            Args::command().error(ErrorKind::ArgumentConflict, message).exit()
        }
        Action::Setup(setup) => setup.run()?,
        Action::Pack { out, binaries } => {
            let mut package = Package::default();
            if binaries.is_empty() {
                package = package.with_native_binary(std::env::current_exe()?);
            }
            for (platform, path) in binaries {
                package = package.with_binary(&platform, path);
            }
            print_line(package.write(&out)?.display())?;
        }
        Action::Completions { shell } => print_line(args::completions(shell).trim_end())?,
        Action::IgnoreLink { .. } => {}
    }
    Ok(ExitCode::SUCCESS)
}

async fn with_server(action: ServerAction, args: &Args) -> Result<ExitCode> {
    let home = Home::from_env()?;
    let _log = Log::start(&home);
    let adapter = Adapter::new(settings::choose(args.settings(), &action, &home)?, home);
    let outcome = tokio::select! {
        biased;
        () = platform::asked_to_stop() => Ok(ExitCode::from(INTERRUPTED)),
        outcome = actions::run(&adapter, action, args) => outcome,
    };
    adapter.shut_down().await;
    outcome
}

fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        // A burst of file work starts dozens, which must be gone when freed memory is given back.
        .thread_keep_alive(std::time::Duration::from_secs(1))
        .build()?;
    let outcome = runtime.block_on(work);
    // A read of standard input or a download can't be interrupted, and must not hold up the exit.
    runtime.shutdown_background();
    Ok(outcome)
}
