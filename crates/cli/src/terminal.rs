//! Data goes to standard output; progress goes to standard error, as a bar if that is a terminal.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use dsh_adapter::Progress;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Unlike `println!`, this doesn't panic when the reader has gone.
pub(crate) fn print_line(line: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{line}")
}

/// Whether a person is there to answer a question or follow a link.
pub(crate) fn is_attended() -> bool {
    let is_ci =
        std::env::var_os("CI").is_some_and(|it| !["", "0", "false"].iter().any(|no| it == *no));
    io::stdin().is_terminal() && io::stderr().is_terminal() && !is_ci
}

/// `None` at the end of the input.
pub(crate) async fn read_line() -> Option<String> {
    let line = tokio::task::spawn_blocking(|| io::stdin().lines().next()).await;
    Some(line.ok()??.ok()?.trim().to_owned())
}

pub(crate) async fn read_secret() -> Option<String> {
    let line = tokio::task::spawn_blocking(|| console::Term::stderr().read_secure_line()).await;
    Some(line.ok()?.ok()?.trim().to_owned())
}

#[derive(Default)]
pub(crate) struct Meter {
    bar: Option<ProgressBar>,
    last_line: String,
}

impl Meter {
    pub(crate) fn show(&mut self, progress: &Progress) {
        let (label, done, total) = match *progress {
            Progress::Downloading { done, total: Some(total), .. } => ("Downloading", done, total),
            Progress::Unpacking { done, total, .. } => ("Unpacking", done, total),
            _ => return self.line(progress),
        };
        let bar = self.bar.get_or_insert_with(|| new_bar(total)).clone();
        if bar.is_hidden() {
            return self.line(progress);
        }
        bar.set_message(label);
        bar.set_length(total);
        bar.set_position(done);
    }

    /// Makes way for other output.
    pub(crate) fn clear(&mut self) {
        self.bar.take();
    }

    fn line(&mut self, progress: &Progress) {
        self.clear();
        let line = progress.to_string();
        if std::mem::replace(&mut self.last_line, line.clone()) != line {
            eprintln!("{line}");
        }
    }
}

fn new_bar(total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template(
        "{msg} [{bar:30}] {decimal_bytes}/{decimal_total_bytes}, {eta} left",
    );
    let style = style.expect("the template is valid").progress_chars("=> ");
    ProgressBar::new(total).with_style(style).with_finish(ProgressFinish::AndClear)
}
