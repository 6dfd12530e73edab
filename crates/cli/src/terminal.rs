//! Data goes to standard output; progress goes to standard error, as a bar if that is a terminal.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::{self, Write};

use dsh_adapter::Progress;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Unlike `println!`, this doesn't panic when the reader has gone.
pub(crate) fn print_line(line: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{line}")
}

#[derive(Default)]
pub(crate) struct Meter {
    bar: RefCell<Option<ProgressBar>>,
    last_line: RefCell<String>,
}

impl Meter {
    pub(crate) fn show(&self, progress: &Progress) {
        let (label, done, total) = match *progress {
            Progress::Downloading { done, total: Some(total), .. } => ("Downloading", done, total),
            Progress::Unpacking { done, total, .. } => ("Unpacking", done, total),
            _ => return self.line(progress),
        };
        let bar = self.bar.borrow_mut().get_or_insert_with(|| new_bar(total)).clone();
        if bar.is_hidden() {
            return self.line(progress);
        }
        bar.set_message(label);
        bar.set_length(total);
        bar.set_position(done);
    }

    /// Makes way for other output.
    pub(crate) fn clear(&self) {
        self.bar.take();
    }

    fn line(&self, progress: &Progress) {
        self.clear();
        let line = progress.to_string();
        if self.last_line.replace(line.clone()) != line {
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
