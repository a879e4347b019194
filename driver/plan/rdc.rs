//! Plans the device link of `-fgpu-rdc`.
//!
//! ```text
//!                      +- lld gfx90a  -+
//! objects -> unbundle -+               +-> bundle -> stub -> the host's link
//!                      +- lld gfx1030 -+
//! ```

mod alone;
mod choice;
mod handover;
mod objects;
mod recipe;
mod step;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::link::Link;
use super::link::inputs::LinkFile;
use super::link::survey::is_shared;
use super::{Action, BundleFormat, File, FileId, Halt, Kind, Planner, Word};
use crate::formats::{self, Contents, EntryId};
use crate::invocation::{Diagnostic, Language, Level};
use crate::options::Opt;
use crate::toolchain::{Capability, TargetId, chosen_gpus};
use choice::Unit;
pub(super) use handover::DeviceLinker;
use objects::{Object, Stored};
use recipe::{GpuLink, Recipe};
pub use step::Step;
use step::{Keep, Unbundle};

/// What the files that exist already ask of the device link.
#[derive(Default)]
struct Existing {
    needs_link: bool,
    /// The GPUs that all of their device code is there for, and those that only some is.
    gpus: Vec<TargetId>,
    other_gpus: BTreeSet<TargetId>,
    /// The indices of the files with bundles that the host's linker cannot read.
    unreadable: BTreeSet<usize>,
}

impl Existing {
    /// For a link that takes `gpus`, of inputs that have code for `present`.
    fn of_gpus<'a>(gpus: Vec<TargetId>, present: impl Iterator<Item = &'a TargetId>) -> Self {
        let is_dropped = |gpu: &&TargetId| gpus.iter().all(|kept| kept.processor != gpu.processor);
        Self { other_gpus: present.filter(is_dropped).cloned().collect(), gpus, ..Self::default() }
    }
}

