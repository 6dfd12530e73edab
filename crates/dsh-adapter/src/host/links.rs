//! Google's prompt has the agent link files as `file://…`. DSH draws that as dead text, and opens a
//! bare path.

use std::mem::take;

/// What stands between a link's label and its path.
const OPENINGS: [&str; 2] = ["](file:///", "](<file:///"];
/// How much of a path tells whether it begins with a drive, as `C:/` or `c%3A/`.
const DRIVE_CHARS: usize = 4;

/// Rewrites the links of Markdown that comes in pieces. Code stays as it is.
#[derive(Debug, Default)]
pub(super) struct Links {
    /// Text that may turn out to be one of [`OPENINGS`], with the start of its path.
    held: String,
    /// The backticks or tildes that were read last.
    run: Option<Marks>,
    /// Those that opened the code in which the text now is.
    code: Option<Marks>,
    line_has_words: bool,
}

#[derive(Clone, Copy, Debug)]
struct Marks {
    mark: char,
    count: usize,
    begins_line: bool,
}

impl Marks {
    fn is_fence(self) -> bool {
        self.begins_line && self.count >= 3
    }
}

impl Links {
    pub(super) fn whole(text: &str) -> String {
        let mut links = Self::default();
        links.push(text) + &links.finish()
    }

    /// The text that can be shown now.
    pub(super) fn push(&mut self, piece: &str) -> String {
        let mut ready = String::with_capacity(piece.len());
        for character in piece.chars() {
            self.follow_code(character);
            let may_open = character == ']' && self.code.is_none();
            if may_open {
                ready += &self.release();
            }
            if !may_open && self.held.is_empty() {
                ready.push(character);
                continue;
            }
            self.held.push(character);
            let is_undecided =
                OPENINGS.iter().any(|opening| match self.held.strip_prefix(opening) {
                    Some(path) => path.chars().count() < DRIVE_CHARS,
                    None => opening.starts_with(&self.held),
                });
            if !is_undecided {
                ready += &self.release();
            }
        }
        ready
    }

    /// The rest, at the end of a block of text.
    pub(super) fn finish(&mut self) -> String {
        take(self).release()
    }

    fn release(&mut self) -> String {
        let held = take(&mut self.held);
        let found = OPENINGS.iter().find_map(|it| Some((it, held.strip_prefix(it)?)));
        let Some((opening, path)) = found else { return held };
        let has_drive = matches!(
            path.to_ascii_lowercase().as_bytes(),
            [b'a'..=b'z', b':', ..] | [b'a'..=b'z', b'%', b'3', b'a', ..]
        );
        let root = if has_drive { "" } else { "/" };
        format!("{}{root}{path}", opening.trim_end_matches("file:///"))
    }

    fn follow_code(&mut self, character: char) {
        if let Some(run) = self.run.as_mut().filter(|run| run.mark == character) {
            return run.count += 1;
        }
        if let Some(run) = self.run.take().filter(|run| run.mark == '`' || run.is_fence()) {
            let closes = |open: &Marks| match open.is_fence() {
                true => run.is_fence() && run.mark == open.mark && run.count >= open.count,
                false => run.count == open.count,
            };
            self.code = self.code.map_or(Some(run), |open| Some(open).filter(|it| !closes(it)));
        }
        if matches!(character, '`' | '~') {
            self.run = Some(Marks { mark: character, count: 1, begins_line: !self.line_has_words });
        }
        if character == '\n' {
            // A stray backtick must not cost the links of the lines below it.
            self.code = self.code.filter(|open| open.is_fence());
        }
        self.line_has_words =
            character != '\n' && (self.line_has_words || !character.is_whitespace());
    }
}

/// For a place that draws no Markdown: `text` with each link to a file as its label, and those links.
pub(super) fn take_out(text: &str) -> (String, Vec<&str>) {
    let (mut plain, mut links, mut rest) = (String::new(), Vec::new(), text);
    while let Some(middle) = OPENINGS.iter().filter_map(|it| rest.find(it)).min()
        && let Some(start) = partner(rest[..=middle].char_indices().rev(), ']', '[')
        && let Some(length) = partner(rest[middle..].char_indices().skip(1), '(', ')')
    {
        plain.extend([&rest[..start], &rest[start + 1..middle]]);
        links.push(&rest[start..=middle + length]);
        rest = &rest[middle + length + 1..];
    }
    (plain + rest, links)
}

/// Where the bracket is closed with which `characters` begin. A name like `(auth)/[id].tsx` has its own.
fn partner(
    mut characters: impl Iterator<Item = (usize, char)>,
    opens: char,
    closes: char,
) -> Option<usize> {
    let mut depth = 0;
    characters.find_map(|(at, character)| {
        depth += i32::from(character == opens) - i32::from(character == closes);
        (depth == 0).then_some(at)
    })
}

#[test]
fn links_to_files_become_paths_however_the_text_is_cut() {
    for (text, expected) in [
        ("See [`a.rs`](file:///src/a%20b.rs#L3-L4).", "See [`a.rs`](/src/a%20b.rs#L3-L4)."),
        ("[a](file:///C:/a) [b](file:///d%3A/b)", "[a](C:/a) [b](d%3A/b)"),
        ("[[汉]](<file:///汉 字>)[a](file:///a)", "[[汉]](</汉 字>)[a](/a)"),
        ("`[a](file:///a)` ~ [a](file:///a)", "`[a](file:///a)` ~ [a](/a)"),
        ("```md\n`\n[a](file:///a)\n```\n[a](file:///a)", "```md\n`\n[a](file:///a)\n```\n[a](/a)"),
        ("A stray `\n[a](file:///a)", "A stray `\n[a](/a)"),
        ("[a](http://a) [b](file://host/b) c](fi", "[a](http://a) [b](file://host/b) c](fi"),
    ] {
        for (cut, _) in text.char_indices() {
            let mut links = Links::default();
            let shown = links.push(&text[..cut]) + &links.push(&text[cut..]) + &links.finish();
            assert_eq!(shown, expected, "cut at {cut}");
        }
    }
}

#[test]
fn a_link_is_taken_out_whole() {
    for (link, label) in [
        ("[a](file:///a)", "a"),
        ("[[id].tsx](file:///app/(auth)/[id].tsx)", "[id].tsx"),
        ("[a b](<file:///a b>)", "a b"),
    ] {
        let text = format!("Keep {link} or [b](http://b)?");
        assert_eq!(take_out(&text), (format!("Keep {label} or [b](http://b)?"), vec![link]));
    }
}
