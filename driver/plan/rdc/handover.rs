//! The device link of a command that is passed through to clang.
//!
//! Clang links device code only with the right flags, for the GPUs that are named, and from the
//! files that its driver finds. Otherwise it drops the code, often without a word. So fatcc does
//! the device link itself where it can, and else checks that clang's will be complete.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;

use super::alone;
use super::choice::{self, Candidate};
use super::device_link::{self, uses_new_driver};
use super::objects::{Object, decompressed, is_object_to_clang, serves, with_objects};
use crate::formats::{self, Contents};
use crate::invocation::{Invocation, Language, Phase};
use crate::options::Opt;
use crate::plan::link::Link;
use crate::plan::link::survey::is_hip_code;
use crate::plan::{Halt, Planner, lower};
use crate::toolchain::{Capability, Clang, TargetId, chosen_gpus};

/// The options with which clang links nothing, by how they start.
const NO_LINK: &[&str] = &[
    "--analyze",
    "--autocomplete=",
    "--help",
    "--precompile",
    "--print-",
    "--version",
    "-cc1",
    "-ccc-print-",
    "-dumpmachine",
    "-dumpversion",
    "-emit-ast",
    "-fdriver-only",
    "-print-",
];

/// The options that choose another kind of device code.
const OTHER_TARGETS: &[&str] = &["--offload=", "--offload-targets="];

/// The options that change the device link in a way that fatcc does not plan.
const OTHER_LINKS: &[&str] = &["-foffload-lto"];

/// Who links the relocatable HIP code of the command's inputs.
#[derive(PartialEq)]
pub enum DeviceLinker {
    /// There is none, or it stays for a later link, or clang needs no help.
    Nobody,
    Fatcc,
    /// Clang, which must be told of these GPUs.
    Clang(Vec<TargetId>),
}

/// A source of LLVM IR that is a bundle of HIP code.
struct BundledIr {
    path: PathBuf,
    gpus: BTreeSet<TargetId>,
}

/// Whether clang will run a linker for the command.
pub fn asks_for_link(invocation: &Invocation) -> bool {
    invocation.phase == Phase::Link
        && !invocation.args.iter().any(|arg| arg.starts_with_any(NO_LINK))
}

/// `reason` is why the command goes to clang, and `argv` are clang's arguments so far.
pub fn hand_over_device_link(
    planner: &mut Planner,
    link: &mut Link,
    reason: &str,
    argv: &[OsString],
) -> Result<DeviceLinker> {
    let (invocation, args) = (planner.invocation, &planner.invocation.args);
    let mut targets = args.iter().filter(|arg| arg.starts_with_any(OTHER_TARGETS));
    let is_spirv = targets.any(|arg| arg.display().contains("spirv"));
    if is_spirv || (link.is_partial && !args.has(Opt::GpuRdc)) {
        return Ok(DeviceLinker::Nobody);
    }
    if link.is_device_only {
        alone::check_inputs(planner, link)?;
    }
    let bundles = bundled_ir(invocation, link)?;
    if bundles.is_empty() && link.survey.with_device_code.is_empty() {
        return Ok(DeviceLinker::Nobody);
    }
    let needs_clang = link.is_device_only
        || !bundles.is_empty()
        || (invocation.compiles_hip() && args.has(Opt::GpuRdc))
        || args.iter().any(|arg| arg.starts_with_any(OTHER_LINKS));
    if !needs_clang {
        match device_link::plan_device_link(planner, link) {
            Ok(()) if link.stub.is_some() => return Ok(DeviceLinker::Fatcc),
            Ok(()) => return Ok(DeviceLinker::Nobody),
            Err(Halt::Error(error)) => return Err(error),
            Err(_) => {}
        }
    }
    ensure!(
        args.has(Opt::GpuRdc) || !invocation.compiles_hip(),
        "{reason}, and clang links the inputs' device code only if the sources' is \
         relocatable too; add -fgpu-rdc"
    );
    with_objects(&link.inputs.files, |objects| {
        let candidates = choice::of_link(link, objects)?;
        check_clangs_link(planner, &candidates, &bundles, reason, argv).map(DeviceLinker::Clang)
    })
}

