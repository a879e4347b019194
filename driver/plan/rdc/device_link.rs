//! The jobs of a device link, and those that give its result to the host's link or to a library.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::action::{Keep, RdcAction, Unbundle};
use super::recipe::{GpuLink, Recipe};
use super::{choice, objects};
use crate::diagnostics::Level;
use crate::formats::{self, Contents};
use crate::graph::{File, Job, Place, Target};
use crate::invocation::{Invocation, Language};
use crate::options::Opt;
use crate::plan::bundler::{self, Bundle, BundleFormat};
use crate::plan::link::survey::is_shared;
use crate::plan::link::{self, Link, LinkFile};
use crate::plan::tool::Line;
use crate::plan::{Halt, Planner};
use crate::toolchain::{Capability, OffloadDriver, SCRATCH, TargetId, chosen_gpus};
use crate::tools::{FileType, Slot, Tool, Word};

/// What the files that exist already ask of the device link.
#[derive(Default)]
pub struct Existing {
    needs_link: bool,
    /// The GPUs that all of their device code is there for, and those that any is.
    common_gpus: Vec<TargetId>,
    all_gpus: BTreeSet<TargetId>,
    /// The files with bundles that the host's linker cannot read.
    unreadable: BTreeSet<PathBuf>,
}

/// Whether clang would take its new offload driver for relocatable code.
pub fn uses_new_driver(planner: &Planner) -> bool {
    planner.offload_driver() == OffloadDriver::New
}

/// Leaves to clang the forms of relocatable code that fatcc does not plan.
pub fn check_is_plannable(planner: &Planner) -> Result<(), Halt> {
    let args = &planner.invocation.args;
    if uses_new_driver(planner)
        && planner.invocation.links_device_code_alone()
        && args.has(Opt::GpuRdc)
    {
        let reason = "fatcc does not plan the new offload driver's link of device code alone";
        return Err(Halt::Unplannable(reason.into()));
    }
    // With these, clang writes other files than one fat binary.
    let unbundled = args.last_of(&[Opt::BundleOutput]).filter(|arg| arg.negated);
    match unbundled.or(args.last_of(&[Opt::EmitLlvm, Opt::SaveTemps])) {
        Some(arg) if planner.invocation.links_device_code_alone() => Err(Halt::Unplannable(
            format!("fatcc does not plan a link of device code alone with {}", arg.display()),
        )),
        _ => Ok(()),
    }
}

/// Links the device code that needs it, and leaves the host's inputs in `link`.
pub fn plan_device_link(planner: &mut Planner, link: &mut Link) -> Result<(), Halt> {
    let args = &planner.invocation.args;
    let compiled = planner.rdc_gpus.clone();
    let has_code = !compiled.is_empty() || !link.survey.with_device_code.is_empty();
    // Unless told otherwise, a partial link leaves the device code for the final one.
    if !has_code || (link.is_partial && !args.has(Opt::GpuRdc)) {
        return Ok(());
    }
    let existing = read_existing(planner.invocation, link)?;
    if existing.needs_link || !compiled.is_empty() {
        let recipe = find_recipe(planner, &existing)?;
        let hollow = File::temporary(FileType::Object, "hollow.o");
        let bundle = intermediate(planner.invocation, FileType::Bundle, ".hipfb");
        plan_fat_binary(planner, link, recipe, Some(hollow.clone()), bundle.clone())?;
        let stub = File::temporary(FileType::Object, "fatbin.o");
        planner.add(Job::builtin(RdcAction::Stub, vec![hollow, bundle], vec![stub.clone()]));
        link.stub = Some(stub);
    }
    if !args.has(Opt::EmitStaticLib) {
        plan_host_parts(planner, link, &existing.unreadable);
    }
    Ok(())
}

/// The recipe for the GPUs that the user named, else those of the sources, else those of the objects.
pub fn find_recipe(planner: &mut Planner, existing: &Existing) -> Result<Recipe, Halt> {
    let mut gpus = chosen_gpus(&planner.invocation.args)?;
    if gpus.is_empty() {
        gpus = planner.rdc_gpus.clone();
    }
    if gpus.is_empty() {
        gpus.clone_from(&existing.common_gpus);
        note_dropped_gpus(planner, &gpus, &existing.all_gpus);
    }
    Recipe::find(planner, &gpus)
}

