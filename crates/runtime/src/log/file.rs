//! The log's two files, which any number of processes append to.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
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
/// Other crates' events are not known to be free of secrets.
const OUR_CRATES: [&str; 3] = ["agy_programs", "agy_runtime", "dsh_adapter"];

/// Keeps the plugin's [`tracing`] events in DSH's home, for a bug report. Dropping it writes out
/// the last ones.
#[derive(Debug)]
#[must_use]
pub struct Log {
    _flushes: WorkerGuard,
}

struct Files(PathBuf);

impl Log {
    /// Becomes the global subscriber, unless there is one, and notes where a panic happens. A log
    /// that can't be written is no error.
    pub fn start(home: &Home) -> Self {
        let (writer, _flushes) = NonBlockingBuilder::default()
            .buffered_lines_limit(WAITING_LINES)
            .finish(Files(home.logs()));
        let subscriber = tracing_subscriber::registry()
            .with(Targets::new().with_targets(OUR_CRATES.map(|name| (name, LevelFilter::INFO))))
            .with(tracing_subscriber::fmt::layer().with_target(false).with_writer(writer));
        let _ = tracing::subscriber::set_global_default(subscriber);
        let usual = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            // Its message may quote anything.
            let place = panic.location().map(|at| (Path::new(at.file()).file_name(), at.line()));
            tracing::error!(?place, "panic");
            usual(panic);
        }));
        Self { _flushes }
    }
}

impl Write for Files {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let _ = append(&self.0, &[format!("[{}] ", std::process::id()).as_bytes(), line].concat());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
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
pub fn read(home: &Home) -> String {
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
