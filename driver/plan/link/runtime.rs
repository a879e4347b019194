//! Links the HIP runtime of the chosen ROCm.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::line::has_word;
use crate::invocation::{Invocation, quietly, word};
use crate::options::Opt;
use crate::plan::Planner;
use crate::plan::tool::Line;
use crate::toolchain::mixing::runtime_of_user;

const BY_NAME: &str = "-lamdhip64";

/// The words that link the HIP runtime, unless an option forbids it.
pub fn hip_runtime_argv(planner: &Planner) -> Vec<OsString> {
    let args = &planner.invocation.args;
    if args.has(Opt::NoHipRuntime) || args.has(Opt::NoDefaultLibraries) {
        return Vec::new();
    }
    // The linker may find one in its own directories or in those of -L.
    own_library(planner).map_or(vec![BY_NAME.into()], |library| linking(planner, library))
}

/// Makes the user's `-lamdhip64` mean the chosen ROCm's too, unless a `-L` of theirs has one.
pub fn resolve_runtime(planner: &Planner, line: &mut Line) {
    let args = &planner.invocation.args;
    if args.all(Opt::Library).any(|arg| arg.value() == "amdhip64")
        && let Some(library) = own_library(planner)
        && is_linked_by_path(planner.invocation)
    {
        let argv = linking(planner, library);
        let mut words = std::mem::take(&mut line.argv).into_iter().peekable();
        while let Some(word) = words.next() {
            let is_split = word.is("-l") && words.next_if(|name| name.is("amdhip64")).is_some();
            if is_split || word.is(BY_NAME) {
                line.add_words(&argv);
            } else {
                line.argv.push(word);
            }
        }
    }
}

/// The runtime of a ROCm that the linker does not know.
fn own_library(Planner { invocation, toolchain, .. }: &Planner) -> Option<PathBuf> {
    let rocm = toolchain.rocm.as_ref().ok();
    rocm.filter(|rocm| !rocm.is_system() && is_native(invocation))?.runtime_library().ok()
}

fn linking(planner: &Planner, library: PathBuf) -> Vec<OsString> {
    let dir = library.parent().unwrap_or(&library);
    let mut argv = vec![word([&"-L", &dir]), "-rpath".into(), dir.into()];
    // A search by name could end at the system's runtime, and misses one with a versioned name.
    if is_linked_by_path(planner.invocation) {
        argv.extend(["-Xlinker".into(), library.into()]);
        // Clang's own search by name is for commands that are passed through.
        argv.extend(quietly(vec!["-no-hip-rt".into()]));
    } else {
        argv.push(BY_NAME.into());
    }
    argv
}

fn is_linked_by_path(invocation: &Invocation) -> bool {
    !has_word(invocation, "-static") && runtime_of_user(&invocation.args).is_none()
}

/// Whether the program is for this machine's processor, as the runtime in ROCm's directory is.
pub fn is_native(invocation: &Invocation) -> bool {
    let own = std::env::consts::ARCH.as_bytes();
    invocation.args.value(Opt::Target).is_none_or(|triple| triple.as_bytes().starts_with(own))
}
