use fastrand::Rng;
use serde_json::json;

use crate::{Line, decode};

const SEEDS: u64 = 2000;

fn random_reads<'a>(rng: &mut Rng, mut input: &'a [u8]) -> Vec<&'a [u8]> {
    let mut reads = Vec::new();
    while !input.is_empty() {
        reads.extend(input.split_off(..rng.usize(0..=input.len().min(12))));
    }
    reads
}

#[test]
fn every_line_comes_back_in_order() {
    const LIMIT: usize = 200;
    let alphabet = ['a', '中', '😀', '\0', '\u{2028}', '\u{feff}', '\r', '\n', '"', '\\', 'u'];
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let (mut input, mut expected) = (String::new(), Vec::new());
        for index in 0..rng.usize(0..8) {
            let text: String = (0..rng.usize(0..20)).filter_map(|_| rng.choice(alphabet)).collect();
            let (line, frame) = match rng.u8(0..4) {
                0 => (format!("log {index}"), Line::Text(format!("log {index}"))),
                1 => (
                    "x".repeat(rng.usize(1..99) + LIMIT),
                    Line::Oversized { head: "x".repeat(LIMIT) },
                ),
                _ => (json!([text]).to_string(), Line::Json(json!([text]))),
            };
            input += &line;
            input += rng.choice(["\n", "\r\n", "\n\n", "\r\n \r\n"]).unwrap();
            expected.push(frame);
        }
        let input = if rng.bool() { input.trim_end() } else { &input };
        assert_eq!(
            decode(LIMIT, random_reads(&mut rng, input.as_bytes())),
            expected,
            "seed {seed}"
        );
    }
}

#[test]
fn noise_decodes_alike_however_it_is_split() {
    let pieces: [&[u8]; 12] = [
        b"\n",
        b"\r",
        b"\xef\xbb\xbf",
        b"\xef",
        b"\"",
        b"\\",
        b"\\u",
        b"d83d",
        b"\\ude00",
        b"{}",
        b"1",
        b" ",
    ];
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let input: Vec<u8> = (0..60).flat_map(|_| rng.choice(pieces).unwrap()).copied().collect();
        let limit = rng.usize(0..40);
        let whole = decode(limit, [&input[..]]);
        assert_eq!(decode(limit, random_reads(&mut rng, &input)), whole, "seed {seed}");
    }
}

#[test]
fn escaped_utf16_reads_as_its_lossy_conversion() {
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let units: Vec<u16> = (0..6)
            .filter_map(|_| rng.choice([0x5c, 0xd7ff, 0xd800, 0xdbff, 0xdc00, 0xdfff, 0xe000]))
            .collect();
        let escapes: String = units.iter().map(|unit| format!("\\u{unit:04x}")).collect();
        let expected = Line::Json(json!(String::from_utf16_lossy(&units)));
        assert_eq!(decode(64, [format!("\"{escapes}\"").as_bytes()]), [expected], "seed {seed}");
    }
}
