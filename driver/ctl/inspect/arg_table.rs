//! The arguments of an OpenCL kernel as a table, with a column for each `clGetKernelArgInfo` query.

use super::words::columns;
use crate::formats::Kernel;

const UNKNOWN: &str = "?";

/// `None` for a kernel of another language.
pub fn rows(kernel: &Kernel) -> Option<Vec<String>> {
    let arguments = kernel.arg_info().filter(|arguments| !arguments.is_empty())?;
    let heading = ["ARG", "ADDRESS", "ACCESS", "TYPE", "QUALIFIERS", "NAME"].map(String::from);
    let rows = arguments.iter().enumerate().map(|(index, arg)| {
        let qualifiers = [
            (arg.is_const, "const"),
            (arg.is_restrict, "restrict"),
            (arg.is_volatile, "volatile"),
            (arg.is_pipe, "pipe"),
        ];
        let mut words: Vec<_> =
            qualifiers.iter().filter(|it| it.0 == Some(true)).map(|it| it.1).collect();
        words.extend(qualifiers.iter().any(|it| it.0.is_none()).then_some(UNKNOWN));
        let qualifiers = if words.is_empty() { "none".into() } else { words.join(" ") };
        let [space, access, type_name, name] =
            [arg.address_space, arg.access, arg.type_name, arg.name]
                .map(|it| it.unwrap_or(UNKNOWN).into());
        [index.to_string(), space, access, type_name, qualifiers, name]
    });
    Some(columns(&Vec::from_iter([heading].into_iter().chain(rows))))
}
