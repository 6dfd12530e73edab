//! What must hold for any input. `cargo xtask fuzz` searches for one that breaks it.

use dsh_turn::conversation::{Ending, Update};
use dsh_turn::scrub::scrub;
use serde_json::json;
use url::Url;

use crate::stderr::Stderr;
use crate::turn::TurnReader;
use crate::{error_text, sign_in_link};

/// The model's text is never changed or lost, an error shows no dump, and the log no secret.
///
/// The input is a turn's chunks, and also the server's stderr, with `|` between them.
pub fn error_texts(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let (mut reader, mut log) = (TurnReader::default(), Stderr::default());
    let mut updates = Vec::new();
    for chunk in input.split('|') {
        let update = json!({"sessionUpdate": "agent_message_chunk", "content": {"text": chunk}});
        updates.extend(reader.read(&update, false));
        log.read(chunk);

        let message = error_text::classify(chunk, None, false).failure.message();
        assert!(!message.contains(", Details: ["), "{chunk:?} became {message:?}");
        let quote = format!("It says: {chunk}");
        assert!(!error_text::is_servers(&quote) && !error_text::is_bare(&quote), "{quote:?}");
    }
    let labels = ["Bearer ", "api_key=", "token: ", "ya29.", "https://h/?code="];
    let label = labels[input.len() % labels.len()];
    let scrubbed = scrub(&format!("{input} {label}\u{2}"));
    assert!(input.contains('\u{2}') || !scrubbed.contains('\u{2}'), "{scrubbed:?} has a secret");

    reader.read(&json!({"sessionUpdate": "usage_update", "used": 9}), false);
    let (last, ending) = reader.end("end_turn", false, None, false);
    assert_eq!(ending, Ending::Answered);
    let texts = updates.into_iter().chain(last).filter_map(|update| match update {
        Update::Text(text) => Some(text),
        _ => None,
    });
    assert_eq!(texts.collect::<String>(), input.replace('|', ""));
}

/// Only a link to Google over HTTPS is opened, and only its own redirect is replayed, on loopback.
///
/// The input is a line of the server's output, then `|` and what the user pasted.
pub fn sign_in_links(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let (line, pasted) = input.split_once('|').unwrap_or((&input, ""));
    let Some(link) = sign_in_link::link_in(line) else { return };
    // Read without the URL parser, as the program that opens it might.
    assert!(link.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'"'), "{link:?}");
    let host = host_after("https://", &link);
    assert!(host.ends_with(".google.com") || host.ends_with(".google"), "{link:?}");

    let Ok(target) = sign_in_link::redirect_to_replay(&link, pasted) else { return };
    let host = host_after("http://", target.as_str());
    assert!(["127.0.0.1", "localhost"].contains(&host), "{target}");
    let state = |url: &Url| {
        url.query_pairs().find(|(name, _)| name == "state").map(|(_, value)| value.into_owned())
    };
    assert_eq!(state(&target), state(&Url::parse(&link).unwrap()));
}

fn host_after<'a>(scheme: &str, url: &'a str) -> &'a str {
    let authority = url.strip_prefix(scheme).unwrap().split(['/', '\\', '?', '#']).next().unwrap();
    authority.rsplit('@').next().unwrap().split(':').next().unwrap()
}

#[test]
fn the_fuzzers_first_inputs_pass() {
    let corpus = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fuzz/corpus");
    for (name, check) in
        [("error_texts", error_texts as fn(&[u8])), ("sign_in_links", sign_in_links)]
    {
        for file in fs_err::read_dir(format!("{corpus}/{name}")).unwrap() {
            check(&fs_err::read(file.unwrap().path()).unwrap());
        }
    }
}
