//! The warnings about a command that takes parts from two installs of ROCm.

use bstr::ByteSlice;

use super::Plan;
use super::link::is_native;
use super::warnings::MIXED_ROCM;
use crate::diagnostics::{Diagnostic, Level};
use crate::graph::argv_of;
use crate::invocation::{Invocation, Language, Phase};
use crate::toolchain::{Toolchain, mixing};

/// `-Werror` leaves them warnings, since clang builds such a command.
pub fn mixed_installs(
    invocation: &Invocation,
    toolchain: &Toolchain,
    plan: &Plan,
) -> Vec<Diagnostic> {
    let Ok(rocm) = &toolchain.rocm else { return Vec::new() };
    let mut found = Vec::new();
    if invocation.has(Language::Hip) {
        found = mixing::in_compile(&toolchain.clang, rocm, invocation);
    }
    let links_runtime = || {
        let link = plan.graph.jobs.last().map(argv_of).unwrap_or_default();
        link.iter().any(|word| word.as_encoded_bytes().contains_str("amdhip64"))
    };
    if invocation.phase == Phase::Link && is_native(invocation) && links_runtime() {
        found.extend(mixing::in_link(rocm, invocation));
    }
    found.retain(|message| invocation.warning(MIXED_ROCM, message).is_some());
    let warning =
        |text| Diagnostic { level: Level::Warning, message: format!("{text} [-W{MIXED_ROCM}]") };
    found.into_iter().map(warning).collect()
}
