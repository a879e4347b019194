//! The command line of a back end, which starts from the IR of a pass.

use crate::tools::{Cc1, Class, FileType, Word};

/// Makes bitcode that keeps all that LLVM's choices depend on.
pub const STOP_AT_BITCODE: &[&str] =
    &["-emit-llvm-bc", "-emit-llvm-uselists", "-disable-llvm-passes"];

/// What the back end has no use for. Without the warning options, even a hidden warning shows.
const FRONT_END_ONLY: &[Class] = &[
    Class::DeviceLibrary,
    Class::Dir,
    Class::Embeds,
    Class::ForcedInclude,
    Class::HipOnly,
    Class::Listing,
    Class::Macro,
    Class::PerFile,
    Class::PrefixMap,
    Class::Preloaded,
    Class::Presentation,
    Class::SearchAfter,
    Class::SearchQuoted,
    Class::SearchSystem,
    Class::SearchUser,
    Class::Warning,
];

/// The line that makes code of the type `kind` from the job's first input.
pub fn line(pass: &Cc1, kind: FileType) -> Cc1 {
    let mut back = pass.clone();
    back.remove(FRONT_END_ONLY);
    back.add(["-o".into(), Word::output(kind)]);
    back.set_input("ir", Word::input(0));
    back
}
