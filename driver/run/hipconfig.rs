//! hipconfig, which tells build scripts where HIP is.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result};

use super::{Context, print};
use crate::invocation::{Platform, hipcc, shell_line, word};
use crate::options::Args;
use crate::toolchain::{Cuda, Rocm};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Query {
    Value(Value),
    Full,
    Check,
    Newline,
    Help,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Value {
    Version,
    HipPath,
    RocmPath,
    Compiler,
    Platform,
    Runtime,
    Flags,
    ClangPath,
}

/// Each option's names, after any dashes, and its line of help.
const OPTIONS: &[(&[&str], Query, &str)] = &[
    (&["path", "p"], Query::Value(Value::HipPath), "Print the root of HIP"),
    (&["rocmpath", "R"], Query::Value(Value::RocmPath), "Print the root of ROCm"),
    (&["hipclangpath", "l"], Query::Value(Value::ClangPath), "Print the real clang's folder"),
    (
        &["cpp_config", "cxx_config", "C"],
        Query::Value(Value::Flags),
        "Print a C++ compiler's flags",
    ),
    (&["compiler", "c"], Query::Value(Value::Compiler), "Print clang or nvcc"),
    (&["platform", "P"], Query::Value(Value::Platform), "Print amd or nvidia"),
    (&["runtime", "r"], Query::Value(Value::Runtime), "Print rocclr or cuda"),
    (&["version", "v"], Query::Value(Value::Version), "Print the version of HIP"),
    (&["full", "info", "f"], Query::Full, "Print all of these, which is the default"),
    (&["check"], Query::Check, "Check that each part of the toolchain is there"),
    (&["newline", "n"], Query::Newline, "End each value with a newline"),
    (&["help", "h"], Query::Help, "Print this list"),
];

/// The labels of `--full`, which scripts search for.
const LABELS: &[(&str, Value)] = &[
    ("HIP version", Value::Version),
    ("HIP_PATH", Value::HipPath),
    ("ROCM_PATH", Value::RocmPath),
    ("HIP_COMPILER", Value::Compiler),
    ("HIP_PLATFORM", Value::Platform),
    ("HIP_RUNTIME", Value::Runtime),
    ("CPP_CONFIG", Value::Flags),
    ("HIP_CLANG_PATH", Value::ClangPath),
];

impl Context {
    pub(super) fn run_hipconfig(&self, words: &[OsString]) -> Result<ExitCode> {
        let queries = words.iter().map(|word| parse(word)).collect::<Result<Vec<_>>>()?;
        let mut queries = queries.concat();
        let end = if queries.contains(&Query::Newline) { "\n" } else { "" };
        if queries.iter().all(|query| *query == Query::Newline) {
            queries.push(Query::Full);
        }
        let (platform, mut code) = (self.platform()?, ExitCode::SUCCESS);
        for query in queries {
            let text = match query {
                Query::Value(value) => word([&self.value(value, platform)?, &end]),
                Query::Full => self.full(platform),
                Query::Check => {
                    let parts = self.parts(platform);
                    if parts.iter().any(|(_, found)| found.is_err()) {
                        code = ExitCode::FAILURE;
                    }
                    parts.into_iter().map(|(label, found)| row(label, found)).collect()
                }
                Query::Help => help().into(),
                Query::Newline => continue,
            };
            print(text.as_bytes())?;
        }
        Ok(code)
    }

    fn value(&self, value: Value, platform: Platform) -> Result<OsString> {
        Ok(match value {
            Value::Version => self.hip()?.hip()?.build.clone().into(),
            Value::HipPath => self.hip()?.root.into(),
            Value::RocmPath => {
                // HIP may be installed on its own, beside a ROCm that has the rest.
                let hip = self.hip()?;
                let rest = self.environment.path("ROCM_PATH");
                let has_rest = |root: &PathBuf| {
                    hip.device_libraries().is_ok_and(|folder| folder.starts_with(root))
                };
                rest.filter(has_rest).unwrap_or_else(|| hip.root.clone()).into()
            }
            Value::Compiler => platform.compiler().into(),
            Value::Platform => platform.name().into(),
            Value::Runtime => platform.runtime().into(),
            Value::ClangPath => self.toolchain(&Args::default())?.clang.folder().into(),
            Value::Flags => {
                let hip = self.hip()?;
                let mut folders = vec![hip.root.join("include")];
                if platform == Platform::Nvidia {
                    folders.splice(0..0, self.header_fixes(&hip)?);
                    folders.push(Cuda::find(&self.environment)?.headers());
                }
                let macros = platform.macros().map(OsString::from).into_iter();
                let flags = macros.chain(folders.iter().map(|folder| word([&"-I", folder])));
                // Makefiles append it to other flags without a space.
                word([&" ", &shell_line(&flags.collect::<Vec<_>>())])
            }
        })
    }

    /// The HIP that hipcc would use, which may depend on the clang chosen, if there is one.
    fn hip(&self) -> Result<Rocm> {
        match self.toolchain(&Args::default()) {
            Ok(toolchain) => toolchain.rocm.map_err(anyhow::Error::msg),
            Err(_) => self.hip_for_nvidia(),
        }
    }

    fn full(&self, platform: Platform) -> OsString {
        let labels = LABELS.iter();
        let labels = labels.filter(|row| platform == Platform::Amd || row.1 != Value::ClangPath);
        let mut text: OsString =
            labels.map(|(label, value)| row(label, self.value(*value, platform))).collect();
        text.push("\n== Toolchain\n");
        text.extend(self.parts(platform).into_iter().map(|(label, found)| row(label, found)));
        text.push("\n== Environment Variables\n");
        let variables = self.environment.starting_with(hipcc::LISTED_VARIABLES);
        text.extend(variables.iter().map(|(name, value)| word([name, &"=", value, &"\n"])));
        text
    }

    /// Each part that a build needs, and where it is.
    fn parts(&self, platform: Platform) -> Vec<(&'static str, Result<PathBuf>)> {
        let in_hip = |part: fn(&Rocm) -> Result<PathBuf>| part(&self.hip()?);
        let headers = ("headers", in_hip(|hip| hip.hip().map(|_| hip.root.join("include/hip"))));
        if platform == Platform::Nvidia {
            return vec![headers, ("nvcc", Cuda::find(&self.environment).map(|cuda| cuda.nvcc))];
        }
        let clang = || self.toolchain(&Args::default()).map(|toolchain| toolchain.clang);
        vec![
            headers,
            ("clang", clang().map(|clang| clang.path)),
            ("lld", clang().and_then(|clang| clang.lld(&self.environment))),
            ("bitcode", in_hip(|hip| hip.device_libraries().map(PathBuf::from))),
            ("runtime", in_hip(Rocm::runtime)),
        ]
    }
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

fn row(label: &str, value: Result<impl Into<OsString>>) -> OsString {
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
