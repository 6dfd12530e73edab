//! The log's two files, which any number of processes append to.

use std::io::{self, Write};
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;

use crate::home::Home;
use crate::platform;

const HEADER: &str = "# version 1\n";
const NEWER: &str = "plugin.log";
const OLDER: &str = "plugin.old.log";
const FILE_BYTES: u64 = 5_000_000;
/// While the disk stalls, lines beyond these are dropped.
const WAITING_LINES: usize = 1_024;
/// Lines come in bursts, while a turn needs the processor. One write after each is enough.
const GATHERING: Duration = Duration::from_millis(20);
const EXIT_WAIT: Duration = Duration::from_millis(300);

/// Keeps this crate's [`tracing`] events in DSH's home, for a bug report. Dropping it
/// writes out the last ones.
#[derive(Debug)]
#[must_use]
pub struct Log(mpsc::SyncSender<Message>);

enum Message {
    Line(Vec<u8>),
    /// Answered by being dropped.
    Flush(#[expect(dead_code, reason = "only its drop counts")] mpsc::Sender<()>),
}

struct Lines(mpsc::SyncSender<Message>);

impl Log {
    /// Becomes the global subscriber, unless there is one, and notes where a panic happens. A log
    /// that can't be written is no error.
    pub fn start(home: &Home) -> Self {
        let (sender, messages) = mpsc::sync_channel(WAITING_LINES);
        let (home, lines) = (home.clone(), sender.clone());
        let _ = std::thread::Builder::new().spawn(move || write_all(&home, &messages));
        let format = tracing_subscriber::fmt::layer().with_target(false);
        let subscriber = tracing_subscriber::registry()
            .with(Targets::new().with_target(env!("CARGO_CRATE_NAME"), LevelFilter::INFO))
            .with(format.with_writer(move || Lines(lines.clone())));
        let _ = tracing::subscriber::set_global_default(subscriber);
        let usual = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            // Its message may quote anything.
            let place = panic.location().map(|at| (Path::new(at.file()).file_name(), at.line()));
            tracing::error!(?place, "panic");
            usual(panic);
        }));
        Self(sender)
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        let (done, flushed) = mpsc::channel();
        let _ = self.0.try_send(Message::Flush(done));
        let _ = flushed.recv_timeout(EXIT_WAIT);
    }
}

impl Write for Lines {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut marked = format!("[{}] ", std::process::id()).into_bytes();
        marked.extend_from_slice(line);
        let _ = self.0.try_send(Message::Line(marked));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write_all(home: &Home, messages: &mpsc::Receiver<Message>) {
    while let Ok(first) = messages.recv() {
        if matches!(first, Message::Line(_)) {
            std::thread::sleep(GATHERING);
        }
        let batch: Vec<_> = [first].into_iter().chain(messages.try_iter()).collect();
        let lines = batch.iter().flat_map(|message| match message {
            Message::Line(line) => &line[..],
            Message::Flush(_) => &[],
        });
        let lines: Vec<_> = lines.copied().collect();
        if !lines.is_empty() {
            let _ = append(&home.logs(), &lines);
        }
    }
}

fn append(folder: &Path, lines: &[u8]) -> io::Result<()> {
    platform::create_private_folder(folder)?;
    // A file of its own, since the others are renamed.
    let lock = std::fs::File::create(folder.join("lock"))?;
    lock.lock()?;
    let path = folder.join(NEWER);
    if path.metadata().is_ok_and(|file| file.len() + lines.len() as u64 > FILE_BYTES) {
        std::fs::rename(&path, folder.join(OLDER))?;
    }
    let mut file = platform::private_file().create(true).append(true).open(path)?;
    if file.metadata()?.len() == 0 {
        file.write_all(HEADER.as_bytes())?;
    }
    file.write_all(lines)
}

/// All the lines that are kept, oldest first.
pub(crate) fn read(home: &Home) -> String {
    let read = |name| std::fs::read_to_string(home.logs().join(name)).unwrap_or_default();
    [OLDER, NEWER].map(read).iter().filter_map(|file| file.strip_prefix(HEADER)).collect()
}

#[test]
fn writers_at_once_tear_no_line_and_keep_the_newest_within_the_bound() {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::at(folder.path()).unwrap();
    let line = |letter: &str| letter.repeat(99_999) + "\n";
    std::thread::scope(|scope| {
        for letter in ["a", "b", "c"] {
            let (logs, line) = (home.logs(), line(letter));
            scope.spawn(move || (0..60).for_each(|_| append(&logs, line.as_bytes()).unwrap()));
        }
    });
    append(&home.logs(), line("z").as_bytes()).unwrap();
    let kept = read(&home);
    assert!((4_900_000..=10_000_000).contains(&kept.len()) && kept.ends_with(&line("z")));
    assert!(kept.split_inclusive('\n').all(|kept| kept == line(&kept[..1])));
}
