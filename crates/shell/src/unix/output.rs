//! Where a command's output goes: to the front or the log, and the newest to the supervisor.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;
use std::time::Instant;

use super::front::Front;
use crate::Report;

/// How much of the newest output is kept for a report, and for the start of a log.
const TAIL: usize = 32 * 1024;
const MAX_LOG: u64 = 8 * 1024 * 1024;
/// The caller may read so slowly that a flood would hold the command up for hours. So the front gets
/// this much at once, and from then on the newest output at this rate.
const FRONT_BURST: f64 = 1_000_000.0;
const FRONT_BYTES_PER_SECOND: f64 = 16_000.0;

pub(super) struct Output {
    front: Option<Front>,
    /// How much the front could be given at that time.
    allowance: (f64, Instant),
    /// How many of the latest bytes the front has not got.
    withheld: u64,
    log: Option<File>,
    line_end: &'static str,
    recent: VecDeque<u8>,
    /// How many bytes have come since the last report. Only the last of them are in `recent`.
    unreported: u64,
}

impl Output {
    pub(super) fn new(front: Front, is_terminal: bool) -> Self {
        let line_end = if is_terminal { "\r\n" } else { "\n" };
        Self {
            front: Some(front),
            allowance: (FRONT_BURST, Instant::now()),
            withheld: 0,
            log: None,
            line_end,
            recent: VecDeque::new(),
            unreported: 0,
        }
    }

    pub(super) fn write(&mut self, bytes: &[u8]) {
        self.pass_on(bytes);
        self.recent.extend(bytes);
        self.recent.drain(..self.recent.len().saturating_sub(TAIL));
        self.unreported += bytes.len() as u64;
    }

    /// Writes `line` on a line of its own.
    pub(super) fn say(&mut self, line: &str) {
        let is_in_a_line = self.recent.back().is_some_and(|last| *last != b'\n');
        let start = if is_in_a_line { self.line_end } else { "" };
        self.write(format!("{start}{line}{}", self.line_end).as_bytes());
    }

    fn pass_on(&mut self, bytes: &[u8]) {
        self.catch_up_if_allowed();
        let is_allowed = self.withheld == 0 && self.spend(bytes.len());
        match &mut self.front {
            Some(front) if is_allowed => front.print(bytes),
            Some(_) => self.withheld += bytes.len() as u64,
            None => {}
        }
        if let Some(log) = &mut self.log {
            // A full disk must not end the command.
            let _ = append(log, bytes);
        }
    }

    fn spend(&mut self, bytes: usize) -> bool {
        let (left, at) = self.allowance;
        let left = FRONT_BURST.min(left + at.elapsed().as_secs_f64() * FRONT_BYTES_PER_SECOND);
        let is_enough = left >= bytes as f64;
        self.allowance = (if is_enough { left - bytes as f64 } else { left }, Instant::now());
        is_enough
    }

    fn catch_up_if_allowed(&mut self) {
        if self.withheld > 0 && self.spend(self.withheld.min(TAIL as u64) as usize) {
            self.catch_up();
        }
    }

    /// Gives the front the end of what was withheld, and says how much is missing before it.
    fn catch_up(&mut self) {
        let (withheld, recent) =
            (std::mem::take(&mut self.withheld), self.recent.make_contiguous());
        let kept = withheld.min(recent.len() as u64);
        let Some(front) = &mut self.front else { return };
        if let (missing @ 1.., end) = (withheld - kept, self.line_end) {
            front.print(
                format!("{end}[{missing} bytes of output are left out here]{end}").as_bytes(),
            );
        }
        front.print(&recent[recent.len() - kept as usize..]);
    }

    pub(super) fn begin_log(&mut self, file: &Path) -> io::Result<()> {
        self.log.insert(fs_err::File::create(file)?.into()).write_all(self.recent.make_contiguous())
    }

    pub(super) fn has_front(&self) -> bool {
        self.front.is_some()
    }

    pub(super) fn dismiss_front(&mut self, code: u8) {
        self.catch_up();
        if let Some(front) = self.front.take() {
            front.exit(code);
        }
    }

    /// What the supervisor has not been told. A character that is not yet whole waits for its end.
    pub(super) fn take_report(&mut self) -> Option<Report> {
        self.catch_up_if_allowed();
        let recent = self.recent.make_contiguous();
        let kept = self.unreported.min(recent.len() as u64);
        let new = &recent[recent.len() - kept as usize..];
        let unfinished = new.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let text = String::from_utf8_lossy(&new[..new.len() - unfinished]).into_owned();
        if text.is_empty() {
            return None;
        }
        let skipped = self.unreported - kept;
        self.unreported = unfinished as u64;
        Some(Report::Output { text, skipped })
    }
}

fn append(log: &mut File, bytes: &[u8]) -> io::Result<()> {
    if log.stream_position()? > MAX_LOG {
        log.set_len(0)?;
        log.rewind()?;
        log.write_all(b"[earlier output was dropped]\n")?;
    }
    log.write_all(bytes)
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixStream;

    use super::*;

    fn output() -> Output {
        Output::new(Front(UnixStream::pair().unwrap().0), false)
    }

    fn report(text: &str, skipped: u64) -> Option<Report> {
        Some(Report::Output { text: text.into(), skipped })
    }

    #[test]
    fn a_character_that_two_reads_split_is_reported_whole() {
        let (mut output, bytes) = (output(), "a汉".as_bytes());
        output.write(&bytes[..2]);
        assert_eq!(output.take_report(), report("a", 0));
        assert_eq!(output.take_report(), None);
        output.write(&bytes[2..]);
        output.say("[note]");
        assert_eq!(output.take_report(), report("汉\n[note]\n", 0));
    }

    #[test]
    fn of_a_flood_the_front_gets_the_start_and_the_end_and_is_told_so() {
        let (ours, mut theirs) = UnixStream::pair().unwrap();
        let reader = std::thread::spawn(move || {
            let mut all = Vec::new();
            io::Read::read_to_end(&mut theirs, &mut all).unwrap();
            String::from_utf8_lossy(&all).into_owned()
        });
        let mut output = Output::new(Front(ours), false);
        output.write(b"first");
        (0..5_000).for_each(|_| output.write(&[b'a'; 4096]));
        output.write(b"last");
        output.dismiss_front(0);
        let told = reader.join().unwrap();
        assert!(
            ["first", "bytes of output are left out", "last"].iter().all(|it| told.contains(it))
        );
        assert!(told.len() < 5_000_000, "{}", told.len());
    }

    #[test]
    fn of_a_flood_only_the_end_is_reported() {
        let mut output = output();
        output.write(&[b'a'; 100]);
        output.write(&[b'b'; TAIL]);
        assert_eq!(output.take_report(), report(&"b".repeat(TAIL), 100));
    }
}
