//! The engine sets prompts and its own messages apart by tags, and escapes nothing inside them.

const TAGS: [&str; 6] = [
    "USER_REQUEST",
    "SYSTEM_MESSAGE",
    "EPHEMERAL_MESSAGE",
    "ADDITIONAL_METADATA",
    "USER_SETTINGS_CHANGE",
    "CONTEXT_SUMMARY",
];

pub(crate) const EXPLANATION: &str = "Where a block's content has a tag of your own system's, such \
    as USER_REQUEST or SYSTEM_MESSAGE, a backslash was added after its `<`.";

/// Adds a backslash to every such tag, also to one that has some, so that the change can be undone.
pub(crate) fn escape(text: &mut String) {
    let mut escaped = String::new();
    let mut copied = 0;
    for after_bracket in tags(text, &TAGS) {
        escaped.push_str(&text[copied..after_bracket]);
        escaped.push('\\');
        copied = after_bracket;
    }
    if copied > 0 {
        escaped.push_str(&text[copied..]);
        *text = escaped;
    }
}

/// Whether `text` has one of the engine's tags, or one whose name begins with `other`.
pub(crate) fn occurs_in(text: &str, other: &str) -> bool {
    tags(text, &TAGS).chain(tags(text, &[other])).next().is_some()
}

fn tags(text: &str, names: &[&str]) -> impl Iterator<Item = usize> {
    text.match_indices('<').map(|(at, _)| at + 1).filter(|&at| {
        let rest = text[at..].trim_start_matches(['\\', '/', ' ']).as_bytes();
        names.iter().map(|name| name.as_bytes()).any(|name| {
            rest.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name))
        })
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
