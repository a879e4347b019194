//! Plans a link of device code alone, as `--genco -fgpu-rdc` asks for. Its result is the fat binary.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::objects::{Object, Stored};
use super::{choice, open};
use crate::invocation::{Diagnostic, Input, Language, Level, word};
use crate::options::Opt;
use crate::plan::link::{DEFAULT_PROGRAM, Link};
use crate::plan::{File, Halt, Planner};
use crate::toolchain::chosen_gpus;

/// What the host's code of every unit with kernels or variables calls.
const REGISTER_SYMBOL: &[u8] = b"__hipRegisterFatBinary";

/// What clang adds to the first input's name if there is no `-o`.
const DEFAULT_SUFFIX: &str = "-hip-amdgcn-amd-amdhsa.hipfb";

impl Planner<'_> {
    /// Leaves to clang the forms in which it writes other files than one fat binary.
    pub(in crate::plan) fn check_device_only_is_plannable(&self) -> Result<(), Halt> {
        let args = &self.invocation.args;
        let unbundled = args.last_of(&[Opt::BundleOutput]).filter(|arg| arg.negated);
        match unbundled.or(args.last_of(&[Opt::EmitLlvm, Opt::SaveTemps])) {
            Some(arg) if self.invocation.links_device_code_alone() => Err(Halt::Unplannable(
                format!("fatcc does not plan a link of device code alone with {}", arg.display()),
            )),
            _ => Ok(()),
        }
    }

    pub(in crate::plan) fn plan_device_only_link(&mut self, link: &mut Link) -> Result<(), Halt> {
        // Clang compiles no other language here.
        link.inputs.files.retain(|file| {
            !file.is_source || file.positions.iter().any(|at| link.objects.contains_key(at))
        });
        self.check_device_only_inputs(link)?;
        let mut gpus = chosen_gpus(&self.invocation.args)?;
        if gpus.is_empty() {
            gpus = self.compiled_gpus();
        }
        if gpus.is_empty() {
            let existing = self.read_existing(link)?;
            gpus = self.note_gpus(&existing);
        }
        let recipe = self.recipe(&gpus)?;
        let fat_binary = self.add_file(File::Output(self.fat_binary_name()));
        self.plan_fat_binary(link, recipe, None, fat_binary)?;
        Ok(())
    }

    /// No linker reads these inputs after fatcc, so what cannot be linked must be reported here.
    pub(super) fn check_device_only_inputs(&mut self, link: &Link) -> Result<()> {
        let invocation = self.invocation;
        for input in invocation.inputs.iter().filter(|input| !input.is_stdin()) {
            let path = link.inputs.working_folder.join(&input.path);
            ensure!(path.exists(), "no such file or directory: '{}'", input.path.display());
        }
        ensure!(
            !link.survey.has_new_driver_code || self.uses_new_driver(),
            "objects of clang's new offload driver cannot join a link of device code alone; \
             compile them with --no-offload-new-driver"
        );
        let files = &link.inputs.files;
        let contents = files.iter().map(open).collect::<Result<Vec<_>>>()?;
        let stored = Stored::all(files, &contents)?;
        let objects = Object::all(&stored)?;
        let has_code = invocation.compiles_hip()
            || invocation.has(Language::Foreign("ir"))
            || link.survey.has_new_driver_code
            || !choice::all_units(&objects).is_empty();
        ensure!(
            has_code,
            "no input holds device code that is yet to be linked; compile with -fgpu-rdc, or take \
             finished code out of a file with `fatctl extract`"
        );
        for object in objects.iter().filter(|object| has_finished_code(object)) {
            self.warn_of_loss(format!(
                "the kernels of '{}' are left out, since they are linked already; compile it \
                 with -fgpu-rdc -c",
                object.stored.title()
            ));
        }
        for name in &link.inputs.missing_libraries {
            self.warn_of_loss(format!(
                "cannot find -l{}, so any device code in it is left out; give its folder with -L",
                name.display()
            ));
        }
        Ok(())
    }

    fn warn_of_loss(&mut self, message: String) {
        self.diagnose(Diagnostic { level: Level::Warning, message });
    }

    fn fat_binary_name(&self) -> PathBuf {
        if let Some(output) = self.invocation.output() {
            return output.into();
        }
        let is_linked = |input: &&Input| {
            input.language == Language::Hip || super::handover::is_object_to_clang(&input.path)
        };
        let first = self.invocation.inputs.iter().find(is_linked);
        let name =
            first.and_then(|input| input.path.file_name()).unwrap_or(DEFAULT_PROGRAM.as_ref());
        word([&name, &DEFAULT_SUFFIX]).into()
    }
}

/// Whether an object has kernels or variables whose code is no longer bitcode.
fn has_finished_code(object: &Object) -> bool {
    object.code.is_empty()
        && object.is_static()
        && !crate::formats::has_new_driver_code(object.host)
        && object.symbols.iter().any(|symbol| symbol.name == REGISTER_SYMBOL && !symbol.is_defined)
}
