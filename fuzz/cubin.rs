#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| warpdial::fuzzing::cubin(input));
