//! Lowers the compile of one source to the steps that clang would run.
//!
//! The probe names a dummy source where it can, so that one probe output serves many files.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;

use super::linker_wrapper::{self, PACKAGERS, WRAPPER, runs};
use super::{Capability, Clang, DUMMY_SOURCE, Probed, SCRATCH, Toolchain, Transcript, gpus};
use crate::invocation::{Invocation, Language, quietly, word};
use crate::options::{Opt, response};
use crate::tools::{Cc1, Command, CommandLine, Tool, Word};

const BUNDLER: &str = "clang-offload-bundler";

/// Every dummy name holds this, so none can stay in a command unnoticed.
const DUMMY: &str = "fatcc-dummy";
const DUMMY_OUTPUT: &str = "fatcc-dummy.out";
const DUMMY_UNIT_ID: &str = "-cuid=fatcc-dummy";

pub struct Request<'a> {
    /// All options, the phase included, but no names.
    pub argv: Vec<OsString>,
    pub language: Language,
    pub source: &'a Path,
    /// `None` leaves the names of the outputs to clang.
    pub output: Option<&'a Path>,
    pub unit_id: Option<OsString>,
}

pub enum Lowered {
    Steps(Lowering),
    /// Clang refuses the options, in these words.
    Rejected(Vec<u8>),
    /// Clang would run the program of this name, in a way that fatcc does not know.
    UnknownProgram(String),
}

pub struct Lowering {
    pub banner: Vec<u8>,
    pub warnings: Vec<u8>,
    pub steps: Vec<Step>,
}

pub enum Step {
    /// Its paths are still text, and the temporary ones start with [`SCRATCH`].
    Run(Command),
    Bundle(BundleStep),
}

/// What clang would ask of `clang-offload-bundler`.
#[derive(Default)]
pub struct BundleStep {
    /// The bundler's name for the type of the files, such as `o` or `ll`.
    pub file_type: String,
    pub alignment: Option<u64>,
    pub compress: bool,
    /// As they stand in the file.
    pub ids: Vec<String>,
    pub inputs: Vec<OsString>,
    pub output: OsString,
}

impl Request<'_> {
    pub fn lower(&self, toolchain: &Toolchain, invocation: &Invocation) -> Result<Lowered> {
        let probed = match self.probe_with_dummies(toolchain, invocation)? {
            Some(transcript) => Probed::Accepted(transcript),
            None => {
                let argv = self.with_names(self.source, self.output, self.unit_id.as_deref());
                toolchain.ask(invocation, argv)?
            }
        };
        match probed {
            Probed::Accepted(mut transcript) => {
                linker_wrapper::expand(&mut transcript.commands, toolchain, invocation)?;
                steps(transcript, self.source, &toolchain.clang, invocation)
            }
            Probed::Rejected(text) => Ok(Lowered::Rejected(with_gpu_advice(invocation, text))),
        }
    }

    /// Probes with dummy names, and then puts the real ones in their places.
    /// `None` if clang's commands depend on the names in a way that fatcc does not know.
    fn probe_with_dummies(
        &self,
        toolchain: &Toolchain,
        invocation: &Invocation,
    ) -> Result<Option<Transcript>> {
        if self.output.is_none() || invocation.derives_names() {
            return Ok(None);
        }
        let unit_id = self.unit_id.as_ref().map(|_| DUMMY.as_ref());
        let argv = self.with_names(DUMMY_SOURCE.as_ref(), Some(DUMMY_OUTPUT.as_ref()), unit_id);
        let transcript = toolchain.ask(invocation, argv)?.accepted();
        Ok(transcript.and_then(|transcript| self.replace_dummies(transcript)))
    }

    fn replace_dummies(&self, mut transcript: Transcript) -> Option<Transcript> {
        for command in &mut transcript.commands {
            for index in 1..command.len() {
                if !command[index].as_bytes().contains_str(DUMMY) {
                    continue;
                }
                command[index] = match (command[index - 1].to_str(), command[index].to_str()?) {
                    (_, DUMMY_SOURCE) => self.source.into(),
                    (Some("-main-file-name"), DUMMY) => {
                        self.source.file_name().unwrap_or_default().into()
                    }
                    (Some("-o"), DUMMY_OUTPUT) => self.output?.into(),
                    (_, DUMMY_UNIT_ID) => word([&"-cuid=", self.unit_id.as_ref()?]),
                    (_, text) if text.strip_prefix("-output=") == Some(DUMMY_OUTPUT) => {
                        word([&"-output=", &self.output?])
                    }
                    (_, text) if text.contains(SCRATCH) && !text.ends_with(DUMMY) => continue,
                    _ => return None,
                };
            }
        }
        (!transcript.messages.contains_str(DUMMY)).then_some(transcript)
    }

    fn with_names(
        &self,
        source: &Path,
        output: Option<&Path>,
        id: Option<&OsStr>,
    ) -> Vec<OsString> {
        let mut argv = self.argv.clone();
        // Clang 19's new driver has no use for one.
        argv.extend(quietly(Vec::from_iter(id.map(|id| word([&"-cuid=", &id])))));
        argv.extend(output.into_iter().flat_map(|output| ["-o".into(), output.into()]));
        argv.extend(["-x".into(), self.language.name().into(), source.into()]);
        argv
    }
}

