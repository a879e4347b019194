//! Lowers the compile of one source to the steps that clang would run.
//!
//! The question names a stand-in source where it can, so that one answer serves many files.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use memchr::memmem;

use super::probe::{DUMMY_SOURCE, ProbeRequest, SCRATCH, Transcript};
use super::{Capability, Toolchain, gpus};
use crate::invocation::{Invocation, Language, word};
use crate::options::{Args, FileRole, Opt, response};

/// Every stand-in holds this, so none can stay in a command unnoticed.
const STAND_IN: &str = "fatcc-stand-in";
const STAND_IN_OUTPUT: &str = "fatcc-stand-in.out";
const STAND_IN_UNIT_ID: &str = "-cuid=fatcc-stand-in";

pub struct Request<'a> {
    /// All options, the stop included, but no names.
    pub words: Vec<OsString>,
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
    /// Clang's plan has a shape that fatcc does not know, for this reason.
    Unknown(String),
}

pub struct Lowering {
    pub banner: Vec<u8>,
    pub warnings: Vec<u8>,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Frontend,
    Assembler,
    Lld,
}

pub enum Step {
    Run { tool: Tool, program: PathBuf, args: Vec<OsString> },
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

impl Toolchain<'_> {
    pub fn lower(&self, invocation: &Invocation, request: &Request) -> Result<Lowered> {
        let general = if invocation.derives_names() {
            None
        } else {
            self.ask_generally(invocation, request)?
        };
        let transcript = match general {
            Some(transcript) => Ok(transcript),
            None => {
                let unit_id = request.unit_id.as_ref().map(|id| word([&"-cuid=", id]));
                self.ask(invocation, names(request, request.source, request.output, unit_id))?
            }
        };
        Ok(match transcript {
            Ok(transcript) => self.steps(invocation, transcript)?,
            Err(messages) => Lowered::Rejected(with_gpu_advice(invocation, messages)),
        })
    }

    /// What clang would run for `words`, or the words in which it refuses them.
    pub fn ask(
        &self,
        invocation: &Invocation,
        words: Vec<OsString>,
    ) -> Result<Result<Transcript, Vec<u8>>> {
        let answer = self.probe.ask(&ProbeRequest {
            clang: &self.clang,
            words,
            watched: watched(&invocation.args),
        })?;
        let transcript = Transcript::parse(&answer.text);
        if !answer.succeeded || transcript.has_error() {
            return Ok(Err(transcript.messages));
        }
        Ok(Ok(transcript))
    }

    /// `None` if the answer depends on the names in a way that fatcc does not know.
    fn ask_generally(
        &self,
        invocation: &Invocation,
        request: &Request,
    ) -> Result<Option<Transcript>> {
        let Some(output) = request.output else { return Ok(None) };
        let unit_id = request.unit_id.as_ref().map(|_| STAND_IN_UNIT_ID.into());
        let words = names(request, DUMMY_SOURCE.as_ref(), Some(STAND_IN_OUTPUT.as_ref()), unit_id);
        let Ok(mut transcript) = self.ask(invocation, words)? else { return Ok(None) };
        let has_stand_in = |text: &[u8]| memmem::find(text, STAND_IN.as_bytes()).is_some();
        for command in &mut transcript.commands {
            for index in 1..command.len() {
                let (before, current) = (command[index - 1].to_str(), command[index].as_bytes());
                if !has_stand_in(current) {
                    continue;
                }
                command[index] = match (before, command[index].to_str()) {
                    (_, Some(DUMMY_SOURCE)) => request.source.into(),
                    (Some("-main-file-name"), Some(STAND_IN)) => {
                        request.source.file_name().unwrap_or_default().into()
                    }
                    (Some("-o"), Some(STAND_IN_OUTPUT)) => output.into(),
                    (_, Some(STAND_IN_UNIT_ID)) => {
                        word([&"-cuid=", &request.unit_id.as_deref().unwrap_or_default()])
                    }
                    (_, Some(text)) if text.strip_prefix("-output=") == Some(STAND_IN_OUTPUT) => {
                        word([&"-output=", &output])
                    }
                    (_, Some(text)) if text.contains(SCRATCH) && !text.ends_with(STAND_IN) => {
                        continue;
                    }
                    _ => return Ok(None),
                };
            }
        }
        Ok((!has_stand_in(&transcript.messages)).then_some(transcript))
    }