pub fn read_existing(invocation: &Invocation, link: &Link) -> Result<Existing> {
    if link.survey.with_device_code.is_empty() {
        return Ok(Existing::default());
    }
    objects::with_objects(&link.inputs.files, |objects| {
        let candidates = choice::of_link(link, objects)?;
        let is_asked = invocation.args.has(Opt::GpuRdc);
        // What a source will take from an archive is not known yet.
        let is_open = is_asked || link.inputs.files.iter().any(|file| file.is_source);
        let needs_link = candidates.iter().any(|candidate| {
            if candidate.registers() {
                candidate.is_taken || (is_open && candidate.object.is_static())
            } else {
                is_asked && !candidate.object.is_member()
            }
        });
        let bundles = objects.iter().filter(|object| formats::is_plain(&object.stored.bytes));
        Ok(Existing {
            needs_link,
            common_gpus: choice::common_gpus(&candidates),
            all_gpus: choice::taken_gpus(&candidates),
            unreadable: bundles.map(|object| object.stored.file.path.clone()).collect(),
        })
    })
}

/// Names those of the `present` GPUs that a link for `gpus` leaves out.
pub fn note_dropped_gpus(planner: &mut Planner, gpus: &[TargetId], present: &BTreeSet<TargetId>) {
    let is_dropped = |gpu: &&TargetId| gpus.iter().all(|kept| kept.processor != gpu.processor);
    let dropped: Vec<_> = present.iter().filter(is_dropped).map(TargetId::to_string).collect();
    if !dropped.is_empty() && !planner.invocation.args.has(Opt::NoWarnings) {
        let message = format!(
            "only some objects have code for {}, so the link leaves it out; choose with \
             --offload-arch=",
            dropped.join(", ")
        );
        planner.diagnose(Level::Note, message);
    }
}

/// Writes the fat binary to `bundle` and, for a host's link, the stub without it to `hollow`.
pub fn plan_fat_binary(
    planner: &mut Planner,
    link: &Link,
    recipe: Recipe,
    hollow: Option<File>,
    bundle: File,
) -> Result<()> {
    let (invocation, lld_takes_all) = (planner.invocation, recipe.takes_all());
    let takes_all = lld_takes_all || hollow.is_none();
    let mut archives = Vec::new();
    let kinds: &[&str] = if takes_all { &[""] } else { &["", "-members"] };
    for GpuLink { gpu, .. } in &recipe.links {
        archives.extend(
            kinds.iter().map(|kind| File::temporary(FileType::Archive, format!("{gpu}{kind}.a"))),
        );
    }
    let mut sources = invocation.sources();
    let unbundle = Unbundle {
        inputs: link.inputs.clone(),
        gpus: recipe.links.iter().map(|link| link.gpu.clone()).collect(),
        takes_all,
        has_later_sources: sources.any(|source| !link.objects.contains_key(&source.position)),
        host_triple: hollow.as_ref().map(|_| recipe.host_triple),
        release: planner.toolchain.clang.version.0,
    };
    let files = link.inputs.files.iter().map(|file| file_of(link, file)).collect();
    let unbundled = hollow.iter().chain(&archives).cloned().collect();
    planner.add(Job::builtin(RdcAction::Unbundle(unbundle), files, unbundled));

    let mut entries = vec![File::empty()];
    for (gpu_link, archives) in recipe.links.into_iter().zip(archives.chunks(kinds.len())) {
        entries.push(plan_lld(planner, gpu_link, archives, lld_takes_all));
    }
    let format = BundleFormat::Binary {
        alignment: recipe.bundle.alignment.unwrap_or(formats::FATBIN_ALIGNMENT),
        compression: bundler::compression(invocation, recipe.bundle.compress)?,
    };
    planner.add(Job::builtin(Bundle { format, ids: recipe.bundle.ids }, entries, vec![bundle]));
    Ok(())
}

/// Returns the code object. `takes_all` says that lld's words ask for whole archives already.
fn plan_lld(planner: &mut Planner, link: GpuLink, archives: &[File], takes_all: bool) -> File {
    let mut line = Line { argv: Vec::new(), inputs: archives.to_vec() };
    // Clang names some side outputs after its own temporary files.
    let bind = |word: OsString| Word::Text(word).with_slot(SCRATCH.as_ref(), Slot::ScratchDir);
    for word in link.before {
        // A file that `-Xoffload-linker` names is an input like any other.
        if is_code(word.as_ref()) {
            line.add_inputs([File::new(FileType::Other, Place::Existing(word.into()))]);
        } else {
            line.add_words([bind(word)]);
        }
    }
    line.add_words(["-o".into(), Word::output(FileType::CodeObject)]);
    if takes_all {
        line.add_words([Word::input(0)]);
    } else {
        line.add_words(["--whole-archive".into(), Word::input(0), "--no-whole-archive".into()]);
        line.add_words((1..archives.len()).map(Word::input));
    }
    line.add_words(link.after.into_iter().map(bind));
    let suffix = format!("-hip-amdgcn-amd-amdhsa-{}", link.gpu);
    let code = intermediate(planner.invocation, FileType::CodeObject, &suffix);
    let job = line.into_job(planner.invocation, link.lld, Tool::Lld, Some(code.clone()));
    planner.add(job).target = Some(Target::Gpu(link.gpu));
    code
}