fn steps(
    transcript: Transcript,
    source: &Path,
    clang: &Clang,
    invocation: &Invocation,
) -> Result<Lowered> {
    let Transcript { banner, messages: warnings, commands } = transcript;
    let mut steps = Vec::new();
    for mut args in commands {
        let tool = tool_of(&args, invocation);
        let mut program = PathBuf::from(args.remove(0));
        let name = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let is_lld = tool == Some(Tool::Lld);
        let is_cc1 = args.first().is_some_and(|word| word == "-cc1" || word == "-cc1as");
        if tool.is_none() && !is_cc1 {
            match BundleStep::parse(&args, clang).filter(|_| name.contains(BUNDLER)) {
                Some(step) => steps.push(Step::Bundle(step)),
                None => return Ok(Lowered::UnknownProgram(name)),
            }
            continue;
        }
        // Clang names a tool that it has not found without a directory, and reports that itself.
        if tool.is_some() && !is_lld && !program.is_absolute() {
            return Ok(Lowered::UnknownProgram(name));
        }
        if is_lld && !(program.is_absolute() && program.is_file()) {
            program = clang.lld(&invocation.environment)?;
            if args.first().is_none_or(|word| word != "-flavor") {
                args.splice(0..0, ["-flavor".into(), "gnu".into()]);
            }
        }
        // The tool would read the response files itself, unseen by the cache.
        let argv = response::expand_posix(args)?.into_iter().map(Word::Text);
        let line = if let Some(tool) = tool {
            CommandLine::Tool(tool, argv.collect())
        } else {
            match Cc1::parse(argv) {
                Some(cc1)
                    if cc1.has("-cc1")
                        && cc1.source().map(Path::as_os_str) == Some(source.as_os_str()) =>
                {
                    CommandLine::Frontend(cc1)
                }
                Some(cc1) => CommandLine::Backend(cc1),
                None => return Ok(Lowered::UnknownProgram(name)),
            }
        };
        steps.push(Step::Run(Command::new(program, line)));
    }
    Ok(Lowered::Steps(Lowering { banner, warnings, steps }))
}

