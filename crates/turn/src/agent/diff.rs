//! The lines that a change removes and adds, with a few around them.

use std::time::Duration;

use similar::{ChangeTag, TextDiff};

/// As many as DSH's own cards show.
const CONTEXT_LINES: usize = 3;
/// Past this the diff is still true, but no longer the shortest.
const SEARCH_TIME: Duration = Duration::from_millis(200);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diff {
    pub hunks: Vec<Hunk>,
}

/// Each line has its mark: `-`, `+` or a space.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hunk {
    /// The number of its first line in the old text.
    pub start: usize,
    pub lines: Vec<(char, String)>,
}

impl Diff {
    pub fn between(old: &str, new: &str) -> Self {
        let diff = TextDiff::configure().timeout(SEARCH_TIME).diff_lines(old, new);
        let line = |change: similar::Change<&str>| {
            let mark = match change.tag() {
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
                ChangeTag::Equal => ' ',
            };
            (mark, change.value().trim_end_matches(['\r', '\n']).to_owned())
        };
        let hunk = |group: Vec<similar::DiffOp>| Hunk {
            start: group.first().map_or(0, |first| first.old_range().start) + 1,
            lines: group.iter().flat_map(|step| diff.iter_changes(step)).map(line).collect(),
        };
        Self { hunks: diff.grouped_ops(CONTEXT_LINES).into_iter().map(hunk).collect() }
    }

    /// In the form of a unified diff, with no file names.
    pub fn unified(&self) -> String {
        let hunks = self.hunks.iter().flat_map(|hunk| {
            let lines = hunk.lines.iter().map(|(mark, line)| format!("{mark} {line}"));
            let heading = (hunk.start > 1).then(|| format!("@@ {} @@", hunk.start));
            heading.into_iter().chain(lines)
        });
        Vec::from_iter(hunks).join("\n")
    }
}

impl FromIterator<Diff> for Diff {
    fn from_iter<I: IntoIterator<Item = Diff>>(diffs: I) -> Self {
        Self { hunks: diffs.into_iter().flat_map(|diff| diff.hunks).collect() }
    }
}

impl Hunk {
    /// `None` if the hunk only adds lines to an empty text.
    pub fn old_text(&self) -> Option<String> {
        self.without('+')
    }

    pub fn new_text(&self) -> String {
        self.without('-').unwrap_or_default()
    }

    fn without(&self, mark: char) -> Option<String> {
        let kept = self.lines.iter().filter(|line| line.0 != mark).map(|line| line.1.as_str());
        Some(Vec::from_iter(kept)).filter(|lines| !lines.is_empty()).map(|lines| lines.join("\n"))
    }
}

#[test]
fn one_changed_line_of_many_comes_with_only_its_neighbours() {
    let old: String = (1..=60).map(|number| format!("{number}\n")).collect();
    let diff = Diff::between(&old, &old.replace("30\n", "thirty\n"));
    assert_eq!(diff.unified(), "@@ 27 @@\n  27\n  28\n  29\n- 30\n+ thirty\n  31\n  32\n  33");
    assert_eq!(diff.hunks[0].new_text(), "27\n28\n29\nthirty\n31\n32\n33");
    assert_eq!(Diff::between("", "a\n").hunks[0].old_text(), None);
    assert_eq!(Diff::between(&old, &old), Diff::default());
}
