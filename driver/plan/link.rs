//! The host link. It goes through clang, which knows the C runtime, with plain host inputs only.

mod dirs;
pub mod inputs;
mod line;
mod runtime;
mod script;
pub mod survey;

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;

use super::Planner;
use super::tool::Line;
use crate::graph::{File, Job};
use crate::invocation::{Invocation, Language, Stage, quietly};
use crate::options::{Opt, Side};
use crate::toolchain::names_hip_platform;
use crate::tools::Tool;
use inputs::LinkInputs;
pub use line::LinkFile;
use line::has_word;
pub use runtime::{hip_runtime_argv, is_native, resolve_runtime};
use survey::{Need, Survey};

/// What a link makes if there is no `-o`.
pub const DEFAULT_PROGRAM: &str = "a.out";

/// From this many bytes of inputs on, a link may hold more device code than a linker can place.
const LARGE_INPUTS: u64 = 512 << 20;

/// What is known of a link, and what the plan has made for it so far.
pub struct Link {
    pub inputs: LinkInputs,
    pub survey: Survey,
    /// What the linker gets in place of the argument at each position.
    pub objects: HashMap<usize, File>,
    /// The object that holds the fat binary, after a device link.
    pub stub: Option<File>,
    /// Whether the result is to be linked again.
    pub is_partial: bool,
    /// Whether the result is the device code alone.
    pub is_device_only: bool,
}

impl Link {
    /// Finds the link's files and takes a first look at them. `objects` are those of the sources.
    pub fn find(planner: &Planner, objects: HashMap<usize, File>) -> Result<Self> {
        let (invocation, args) = (planner.invocation, &planner.invocation.args);
        let inputs = LinkInputs::find(planner)?;
        let is_device_only = invocation.links_device_code_alone();
        let survey = Survey::of(&inputs, args.has(Opt::GpuRdc) || is_device_only);
        let is_partial = (args.has(Opt::EmitStaticLib) || inputs.is_relocatable) && !is_device_only;
        Ok(Self { inputs, survey, objects, stub: None, is_partial, is_device_only })
    }

    /// The tool for a link that goes to clang whole. A large one may need a second try, for which
    /// fatcc must read what the linker says.
    pub fn passthrough_tool(&self, invocation: &Invocation) -> Tool {
        if self.survey.size < LARGE_INPUTS || self.is_partial || self.is_device_only {
            return Tool::Passthrough;
        }
        Tool::HostLink { output: program(invocation).to_owned(), runs_fatcc: false }
    }

    /// Whether clang needs `--offload-link`, without which it silently drops the new driver's code.
    pub fn needs_offload_link(&self) -> bool {
        self.survey.has_new_driver_code && !self.is_partial
    }
}

/// The file that the link makes.
pub fn program(invocation: &Invocation) -> &Path {
    invocation.output().unwrap_or(DEFAULT_PROGRAM.as_ref())
}

/// Clang's arguments for the link.
pub fn host_line(planner: &Planner, link: &Link) -> Line {
    let (invocation, args) = (planner.invocation, &planner.invocation.args);
    let mut line = Line::default();
    // It comes first, so that no archive's own fat binary is taken in its place.
    line.add_inputs(link.stub.clone());
    for (position, arg) in args.iter().enumerate() {
        match (link.objects.get(&position), invocation.input_at(position)) {
            (Some(object), _) => line.add_inputs([object.clone()]),
            (_, Some(input)) => line.add_words([&input.path]),
            _ if arg.spec.side == Side::Device => {}
            _ => line.add_words(invocation.argv(arg, Stage::Link, args)),
        }
    }
    resolve_runtime(planner, &mut line);
    line.add_words(quietly(Vec::from_iter(
        link.needs_offload_link().then(|| "--offload-link".into()),
    )));
    line.add_words(needed_runtime_argv(planner, link));
    // The compiles or the device link may have used what the host's link does not.
    if !line.inputs.is_empty() || args.has(Opt::HipLink) {
        line.add_words(["-Qunused-arguments"]);
    }
    line.add_words([Path::new("-o"), program(invocation)]);
    line
}

/// A linker records its output's name, in a map or a depfile, so it cannot write elsewhere.
pub fn job(planner: &Planner, line: Line) -> Job {
    let tool = Tool::HostLink { output: program(planner.invocation).to_owned(), runs_fatcc: false };
    line.into_job(planner.invocation, planner.toolchain.clang.path.clone(), tool, None)
}

/// The words that link the HIP and C++ runtimes. One that may go unused is linked as needed, so
/// that the program depends on no more than it would without fatcc.
fn needed_runtime_argv(planner: &Planner, link: &Link) -> Vec<OsString> {
    let (invocation, args) = (planner.invocation, &planner.invocation.args);
    let is_hip = invocation.has(Language::Hip) || args.has(Opt::HipLink);
    let hip = if is_hip {
        Need::Yes
    } else if link.inputs.names("amdhip64") {
        Need::No
    } else if source_may_call_hip(planner) {
        link.survey.hip.max(Need::Perhaps)
    } else {
        link.survey.hip
    };
    let is_cxx = invocation.program.is_cxx(args) || invocation.has(Language::Cxx);
    let names_cxx = link.inputs.names("stdc++") || link.inputs.names("c++");
    let cxx = if is_hip || is_cxx {
        Need::Yes
    } else if names_cxx || args.has(Opt::NoDefaultLibraries) {
        Need::No
    } else {
        link.survey.cxx
    };
    let mut argv = if hip == Need::No { Vec::new() } else { hip_runtime_argv(planner) };
    if hip == Need::Perhaps && !argv.is_empty() {
        argv.insert(0, "-Wl,--push-state,--as-needed".into());
        argv.push("-Wl,--pop-state".into());
    }
    argv.extend((cxx == Need::Perhaps).then(|| "-Wl,--as-needed".into()));
    argv.extend((cxx != Need::No).then(|| "--driver-mode=g++".into()));
    argv
}

/// Judges by the options, since a source's object does not exist yet.
fn source_may_call_hip(Planner { invocation, toolchain, .. }: &Planner) -> bool {
    names_hip_platform(&invocation.args)
        && invocation.sources().next().is_some()
        && !has_word(invocation, "-static")
        && is_native(invocation)
        && toolchain.rocm.as_ref().is_ok_and(|rocm| rocm.runtime().is_ok())
}
