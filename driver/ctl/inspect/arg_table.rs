//! The arguments of an OpenCL kernel as a table, with a column for each `clGetKernelArgInfo` query.

use crate::ctl::terminal::columns;
use crate::formats::{Kernel, arg_info};

const UNKNOWN: &str = "?";

/// `None` for a kernel of another language.
pub fn rows(kernel: &Kernel) -> Option<Vec<String>> {
    let arguments = arg_info(kernel).filter(|arguments| !arguments.is_empty())?;
    let heading = ["ARG", "ADDRESS", "ACCESS", "TYPE", "QUALIFIERS", "NAME"].map(String::from);
    let rows = arguments.iter().enumerate().map(|(index, arg)| {
        let qualifiers = [
            (arg.is_const, "const"),
            (arg.is_restrict, "restrict"),
            (arg.is_volatile, "volatile"),
            (arg.is_pipe, "pipe"),
        ];
        let set = qualifiers.iter().filter(|(is_set, _)| *is_set == Some(true));
        let mut words: Vec<_> = set.map(|&(_, word)| word).collect();
        words.extend(qualifiers.iter().any(|(is_set, _)| is_set.is_none()).then_some(UNKNOWN));
        let qualifiers = if words.is_empty() { "none".into() } else { words.join(" ") };
        let cells = [arg.address_space, arg.access, arg.type_name, arg.name];
        let [space, access, type_name, name] = cells.map(|cell| cell.unwrap_or(UNKNOWN).into());
        [index.to_string(), space, access, type_name, qualifiers, name]
    });
    Some(columns(&Vec::from_iter([heading].into_iter().chain(rows))))
}
