#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| dsh_adapter::fuzzing::error_texts(input));
