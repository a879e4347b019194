//! The device link of a command that goes to clang whole.
//!
//! Clang links device code only with the right flags, for the GPUs that are named, and from the
//! files that its driver finds. Otherwise it drops the code, often without a word. So fatcc does
//! the device link itself where it can, and else checks that clang's will be complete.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;

use super::choice::{self, Unit};
use super::objects::{Object, Stored};
use super::open;
use crate::formats::{self, Contents};
use crate::invocation::{Language, Phase};
use crate::options::Opt;
use crate::plan::link::Link;
use crate::plan::link::survey::is_hip_code;
use crate::plan::{Halt, Planner};
use crate::toolchain::{Capability, TargetId, chosen_gpus};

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

impl Planner<'_> {
    /// Whether clang will run a linker for the command.
    pub(in crate::plan) fn clang_links(&self) -> bool {
        self.invocation.phase == Phase::Link
            && !self.invocation.args.iter().any(|arg| arg.starts_with_any(NO_LINK))
    }

    /// `reason` is why the command goes to clang, and `words` are clang's arguments so far.
    pub(in crate::plan) fn hand_over_device_link(
        &mut self,
        link: &mut Link,
        reason: &str,
        words: &[OsString],
    ) -> Result<DeviceLinker> {
        let (invocation, args) = (self.invocation, &self.invocation.args);
        let mut targets = args.iter().filter(|arg| arg.starts_with_any(OTHER_TARGETS));
        let is_spirv = targets.any(|arg| arg.display().contains("spirv"));
        if is_spirv || (link.is_partial && !args.has(Opt::GpuRdc)) {
            return Ok(DeviceLinker::Nobody);
        }
        let is_device_only = invocation.links_device_code_alone();
        if is_device_only {
            self.check_device_only_inputs(link)?;
        }
        let bundles = self.bundled_ir(link)?;
        if bundles.is_empty() && link.survey.with_device_code.is_empty() {
            return Ok(DeviceLinker::Nobody);
        }
        let needs_clang = is_device_only
            || !bundles.is_empty()
            || (invocation.compiles_hip() && args.has(Opt::GpuRdc))
            || args.iter().any(|arg| arg.starts_with_any(OTHER_LINKS));
        if !needs_clang {
            match self.plan_device_link(link) {
                Ok(()) if link.stub.is_some() => return Ok(DeviceLinker::Fatcc),
                Ok(()) => return Ok(DeviceLinker::Nobody),
                Err(Halt::Error(error)) => return Err(error),
                Err(Halt::Unplannable(_) | Halt::Rejected(_)) => {}
            }
        }
        ensure!(
            args.has(Opt::GpuRdc) || !invocation.compiles_hip(),
            "{reason}, and clang links the inputs' device code only if the sources' is \
             relocatable too; add -fgpu-rdc"
        );
        self.check_clangs_link(link, &bundles, reason, words)
    }

    fn check_clangs_link(
        &mut self,
        link: &Link,
        bundles: &[BundledIr],
        reason: &str,
        words: &[OsString],
    ) -> Result<DeviceLinker> {
        let files = &link.inputs.files;
        let contents = files.iter().map(open).collect::<Result<Vec<_>>>()?;
        let stored = Stored::all(files, &contents)?;
        let objects = Object::all(&stored)?;
        let units = self.units(link, &objects)?;
        let needed: Vec<_> = units.iter().filter(|unit| self.may_lose(unit)).collect();
        if let Some(unit) = needed.iter().find(|unit| !self.clang_takes(unit.object)) {
            bail!(
                "{reason}, and clang's own device link would leave out '{}'; {}",
                unit.object.stored.title(),
                self.way_to_own_link()
            );
        }

        let mut gpus = chosen_gpus(&self.invocation.args)?;
        let mut unnamed = Vec::new();
        if gpus.is_empty() && self.invocation.compiles_hip() {
            gpus.extend(self.clangs_gpu(words).and_then(|gpu| gpu.parse().ok()));
        } else if gpus.is_empty() {
            unnamed = self.gpus_of_inputs(&units, bundles);
            gpus.clone_from(&unnamed);
        }
        for gpu in &gpus {
            for unit in &needed {
                self.check_has_gpu(&unit.object.stored.title(), unit.object.gpus(), gpu)?;
            }
            for bundle in bundles {
                self.check_has_gpu(&bundle.path.display().to_string(), bundle.gpus.iter(), gpu)?;
            }
        }
        Ok(DeviceLinker::Clang(unnamed))
    }

    /// Clang leaves the link out for some inputs and under its new driver, and still succeeds.
    pub(in crate::plan) fn check_clang_links_device_code(
        &self,
        reason: &str,
        words: &[OsString],
    ) -> Result<()> {
        let Ok(transcript) = self.toolchain.ask(self.invocation, words.to_vec())? else {
            return Ok(());
        };
        let mut tools = transcript.commands.iter().filter_map(|command| command.first());
        let links = tools.any(|tool| {
            let name = Path::new(tool).file_name().unwrap_or_default().as_encoded_bytes();
            name.contains_str("lld") || name.contains_str("link")
        });
        ensure!(links, "{reason}, and clang would not link the code; {}", self.way_to_own_link());
        Ok(())
    }

    fn way_to_own_link(&self) -> &'static str {
        if self.uses_new_driver() {
            "give --no-offload-new-driver to every compile and link"
        } else if self.invocation.links_device_code_alone() {
            "name each object by its path, as a file that ends in .o"
        } else {
            "compile each source on its own with -fgpu-rdc -c, and link the objects"
        }
    }

    /// Whether the result could lack the unit's kernels or variables. A device function that is
    /// missing, or a fat binary of a name of its own, makes the link fail anyway.
    fn may_lose(&self, unit: &Unit) -> bool {
        let object = unit.object;
        // What a source will take from an archive is not known yet.
        let is_open = !self.toolchain.clang.has(Capability::NamesEachFatBinary)
            && self.invocation.sources().next().is_some()
            && object.is_static();
        (unit.registers() || object.host.is_empty()) && (unit.is_taken || is_open)
    }

    /// Whether clang's device link is sure to take the object's code.
    fn clang_takes(&self, object: &Object) -> bool {
        let file = object.stored.file;
        if self.uses_new_driver() || !file.clang_finds {
            return false;
        }
        if object.is_member() {
            return self.toolchain.clang.has(Capability::LinksArchiveMembers);
        }
        !file.is_searched && is_object_to_clang(&file.path)
    }

    /// The GPUs that all inputs have code for, or failing that those of the first.
    fn gpus_of_inputs(&mut self, units: &[Unit], bundles: &[BundledIr]) -> Vec<TargetId> {
        let mut lists: Vec<_> = bundles.iter().map(|bundle| bundle.gpus.clone()).collect();
        let mut all: BTreeSet<_> = lists.iter().flatten().cloned().collect();
        if !units.is_empty() {
            lists.push(choice::common_gpus(units).into_iter().collect());
            let taken = units.iter().filter(|unit| unit.is_taken);
            all.extend(taken.flat_map(|unit| unit.object.gpus()).cloned());
        }
        let is_shared = |gpu: &&TargetId| {
            lists.iter().all(|list| list.iter().any(|own| choice::serves(own, gpu)))
        };
        let gpus: Vec<_> = all.iter().filter(is_shared).cloned().collect();
        if gpus.is_empty() {
            return lists.into_iter().take(1).flatten().collect();
        }
        self.note_gpus(&super::Existing::of_gpus(gpus, all.iter()))
    }

    fn check_has_gpu<'a>(
        &self,
        title: &str,
        own: impl Iterator<Item = &'a TargetId>,
        gpu: &TargetId,
    ) -> Result<()> {
        let own: Vec<_> = own.collect();
        let matches_features = self.toolchain.clang.has(Capability::MatchesTargetFeatures);
        if own.iter().any(|own| *own == gpu || (matches_features && choice::serves(own, gpu))) {
            return Ok(());
        }
        Err(choice::lack(title, own.into_iter(), gpu))
    }

    fn bundled_ir(&self, link: &Link) -> Result<Vec<BundledIr>> {
        let is_ir = |position: &usize| {
            let input = self.invocation.input_at(*position);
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
}

/// The GPUs of a file of LLVM IR, as bitcode or as text; none if it is no bundle.
fn bundled_gpus(path: &Path) -> Result<BTreeSet<TargetId>> {
    let mut bytes = Contents::open(path)?;
    if formats::is_compressed(&bytes) {
        bytes = Contents::Owned(formats::decompress(&bytes)?.plain);
    }
    let entries = if formats::is_plain(&bytes) {
        formats::read_plain(&bytes)?.0
    } else {
        formats::read_text(&bytes, ";")?
    };
    let targets = entries.iter().filter(|entry| is_hip_code(entry));
    targets.filter_map(|entry| entry.target()).map(str::parse).collect()
}

/// Clang looks for device code in a lone object only if it has one of these extensions.
pub(super) fn is_object_to_clang(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "o" || extension == "obj")
}
