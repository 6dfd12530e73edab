//! `JSON.stringify` writes half of a split emoji as `\ud83d`, which serde_json refuses.

use std::borrow::Cow;

const ESCAPE_LEN: usize = r"\u0000".len();

/// Rewrites each escaped surrogate that has no partner as `\ufffd`.
pub(crate) fn replace_lone(json: &str) -> Cow<'_, str> {
    let mut repaired = Cow::Borrowed(json);
    let mut pair_end = 0;
    for start in memchr::memmem::find_iter(json.as_bytes(), br"\u") {
        if start < pair_end || is_escaped(json, start) {
            continue;
        }
        let end = start + ESCAPE_LEN;
        match (code_unit(json, start), code_unit(json, end)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => pair_end = end + ESCAPE_LEN,
            (Some(0xD800..=0xDFFF), _) => repaired.to_mut().replace_range(start..end, r"\ufffd"),
            _ => {}
        }
    }
    repaired
}

fn is_escaped(json: &str, at: usize) -> bool {
    json[..at].bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1
}

fn code_unit(json: &str, at: usize) -> Option<u16> {
    let digits = json.get(at..at + ESCAPE_LEN)?.strip_prefix(r"\u")?;
    u16::from_str_radix(digits, 16).ok()
}
