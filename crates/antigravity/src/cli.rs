//! The user's own Antigravity CLI as a program: its arguments, its version and its quota.

use std::path::Path;

use dsh_turn::failure::{Code, Failure};
use dsh_turn::text;
use serde_json::Value;

use crate::quota::{Group, Limit};

pub const NAME: &str = "agy";
pub const ACP_ARGS: &[&str] = &["acp"];
pub const VERSION_ARGS: &[&str] = &["--version"];
/// It calls no model.
pub const USAGE_ARGS: &[&str] = &["-p", "/usage", "--output-format", "json"];
/// Starting it must not change it.
pub const NO_UPDATE: (&str, &str) = ("AGY_CLI_DISABLE_AUTO_UPDATE", "true");
/// Earlier versions never pass a subagent's requests on, and those before 1.5.13 run commands in
/// the folder where they were launched.
const OLDEST: [u32; 3] = [1, 5, 16];
/// It chooses its account by variables that begin with one of these.
pub const ACCOUNT_PREFIXES: [&str; 4] = ["AGY_", "ANTIGRAVITY_", "GEMINI_", "GOOGLE_"];

/// The version in what `agy --version` printed, if that is one which we can use.
pub fn usable_version(program: &Path, printed: &str) -> Result<String, Failure> {
    let numbers = |word: &str| {
        let parts = word.split('.').map(|part| part.parse::<u32>().ok());
        <[u32; 3]>::try_from(parts.collect::<Option<Vec<_>>>()?).ok()
    };
    let mut words = printed.split(|c: char| !c.is_ascii_digit() && c != '.');
    let path = program.display();
    let message = match words.find_map(|word| Some((word, numbers(word)?))) {
        Some((version, numbers)) if numbers >= OLDEST => return Ok(version.to_owned()),
        Some((version, _)) => text!(
            "Your Antigravity CLI, {path}, is version {version}, and agent mode needs 1.5.16 or later. \
             Run `agy update` in a terminal.",
            "你的 Antigravity CLI（{path}）版本是 {version}，而智能体模式需要 1.5.16 或更高。请在终端运行 `agy update`。"
        ),
        None => not_the_cli(program),
    };
    Err(Failure::new(Code::LaunchFailed, message))
}

pub fn not_the_cli(program: &Path) -> dsh_turn::Text {
    text!(
        "{} does not answer as the Antigravity CLI does.",
        "{} 的回应不像 Antigravity CLI。",
        program.display()
    )
}

pub fn signed_out() -> Failure {
    let message = text!(
        "Your Antigravity CLI is not signed in. Run `agy acp --login` in a terminal on this machine.",
        "你的 Antigravity CLI 尚未登录。请在这台机器的终端中运行 `agy acp --login`。"
    );
    Failure::new(Code::AuthRequired, message)
}

/// The figures in what [`USAGE_ARGS`] print. An API key has none.
pub fn quota(printed: &str) -> Vec<Group> {
    let report: Value = serde_json::from_str(printed).unwrap_or_default();
    let limit = |bucket: &Value| {
        let period = match bucket["window"].as_str()? {
            "5h" => "Five Hour",
            "weekly" => "Weekly",
            other => other,
        };
        let resets_at =
            bucket["reset_time"].as_str().and_then(|it| it.parse::<jiff::Timestamp>().ok());
        Some(Limit {
            period: period.to_owned(),
            percent_left: (bucket["remaining_fraction"].as_f64()? * 100.0).round().clamp(0.0, 100.0)
                as u8,
            // A limit that is not in use resets "in 1970".
            resets_at: resets_at.and_then(|it| it.as_second().try_into().ok()).filter(|it| *it > 0),
        })
    };
    let group = |group: &Value| {
        let limits: Vec<_> = group["buckets"].as_array()?.iter().filter_map(limit).collect();
        Some(Group { name: group["name"].as_str()?.to_owned(), limits })
            .filter(|it| !it.limits.is_empty())
    };
    report["command"]["data"]["groups"].as_array().into_iter().flatten().filter_map(group).collect()
}

#[test]
fn a_version_is_compared_by_its_numbers() {
    let read = |printed| usable_version(Path::new("agy"), printed).map_err(|it| it.message());
    assert_eq!(read("1.5.16\n").unwrap(), "1.5.16");
    assert_eq!(read("Antigravity CLI v2.0.0-beta (go1.27)").unwrap(), "2.0.0");
    assert!(read("1.5.9").unwrap_err().contains("agy update"));
    assert!(read("usage: agy").unwrap_err().contains("does not answer"));
}
