//! Other people's text, where DSH draws Markdown.

/// `text` as one paragraph in which no character has a meaning.
pub(super) fn literal(text: &str) -> String {
    let escaped = text.chars().flat_map(|character| match character {
        '\n' | '\r' => [None, Some(' ')],
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '~' | '$' | '|' => {
            [Some('\\'), Some(character)]
        }
        _ => [None, Some(character)],
    });
    escaped.flatten().collect()
}

/// `text` as a block of code.
pub(super) fn block(text: &str) -> String {
    text.split(['\n', '\r']).map(|line| format!("\n    {line}")).collect()
}

#[test]
fn no_markup_survives() {
    assert_eq!(literal("[a](b)\n<i>*c*"), r"\[a\](b) \<i\>\*c\*");
    assert_eq!(block("a\r# b"), "\n    a\n    # b");
}
