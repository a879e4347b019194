//! Kernels in PTX, which keeps little more of an argument than its size and its address space.

use bstr::ByteSlice;

use super::kernel::{Argument, Fact, Kernel};
use super::module::Module;
use super::{Error, Result};

const CUT_SHORT: Error = Error::CutShort("the PTX");

const LOST: [Fact; 7] = [
    Fact::Names,
    Fact::TypeNames,
    Fact::Access,
    Fact::Const,
    Fact::Restrict,
    Fact::Volatile,
    Fact::Attributes,
];

const SPACES: [(&str, &str); 3] =
    [(".global", "global"), (".shared", "local"), (".const", "constant")];
const OPAQUE_TYPES: [(&str, &str); 3] =
    [(".texref", "image"), (".surfref", "image"), (".samplerref", "sampler")];

/// The mode of OpenCL's PTX, in which every pointer is marked as one.
const OPENCL_MODE: &str = "texmode_independent";

/// `None` if `file` is not PTX.
pub fn read(file: &[u8]) -> Result<Option<Module>> {
    // Another kind of file may have gigabytes before its first line ends.
    if !matches!(file.trim_ascii_start(), [b'/' | b'.', ..]) {
        return Ok(None);
    }
    let code = file
        .split(|byte| b"\r\n".contains(byte))
        .map(|line| line.split_str("//").next().unwrap_or(line).trim_ascii());
    let mut lines = code.filter(|line| !line.is_empty());
    let version = lines.next().filter(|line| line.starts_with(b".version"));
    let target = version.and_then(|_| lines.next()?.strip_prefix(b".target")?.to_str().ok());
    let Some(target) = target else { return Ok(None) };
    let gpu = target.split(',').next().unwrap_or_default().trim();
    let mut module = Module { target: gpu.into(), ..Module::default() };
    while let Some(line) = lines.next() {
        let mut first_words = line.split(u8::is_ascii_whitespace).take(2);
        let directive = first_words.find(|word| matches!(*word, b".entry" | b".func"));
        let Some(directive) = directive else { continue };
        let mut head = line.to_str_lossy().into_owned();
        let mut last = line;
        while last.find_byteset("{;").is_none() {
            last = lines.next().ok_or(CUT_SHORT)?;
            head.extend([" ", &last.to_str_lossy()]);
        }
        let Some((head, _)) = head.split_once('{') else { continue };
        let (name, parameters, directives) = parts(head).ok_or(CUT_SHORT)?;
        if directive == b".func" {
            module.functions.push(name.into());
            continue;
        }
        let parameters = parameters.split_terminator(',');
        module.kernels.push(Kernel {
            symbol: name.into(),
            args: parameters.map(|text| argument(text, target.contains(OPENCL_MODE))).collect(),
            reqd_workgroup_size: required_size(directives),
            lost: LOST.into(),
            is_opencl: true,
            ..Kernel::default()
        });
    }
    Ok(Some(module))
}

/// The name, the parameters and what follows them, in the head of a definition.
fn parts(head: &str) -> Option<(&str, &str, &str)> {
    let (_, rest) = head.split_once(".entry").or_else(|| head.split_once(".func"))?;
    let rest = rest.trim_start();
    // A function's result comes before its name.
    let rest = if rest.starts_with('(') { rest.split_once(')')?.1 } else { rest };
    let Some((name, rest)) = rest.split_once('(') else {
        return Some((rest.split_whitespace().next()?, "", rest));
    };
    let (parameters, directives) = rest.split_once(')')?;
    Some((name.trim(), parameters.trim(), directives))
}

/// Such as `.param .u64 .ptr .global .align 4 f_param_0` or `.param .align 4 .b8 f_param_1[8]`.
fn argument(parameter: &str, marks_pointers: bool) -> Argument {
    let words: Vec<_> = parameter.split_whitespace().collect();
    let find = |table: &[(&str, &'static str)]| {
        table.iter().find(|(word, _)| words.contains(word)).map(|row| row.1)
    };
    let bits = words.iter().find_map(|word| word.strip_prefix('.')?.get(1..)?.parse::<u64>().ok());
    let len = parameter.split(['[', ']']).nth(1).and_then(|len| len.parse::<u64>().ok());
    let size = bits.and_then(|bits| (bits / 8).checked_mul(len.unwrap_or(1)));
    let mut argument = Argument { size, ..Argument::default() };
    let points_to_bytes = words.windows(2).any(|pair| pair == [".align", "1"]);
    match (find(&OPAQUE_TYPES), find(&SPACES)) {
        (Some(kind), _) => argument.kind = kind.into(),
        // Clang passes a sampler as such a pointer too.
        (_, Some("constant")) if points_to_bytes => argument.set_space(None),
        // And an image or a pipe as this one.
        (_, Some(space @ "global")) if points_to_bytes => {
            argument.set_space(None);
            argument.address_space = Some(space.into());
        }
        (_, Some(space)) => argument.set_space(Some(space)),
        _ if words.contains(&".ptr") => argument.set_space(None),
        _ if !marks_pointers && bits == Some(64) && len.is_none() => argument.set_space(None),
        _ => argument.set_space(Some("private")),
    }
    argument
}

fn required_size(directives: &str) -> Option<[u32; 3]> {
    let sizes = directives.split_once(".reqntid")?.1.split('.').next()?;
    let mut sizes = sizes.split(',').map(|size| size.trim().parse().ok());
    Some([sizes.next()??, sizes.next().unwrap_or(Some(1))?, sizes.next().unwrap_or(Some(1))?])
}
