#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| fatcc::fuzzing::kernels::printed_module(bytes));
