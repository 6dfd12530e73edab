#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| agy_programs::fuzzing::sign_in_links(input));
