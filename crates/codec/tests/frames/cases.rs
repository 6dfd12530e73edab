use bytes::BytesMut;
use ndjson_frames::FrameDecoder;
use serde_json::{Value, json};
use tokio_util::codec::Decoder;

use crate::{Line, decode};

#[track_caller]
fn check(limit: usize, input: impl AsRef<[u8]>, expected: &[Line]) {
    let input = input.as_ref();
    for at in 0..=input.len() {
        assert_eq!(decode(limit, [&input[..at], &input[at..]]), expected, "split at {at}");
    }
}

#[test]
fn untidy_input_reads_like_clean_input() {
    let expected = [Line::Json(json!({"a": 1})), Line::Json(json!([2]))];
    check(64, "{\"a\":1}\n[2]\n", &expected);
    check(64, "\u{feff}{\"a\":1}\r\n\r\n \t\n\n[2]", &expected);
    check(64, "", &[]);
}

#[test]
fn other_lines_are_text() {
    let expected = ["[INFO] up", "{\"cut\":", "\"\u{fffd}\""].map(|text| Line::Text(text.into()));
    check(64, b"[INFO] up\r\n{\"cut\":\n\"\xff\"\n", &expected);
}

#[test]
fn the_limit_leaves_out_the_line_ending() {
    let over = Line::Oversized { head: "1234".into() };
    let expected = [Line::Json(json!(1234)), over.clone(), Line::Json(json!(1)), over];
    check(4, "1234\r\n12345\n1\n123456", &expected);
}

#[test]
fn lone_surrogates_are_replaced() {
    for (line, text) in [
        (r#""a\ud83d""#, "a\u{fffd}"),
        (r#""\uDE00\u0041""#, "\u{fffd}A"),
        (r#""\ud83d\ud83d\ude00\ude00""#, "\u{fffd}😀\u{fffd}"),
        (r#""\\ud83d""#, r"\ud83d"),
        (r#""\\\ud83d中文""#, "\\\u{fffd}中文"),
    ] {
        check(64, line, &[Line::Json(json!(text))]);
    }
    check(64, r"C:\ud83d\u中文", &[Line::Text(r"C:\ud83d\u中文".into())]);
}

#[test]
fn an_oversized_line_is_reported_before_it_ends() {
    let mut decoder = FrameDecoder::<Value>::new(1000);
    let mut buffer = BytesMut::from(&[b'x'; 1001][..]);
    let head = "x".repeat(512);
    assert_eq!(
        decoder.decode(&mut buffer).unwrap().map(Line::from),
        Some(Line::Oversized { head })
    );
    assert!(buffer.is_empty());
}

/// Searching from the start on each read would look at two terabytes.
#[test]
fn a_long_line_in_tiny_reads_is_searched_once() {
    let line = "x".repeat(8 << 20);
    assert!(decode(8 << 20, line.as_bytes().chunks(16)) == [Line::Text(line)]);
}

#[test]
fn memory_is_given_back_after_a_huge_frame() {
    let mut decoder = FrameDecoder::<Value>::new(64 << 20);
    let mut buffer = BytesMut::from(format!("{}\n[1", "x".repeat(4 << 20)).as_str());
    assert!(decoder.decode(&mut buffer).unwrap().is_some());
    assert_eq!(decoder.decode(&mut buffer).unwrap(), None);
    assert!(!buffer.try_reclaim(1 << 20), "the large allocation is still there");

    buffer.extend_from_slice(b"]\n");
    assert_eq!(decoder.decode(&mut buffer).unwrap().map(Line::from), Some(Line::Json(json!([1]))));
}
