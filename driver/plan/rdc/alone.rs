//! Plans a link of device code alone, as `--genco -fgpu-rdc` asks for. Its result is the fat binary.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::choice;
use super::device_link::{self, uses_new_driver};
use super::objects::{Object, is_object_to_clang, with_objects};
use crate::diagnostics::Level;
use crate::graph::File;
use crate::invocation::{Input, Invocation, Language, word};
use crate::plan::link::{DEFAULT_PROGRAM, Link};
use crate::plan::{Halt, Planner};
use crate::tools::FileType;

/// What the host's code of every unit with kernels or variables calls.
const REGISTER_SYMBOL: &[u8] = b"__hipRegisterFatBinary";

/// What clang adds to the first input's name if there is no `-o`.
const DEFAULT_SUFFIX: &str = "-hip-amdgcn-amd-amdhsa.hipfb";

pub fn plan_device_only_link(planner: &mut Planner, link: &mut Link) -> Result<(), Halt> {
    // Clang compiles no other language here.
    link.inputs.files.retain(|file| {
        !file.is_source || file.positions.iter().any(|at| link.objects.contains_key(at))
    });
    check_inputs(planner, link)?;
    let existing = device_link::read_existing(planner.invocation, link)?;
    let recipe = device_link::find_recipe(planner, &existing)?;
    let fat_binary = File::output(FileType::Bundle, fat_binary_name(planner.invocation));
    Ok(device_link::plan_fat_binary(planner, link, recipe, None, fat_binary)?)
}

/// Reports the inputs that cannot be linked, since no linker reads them after fatcc.
pub fn check_inputs(planner: &mut Planner, link: &Link) -> Result<()> {
    let invocation = planner.invocation;
    for input in invocation.inputs.iter().filter(|input| !input.is_stdin()) {
        let path = link.inputs.working_dir.join(&input.path);
        ensure!(path.exists(), "no such file or directory: '{}'", input.path.display());
    }
    ensure!(
        !link.survey.has_new_driver_code || uses_new_driver(planner),
        "objects of clang's new offload driver cannot join a link of device code alone; \
         compile them with --no-offload-new-driver"
    );
    with_objects(&link.inputs.files, |objects| {
        ensure!(
            invocation.compiles_hip()
                || invocation.has(Language::Foreign("ir"))
                || link.survey.has_new_driver_code
                || !choice::all_candidates(objects).is_empty(),
            "no input holds device code that is yet to be linked; compile with -fgpu-rdc, or take \
             finished code out of a file with `fatctl extract`"
        );
        for object in objects.iter().filter(|object| has_finished_code(object)) {
            let message = format!(
                "the kernels of '{}' are left out, since they are linked already; compile it \
                 with -fgpu-rdc -c",
                object.stored.title()
            );
            planner.diagnose(Level::Warning, message);
        }
        Ok(())
    })?;
    for name in &link.inputs.missing_libraries {
        let message = format!(
            "cannot find -l{}, so any device code in it is left out; give its directory with -L",
            name.display()
        );
        planner.diagnose(Level::Warning, message);
    }
    Ok(())
}

fn fat_binary_name(invocation: &Invocation) -> PathBuf {
    if let Some(output) = invocation.output() {
        return output.into();
    }
    let is_linked = |own: &&Input| own.language == Language::Hip || is_object_to_clang(&own.path);
    let first = invocation.inputs.iter().find(is_linked);
    let name = first.and_then(|input| input.path.file_name()).unwrap_or(DEFAULT_PROGRAM.as_ref());
    word([&name, &DEFAULT_SUFFIX]).into()
}

/// Whether an object has kernels or variables whose code is no longer bitcode.
fn has_finished_code(object: &Object) -> bool {
    object.code.is_empty()
        && object.is_static()
        && !crate::formats::has_new_driver_code(object.host)
        && object.symbols.iter().any(|symbol| symbol.name == REGISTER_SYMBOL && !symbol.is_defined)
}
