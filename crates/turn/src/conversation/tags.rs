//! The engine sets prompts and its own messages apart by tags, and escapes nothing inside them.

use serde_json::Value;

/// The names of the tags that an engine uses.
#[derive(Clone, Copy, Debug)]
pub struct Tags {
    /// The tag that it puts round each prompt.
    pub prompt: &'static str,
    pub others: &'static [&'static str],
}

impl Tags {
    /// Tells the model about [`escape`](Self::escape).
    pub(super) fn explanation(self) -> String {
        format!(
            "In content, a tag such as {} gets a backslash after its `<`, which is taken out of \
             tool arguments again.",
            self.prompt
        )
    }

    /// Adds a backslash to each tag, also to one that has some, so that it can be undone.
    pub(super) fn escape(self, text: &mut String) {
        let places: Vec<_> = self.find(text, str::eq).collect();
        if !places.is_empty() {
            let bounds = || places.iter().copied();
            let pieces = [0].into_iter().chain(bounds()).zip(bounds().chain([text.len()]));
            *text = pieces.map(|(start, end)| &text[start..end]).collect::<Vec<_>>().join("\\");
        }
    }

    /// Undoes the escapes in every string, so that the model can edit a file that it has read.
    pub(super) fn unescape(self, value: &mut Value) {
        match value {
            Value::String(text) => {
                let places: Vec<_> =
                    self.find(text, str::eq).filter(|at| text[*at..].starts_with('\\')).collect();
                places.into_iter().rev().for_each(|at| _ = text.remove(at));
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.unescape(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.unescape(field)),
            _ => {}
        }
    }

    /// Whether a model could take a part of `text` for one of the tags.
    pub(super) fn are_imitated_in(self, text: &str) -> bool {
        self.find(text, str::eq_ignore_ascii_case).next().is_some()
    }

    /// The place after the `<` of each whole tag.
    fn find(self, text: &str, is_same: fn(&str, &str) -> bool) -> impl Iterator<Item = usize> {
        text.match_indices('<').map(|(at, _)| at + 1).filter(move |&at| {
            let rest = text[at..].trim_start_matches('\\');
            let rest = rest.strip_prefix('/').unwrap_or(rest);
            let tags = [self.prompt].into_iter().chain(self.others.iter().copied());
            tags.filter_map(|tag| Some((tag, rest.split_at_checked(tag.len())?)))
                .any(|(tag, (name, after))| is_same(name, tag) && after.starts_with('>'))
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::conversation::tests::TAGS;

    #[test]
    fn only_a_whole_tag_is_escaped() {
        let code = "if n < user_requests_max: Vec<User_Request> <USER_REQUESTS> a < USER_REQUEST <汉字汉字汉字";
        let mut text = format!(r"{code} </USER_REQUEST> <\SYSTEM_MESSAGE>");
        TAGS.escape(&mut text);
        assert_eq!(text, format!(r"{code} <\/USER_REQUEST> <\\SYSTEM_MESSAGE>"));
    }

    #[test]
    fn what_the_model_copies_into_a_call_is_what_it_was_given() {
        let pieces = ["<", "\\", "/", "USER_REQUEST", ">", "汉", "<USER_REQUEST>"];
        for seed in 0..500 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let given: String = (0..12).map(|_| rng.choice(pieces).unwrap()).collect();
            let mut read = given.clone();
            TAGS.escape(&mut read);
            assert!(
                !read.contains("<USER_REQUEST>") && !read.contains("</USER_REQUEST>"),
                "{read}"
            );
            let mut call = serde_json::json!({"edits": [read]});
            TAGS.unescape(&mut call);
            assert_eq!(call["edits"][0], given);
        }
    }
}
