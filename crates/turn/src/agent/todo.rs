//! The agent's list of what it has to do.

use serde::Serialize;

/// One item, as DSH's to-do panel takes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Todo {
    pub content: String,
    pub status: TodoStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TodoStatus {
    Pending,
    InProgress,
    Completed,
}

impl Todo {
    /// The items of a Markdown checklist. Google's prompt adds `[/]` for one that is in progress, and
    /// its example has each box in backticks.
    pub fn all_in(checklist: &str) -> Vec<Self> {
        checklist.lines().filter_map(Self::of_line).collect()
    }

    fn of_line(line: &str) -> Option<Self> {
        let line = line.trim_start().trim_start_matches(|it: char| it.is_ascii_digit());
        let item = line.strip_prefix(['-', '*', '+', '.', ')'])?.trim_start();
        let (mark, content) = match item.strip_prefix("`[") {
            Some(rest) => rest.split_once("]`")?,
            None => item.strip_prefix('[')?.split_once("] ")?,
        };
        let status = match mark {
            " " | "" => TodoStatus::Pending,
            "/" => TodoStatus::InProgress,
            "x" | "X" => TodoStatus::Completed,
            _ => return None,
        };
        let content = content.trim();
        (!content.is_empty()).then(|| Self { content: content.to_owned(), status })
    }
}

#[test]
fn a_checklist_is_read_in_each_way_that_it_is_written() {
    use TodoStatus::{Completed, InProgress, Pending};

    let list = "# Tasks\r\n- `[x]` Read `a[0]`\r\n  * [/] Write\n12. [ ] Test\n- [x](link) no\n- [ ] \n- plain";
    let read = Vec::from_iter(Todo::all_in(list).into_iter().map(|it| (it.content, it.status)));
    let expected = [("Read `a[0]`", Completed), ("Write", InProgress), ("Test", Pending)];
    assert_eq!(read, expected.map(|(content, status)| (content.to_owned(), status)));
}
