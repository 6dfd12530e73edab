//! The tasks: what the user asks, how the model responds, and what must have happened.
//!
//! The first rule that matches wins, and a rebuilt session is sent all earlier cues again. So each
//! task lists its last rule first.

use clap::ValueEnum;
use serde_json::json;
use testkit::{
    dsh::Events,
    sim::{Rule, Step, step},
};

pub(crate) const GREETING: &str = "Say hello.";
pub(crate) const HELLO: &str = "Hello.";
/// Heads a section of each request for a review.
pub(crate) const REVIEW: &str = "PENDING_ACTION";

const REQUEST: &str = "Please do the task.";
const DONE: &str = "The task is done.";
const FILES: usize = 5;
const REVIEWED_CALLS: usize = 5;
/// With their numbers, this many lines come just under the 50,000 bytes that DSH passes on whole.
const FULL_LINES: usize = 470;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Task {
    Edit,
    Reads,
    BigReads,
    #[value(name = "subagents-3")]
    ThreeSubagents,
    #[value(name = "subagents-8")]
    EightSubagents,
    Review,
    Compaction,
    Headless,
}

/// A task as both providers are given it.
#[derive(Default)]
pub(crate) struct Work {
    pub(crate) files: Vec<(String, String)>,
    pub(crate) prompts: Vec<String>,
    pub(crate) rules: Vec<Rule>,
    pub(crate) reviews: usize,
    /// A part of each tool result, in order.
    results: Vec<String>,
    /// A size that each result must exceed.
    result_bytes: usize,
    /// Parts of the last answer.
    answer: Vec<String>,
    compactions: usize,
}

impl Task {
    /// Its name, and the most that its first time may take: on the recorded profile, and on the others.
    pub(crate) fn row(self) -> (&'static str, [Option<f64>; 2]) {
        match self {
            Task::Edit => ("edit and test: 8 tool calls in a row", [Some(1.10), None]),
            Task::Reads => ("five small reads in one response", [Some(1.10), None]),
            Task::BigReads => ("five reads of 50 KB in one response", [None, None]),
            Task::ThreeSubagents => ("three subagents, each calling a tool", [Some(1.15), None]),
            Task::EightSubagents => {
                ("eight subagents, each calling a tool", [Some(1.30), Some(1.30)])
            }
            Task::Review => ("five tool calls with auto-review", [Some(1.10), Some(1.05)]),
            Task::Compaction => ("ten turns, 450 KB, one compaction", [Some(1.15), None]),
            Task::Headless => ("a whole headless run of one question", [None, None]),
        }
    }

