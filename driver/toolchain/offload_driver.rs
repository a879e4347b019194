//! Which of clang's two offload drivers builds HIP.

use super::linker_wrapper::{PACKAGERS, WRAPPER};
use super::{Capability, Clang, search_dirs};
use crate::invocation::Invocation;
use crate::options::Opt;

#[derive(Clone, Copy, PartialEq)]
pub enum OffloadDriver {
    Old,
    New,
    /// The default is the new one, which lacks this tool.
    OldForLackOf(&'static str),
}

impl OffloadDriver {
    /// The one that the user names, and otherwise clang's default if that can run.
    pub fn of(clang: &Clang, invocation: &Invocation) -> Self {
        if clang.has(Capability::HasOnlyNewDriver) {
            return Self::New;
        }
        match invocation.args.last_of(&[Opt::NewDriver]) {
            Some(arg) if arg.negated => Self::Old,
            Some(_) => Self::New,
            None if !clang.has(Capability::DefaultsToNewDriver) => Self::Old,
            None => missing_tool(clang, invocation).map_or(Self::New, Self::OldForLackOf),
        }
    }
}

/// The lld must be clang's own, since it reads bitcode here. Of a wrapper script nothing is known.
fn missing_tool(clang: &Clang, invocation: &Invocation) -> Option<&'static str> {
    let home = clang.home.as_ref()?;
    let exists = |name: &str| {
        home.join(name).is_file()
            || search_dirs(&invocation.environment).iter().any(|dir| dir.join(name).is_file())
    };
    if clang.own_lld().is_none() && !home.join("ld.lld").is_file() {
        Some("lld")
    } else if !exists(WRAPPER) {
        Some(WRAPPER)
    } else {
        PACKAGERS.last().copied().filter(|packager| !exists(packager))
    }
}