/// Whether `path` is a file of bitcode, an object or an archive.
fn is_code(path: &Path) -> bool {
    path.is_file()
        && Contents::open(path).is_ok_and(|bytes| {
            formats::is_bitcode(&bytes) || formats::is_elf(&bytes) || bytes.starts_with(b"!<arch>")
        })
}

/// A file named after the program, which the user gets only under `-save-temps`.
fn intermediate(invocation: &Invocation, kind: FileType, suffix: &str) -> File {
    let program = link::program(invocation);
    let mut name = program.file_name().unwrap_or_default().to_owned();
    name.push(suffix);
    match invocation.args.last_of(&[Opt::SaveTemps]) {
        Some(arg) if arg.value() == "obj" => File::output(kind, program.with_file_name(name)),
        Some(_) => File::output(kind, name),
        None => File::temporary(kind, &suffix[1..]),
    }
}

/// Takes the host's part out of the files that need it. Most do not, since the linker drops their
/// device sections. But under `-r` it would keep them, and under `-flto` an object is a bundle.
fn plan_host_parts(planner: &mut Planner, link: &mut Link, unreadable: &BTreeSet<PathBuf>) {
    let (invocation, is_rdc) = (planner.invocation, planner.invocation.args.has(Opt::GpuRdc));
    let strips = link.inputs.is_relocatable && link.stub.is_some();
    for (index, file) in link.inputs.files.iter().enumerate() {
        let is_wanted = match file.positions.first() {
            None => false,
            Some(&at) if file.is_source => {
                is_rdc && invocation.input_at(at).is_some_and(|own| own.language == Language::Hip)
            }
            Some(_) if strips => link.survey.with_device_code.binary_search(&index).is_ok(),
            Some(_) => unreadable.contains(&file.path),
        };
        if !is_wanted {
            continue;
        }
        let name = if file.is_source { &file.path.with_extension("o") } else { &file.path };
        let name = name.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (full, host) = (file_of(link, file), File::temporary(FileType::Other, name));
        let keep = if strips { Keep::Host } else { Keep::Linkable };
        let action = RdcAction::Host { file: file.clone(), keep };
        planner.add(Job::builtin(action, vec![full], vec![host.clone()]));
        link.objects.extend(file.positions.iter().map(|&position| (position, host.clone())));
    }
}

/// Writes the objects, and the members of the archives named by path, into one archive.
pub fn plan_static_library(planner: &mut Planner, link: &Link) -> Result<()> {
    let invocation = planner.invocation;
    for input in invocation.inputs.iter().filter(|input| input.language == Language::LinkerInput) {
        let name = input.path.display();
        ensure!(input.path.is_file(), "no such file or directory: '{name}'");
        let is_shared = Contents::open(&input.path).is_ok_and(|bytes| is_shared(&bytes));
        ensure!(!is_shared, "a static library cannot hold '{name}'; link that with the program");
    }
    let is_named = |file: &&LinkFile| !file.is_searched && !file.positions.is_empty();
    let mut files: Vec<_> = link.inputs.files.iter().filter(is_named).cloned().collect();
    let mut inputs: Vec<_> = files.iter().map(|file| file_of(link, file)).collect();
    files.extend(
        link.stub.as_ref().map(|_| LinkFile { path: "fatbin.o".into(), ..Default::default() }),
    );
    inputs.extend(link.stub.clone());
    let keep = match link.stub {
        None => Keep::All,
        // Where all fat binaries share a name, a program's own link must take this code too.
        Some(_) if !planner.toolchain.clang.has(Capability::NamesEachFatBinary) => Keep::Linkable,
        Some(_) => Keep::Host,
    };
    let library = File::output(FileType::Archive, link::program(invocation));
    planner.add(Job::builtin(RdcAction::Archive { files, keep }, inputs, vec![library]));
    Ok(())
}

/// The plan's file for one of the link's.
fn file_of(link: &Link, file: &LinkFile) -> File {
    match file.positions.first().and_then(|position| link.objects.get(position)) {
        Some(object) => object.clone(),
        // Clang compiles this source later, and it may be a pipe.
        None if file.is_source => File::empty(),
        None => File::new(FileType::Other, Place::Existing(file.path.clone())),
    }
}