impl Planner<'_> {
    /// Whether clang would take its new offload driver for relocatable code.
    fn uses_new_driver(&self) -> bool {
        match self.invocation.args.last_of(&[Opt::NewDriver]) {
            Some(arg) => !arg.negated,
            None => self.toolchain.clang.has(Capability::DefaultsToNewDriver),
        }
    }

    /// Objects must pass between fatcc and clang, so fatcc writes none of the older form unasked.
    pub(super) fn check_rdc_is_plannable(&self) -> Result<(), Halt> {
        if self.invocation.args.has(Opt::GpuRdc) && self.uses_new_driver() {
            let reason = "this clang uses its new offload driver for -fgpu-rdc";
            return Err(Halt::Unplannable(reason.into()));
        }
        Ok(())
    }

    /// Clang leaves the source's path in bitcode even under `-ffile-prefix-map`. Returns a file
    /// in which it is `name`.
    pub(super) fn plan_source_name(&mut self, bitcode: FileId, name: Vec<u8>) -> FileId {
        let renamed = self.add_file(File::Temporary("renamed.bc".into()));
        self.add_job(Action::Rdc(Step::Rename(name)), vec![bitcode], vec![renamed]);
        renamed
    }

    /// Links the device code that needs it, and leaves the host's inputs in `link`.
    pub(super) fn plan_device_link(&mut self, link: &mut Link) -> Result<(), Halt> {
        let args = &self.invocation.args;
        let compiled = self.compiled_gpus();
        let has_code = !compiled.is_empty() || !link.survey.with_device_code.is_empty();
        // Unless told otherwise, a partial link leaves the device code for the final one.
        if !has_code || (link.is_partial && !args.has(Opt::GpuRdc)) {
            return Ok(());
        }
        let existing = self.read_existing(link)?;
        if existing.needs_link || !compiled.is_empty() {
            let mut gpus = chosen_gpus(args)?;
            if gpus.is_empty() {
                gpus = if compiled.is_empty() { self.note_gpus(&existing) } else { compiled };
            }
            let recipe = self.recipe(&gpus)?;
            link.stub = Some(self.plan_stub(link, recipe)?);
        }
        if !args.has(Opt::EmitStaticLib) {
            self.plan_host_parts(link, &existing);
        }
        Ok(())
    }

    /// The GPUs for which this command compiles relocatable code.
    fn compiled_gpus(&self) -> Vec<TargetId> {
        let ids = self.plan.jobs.iter().find_map(|job| match &job.action {
            Action::Bundle { format: BundleFormat::Sections, ids } => Some(ids),
            Action::Bundle { ids, .. } if self.invocation.links_device_code_alone() => Some(ids),
            _ => None,
        });
        let gpu = |id: &String| EntryId(id).target()?.parse().ok();
        ids.into_iter().flatten().filter_map(gpu).collect()
    }

    fn read_existing(&self, link: &Link) -> Result<Existing> {
        if link.survey.with_device_code.is_empty() {
            return Ok(Existing::default());
        }
        let files = &link.inputs.files;
        let contents = files.iter().map(open).collect::<Result<Vec<_>>>()?;
        let stored = Stored::all(files, &contents)?;
        let objects = Object::all(&stored)?;
        let units = self.units(link, &objects)?;

        // What a source will take from an archive is not known yet.
        let is_asked = self.invocation.args.has(Opt::GpuRdc);
        let is_open = is_asked || files.iter().any(|file| file.is_source);
        let needs_link = units.iter().any(|unit| {
            if unit.registers() {
                unit.is_taken || (is_open && unit.object.is_static())
            } else {
                is_asked && !unit.object.is_member()
            }
        });
        let gpus = choice::common_gpus(&units);
        let taken = units.iter().filter(|unit| unit.is_taken).flat_map(|unit| unit.object.gpus());
        let bundles = stored.iter().filter(|object| formats::is_plain(&object.bytes));
        let index = |object: &Stored| files.iter().position(|it| std::ptr::eq(it, object.file));
        Ok(Existing {
            needs_link,
            unreadable: bundles.filter_map(index).collect(),
            ..Existing::of_gpus(gpus, taken)
        })
    }

    fn units<'o>(&self, link: &Link, objects: &'o [Object]) -> Result<Vec<Unit<'o>>> {
        if self.invocation.links_device_code_alone() {
            return Ok(choice::all_units(objects));
        }
        choice::units(objects, &link.inputs.roots)
    }

    /// The objects' own GPUs, with a word on any that the program will lack.
    fn note_gpus(&mut self, existing: &Existing) -> Vec<TargetId> {
        if !existing.other_gpus.is_empty() && !self.invocation.args.has(Opt::NoWarnings) {
            let others: Vec<_> = existing.other_gpus.iter().map(TargetId::to_string).collect();
            let message = format!(
                "only some objects have code for {}, so the link leaves it out; choose with \
                 --offload-arch=",
                others.join(", ")
            );
            self.diagnose(Diagnostic { level: Level::Note, message });
        }
        existing.gpus.clone()
    }

    /// Returns the object that holds the fat binary.
    fn plan_stub(&mut self, link: &Link, recipe: Recipe) -> Result<FileId> {
        let hollow = self.add_file(File::Temporary("hollow.o".into()));
        let bundle = self.add_intermediate(".hipfb");
        self.plan_fat_binary(link, recipe, Some(hollow), bundle)?;
        let stub = self.add_file(File::Temporary("fatbin.o".into()));
        self.add_job(Action::Rdc(Step::Stub), vec![hollow, bundle], vec![stub]);
        Ok(stub)
    }

    /// Writes the fat binary to `bundle` and, for a host's link, the stub without it to `hollow`.
    fn plan_fat_binary(
        &mut self,
        link: &Link,
        recipe: Recipe,
        hollow: Option<FileId>,
        bundle: FileId,
    ) -> Result<()> {
        let lld_takes_all = recipe.takes_all();
        let takes_all = lld_takes_all || hollow.is_none();
        let mut archives = Vec::new();
        let kinds: &[&str] = if takes_all { &[""] } else { &["", "-members"] };
        for GpuLink { gpu, .. } in &recipe.links {
            let files = kinds.iter().map(|kind| File::Temporary(format!("{gpu}{kind}.a")));
            archives.extend(files.map(|file| self.add_file(file)));
        }
        let step = Unbundle {
            inputs: link.inputs.clone(),
            gpus: recipe.links.iter().map(|link| link.gpu.clone()).collect(),
            takes_all,
            has_later_sources: self
                .invocation
                .sources()
                .any(|source| !link.objects.contains_key(&source.position)),
            host_triple: hollow.map(|_| recipe.host_triple),
            release: self.toolchain.clang.version.0,
        };
        let files = link.inputs.files.iter().map(|file| self.file_of(link, file)).collect();
        let unbundled = hollow.iter().chain(&archives).copied().collect();
        self.add_job(Action::Rdc(Step::Unbundle(step)), files, unbundled);

        let mut entries = vec![self.add_file(File::Constant("empty".into(), Arc::default()))];
        for (gpu_link, archives) in recipe.links.into_iter().zip(archives.chunks(kinds.len())) {
            entries.push(self.plan_lld(gpu_link, archives, lld_takes_all));
        }
        let format = BundleFormat::Binary {
            alignment: recipe.bundle.alignment.unwrap_or(formats::FATBIN_ALIGNMENT),
            compression: self.compression(recipe.bundle.compress)?,
        };
        self.add_job(Action::Bundle { format, ids: recipe.bundle.ids }, entries, vec![bundle]);
        Ok(())
    }

    /// Returns the code object. `takes_all` says that lld's words ask for whole archives already.
    fn plan_lld(&mut self, link: GpuLink, archives: &[FileId], takes_all: bool) -> FileId {
        let mut inputs = archives.to_vec();
        let mut words: Vec<_> =
            link.before.into_iter().map(|word| self.lld_word(word, &mut inputs)).collect();
        words.extend(["-o".into(), Word::Output(0)]);
        if takes_all {
            words.push(Word::Input(0));
        } else {
            words.extend(["--whole-archive".into(), Word::Input(0), "--no-whole-archive".into()]);
            words.extend((1..archives.len()).map(Word::Input));
        }
        words.extend(link.after.into_iter().map(Word::Text));
        let command = self.command(Kind::DeviceLink, link.lld, words);
        let code_object = self.add_intermediate(&format!("-hip-amdgcn-amd-amdhsa-{}", link.gpu));
        self.add_job(Action::Run(command), inputs, vec![code_object]).pass =
            Some(link.gpu.to_string());
        code_object
    }

    /// A file that `-Xoffload-linker` names is an input like any other.
    fn lld_word(&mut self, word: OsString, inputs: &mut Vec<FileId>) -> Word {
        let is_code = |it: Contents| {
            formats::is_bitcode(&it) || formats::is_elf(&it) || it.starts_with(b"!<arch>")
        };
        let path = Path::new(&word);
        if !path.is_file() || !Contents::open(path).is_ok_and(is_code) {
            return Word::Text(word);
        }
        inputs.push(self.add_file(File::Existing(word.into())));
        Word::Input(inputs.len() - 1)
    }

    /// A file named after the program, which the user gets only under `-save-temps`.
    fn add_intermediate(&mut self, suffix: &str) -> FileId {
        let mut name = self.program().file_name().unwrap_or_default().to_owned();
        name.push(suffix);
        self.add_file(match self.invocation.args.last_of(&[Opt::SaveTemps]) {
            Some(arg) if arg.value() == "obj" => File::Output(self.program().with_file_name(name)),
            Some(_) => File::Output(name.into()),
            None => File::Temporary(suffix[1..].into()),
        })
    }

    /// Most rdc objects go to the linker as they are, since it drops their device sections.
    /// Under `-r` it would keep them, and under `-flto` there are none.
    fn plan_host_parts(&mut self, link: &mut Link, existing: &Existing) {
        let strips = link.inputs.is_relocatable && link.stub.is_some();
        let hip_sources = self.invocation.sources().filter(|it| it.language == Language::Hip);
        let hip_sources: BTreeSet<_> = hip_sources.map(|it| it.position).collect();
        for (index, file) in link.inputs.files.iter().enumerate() {
            let is_wanted = match file.positions.first() {
                None => false,
                Some(position) if file.is_source => {
                    hip_sources.contains(position) && self.invocation.args.has(Opt::GpuRdc)
                }
                Some(_) if strips => link.survey.with_device_code.binary_search(&index).is_ok(),
                Some(_) => existing.unreadable.contains(&index),
            };
            if !is_wanted {
                continue;
            }
            let name = if file.is_source { &file.path.with_extension("o") } else { &file.path };
            let name = name.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let (whole, host) = (self.file_of(link, file), self.add_file(File::Temporary(name)));
            let step = Step::Host { file: file.clone(), strips };
            self.add_job(Action::Rdc(step), vec![whole], vec![host]);
            link.objects.extend(file.positions.iter().map(|&position| (position, host)));
        }
    }

    /// Writes the objects, and the members of the archives named by path, into one archive.
    pub(super) fn plan_static_library(&mut self, link: &Link) -> Result<()> {
        for input in self.invocation.inputs.iter().filter(|it| it.language == Language::LinkerInput)
        {
            let name = input.path.display();
            ensure!(input.path.is_file(), "no such file or directory: '{name}'");
            let is_shared = Contents::open(&input.path).is_ok_and(|bytes| is_shared(&bytes));
            ensure!(
                !is_shared,
                "a static library cannot hold '{name}'; link that with the program"
            );
        }
        let is_named = |file: &&LinkFile| !file.is_searched && !file.positions.is_empty();
        let mut files: Vec<_> = link.inputs.files.iter().filter(is_named).cloned().collect();
        let mut inputs: Vec<_> = files.iter().map(|file| self.file_of(link, file)).collect();
        files.extend(link.stub.map(|_| LinkFile { path: "fatbin.o".into(), ..Default::default() }));
        inputs.extend(link.stub);
        let contents = match link.stub {
            None => Keep::All,
            // Where all fat binaries share a name, a program's own link must take this code too.
            Some(_) if !self.toolchain.clang.has(Capability::NamesEachFatBinary) => Keep::Linkable,
            Some(_) => Keep::Host,
        };
        let library = self.add_file(File::Output(self.program().into()));
        self.add_job(Action::Rdc(Step::Archive { files, contents }), inputs, vec![library]);
        Ok(())
    }

    fn file_of(&mut self, link: &Link, file: &LinkFile) -> FileId {
        match file.positions.first().and_then(|position| link.objects.get(position)) {
            Some(object) => *object,
            // Clang compiles this source later, and it may be a pipe.
            None if file.is_source => self.add_file(File::Constant("empty".into(), Arc::default())),
            None => self.add_file(File::Existing(file.path.clone())),
        }
    }
}

/// A source's object does not exist yet.
fn open(file: &LinkFile) -> Result<Contents<'static>> {
    if file.is_source {
        return Ok(Contents::Borrowed(b""));
    }
    Contents::open(&file.path).with_context(|| format!("cannot read '{}'", file.path.display()))
}