    pub(crate) fn work(self) -> Work {
        let mut work = match self {
            Task::Edit => repair(usize::MAX),
            Task::Reads => reads(10),
            Task::BigReads => Work { result_bytes: 49_200, ..reads(FULL_LINES) },
            Task::ThreeSubagents => subagents(3, read),
            Task::EightSubagents => subagents(8, read),
            Task::Review => Work { reviews: REVIEWED_CALLS, ..repair(REVIEWED_CALLS) },
            Task::Compaction => compaction(),
            Task::Headless => Work::default(),
        };
        let first = [
            // The plugin says this with each part of a message but the last.
            Rule::new("reply only with OK", [step::text("OK")]),
            Rule::new(REVIEW, [step::text(r#"{"risk":"low","decision":"allow"}"#)]),
        ];
        work.rules.splice(0..0, first);
        work.rules.push(Rule::new(GREETING, [step::text(HELLO)]));
        work
    }
}

impl Work {
    /// A time counts for nothing unless the conversation did all of the work, and only once.
    pub(crate) fn assert_done(&self, events: &Events, reviews: usize) {
        let answer = events.answer();
        for part in &self.answer {
            assert!(answer.contains(part), "the last answer lacks {part:?}: {:?}", events.texts());
        }
        let results = events.tool_results();
        assert_eq!(results.len(), self.results.len(), "calls: {:#?}", events.tool_calls());
        for (result, part) in results.iter().zip(&self.results) {
            let (text, bytes) = (&result.text, result.text.len());
            assert!(
                !result.is_error && text.contains(part) && bytes > self.result_bytes,
                "expected {part:?} in over {} bytes, got {bytes}: {text:.500}",
                self.result_bytes
            );
        }
        assert_eq!(reviews, self.reviews, "reviews");
        assert_eq!(events.of_type("compaction/summary").len(), self.compactions, "compactions");
    }
}

/// The first `count` calls of finding and fixing a bug. Each result is the cue for the next call.
fn repair(count: usize) -> Work {
    let bash = |command| step::call("bash", json!({"command": command, "description": "Check"}));
    let fix = json!({"file_path": "sum.sh", "old_string": "$1 - $2", "new_string": "$1 + $2"});
    let calls = [
        (step::call("glob", json!({"pattern": "*.sh"})), "sum_test.sh"),
        (read("sum_test.sh"), "# Expects five"),
        (bash("sh sum_test.sh"), "got -1"),
        (step::call("grep", json!({"pattern": "^sum"})), "sum() {"),
        (read("sum.sh"), "$1 - $2"),
        (step::call("edit", fix), "has been updated"),
        (bash("sh sum_test.sh"), "got 5"),
        (bash("sh -n sum.sh && echo syntax is fine"), "syntax is fine"),
    ];
    let files = [
        ("sum.sh", "sum() {\n  echo $(($1 - $2))\n}\n"),
        ("sum_test.sh", "# Expects five\n. ./sum.sh\necho got $(sum 2 3)\n"),
    ];
    let mut work = Work {
        files: files.map(|(name, text)| (name.into(), text.into())).into(),
        prompts: vec![REQUEST.into()],
        answer: vec![DONE.into()],
        ..Work::default()
    };
    let mut cue = REQUEST;
    for (call, result) in calls.into_iter().take(count) {
        work.rules.insert(0, Rule::new(cue, [call]));
        work.results.push(result.into());
        cue = result;
    }
    work.rules.insert(0, Rule::new(cue, [step::text(DONE)]));
    work
}

/// The model asks for the files that it still lacks, then names the last line of each.
fn reads(lines: usize) -> Work {
    let name = |file| format!("file-{file}.txt");
    let ending = |file| format!("end-of-{file}");
    let read_from = |first| (first..FILES).map(|file| read(&name(file)));
    let endings: Vec<_> = (0..FILES).map(ending).collect();
    let mut rules = vec![Rule::new(&ending(FILES - 1), [step::recall("end-of-")])];
    rules.extend((1..FILES).rev().map(|next| Rule::new(&ending(next - 1), read_from(next))));
    rules.push(Rule::new(REQUEST, read_from(0)));
    Work {
        files: (0..FILES).map(|file| (name(file), filler(lines) + &ending(file))).collect(),
        prompts: vec![REQUEST.into()],
        rules,
        results: endings.clone(),
        answer: endings,
        ..Work::default()
    }
}

/// Each child reports once it has looked into its part. The parent names all the reports that it holds.
fn subagents(count: usize, look: fn(&str) -> Step) -> Work {
    let mut work = Work { prompts: vec![REQUEST.into()], ..Work::default() };
    work.rules.extend([
        Rule::new("Its closing message", [step::recall("finding-")]),
        Rule::new("started subagent", [step::text("They are at work.")]),
    ]);
    let mut calls = Vec::new();
    for child in 0..count {
        let [file, fact, finding] =
            ["part", "fact", "finding"].map(|word| format!("{word}-{child}"));
        let prompt = format!("Look into {file}.");
        work.rules.extend([
            Rule::new(&fact, [step::text(format!("I have {finding} to report."))]),
            Rule::new(&prompt, [look(&file)]),
        ]);
        calls.push(step::call("subagent", json!({"description": "Look", "prompt": prompt})));
        work.files.push((file, fact));
        work.results.push("started subagent".into());
        work.answer.push(finding);
    }
    work.rules.push(Rule::new(REQUEST, calls));
    work
}

/// Eight subagents that each search once. A search takes as long as the recorded one.
pub(crate) fn searches() -> Work {
    let mut work = subagents(8, |part| step::call("web_search", json!({"queries": [part]})));
    let search =
        |child| step::search(&format!("part-{child}"), 1_800, Ok(&format!("fact-{child}")));
    work.rules.insert(0, Rule::new("JSON list", (0..8).map(search).chain([step::silence()])));
    work.rules.push(Rule::new("", [step::text(HELLO)]));
    work
}

/// Nothing is staged: the messages fill the default context window before the last answer.
fn compaction() -> Work {
    const LAST: &str = "What do you remember?";
    let mut prompts = vec![filler(500); 9];
    prompts.push(LAST.into());
    Work {
        prompts,
        rules: vec![
            Rule::new("acting as a compaction engine", [step::text("See summary-of-all for it.")]),
            Rule::new(LAST, [step::recall("summary-of-")]),
            Rule::new(&filler(1), [step::text("Noted.")]),
        ],
        answer: vec!["summary-of-all".into()],
        compactions: 1,
        ..Work::default()
    }
}

fn read(file: &str) -> Step {
    step::call("read", json!({"file_path": file}))
}

/// Lines of 100 bytes.
fn filler(lines: usize) -> String {
    (0..lines).map(|line| format!("{line:.<99}\n")).collect()
}
