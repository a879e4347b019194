#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| fatcc::fuzzing::fatbin::file_with_magic(b"KPAK", bytes));
