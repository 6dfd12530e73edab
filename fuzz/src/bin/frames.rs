#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| ndjson_frames::fuzzing::frames(input));
