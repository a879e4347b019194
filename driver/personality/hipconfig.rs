//! hipconfig, which tells build scripts where HIP is.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::cuda::Cuda;
use super::translate::LISTED_VARIABLES;
use super::{Platform, llvm_dir, nvcc, rocm_shims};
use crate::invocation::{shell_line, word};
use crate::session::Session;
use crate::stdout::print;
use crate::toolchain::Rocm;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Query {
    Version,
    HipPath,
    RocmPath,
    Compiler,
    Platform,
    Runtime,
    Flags,
    ClangPath,
    LlvmPath,
    Full,
    Check,
    Newline,
    Help,
}

/// Each option's names, after any dashes, and its line of help.
const OPTIONS: &[(&[&str], Query, &str)] = &[
    (&["path", "p"], Query::HipPath, "Print the root of HIP"),
    (&["rocmpath", "R"], Query::RocmPath, "Print the root of ROCm"),
    (
        &["hipclangpath", "l"],
        Query::ClangPath,
        "Print a directory of LLVM's tools, where clang is fatcc",
    ),
    (&["llvmpath"], Query::LlvmPath, "Print the real clang's directory"),
    (&["cpp_config", "cxx_config", "C"], Query::Flags, "Print a C++ compiler's flags"),
    (&["compiler", "c"], Query::Compiler, "Print clang or nvcc"),
    (&["platform", "P"], Query::Platform, "Print amd or nvidia"),
    (&["runtime", "r"], Query::Runtime, "Print rocclr or cuda"),
    (&["version", "v"], Query::Version, "Print the version of HIP"),
    (&["full", "info", "f"], Query::Full, "Print all of these, which is the default"),
    (&["check"], Query::Check, "Check that each part of the toolchain is there"),
    (&["newline", "n"], Query::Newline, "End each value with a newline"),
    (&["help", "h"], Query::Help, "Print this list"),
];

/// The labels of `--full`, which scripts search for.
const LABELS: &[(&str, Query)] = &[
    ("HIP version", Query::Version),
    ("HIP_PATH", Query::HipPath),
    ("ROCM_PATH", Query::RocmPath),
    ("HIP_COMPILER", Query::Compiler),
    ("HIP_PLATFORM", Query::Platform),
    ("HIP_RUNTIME", Query::Runtime),
    ("CPP_CONFIG", Query::Flags),
    ("HIP_CLANG_PATH", Query::ClangPath),
];

pub fn run(session: &Session, argv: &[OsString]) -> Result<ExitCode> {
    let mut queries = argv.iter().map(|word| parse(word)).collect::<Result<Vec<_>>>()?.concat();
    let end = if queries.contains(&Query::Newline) { "\n" } else { "" };
    queries.retain(|query| *query != Query::Newline);
    if queries.is_empty() {
        queries.push(Query::Full);
    }
    let (platform, mut code) = (Platform::find(session)?, ExitCode::SUCCESS);
    for query in queries {
        let is_list = matches!(query, Query::Full | Query::Check | Query::Help);
        let text = answer(query, session, platform)?;
        print(word([&text, &if is_list { "" } else { end }]).as_bytes())?;
        if query == Query::Check && parts(session, platform).iter().any(|part| part.1.is_err()) {
            code = ExitCode::FAILURE;
        }
    }
    Ok(code)
}

fn answer(query: Query, session: &Session, platform: Platform) -> Result<OsString> {
    Ok(match query {
        Query::Version => find_hip(session)?.hip()?.build.clone().into(),
        Query::HipPath => find_hip(session)?.root.into(),
        Query::RocmPath => {
            // HIP may be installed on its own, beside a ROCm that has the rest.
            let (hip, rest) = (find_hip(session)?, session.environment.path("ROCM_PATH"));
            let libraries = hip.device_libraries().ok();
            let has_rest = |root: &PathBuf| libraries.is_some_and(|path| path.starts_with(root));
            rest.filter(has_rest).unwrap_or(hip.root).into()
        }
        Query::Compiler => platform.compiler.into(),
        Query::Platform => platform.name.into(),
        Query::Runtime => platform.runtime.into(),
        Query::ClangPath => clang_dir(session)?.into(),
        Query::LlvmPath => session.default_toolchain()?.clang.dir().into(),
        Query::Flags => {
            let hip = find_hip(session)?;
            let mut dirs = vec![hip.root.join("include")];
            if platform == Platform::NVIDIA {
                dirs.splice(0..0, rocm_shims::cuda_12_headers(session, &hip)?);
                dirs.push(Cuda::find(&session.environment)?.headers());
            }
            let mut flags = platform.macros.map(OsString::from).to_vec();
            flags.extend(dirs.iter().map(|dir| word([&"-I", dir])));
            // Makefiles append it to other flags without a space.
            word([&" ", &shell_line(&flags)])
        }
        Query::Full => full(session, platform),
        Query::Check => parts(session, platform).into_iter().map(row).collect(),
        Query::Help => help().into(),
        Query::Newline => OsString::new(),
    })
}