/// The tool of a command, unless that is an ordinary run of cc1, or a bundler whose work fatcc does.
fn tool_of(command: &[OsString], invocation: &Invocation) -> Option<Tool> {
    let has =
        |start: &str| command.iter().take(3).any(|word| word.as_bytes().starts_with_str(start));
    let compresses_fat_binary = runs(command, &[BUNDLER])
        && (has("-bundle-align=") || !invocation.args.has(Opt::GpuRdc))
        && command.iter().any(|word| word == "-compress" || word == "--compress");
    if has("-flavor") || runs(command, &["ld.lld"]) {
        Some(Tool::Lld)
    } else if runs(command, PACKAGERS) {
        Some(Tool::Packager)
    } else if runs(command, &[WRAPPER]) {
        Some(Tool::LinkerWrapper)
    } else if compresses_fat_binary && Path::new(&command[0]).is_absolute() {
        Some(Tool::Bundler)
    } else if runs(command, &["llvm-link", "llvm-spirv"]) || has("-triple=spirv") {
        Some(Tool::Spirv)
    } else {
        None
    }
}

impl BundleStep {
    /// Reads the bundler's arguments. `None` if a word is not one that fatcc knows.
    pub fn parse(args: &[OsString], clang: &Clang) -> Option<Self> {
        let mut step = Self::default();
        for arg in args {
            let mut parts = arg.as_bytes().splitn(2, |&byte| byte == b'=');
            let name = str::from_utf8(parts.next()?).ok()?.trim_start_matches('-');
            let value = OsStr::from_bytes(parts.next().unwrap_or_default());
            match name {
                "type" => step.file_type = value.to_str()?.to_owned(),
                "bundle-align" => step.alignment = Some(value.to_str()?.parse().ok()?),
                "targets" => {
                    step.ids = value.to_str()?.split(',').map(|id| entry_id(id, clang)).collect()
                }
                "input" => step.inputs.push(value.to_owned()),
                "output" => step.output = value.to_owned(),
                "compress" => step.compress = true,
                // The plan takes the level from the option that this comes from.
                "verbose" | "compression-level" => {}
                _ => return None,
            }
        }
        (step.ids.len() == step.inputs.len()).then_some(step)
    }
}

/// An id from the bundler's command line, as this release's bundler would write it.
fn entry_id(given: &str, clang: &Clang) -> String {
    if !clang.has(Capability::WritesFullTriples) {
        return given.to_owned();
    }
    let at = given.find("-gfx").or(given.find("-amdgcnspirv"));
    let (head, target) = at.map_or((given, ""), |at| (&given[..at], &given[at + 1..]));
    let mut parts: Vec<_> = head.split('-').collect();
    parts.resize(5, "");
    if parts[4] == "unknown" {
        parts[4] = "";
    }
    format!("{}-{target}", parts.join("-"))
}

/// Adds the likely name of each GPU that clang refused and the table lacks.
fn with_gpu_advice(invocation: &Invocation, mut messages: Vec<u8>) -> Vec<u8> {
    // Clang's status is the same whatever it refuses, so only its words tell.
    const REFUSALS: &[&str] =
        &["invalid target ID", "gpu architecture", "cannot find ROCm device library for"];
    let named = invocation.args.all(Opt::OffloadArch).flat_map(|arg| &arg.values);
    for id in named.map(|value| value.to_string_lossy()) {
        let name = id.split(':').next().unwrap_or_default();
        // Other messages name a GPU too, such as the one about a sanitizer that it lacks.
        let refuses = |line: &[u8]| {
            let mut words = line.split(|byte| b" ':;".contains(byte));
            REFUSALS.iter().any(|text| line.contains_str(text))
                && words.any(|word| word == name.as_bytes())
        };
        if !messages.lines().any(refuses) {
            continue;
        }
        let advice = match (gpus::by_name(name), gpus::nearest(name)) {
            (Some(_), _) => {
                format!("{name} needs a newer clang or ROCm; `fatctl doctor` shows those in use")
            }
            (None, Some(nearest)) => format!("there is no GPU '{name}'; did you mean '{nearest}'?"),
            (None, None) => format!("'{name}' is not an AMD GPU, whose names look like gfx90a"),
        };
        messages.extend(format!("{}: note: {advice}\n", invocation.program.name).bytes());
    }
    messages
}
