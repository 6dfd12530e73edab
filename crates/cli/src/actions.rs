//! The commands that work with Google's server, and what each prints.

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use dsh_adapter::{Adapter, Check, Cleaned, Progress};
use serde::Serialize;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::Notify;

use crate::args::{Args, ServerAction};
use crate::terminal::{Meter, print_line};

const PROBE: &str = "Reply exactly with ACP_OK. Do not use tools.";

pub(crate) async fn run(adapter: &Adapter, action: ServerAction, args: &Args) -> Result<ExitCode> {
    let meter = Meter::default();
    match action {
        ServerAction::Doctor => return doctor(adapter, args, &meter).await,
        ServerAction::Probe => probe(adapter, args, &meter).await?,
        ServerAction::Status => {
            let status = adapter.status()?;
            report(args, &status, &status)?;
        }
        ServerAction::Login => {
            login(adapter, &meter).await?;
            report(args, json!({"signedIn": true}), "Signed in.")?;
        }
        ServerAction::Logout => {
            adapter.logout().await?;
            report(args, json!({"signedIn": false}), "Signed out.")?;
        }
        ServerAction::Install => {
            let program = adapter.install(|step| meter.show(&step)).await?;
            meter.clear();
            report(args, &program, format_args!("Installed: {}", program.path.display()))?;
        }
        ServerAction::Models => {
            let models = adapter.models().await?;
            report(
                args,
                &models,
                models.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"),
            )?;
        }
        ServerAction::Clean => {
            let cleaned = adapter.clean().await?;
            report(args, &cleaned, removals(&cleaned))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn report(args: &Args, data: impl Serialize, text: impl Display) -> Result<()> {
    let report = if args.json { serde_json::to_string_pretty(&data)? } else { text.to_string() };
    Ok(print_line(report)?)
}

fn removals(cleaned: &Cleaned) -> String {
    if cleaned.removed.is_empty() {
        return "There is no other server to remove.".to_owned();
    }
    let paths: String =
        cleaned.removed.iter().map(|path| format!("Removed {}\n", path.display())).collect();
    format!("{paths}Freed {} MB.", cleaned.bytes_freed.div_ceil(1_000_000))
}

async fn doctor(adapter: &Adapter, args: &Args, meter: &Meter) -> Result<ExitCode> {
    let mut checks = Vec::new();
    let on_check = |check: Check| {
        meter.clear();
        if !args.json {
            let _ = print_line(&check);
        }
        checks.push(check);
    };
    let is_healthy = adapter.doctor(|step| meter.show(&step), on_check).await;
    let summary = if is_healthy {
        "All is well. `probe` also tries the model."
    } else {
        "Mend the first failed step, and run this again."
    };
    report(args, json!({"ok": is_healthy, "checks": checks}), summary)?;
    Ok(if is_healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn probe(adapter: &Adapter, args: &Args, meter: &Meter) -> Result<()> {
    let mut answer = String::new();
    let on_text = |text: &str| {
        answer.push_str(text);
        if !args.json {
            let mut stdout = std::io::stdout();
            let _ = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
        }
    };
    let outcome =
        adapter.ask(args.model.as_deref(), PROBE, |step| meter.show(&step), on_text).await;
    if !args.json && !answer.is_empty() && !answer.ends_with('\n') {
        print_line("")?;
    }
    outcome?;
    if args.json {
        print_line(json!({"answer": answer}))?;
    }
    Ok(())
}

async fn login(adapter: &Adapter, meter: &Meter) -> Result<()> {
    let link_shown = Notify::new();
    let on_progress = |step: Progress| {
        meter.show(&step);
        if matches!(step, Progress::SignIn { .. }) {
            link_shown.notify_one();
        }
    };
    let take_pasted_address = async {
        link_shown.notified().await;
        eprintln!(
            "If your browser is on another machine, its last page will fail to load. Paste that \
             page's address here."
        );
        let mut lines = BufReader::new(tokio::io::stdin()).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            if !line.trim().is_empty()
                && let Err(failure) = adapter.complete_login(&line).await
            {
                eprintln!("{}", failure.message);
            }
        }
        std::future::pending().await
    };
    Ok(tokio::select! {
        outcome = adapter.login(on_progress) => outcome,
        outcome = take_pasted_address => outcome,
    }?)
}
