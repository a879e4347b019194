//! `fatctl options`: the option table, and what it makes of a command line.

use std::ffi::{OsStr, OsString};
use std::fmt::Write as _;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::PossibleValuesParser;

use crate::invocation::{Invocation, Language, Program, Stage};
use crate::options::{Arg, Args, GROUPS, Opt, Role, Side, help};
use crate::personality::read_invocation;
use crate::session::Session;

const LANGUAGES: [&str; 6] = ["hip", "cl", "clcpp", "c", "c++", "assembler"];

/// List fatcc's options, or explain how it reads a command line
#[derive(clap::Args)]
pub struct Command {
    /// List only this group, and those within it
    #[arg(long, value_parser = PossibleValuesParser::new(GROUPS.iter().map(|group| group.name)))]
    group: Option<String>,
    /// List only the options that an input in this language can take
    #[arg(long, value_parser = LANGUAGES)]
    language: Option<String>,
    /// Read the command line as the program of this name would, such as hipcc
    #[arg(long = "as", value_name = "NAME", default_value = "fatcc")]
    program: OsString,
    /// A command line to explain, after --
    #[arg(last = true, conflicts_with_all = ["group", "language"])]
    words: Vec<OsString>,
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let text = if self.words.is_empty() {
            self.listing()?
        } else {
            let program = Program::from_path(&self.program);
            explain(&read_invocation(&Session::new()?, program, self.words)?)
        };
        io::stdout().write_all(text.trim_start().as_bytes())?;
        Ok(ExitCode::SUCCESS)
    }

    fn listing(&self) -> Result<String> {
        let chosen = GROUPS.iter().find(|group| Some(group.name) == self.group.as_deref());
        let language = self.language.as_deref().and_then(Language::from_name);
        // The newest standard takes every option that an older one does.
        let newest: Args = crate::options::parse(&["-cl-std=CL3.0".into()])?;
        let facts = language.map(|language| language.facts(&newest));
        Ok(help::listing(|group, spec| {
            chosen.is_none_or(|chosen| group.is_within(chosen))
                && facts.as_ref().is_none_or(|facts| spec.applies(facts))
        }))
    }
}

fn explain(invocation: &Invocation) -> String {
    let mut text = String::new();
    for input in &invocation.inputs {
        let (path, language) = (input.path.display(), input.language);
        if language == Language::LinkerInput {
            let _ = writeln!(text, "\n{path} (for the linker)");
            continue;
        }
        let _ = writeln!(text, "\n{path} ({})", language.name());
        let taken = invocation.options_for(language);
        for arg in invocation.args.iter().filter(|arg| arg.id() != Opt::Input) {
            let fate = fate(invocation, language, arg, &taken);
            let _ = writeln!(text, "  {:<30} {fate}", arg.display());
        }
    }
    if let Some(reason) = invocation.passthrough_reason() {
        let _ = writeln!(text, "\nThe command is passed through to clang: {reason}.");
    }
    for warning in invocation.unused() {
        let _ = writeln!(text, "\nwarning: {}", warning.message);
    }
    text
}

/// What becomes of one option for an input of this language, which takes the options `taken`.
fn fate(invocation: &Invocation, language: Language, arg: &Arg, taken: &Args) -> String {
    if !language.takes(arg, &invocation.args) {
        let needs = arg.spec.condition.map(|condition| format!(": it needs `{condition}`"));
        return format!("not taken{}", needs.unwrap_or_default());
    }
    let mut words = invocation.argv(arg, Stage::Compile(language), taken);
    words.retain(|word| !word.as_encoded_bytes().ends_with(b"-no-unused-arguments"));
    match (arg.spec.role, arg.spec.side) {
        (Role::Driver, _) => "fatcc acts on it".into(),
        (Role::Passthrough, _) => "fatcc does not plan it".into(),
        (_, Side::Link) if words.is_empty() => "for the link".into(),
        _ if words.is_empty() => "has no effect in the end".into(),
        _ if arg.id() == Opt::Unknown => "not in the table; clang judges it".into(),
        _ if words == arg.typed => "to clang".into(),
        _ => format!("to clang as {}", words.join(OsStr::new(" ")).display()),
    }
}
