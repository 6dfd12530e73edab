//! Runs one of the adapter's commands, and prints what comes of it.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use dsh_adapter::{Adapter, Command, Event, Outcome, Progress};
use tokio::sync::Notify;

use crate::args::{Args, ServerAction};
use crate::terminal::{Meter, print_line, read_line};

pub(crate) async fn run(adapter: &Adapter, action: ServerAction, args: &Args) -> Result<ExitCode> {
    let mut record = None;
    if let ServerAction::Check { record: path } = &action {
        // Before any quota is spent.
        record = path.as_ref().map(fs_err::File::create).transpose()?;
        eprintln!("This spends {} model calls of your quota.", Adapter::CHECK_MODEL_CALLS);
    }
    let command = action.command(args.model.clone());
    let width = if command == Command::Doctor { 12 } else { 18 };
    let (mut meter, link_shown) = (Meter::default(), Notify::new());
    let on_event = |event| match event {
        Event::Progress(step) => {
            meter.show(&step);
            if matches!(step, Progress::SignIn { .. }) {
                link_shown.notify_one();
            }
        }
        Event::Checked(check) => {
            meter.clear();
            if !args.json {
                let _ = print_line(check.row(width));
            }
        }
    };
    let outcome = tokio::select! {
        outcome = adapter.run(command, on_event) => outcome?,
        never = take_pasted_addresses(adapter, &link_shown) => match never {},
    };
    meter.clear();

    if let (Outcome::Check { recording, .. }, Some(file)) = (&outcome, &mut record) {
        file.write_all(recording.as_bytes())?;
    }
    print_line(if args.json {
        serde_json::to_string_pretty(&outcome)?
    } else {
        outcome.text().en
    })?;
    let has_failed = outcome.findings().is_some_and(|findings| !findings.is_ok);
    Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

async fn take_pasted_addresses(adapter: &Adapter, link_shown: &Notify) -> std::convert::Infallible {
    link_shown.notified().await;
    eprintln!(
        "If your browser is on another machine, its last page will fail to load. Paste that page's \
         address here."
    );
    while let Some(address) = read_line().await {
        if !address.is_empty()
            && let Err(failure) = adapter.run(Command::CompleteLogin { address }, drop).await
        {
            eprintln!("{}", failure.message());
        }
    }
    std::future::pending().await
}