/// A recipe that takes its compiler from this directory must get fatcc, or hear that it does not.
fn clang_dir(session: &Session) -> Result<PathBuf> {
    let toolchain = session.default_toolchain()?;
    Ok(llvm_dir::provide(&toolchain, &session.environment).unwrap_or_else(|error| {
        let effect = "so the clang in the directory that is printed is not fatcc";
        anstream::eprintln!("hipconfig: warning: {error:#}, {effect}");
        toolchain.clang.dir().to_owned()
    }))
}

/// The HIP that hipcc would use, which may depend on the clang chosen, if there is one.
fn find_hip(session: &Session) -> Result<Rocm> {
    match session.default_toolchain() {
        Ok(toolchain) => toolchain.rocm.map_err(anyhow::Error::msg),
        Err(_) => nvcc::find_hip(session),
    }
}

fn full(session: &Session, platform: Platform) -> OsString {
    let labels = LABELS.iter().filter(|row| platform == Platform::AMD || row.1 != Query::ClangPath);
    let rows = labels.map(|&(label, query)| row((label, answer(query, session, platform))));
    let mut text: OsString = rows.collect();
    text.push("\n== Toolchain\n");
    text.extend(parts(session, platform).into_iter().map(row));
    text.push("\n== Environment Variables\n");
    let variables = session.environment.starting_with(LISTED_VARIABLES);
    text.extend(variables.iter().map(|(name, value)| word([name, &"=", value, &"\n"])));
    text
}

/// Each part that a build needs, and where it is.
fn parts(session: &Session, platform: Platform) -> Vec<(&'static str, Result<PathBuf>)> {
    let in_hip = |part: fn(&Rocm) -> Result<PathBuf>| part(&find_hip(session)?);
    let headers = ("headers", in_hip(|hip| hip.hip().map(|_| hip.root.join("include/hip"))));
    if platform == Platform::NVIDIA {
        return vec![headers, ("nvcc", Cuda::find(&session.environment).map(|cuda| cuda.nvcc))];
    }
    let clang = || session.default_toolchain().map(|toolchain| toolchain.clang);
    vec![
        headers,
        ("clang", clang().map(|clang| clang.path)),
        ("lld", clang().and_then(|clang| clang.lld(&session.environment))),
        ("bitcode", in_hip(|hip| hip.device_libraries().map(PathBuf::from))),
        ("runtime", in_hip(Rocm::runtime)),
    ]
}

/// One name after one or two dashes, or several letters after one.
fn parse(word: &OsStr) -> Result<Vec<Query>> {
    let by_name = |name: &str| OPTIONS.iter().find(|row| row.0.contains(&name)).map(|row| row.1);
    let text = word.to_string_lossy();
    let name = text.strip_prefix('-').filter(|name| !name.is_empty());
    let queries = name.and_then(|name| match by_name(name.strip_prefix('-').unwrap_or(name)) {
        Some(query) => Some(vec![query]),
        None => name.chars().map(|letter| by_name(&letter.to_string())).collect(),
    });
    queries.with_context(|| format!("there is no option '{text}'; --help lists them"))
}

fn row((label, value): (&str, Result<impl Into<OsString>>)) -> OsString {
    let value = value.map_or_else(|error| format!("FAIL: {error:#}").into(), Into::into);
    word([&format!("{label:12} : "), &value, &"\n"])
}

fn help() -> String {
    let line = |(names, _, help): &(&[&str], Query, &str)| {
        let dashed = |name: &&str| format!("{}{name}", if name.len() == 1 { "-" } else { "--" });
        format!("  {:32}{help}\n", names.iter().map(dashed).collect::<Vec<_>>().join(", "))
    };
    format!("Usage: hipconfig [OPTION]...\n\n{}", OPTIONS.iter().map(line).collect::<String>())
}
