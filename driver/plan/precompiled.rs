//! The user's own precompiled headers.
//!
//! Clang's format holds one pass, and HIP has several. So for HIP, the "precompiled" file is text
//! that includes the header, each pass includes that, and preambles do the precompiling.

use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Result, ensure};
use bstr::ByteSlice;

use crate::graph::{Artifact, Builtin, Content, Launcher};
use crate::invocation::{Input, Language};
use crate::tools::{Cc1, Cc1Option, Class};

/// The first line of such a file.
const MARK: &[u8] = b"// A precompiled header for fatcc, which precompiles it for each pass.\n";

/// The forced include that clang's driver adds, which a precompiled header would hold.
const HIP_WRAPPER: &str = "__clang_hip_runtime_wrapper.h";

/// The text of such a file for `input`, whose path starts at `cwd`.
pub fn text(cwd: &Path, input: &Input) -> Result<Vec<u8>> {
    let header = cwd.join(&input.path);
    let header = header.as_os_str().as_bytes();
    ensure!(
        !input.is_stdin() && header.find_byteset("\"\n").is_none(),
        "#include cannot name the header '{}'; rename it",
        input.path.display()
    );
    Ok([MARK, b"#include \"", header, b"\"\n"].concat())
}

/// Whether `path` is a precompiled header that fatcc wrote.
fn is_own(path: &Path) -> bool {
    let mut start = [0; MARK.len()];
    fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == MARK
}

/// Includes as text each precompiled header that cannot serve this pass as it is. Returns whether
/// there was one.
pub fn include_as_text(cc1: &mut Cc1, language: Language) -> bool {
    let mut headers = Vec::new();
    cc1.options.retain(|option| {
        let Some(path) = option.value().map(Path::new).filter(|_| option.is(Class::Precompiled))
        else {
            return true;
        };
        // One that clang made for plain C++ usually lies beside its header.
        let beside = Some(path.with_extension(""))
            .filter(|header| language == Language::Hip && header.is_file());
        let header = if is_own(path) { Some(path.to_owned()) } else { beside };
        headers.extend(header.clone());
        header.is_none()
    });
    // Clang reads a precompiled header before the user's forced includes, and it may be one of them.
    let is_forced = |option: &Cc1Option| {
        option.is(Class::ForcedInclude) && option.value() != Some(HIP_WRAPPER.as_ref())
    };
    let place = cc1.options.iter().position(is_forced).unwrap_or(cc1.options.len());
    let mut rest = cc1.options.split_off(place);
    rest.retain(|option| {
        !is_forced(option)
            || !headers.iter().any(|header| option.value() == Some(header.as_os_str()))
    });
    cc1.add(headers.iter().flat_map(|header| [Path::new("-include"), header]));
    cc1.options.extend(rest);
    !headers.is_empty()
}

/// Gives each input as an output.
pub struct Copy;

impl Builtin for Copy {
    fn verb(&self) -> &'static str {
        "copy"
    }

    fn run(&self, inputs: &[Artifact], _: &dyn Launcher) -> Result<Vec<Content>> {
        Ok(inputs.iter().map(|input| input.content.clone()).collect())
    }
}
