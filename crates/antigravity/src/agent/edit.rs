//! What the engine makes of a file when it carries out an edit.

use dsh_turn::agent::{Change, Replacement};

/// The file's text after `change`. `None` if the engine would refuse the change, or have to guess.
pub fn apply(change: &Change, before: &str) -> Option<String> {
    // A write keeps the line break that ended the file.
    let ended_alike = |text: String| match before.ends_with('\n') && !text.ends_with('\n') {
        true => text + "\n",
        false => text,
    };
    match change {
        Change::Write(text) => Some(ended_alike(text.clone())),
        Change::Append(text) if before.is_empty() || before.ends_with('\n') => {
            Some(ended_alike(format!("{before}{text}")))
        }
        Change::Append(text) => Some(format!("{before}\n{text}")),
        // From the end, so that no replacement moves the lines of the next.
        Change::Replace(all) => {
            all.iter().rev().try_fold(before.to_owned(), |text, it| replace(it, &text))
        }
    }
}

fn replace(replacement: &Replacement, text: &str) -> Option<String> {
    let line_ends = text.matches('\n').count();
    let is_crlf = line_ends > 0 && text.matches("\r\n").count() == line_ends;
    let as_in_file =
        |it: &str| if is_crlf { it.replace("\r\n", "\n").replace('\n', "\r\n") } else { it.into() };
    let (old, new) = (as_in_file(&replacement.old), as_in_file(&replacement.new));
    let end_of_line = |number| text.split_inclusive('\n').take(number).map(str::len).sum::<usize>();
    let named = replacement.lines.as_ref();
    let named = named.map(|it| end_of_line(it.start().saturating_sub(1))..end_of_line(*it.end()));
    // The whole file is searched if the named lines have no match.
    let has_match =
        |range: &std::ops::Range<_>| text.get(range.clone()).is_some_and(|it| it.contains(&old));
    let range = named.filter(has_match).unwrap_or(0..text.len());
    let (head, middle, tail) = (&text[..range.start], &text[range.clone()], &text[range.end..]);
    let matches = middle.matches(&old).count();
    (matches == 1 || matches > 1 && replacement.replaces_all)
        .then(|| format!("{head}{}{tail}", middle.replace(&old, &new)))
}
