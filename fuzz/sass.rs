#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| warpdial::fuzzing::sass(input));
