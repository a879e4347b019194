//! Fuzzes the parsers of text. Where there is a writer too, what it writes must read back.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use crate::formats::depfile;
use crate::graph::{Quoting, command_line};
use crate::invocation::{Environment, Invocation, Language, Program};
use crate::options::{self, Arg, Condition, Version, response};
use crate::toolchain::{Transcript, chosen_gpus};

fn argv(bytes: &[u8]) -> Vec<OsString> {
    bytes.split(|&byte| byte == 0).map(|word| OsString::from_vec(word.into())).collect()
}

pub fn options(bytes: &[u8]) {
    let Ok(args) = options::parse(&argv(bytes)) else { return };
    args.iter().for_each(|arg| drop(Arg::render(arg)));
    let _ = chosen_gpus(&args);
    let program = Program::from_path("fatcc".as_ref());
    let Ok(invocation) = Invocation::new(program, args, Environment::default()) else { return };
    invocation.unused();
    invocation.compile_argv(Language::Hip);
    invocation.inputs.iter().for_each(|input| drop(invocation.depfile(input)));
}

pub fn response_file(bytes: &[u8]) {
    let argv = response::split(bytes);
    assert_eq!(response::split(&response::join(&argv)), argv);
    response::split_windows(bytes);
    options::split_config(bytes);
}

pub fn condition(bytes: &[u8]) {
    if let Ok(condition) = Condition::parse(&String::from_utf8_lossy(bytes)) {
        condition.holds(&|name| (name.len() % 2 == 1).then_some(Version(2, 0)));
    }
}

/// What `clang -###` prints.
pub fn transcript(bytes: &[u8]) {
    Transcript::parse(bytes).has_error();
    let argv = argv(bytes);
    assert_eq!(Transcript::parse(&command_line(&argv, Quoting::Always)).commands, [argv]);
}

pub fn depfile(bytes: &[u8]) {
    let files = depfile::parse(bytes);
    let text = depfile::rule(depfile::TARGET.as_bytes(), files.iter().map(AsRef::as_ref));
    // Make has no way to write a name that ends with a backslash.
    if !files.iter().any(|file| file.as_os_str().as_encoded_bytes().ends_with(b"\\")) {
        assert_eq!(depfile::parse(&text), files);
    }
}
