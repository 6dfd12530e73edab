//! A recording of Google's own agent: lines of `{t, from, frame}`.

use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::json::string;

#[derive(Clone, Debug, Deserialize)]
pub(super) struct Line {
    /// In seconds.
    pub(super) t: f64,
    from: String,
    pub(super) frame: Value,
}

#[derive(Debug)]
pub(in crate::replay) struct Recording {
    pub(super) lines: Vec<Line>,
    /// Most recordings begin in mid-session, and then borrow their start from a `*handshake*` file.
    start: Vec<Line>,
}

impl Line {
    pub(super) fn is_clients(&self) -> bool {
        self.from == "client"
    }

    pub(super) fn method(&self) -> &str {
        string(&self.frame["method"])
    }

    pub(super) fn update(&self) -> &Value {
        &self.frame["params"]["update"]
    }
}

fn read_lines(file: &Path) -> Result<Vec<Line>> {
    Ok(fs_err::read_to_string(file)?.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}

impl Recording {
    /// `None` for a file in another format.
    pub(in crate::replay) fn read(file: &Path) -> Option<Result<Self>> {
        let lines = read_lines(file).ok().filter(|lines| !lines.is_empty())?;
        let beside = || -> Result<_> {
            let files = fs_err::read_dir(file.parent().unwrap_or(file))?.flatten();
            let mut handshakes =
                files.filter(|it| it.file_name().to_string_lossy().contains("handshake"));
            read_lines(&handshakes.next().context("no handshake lies beside it")?.path())
        };
        let has_its_own = lines.iter().any(|line| line.method() == "initialize");
        Some(
            beside()
                .or_else(|error| if has_its_own { Ok(Vec::new()) } else { Err(error) })
                .map(|start| Self { lines, start }),
        )
    }

    pub(super) fn is_of_cli(&self) -> bool {
        self.reply("initialize", |_| true)
            .is_some_and(|it| it["result"]["agentInfo"]["name"] == "Antigravity ACP Server")
    }

    /// The response to the first such request of the client's.
    pub(super) fn reply(&self, method: &str, is_alike: impl Fn(&Value) -> bool) -> Option<&Value> {
        [&self.lines, &self.start].into_iter().find_map(|lines| {
            let at = lines
                .iter()
                .position(|it| it.method() == method && is_alike(&it.frame["params"]))?;
            Some(&lines[response_to(lines, at)?].frame)
        })
    }

    pub(super) fn is_signed_out(&self) -> bool {
        self.reply("authenticate", |_| true).is_some_and(|it| it["error"].is_object())
    }

    /// Where the client sends each prompt.
    pub(super) fn prompts(&self) -> Vec<usize> {
        (0..self.lines.len()).filter(|at| self.lines[*at].method() == "session/prompt").collect()
    }
}

/// Where the other side answers the request in line `at`.
pub(super) fn response_to(lines: &[Line], at: usize) -> Option<usize> {
    let is_it = |it: &Line| {
        it.method().is_empty()
            && it.frame["id"] == lines[at].frame["id"]
            && it.from != lines[at].from
    };
    (at..lines.len()).find(|later| is_it(&lines[*later]))
}