/// Checks that clang's device link will be complete. Returns the GPUs that it must be told of.
fn check_clangs_link(
    planner: &mut Planner,
    candidates: &[Candidate],
    bundles: &[BundledIr],
    reason: &str,
    argv: &[OsString],
) -> Result<Vec<TargetId>> {
    let (invocation, clang) = (planner.invocation, &planner.toolchain.clang);
    // What a source will take from an archive is not known yet. A missing device function, or a
    // missing fat binary with a name of its own, fails the link anyway, and needs no check.
    let is_open =
        !clang.has(Capability::NamesEachFatBinary) && invocation.sources().next().is_some();
    let may_be_lost = |each: &&Candidate| {
        each.may_launch() && (each.is_taken || (is_open && each.object.is_static()))
    };
    let needed: Vec<_> = candidates.iter().filter(may_be_lost).map(|each| each.object).collect();
    let is_new_driver = uses_new_driver(planner);
    if let Some(lost) = needed.iter().find(|object| is_new_driver || !clang_takes(clang, object)) {
        let (name, advice) = (lost.stored.title(), advice(planner));
        bail!("{reason}, and clang's own device link would leave out '{name}'; {advice}");
    }

    let mut gpus = chosen_gpus(&invocation.args)?;
    let mut unnamed = Vec::new();
    if gpus.is_empty() && invocation.compiles_hip() {
        gpus.extend(lower::default_gpu(planner, argv).and_then(|gpu| gpu.parse().ok()));
    } else if gpus.is_empty() {
        unnamed = gpus_of_inputs(planner, candidates, bundles);
        gpus.clone_from(&unnamed);
    }
    let matches_features = clang.has(Capability::MatchesTargetFeatures);
    for gpu in &gpus {
        let objects = needed.iter().map(|each| (each.stored.title(), Vec::from_iter(each.gpus())));
        let irs =
            bundles.iter().map(|ir| (ir.path.display().to_string(), Vec::from_iter(&ir.gpus)));
        for (title, own) in objects.chain(irs) {
            if !own.iter().any(|own| *own == gpu || (matches_features && serves(own, gpu))) {
                return Err(choice::lack(&title, own, gpu));
            }
        }
    }
    Ok(unnamed)
}

/// Checks that clang runs a linker. For some inputs, and under its new driver, it silently does not.
pub fn check_clang_links(planner: &Planner, reason: &str, argv: Vec<OsString>) -> Result<()> {
    let Some(transcript) = planner.toolchain.ask(planner.invocation, argv)?.accepted() else {
        return Ok(());
    };
    let mut tools = transcript.commands.iter().filter_map(|command| command.first());
    let links = tools.any(|tool| {
        let name = Path::new(tool).file_name().unwrap_or_default().as_encoded_bytes();
        name.contains_str("lld") || name.contains_str("link")
    });
    ensure!(links, "{reason}, and clang would not link the code; {}", advice(planner));
    Ok(())
}

/// How the user can have fatcc do the device link.
fn advice(planner: &Planner) -> &'static str {
    if uses_new_driver(planner) {
        "give --no-offload-new-driver to every compile and link"
    } else if planner.invocation.links_device_code_alone() {
        "name each object by its path, as a file that ends in .o"
    } else {
        "compile each source on its own with -fgpu-rdc -c, and link the objects"
    }
}

/// Whether the device link of clang's older driver is sure to take the object's code.
fn clang_takes(clang: &Clang, object: &Object) -> bool {
    let file = object.stored.file;
    if object.is_member() {
        return file.clang_finds && clang.has(Capability::LinksArchiveMembers);
    }
    file.clang_finds && !file.is_searched && is_object_to_clang(&file.path)
}

/// The GPUs that all inputs have code for, or failing that those of the first.
fn gpus_of_inputs(
    planner: &mut Planner,
    objects: &[Candidate],
    irs: &[BundledIr],
) -> Vec<TargetId> {
    let mut lists: Vec<_> = irs.iter().map(|ir| ir.gpus.clone()).collect();
    let mut all = choice::taken_gpus(objects);
    all.extend(lists.iter().flatten().cloned());
    if !objects.is_empty() {
        lists.push(choice::common_gpus(objects).into_iter().collect());
    }
    let is_shared = |gpu: &&TargetId| lists.iter().all(|of| of.iter().any(|own| serves(own, gpu)));
    let gpus: Vec<_> = all.iter().filter(is_shared).cloned().collect();
    if gpus.is_empty() {
        return lists.into_iter().take(1).flatten().collect();
    }
    device_link::note_dropped_gpus(planner, &gpus, &all);
    gpus
}

fn bundled_ir(invocation: &Invocation, link: &Link) -> Result<Vec<BundledIr>> {
    let is_ir = |position: &usize| {
        let input = invocation.input_at(*position);
        input.is_some_and(|input| input.language == Language::Foreign("ir"))
    };
    let mut bundles = Vec::new();
    for file in link.inputs.files.iter().filter(|file| file.positions.iter().any(is_ir)) {
        // Reading a pipe would leave nothing for clang.
        if !file.path.is_file() {
            continue;
        }
        let gpus = bundled_gpus(&file.path);
        let gpus = gpus.with_context(|| format!("in '{}'", file.path.display()))?;
        if !gpus.is_empty() {
            bundles.push(BundledIr { path: file.path.clone(), gpus });
        }
    }
    Ok(bundles)
}

/// The GPUs of a file of LLVM IR, as bitcode or as text; none if it is no bundle.
fn bundled_gpus(path: &Path) -> Result<BTreeSet<TargetId>> {
    let bytes = decompressed(Contents::open(path)?)?;
    let entries = if formats::is_plain(&bytes) {
        formats::read_plain(&bytes)?.0
    } else {
        formats::read_text(&bytes, ";")?
    };
    let targets = entries.iter().filter(|entry| is_hip_code(entry));
    targets.filter_map(|entry| entry.target()).map(str::parse).collect()
}