    fn steps(&self, invocation: &Invocation, transcript: Transcript) -> Result<Lowered> {
        let mut steps = Vec::new();
        for mut args in transcript.commands {
            let mut program = PathBuf::from(args.remove(0));
            let name = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let tool = match args.first().and_then(|word| word.to_str()) {
                Some("-cc1") => Tool::Frontend,
                Some("-cc1as") => Tool::Assembler,
                Some("-flavor") => Tool::Lld,
                _ if name.starts_with("ld.lld") => Tool::Lld,
                _ => {
                    let is_bundler = name.contains("clang-offload-bundler");
                    match self.bundle_step(&args).filter(|_| is_bundler) {
                        Some(step) => steps.push(Step::Bundle(step)),
                        None => return Ok(Lowered::Unknown(format!("clang's plan runs {name}"))),
                    }
                    continue;
                }
            };
            if tool == Tool::Lld && !(program.is_absolute() && program.is_file()) {
                program = self.clang.lld(&invocation.environment)?;
                if args.first().is_none_or(|word| word != "-flavor") {
                    args.splice(0..0, ["-flavor".into(), "gnu".into()]);
                }
            }
            // The tool would read them itself, unseen by the cache.
            let args = response::expand_posix(args)?;
            steps.push(Step::Run { tool, program, args });
        }
        Ok(Lowered::Steps(Lowering {
            banner: transcript.banner,
            warnings: transcript.messages,
            steps,
        }))
    }

    /// `None` if a word is not one that fatcc knows.
    pub fn bundle_step(&self, args: &[OsString]) -> Option<BundleStep> {
        let mut step = BundleStep::default();
        for arg in args {
            let mut parts = arg.as_bytes().splitn(2, |&byte| byte == b'=');
            let name = str::from_utf8(parts.next()?).ok()?.trim_start_matches('-');
            let value = OsStr::from_bytes(parts.next().unwrap_or_default());
            match name {
                "type" => step.file_type = value.to_str()?.to_owned(),
                "bundle-align" => step.alignment = Some(value.to_str()?.parse().ok()?),
                "targets" => {
                    step.ids = value.to_str()?.split(',').map(|id| self.entry_id(id)).collect()
                }
                "input" => step.inputs.push(value.to_owned()),
                "output" => step.output = value.to_owned(),
                "compress" => step.compress = true,
                "verbose" => {}
                _ => return None,
            }
        }
        (step.ids.len() == step.inputs.len()).then_some(step)
    }

    /// An id from the bundler's command line, as this release's bundler would write it.
    pub fn entry_id(&self, given: &str) -> String {
        if !self.clang.has(Capability::WritesFullTriples) {
            return given.to_owned();
        }
        let (head, target) =
            given.find("-gfx").map_or((given, ""), |at| (&given[..at], &given[at + 1..]));
        let mut parts: Vec<_> = head.split('-').collect();
        parts.resize(5, "");
        if parts[4] == "unknown" {
            parts[4] = "";
        }
        format!("{}-{target}", parts.join("-"))
    }
}

fn names(
    request: &Request,
    source: &Path,
    output: Option<&Path>,
    unit_id: Option<OsString>,
) -> Vec<OsString> {
    let mut words = request.words.clone();
    words.extend(unit_id);
    words.extend(output.into_iter().flat_map(|output| ["-o".into(), output.into()]));
    words.extend(["-x".into(), request.language.name().into(), source.into()]);
    words
}

/// The paths that clang's driver looks at for these options.
pub fn watched(args: &Args) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for arg in args.iter() {
        match arg.spec.file {
            // Clang's driver takes a precompiled header beside the file in its place.
            _ if arg.id() == Opt::Include => {
                paths.extend([".gch", ".pch"].map(|suffix| word([&arg.value(), &suffix]).into()));
            }
            Some(FileRole::Input | FileRole::Folder) => paths.push(arg.value().into()),
            _ => {}
        }
    }
    paths
}

/// Adds the likely name of each GPU that clang refused and the table lacks.
fn with_gpu_advice(invocation: &Invocation, mut messages: Vec<u8>) -> Vec<u8> {
    let named = invocation.args.all(Opt::OffloadArch).flat_map(|arg| &arg.values);
    for id in named.map(|value| value.to_string_lossy()) {
        let name = id.split(':').next().unwrap_or_default();
        if memmem::find(&messages, name.as_bytes()).is_none() {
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
