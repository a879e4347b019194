//! `fatctl compile-commands`.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

use super::terminal::printable;
use crate::exec::publish;
use crate::invocation::{Invocation, Program};
use crate::options::{self, Version};
use crate::personality::{Form, Named, Platform, llvm_dir, read_invocation, stand_in};
use crate::plan::argv_for_clang;
use crate::session::Session;
use crate::toolchain::{is_fatcc, search_dirs};

const DATABASE: &str = "compile_commands.json";

/// Spell out fatcc's entries of a compile_commands.json for clangd and clang-tidy
#[derive(clap::Args)]
pub struct Command {
    /// The database, or the build directory that holds it
    #[arg(value_name = "PATH", default_value = ".")]
    database: PathBuf,
    /// Write the result there, and leave the database as it is
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The LLVM release of the tools that will read it, if that is not clang's
    #[arg(long, value_name = "N")]
    release: Option<u32>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    directory: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<String>,
    file: PathBuf,
    #[serde(flatten)]
    rest: serde_json::Map<String, serde_json::Value>,
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let mut path = std::path::absolute(&self.database)?;
        if path.is_dir() {
            path.push(DATABASE);
        }
        let name = printable(&path);
        let text = fs::read(&path).with_context(|| {
            format!(
                "cannot read {name}, which CMake writes under -DCMAKE_EXPORT_COMPILE_COMMANDS=ON"
            )
        })?;
        let mut entries: Vec<Entry> = serde_json::from_slice(&text)
            .with_context(|| format!("{name} is not a compilation database"))?;
        // A project often links to the one in its build directory, and that link must stay.
        let output =
            self.output.as_ref().map_or_else(|| path.canonicalize(), std::path::absolute)?;

        let (mut session, mut rewritten, mut code) = (Session::new()?, 0, ExitCode::SUCCESS);
        for entry in &mut entries {
            let dir = path.with_file_name("").join(&entry.directory);
            match self.spelled_out(&mut session, entry, &dir) {
                Ok(None) => {}
                Ok(arguments) => {
                    (entry.arguments, entry.command) = (arguments, None);
                    rewritten += 1;
                }
                Err(error) => {
                    let file = printable(&entry.file);
                    anstream::eprintln!(
                        "fatctl: error: the entry of {file} is unchanged: {error:#}"
                    );
                    code = ExitCode::FAILURE;
                }
            }
        }
        if rewritten > 0 || self.output.is_some() {
            publish(&output, (serde_json::to_string_pretty(&entries)? + "\n").as_bytes())?;
        }
        anstream::println!(
            "{}: rewrote {rewritten} of {} entries",
            printable(&output),
            entries.len()
        );
        Ok(code)
    }

    /// The real clang's argv for an entry that runs fatcc in `dir`.
    fn spelled_out(
        &self,
        session: &mut Session,
        entry: &Entry,
        dir: &Path,
    ) -> Result<Option<Vec<String>>> {
        let split = || shlex::split(entry.command.as_ref()?);
        let argv = entry.arguments.clone().or_else(split);
        let argv = argv.context("it needs `arguments`, or a `command` with closed quotes")?;
        let path = std::env::join_paths(search_dirs(&session.environment))?;
        // A launcher such as ccache may come first.
        let mut programs = argv.iter().take_while(|word| !word.starts_with('-')).enumerate();
        let found = programs.find_map(|(at, word)| {
            Some((at, which::which_in(word, Some(&path), dir).ok().filter(|path| is_fatcc(path))?))
        });
        let Some((at, compiler)) = found else { return Ok(None) };

        // Response files and the paths in options start there.
        let entered = std::env::set_current_dir(dir);
        entered.with_context(|| format!("cannot enter {}", printable(dir)))?;
        let outer = (session.environment.clone(), session.settings.clang.clone());
        session.environment.cwd = dir.to_owned();
        let spelled = self.without_fatcc(session, compiler, &argv[at + 1..]);
        (session.environment, session.settings.clang) = outer;
        session.named_clang = None;
        spelled
    }

    /// `argv` follows `fatcc`, and may start with a compiler.
    fn without_fatcc(
        &self,
        session: &mut Session,
        fatcc: PathBuf,
        argv: &[String],
    ) -> Result<Option<Vec<String>>> {
        let words = argv.iter().map(OsString::from).collect();
        let invocation = match Form::of(fatcc, words, &session.environment)? {
            Form::Own { path, argv } => {
                let program = Program::from_path(path.as_ref());
                llvm_dir::adopt(&path, &mut session.environment);
                if program.is_hipcc() && Platform::find(session)? != Platform::AMD {
                    return Ok(None);
                }
                Some(read_invocation(session, program, argv)?)
            }
            Form::Named(named) => {
                let Named { program, install, argv, .. } = *named;
                stand_in::read(session, program, install, argv).ok()
            }
            Form::Other(_) => None,
        };
        match invocation {
            Some(invocation) => self.for_clang(session, invocation).map(Some),
            None => Ok(Some(argv.to_vec())),
        }
    }

    fn for_clang(&self, session: &Session, mut invocation: Invocation) -> Result<Vec<String>> {
        // The tools link nothing, and may be too old or too new for the device libraries.
        if invocation.compiles_hip() {
            let Invocation { program, args, environment, .. } = invocation;
            let first = options::parse(&["-nogpulib".into()])?.into_vec();
            let args = first.into_iter().chain(args.into_vec()).collect();
            // The arguments have the name's target already.
            invocation = Invocation::new(Program { triple: None, ..program }, args, environment)?;
        }
        let mut toolchain = session.toolchain(&invocation.args)?;
        if let Some(release) = self.release {
            toolchain.clang.version = Version(release, 0);
        }
        let argv = argv_for_clang(&invocation, &toolchain)?;
        let words = [toolchain.clang.path.into()].into_iter().chain(argv);
        let texts = words.map(|word: OsString| {
            word.into_string().map_err(|word| anyhow!("JSON cannot hold '{}'", word.display()))
        });
        texts.collect()
    }
}
