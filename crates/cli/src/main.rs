//! The binary `dsh-antigravity-acp`: the plugin's sidecar, and its command line.

mod account;
mod actions;
mod args;
mod invocation;
mod platform;
mod setup;
mod terminal;

use std::process::ExitCode;

use anyhow::Result;
use args::{Action, Args, ServerAction};
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use dsh_adapter::{Adapter, Failure, Home, Log, OF_THE_HOME, Package, Settings, command_line};
use serde_json::json;
use terminal::print_line;

/// What a shell reports for a program that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

fn main() -> ExitCode {
    if let Some(exit) = supervised_shell::run_if_invoked_as_shell() {
        return exit;
    }
    let args = Args::parse();
    command_line::set(invocation::of_this_binary());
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
        Action::Server(action) => {
            return with_adapter(args, async |adapter| {
                if matches!(action, ServerAction::Login) {
                    account::choose(adapter, args.settings(), account::Purpose::GooglesServer)
                        .await?;
                    let settings = adapter.settings().await;
                    settings.account()?;
                    eprintln!("{}", settings.defaults_notice());
                } else if !terminal::is_attended() {
                    adapter.leave_unattended();
                } else if matches!(action, ServerAction::Probe | ServerAction::Check { .. }) {
                    account::offer_provider_mode(adapter).await?;
                }
                actions::run(adapter, action, args).await
            });
        }
        Action::Sidecar => {
            let home = Home::from_env()?;
            let _log = Log::start(&home);
            let (input, output) = (tokio::io::stdin(), tokio::io::stdout());
            block_on(dsh_adapter::serve(home, input, output, platform::asked_to_stop()))?;
        }
        Action::MayBeDefault => {
            let (row, home) = (serde_json::from_reader(std::io::stdin())?, Home::from_env()?);
            let settings = block_on(async { Adapter::of_profile(row, home).settings().await })?;
            let hint = settings.unchosen_hint().map(|hint| hint.en);
            print_line(json!({"canServe": settings.may_be_default(), "hint": hint}))?;
        }
        // Else the flag would seem to have taken effect.
        Action::Setup(_)
            if args.settings().keys().any(|it| !OF_THE_HOME.contains(&it.as_str())) =>
        {
            let message = format!(
                "`setup` stores only {}. Put other settings in the profile's cordis.patch.yml.",
                OF_THE_HOME.join(", ")
            );
            Args::command().error(ErrorKind::ArgumentConflict, message).exit()
        }
        Action::Setup(setup) => {
            return with_adapter(args, async |adapter| {
                setup.run()?;
                choose_account(adapter, args).await
            });
        }
        Action::ChooseAccount => {
            return with_adapter(args, async |adapter| {
                account::choose(adapter, args.settings(), account::Purpose::GooglesServer).await?;
                if terminal::is_attended() {
                    account::offer_provider_mode(adapter).await?;
                }
                adapter.settings().await.provider_account()?;
                Ok(ExitCode::SUCCESS)
            });
        }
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

/// Leaves the user knowing which of DSH's defaults have changed.
async fn choose_account(adapter: &Adapter, args: &Args) -> Result<ExitCode> {
    account::choose(adapter, args.settings(), account::Purpose::AnyMode).await?;
    let settings = adapter.settings().await;
    settings.check()?;
    eprintln!("{}", settings.defaults_notice());
    Ok(ExitCode::SUCCESS)
}

fn with_adapter(
    args: &Args,
    work: impl AsyncFnOnce(&Adapter) -> Result<ExitCode>,
) -> Result<ExitCode> {
    let (home, flags) = (Home::from_env()?, args.settings());
    for warning in Settings::from_json(flags.clone())?.warnings() {
        eprintln!("warning: {warning}");
    }
    let _log = Log::start(&home);
    block_on(async {
        let adapter = Adapter::new(flags, home);
        let outcome = tokio::select! {
            biased;
            () = platform::asked_to_stop() => Ok(ExitCode::from(INTERRUPTED)),
            outcome = work(&adapter) => outcome,
        };
        adapter.shut_down().await;
        outcome
    })?
}

fn block_on<T>(work: impl Future<Output = T>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(work);
    // A read of standard input or a download can't be interrupted, and must not hold up the exit.
    runtime.shutdown_background();
    Ok(outcome)
}
