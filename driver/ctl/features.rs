//! `fatctl features`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};
use serde::Serialize;

use super::terminal::columns;
use crate::invocation::{Invocation, Language, Program};
use crate::opencl::{Features, Id, Kind, Reason};
use crate::options::Opt;
use crate::personality::read_invocation;
use crate::plan::opencl_passes;
use crate::session::Session;

/// Show which OpenCL features and extensions a command line turns on, and why
#[derive(clap::Args)]
pub struct Command {
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    /// fatcc's options, such as -cl-std=CL3.0, -cl-ext=-all, --target=spir64 or --offload-arch=gfx90a
    #[arg(value_name = "OPTION", allow_hyphen_values = true, trailing_var_arg = true)]
    options: Vec<OsString>,
}

#[derive(Serialize)]
struct Document {
    targets: Vec<Target>,
}

#[derive(Serialize)]
struct Target {
    standard: &'static str,
    /// `None` for clang's default.
    triple: Option<String>,
    processor: Option<String>,
    warnings: Vec<String>,
    features: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    name: &'static str,
    kind: Kind,
    on: bool,
    reason: &'static str,
    why: String,
}

impl Command {
    pub fn run(mut self) -> Result<ExitCode> {
        // After the first of fatcc's options, clap leaves `--json` among them.
        let json = self.json || self.options.iter().any(|word| word == "--json");
        self.options.retain(|word| word != "--json");
        let program = Program::from_path("fatcc".as_ref());
        let invocation = read_invocation(&Session::new()?, program, self.options)?;
        let passes = opencl_passes(&invocation, language(&invocation)?)?;
        let targets = passes.into_iter().map(|pass| Target {
            standard: pass.features.standard.name,
            warnings: pass.features.warnings.iter().map(ToString::to_string).collect(),
            features: Id::all().map(|id| Row::new(&pass.features, id)).collect(),
            triple: Some(pass.triple).filter(|triple| !triple.is_empty()),
            processor: pass.processor,
        });
        let document = Document { targets: targets.collect() };
        let mut out = io::stdout().lock();
        if json {
            writeln!(out, "{}", serde_json::to_string(&document)?)?;
        } else {
            document.print(&mut out)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// The language of the first OpenCL input, or of `-x`. A misspelt `-cl-` option is an error, since
/// the features would be shown without it.
fn language(invocation: &Invocation) -> Result<Language> {
    let mut unknown = invocation.args.all(Opt::Unknown).map(|arg| arg.display());
    if let Some(word) = unknown.find(|word| word.trim_start_matches('-').starts_with("cl-")) {
        bail!("unknown option '{word}'; write -cl-std=VERSION or -cl-ext=+NAME,-NAME");
    }
    let named = invocation.args.value(Opt::Language);
    let named = named.and_then(|name| Language::from_name(name.to_str()?));
    let mut languages = invocation.inputs.iter().map(|input| input.language).chain(named);
    match (languages.find(|language| language.is_opencl()), invocation.inputs.first()) {
        (Some(language), _) => Ok(language),
        (None, None) => Ok(Language::OpenCl),
        (None, Some(input)) => bail!(
            "'{}' is no OpenCL source; name a .cl or .clcpp file, or none",
            input.path.display()
        ),
    }
}

impl Document {
    fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut warned = Vec::new();
        for (index, target) in self.targets.iter().enumerate() {
            for warning in &target.warnings {
                if !warned.contains(&warning) {
                    anstream::eprintln!("fatctl: warning: {warning}");
                    warned.push(warning);
                }
            }
            let triple = target.triple.as_deref().unwrap_or("the host");
            let processor =
                target.processor.as_ref().map_or(String::new(), |id| format!(" ({id})"));
            let gap = if index > 0 { "\n" } else { "" };
            writeln!(out, "{gap}{} for {triple}{processor}", target.standard)?;
            let rows = target.features.iter().map(|row| {
                [row.name.into(), if row.on { "on" } else { "off" }.into(), row.why.clone()]
            });
            let heading = ["NAME", "STATE", "WHY"].map(String::from);
            for line in columns(&Vec::from_iter([heading].into_iter().chain(rows))) {
                writeln!(out, "  {line}")?;
            }
        }
        Ok(())
    }
}

impl Row {
    fn new(features: &Features, id: Id) -> Self {
        let state = features.state(id);
        let (sign, clang) = (if state.on { '+' } else { '-' }, id.clang.unwrap_or(0));
        let (reason, why) = match state.reason {
            Reason::TooNew => ("too-new", format!("needs OpenCL C {}", id.since)),
            Reason::Core => ("core", format!("core in {}", features.standard.name)),
            Reason::TargetDefault => ("target", "the target's default".into()),
            Reason::OnRequest => {
                ("on-request", format!("only by name, with clang {clang} or later"))
            }
            Reason::All => ("all", format!("-cl-ext={sign}all")),
            Reason::Named => ("named", format!("-cl-ext={sign}{id}")),
            Reason::Follows(other) => ("follows", format!("follows {other}")),
        };
        Self { name: id.name, kind: id.kind, on: state.on, reason, why }
    }
}
