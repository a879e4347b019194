//! An argument as `clGetKernelArgInfo` describes it, whatever the format.

use serde::Serialize;

use super::kernel::{Argument, Fact, Kernel, UNKNOWN};

/// A field is `None` if the file does not tell it.
#[derive(Serialize)]
pub struct ArgInfo<'a> {
    pub name: Option<&'a str>,
    pub address_space: Option<&'a str>,
    pub access: Option<&'a str>,
    pub type_name: Option<&'a str>,
    #[serde(rename = "const")]
    pub is_const: Option<bool>,
    #[serde(rename = "restrict")]
    pub is_restrict: Option<bool>,
    #[serde(rename = "volatile")]
    pub is_volatile: Option<bool>,
    #[serde(rename = "pipe")]
    pub is_pipe: Option<bool>,
}

/// `None` unless `kernel` is an OpenCL kernel whose arguments are on record.
pub fn arg_info(kernel: &Kernel) -> Option<Vec<ArgInfo<'_>>> {
    let is_known = kernel.is_opencl && !kernel.lost.contains(&Fact::Arguments);
    is_known.then(|| kernel.args.iter().map(|arg| info_of(arg, &kernel.lost)).collect())
}

fn info_of<'a>(arg: &'a Argument, lost: &[Fact]) -> ArgInfo<'a> {
    let is_plain = matches!(&*arg.kind, "by_value" | "sampler" | "queue");
    let is_opaque = matches!(&*arg.kind, "image" | "pipe");
    // Only a pointer has qualifiers, so the rest have none to lose.
    let qualifier = |is_set: bool, fact| {
        (is_set || is_plain || is_opaque || !lost.contains(&fact)).then_some(is_set)
    };
    // Where access is lost, an image or a pipe looks like any other global pointer.
    let may_be_opaque = lost.contains(&Fact::Access) && (is_opaque || arg.kind == UNKNOWN);
    // Clang 15 also records for a pointer what the optimiser found.
    let declared_access = arg.access.as_deref().filter(|_| is_opaque);
    ArgInfo {
        name: arg.name.as_deref(),
        address_space: match (is_plain, is_opaque) {
            (true, _) => Some("private"),
            (_, true) => Some("global"),
            _ => arg.address_space.as_deref(),
        },
        access: declared_access.or((!may_be_opaque).then_some("none")),
        type_name: arg.type_name.as_deref(),
        is_const: qualifier(arg.is_const, Fact::Const),
        is_restrict: qualifier(arg.is_restrict, Fact::Restrict),
        is_volatile: qualifier(arg.is_volatile, Fact::Volatile),
        is_pipe: (!may_be_opaque).then_some(arg.is_pipe),
    }
}
