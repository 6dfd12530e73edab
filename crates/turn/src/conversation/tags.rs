//! The engine sets prompts and its own messages apart by tags, and escapes nothing inside them.

use serde_json::Value;

const TAGS: [&str; 6] = [
    "USER_REQUEST",
    "SYSTEM_MESSAGE",
    "EPHEMERAL_MESSAGE",
    "ADDITIONAL_METADATA",
    "USER_SETTINGS_CHANGE",
    "CONTEXT_SUMMARY",
];

pub(super) const EXPLANATION: &str = "In content, a tag such as USER_REQUEST gets a backslash after \
    its `<`, which is taken out of tool arguments again.";

/// Adds a backslash to each such tag, also to one that has some, so that it can be undone.
pub(super) fn escape(text: &mut String) {
    let places: Vec<_> = tags(text, str::eq).collect();
    if !places.is_empty() {
        let bounds = || places.iter().copied();
        let pieces = [0].into_iter().chain(bounds()).zip(bounds().chain([text.len()]));
        *text = pieces.map(|(start, end)| &text[start..end]).collect::<Vec<_>>().join("\\");
    }
}

/// Undoes [`escape`] in every string, so that the model can edit a file that it has read.
pub(super) fn unescape(value: &mut Value) {
    match value {
        Value::String(text) => {
            let places: Vec<_> =
                tags(text, str::eq).filter(|at| text[*at..].starts_with('\\')).collect();
            places.into_iter().rev().for_each(|at| _ = text.remove(at));
        }
        Value::Array(items) => items.iter_mut().for_each(unescape),
        Value::Object(fields) => fields.values_mut().for_each(unescape),
        _ => {}
    }
}

/// Whether a model could take a part of `text` for one of the tags.
pub(super) fn is_imitated_in(text: &str) -> bool {
    tags(text, str::eq_ignore_ascii_case).next().is_some()
}

/// The place after the `<` of each whole tag.
fn tags(text: &str, is_same: fn(&str, &str) -> bool) -> impl Iterator<Item = usize> {
    text.match_indices('<').map(|(at, _)| at + 1).filter(move |&at| {
        let rest = text[at..].trim_start_matches('\\');
        let rest = rest.strip_prefix('/').unwrap_or(rest);
        TAGS.iter()
            .filter_map(|tag| Some((tag, rest.split_at_checked(tag.len())?)))
            .any(|(tag, (name, after))| is_same(name, tag) && after.starts_with('>'))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_tag_is_defused() {
        let code = "if n < user_requests_max: Vec<User_Request> <USER_REQUESTS> a < USER_REQUEST <汉字汉字汉字";
        let mut text = format!(r"{code} </USER_REQUEST> <\SYSTEM_MESSAGE>");
        escape(&mut text);
        assert_eq!(text, format!(r"{code} <\/USER_REQUEST> <\\SYSTEM_MESSAGE>"));
    }

    #[test]
    fn what_the_model_copies_into_a_call_is_what_it_was_given() {
        let pieces = ["<", "\\", "/", "USER_REQUEST", ">", "汉", "<USER_REQUEST>"];
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let given: String = (0..12).map(|_| rng.choice(pieces).unwrap()).collect();
            let mut read = given.clone();
            escape(&mut read);
            assert!(
                !read.contains("<USER_REQUEST>") && !read.contains("</USER_REQUEST>"),
                "{read}"
            );
            let mut call = serde_json::json!({"edits": [read]});
            unescape(&mut call);
            assert_eq!(call["edits"][0], given);
        }
    }
}
