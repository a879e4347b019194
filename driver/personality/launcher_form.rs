//! `fatcc COMPILER ARGS...`: which compiler a command names, and whether fatcc can stand for it.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use bstr::ByteSlice;

use super::first_word;
use super::unchanged::{Unchanged, running_scripts};
use crate::invocation::{Environment, Personality, Program, plain_name};
use crate::toolchain::named::{clang_behind, rocm_of_hipcc};
use crate::toolchain::{Clang, is_fatcc, is_script};

include!(concat!(env!("OUT_DIR"), "/launcher.rs"));

/// A command line, once any launchers are taken off it.
pub enum Form {
    /// For fatcc under the name that `path` has.
    Own { path: PathBuf, argv: Vec<OsString> },
    /// For a compiler that fatcc can stand for.
    Named(Box<Named>),
    /// For any other program.
    Other(Unchanged),
}

pub struct Named {
    pub program: Program,
    pub install: Install,
    /// The words after the compiler's name.
    pub argv: Vec<OsString>,
    /// For a command that turns out to be the compiler's own business.
    pub unchanged: Unchanged,
}

pub enum Install {
    Clang(Clang),
    /// `defaults` are those of its options that the present hipcc lacks.
    Hipcc {
        root: PathBuf,
        defaults: Vec<OsString>,
    },
}

impl Form {
    /// `path` is the name under which fatcc runs.
    pub fn of(
        mut path: PathBuf,
        mut argv: Vec<OsString>,
        environment: &Environment,
    ) -> Result<Self> {
        // Each turn takes a word, so fatcc never has to run itself.
        while Program::from_path(path.as_ref()).is_launcher() {
            let Some(unchanged) = first_program(&argv, environment)? else { break };
            let Some((compiler, rest)) = behind_caches(&unchanged.path, &argv[1..], environment)
            else {
                return Ok(Self::Other(unchanged));
            };
            argv = rest.to_vec();
            if !is_fatcc(&compiler) {
                let Some((program, install)) = identify(&compiler, environment) else {
                    return Ok(Self::Other(unchanged));
                };
                return Ok(Self::Named(Box::new(Named { program, install, argv, unchanged })));
            }
            path = compiler;
        }
        Ok(Self::Own { path, argv })
    }
}

/// The command as it stands, if its first word names a program.
fn first_program(argv: &[OsString], environment: &Environment) -> Result<Option<Unchanged>> {
    let found = first_word::programs(argv, environment, is_compilers_name)?;
    let Some(first) = found.first() else { return Ok(None) };
    let running = running_scripts(environment);
    let is_new = |path: &&PathBuf| {
        running.is_empty() || !path.canonicalize().is_ok_and(|real| running.contains(&real))
    };
    let path = found.iter().find(is_new);
    ensure!(
        path.is_some(),
        "'{}' is a script that runs fatcc on itself; name the real compiler in it",
        first.display()
    );
    // A compiler may look for itself on PATH, where it would find the script.
    let name = |path: &PathBuf| if path == first { argv[0].clone() } else { path.into() };
    Ok(path.map(|path| Unchanged {
        name: name(path),
        path: path.clone(),
        argv: argv[1..].to_vec(),
    }))
}

/// The program that would run in the end, and its arguments. `None` if only the cache can tell.
fn behind_caches<'a>(
    program: &Path,
    argv: &'a [OsString],
    environment: &Environment,
) -> Option<(PathBuf, &'a [OsString])> {
    if !is_cache(program) {
        return Some((program.to_owned(), argv));
    }
    if CACHE_VARIABLES.iter().any(|name| environment.get(name).is_some()) {
        return None;
    }
    let name = program.file_name()?;
    if CACHES.iter().any(|cache| name == *cache) {
        let found = first_word::programs(argv, environment, is_compilers_name).ok()?;
        return behind_caches(found.first()?, &argv[1..], environment);
    }
    let mut namesakes = first_word::on_path(name, environment).into_iter();
    Some((namesakes.find(|path| !is_cache(path))?, argv))
}

fn is_cache(program: &Path) -> bool {
    program.canonicalize().is_ok_and(|real| CACHES.iter().any(|cache| real.ends_with(cache)))
}

/// What the compiler's name asks for, and its install, if fatcc knows both.
fn identify(compiler: &Path, environment: &Environment) -> Option<(Program, Install)> {
    let (name, compiler) = (compiler.file_name()?, environment.cwd.join(compiler));
    let mut program = Program::from_path(name);
    let (prefix, personality) = split_name(name)?;
    // Clang takes any target from its name, and fatcc plans only for Linux.
    program.triple = match prefix {
        "" => None,
        _ => Some(prefix.strip_suffix('-').filter(|triple| triple.contains("-linux"))?.into()),
    };
    program.personality = personality;
    program.finds_rocm_itself = !program.is_hipcc();
    let install = match personality {
        Personality::Hipcc if prefix.is_empty() => {
            Install::Hipcc { root: rocm_of_hipcc(&compiler)?, defaults: perl_defaults(&compiler) }
        }
        Personality::Hipcc => return None,
        _ => Install::Clang(clang_behind(&compiler)?),
    };
    Some((program, install))
}

/// What comes before a known compiler's name, and that compiler's kind.
fn split_name(name: &OsStr) -> Option<(&str, Personality)> {
    let name = plain_name(name.to_str()?);
    let (prefix, last) = name.split_at(name.rfind('-').map_or(0, |dash| dash + 1));
    let personality = match last {
        "hipcc" => Personality::Hipcc,
        _ if C_NAMES.contains(&last) => Personality::C,
        _ if CXX_NAMES.contains(&last) => Personality::Cxx,
        _ => return None,
    };
    Some((prefix, personality))
}

fn is_compilers_name(name: &OsStr) -> bool {
    !name.as_bytes().contains(&b'/') && split_name(name).is_some()
}

/// A script called hipcc is the Perl one, or runs it from `hipcc.pl`.
fn perl_defaults(hipcc: &Path) -> Vec<OsString> {
    let Some(real) = hipcc.canonicalize().ok().filter(|real| is_script(real)) else {
        return Vec::new();
    };
    let text = fs::read(real.with_file_name("hipcc.pl")).or_else(|_| fs::read(real));
    let text = text.unwrap_or_default();
    let found = PERL_HIPCC_DEFAULTS.iter().filter(|(mark, _)| text.contains_str(mark));
    found.map(|(_, flag)| flag.into()).collect()
}
