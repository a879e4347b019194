//! Reads a command as the compiler that the launcher form names would, and decides who builds it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::hipcc::LAUNCHER;
use super::launcher_form::Install;
use super::translate::read_with_defaults;
use crate::invocation::{Invocation, Language, Phase, Program};
use crate::options::Opt;
use crate::session::Session;
use crate::toolchain::named::prefer_rocm;

/// What these print is about the compiler, and build tools read it.
const QUERIES: &[Opt] = &[
    Opt::DryRun,
    Opt::Help,
    Opt::PrintCompileFlags,
    Opt::PrintLinkFlags,
    Opt::ShortVersion,
    Opt::Verbose,
    Opt::Version,
];

/// Gives the session the compiler's own toolchain, and reads the command. An error says why the
/// compiler itself must have the command.
pub fn read(
    session: &mut Session,
    program: Program,
    install: Install,
    argv: Vec<OsString>,
) -> Result<Invocation, String> {
    if argv.iter().any(is_piped_response_file) {
        return Err("a response file can be read only once".into());
    }
    session.settings.clang = None;
    let mut defaults = Vec::new();
    match install {
        Install::Clang(clang) => session.named_clang = Some(clang),
        Install::Hipcc { root, defaults: its_own } => {
            let environment = &mut session.environment;
            if environment.get("HIP_PLATFORM").is_some_and(|name| name != "amd" && name != "hcc") {
                return Err("HIP_PLATFORM is not amd".into());
            }
            prefer_rocm(&root, environment);
            environment.variables.remove(OsStr::new(LAUNCHER));
            defaults = its_own;
        }
    }
    let invocation = read_with_defaults(session, program, &defaults, argv);
    let invocation = invocation.map_err(|error| format!("{error:#}"))?;
    match why_unchanged(&invocation) {
        Some(why) => Err(why),
        None => Ok(invocation),
    }
}

fn is_piped_response_file(word: &OsString) -> bool {
    let Some(name) = word.as_bytes().strip_prefix(b"@") else { return false };
    Path::new(OsStr::from_bytes(name)).metadata().is_ok_and(|meta| !meta.is_file())
}

/// fatcc keeps only the compiles, as ccache does. Its answer to a query and its additions to a link
/// would differ from the compiler's.
fn why_unchanged(invocation: &Invocation) -> Option<String> {
    let Invocation { args, inputs, languages, phase, .. } = invocation;
    let is_kept =
        |language: &Language| matches!(language, Language::Hip | Language::C | Language::Cxx);
    let why = if inputs.is_empty() || QUERIES.iter().any(|&query| args.has(query)) {
        "it is a query, or has no input"
    } else if args.value(Opt::DriverMode).is_some_and(|mode| mode != "g++") {
        "it sets the driver's mode"
    } else if *phase == Phase::Link {
        "it links"
    } else if *phase < Phase::Assembly {
        "it generates no code"
    } else if inputs.iter().any(|input| input.is_header) || !languages.iter().all(is_kept) {
        "it has an input that is no HIP, C or C++ source"
    } else {
        return invocation.passthrough_reason();
    };
    Some(why.into())
}
