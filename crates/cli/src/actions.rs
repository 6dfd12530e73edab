//! The commands that work with Google's server, and what each prints.

use std::fmt::Display;
use std::io::Write;
use std::path::PathBuf;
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
        ServerAction::Check { record } => return check(adapter, record, args, &meter).await,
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
        ServerAction::Usage => {
            let usage = adapter.usage().await?;
            report(args, json!({"usage": usage}), &usage)?;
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
    let mut rows = Rows { args, meter, width: 12, checks: Vec::new() };
    let is_healthy = adapter.doctor(|step| meter.show(&step), |check| rows.add(check)).await;
    let summary = if is_healthy {
        "All is well. `probe` also tries the model."
    } else {
        "Mend the first failed step, and run this again."
    };
    rows.conclude(is_healthy, summary)
}

async fn check(
    adapter: &Adapter,
    record: Option<PathBuf>,
    args: &Args,
    meter: &Meter,
) -> Result<ExitCode> {
    // Before any quota is spent.
    let file = record.map(fs_err::File::create).transpose()?;
    eprintln!("This spends {} model calls of your quota.", Adapter::CHECK_MODEL_CALLS);
    let mut rows = Rows { args, meter, width: 18, checks: Vec::new() };
    let checked =
        adapter.check(args.model.as_deref(), |step| meter.show(&step), |it| rows.add(it)).await?;
    if let Some(mut file) = file {
        file.write_all(checked.recording.as_bytes())?;
    }
    let summary = if checked.holds {
        "Every assumption holds."
    } else {
        "Run this again with `--record FILE`, and attach the file and this output to a bug report."
    };
    rows.conclude(checked.holds, summary)
}

/// Prints each check as it comes or, as JSON, all at the end.
struct Rows<'a> {
    args: &'a Args,
    meter: &'a Meter,
    width: usize,
    checks: Vec<Check>,
}

impl Rows<'_> {
    fn add(&mut self, check: Check) {
        self.meter.clear();
        if !self.args.json {
            let _ = print_line(format_args!("{check:width$}", width = self.width));
        }
        self.checks.push(check);
    }

    fn conclude(self, is_ok: bool, summary: &str) -> Result<ExitCode> {
        report(self.args, json!({"ok": is_ok, "checks": self.checks}), summary)?;
        Ok(if is_ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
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
