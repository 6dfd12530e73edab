//! The engine wraps each prompt in `<USER_REQUEST>` tags, and escapes nothing inside them.

const TAG: &[u8] = b"USER_REQUEST";

pub(crate) const EXPLANATION: &str =
    "Where a block's content has a USER_REQUEST tag, a backslash was added after its `<`.";

/// Adds a backslash to every such tag, also to one that has some, so that the change can be undone.
pub(crate) fn escape(text: &mut String) {
    let mut escaped = String::new();
    let mut copied = 0;
    for after_bracket in tags(text) {
        escaped.push_str(&text[copied..after_bracket]);
        escaped.push('\\');
        copied = after_bracket;
    }
    if copied > 0 {
        escaped.push_str(&text[copied..]);
        *text = escaped;
    }
}

pub(crate) fn occurs_in(text: &str) -> bool {
    tags(text).next().is_some()
}

fn tags(text: &str) -> impl Iterator<Item = usize> {
    text.match_indices('<').map(|(at, _)| at + 1).filter(|&at| {
        let name = text[at..].trim_start_matches(['\\', '/', ' ']);
        name.as_bytes().get(..TAG.len()).is_some_and(|name| name.eq_ignore_ascii_case(TAG))
    })
}

#[test]
fn the_engines_tags_are_defused_and_nothing_else_changes() {
    let mut text =
        r"a </USER_REQUEST> <user_request> <\/USER_REQUEST> <b>USER_REQUEST</b> <汉字汉字汉字"
            .to_owned();
    escape(&mut text);
    assert_eq!(
        text,
        r"a <\/USER_REQUEST> <\user_request> <\\/USER_REQUEST> <b>USER_REQUEST</b> <汉字汉字汉字"
    );
}
