//! Kernels in SPIR-V.
//!
//! Its types have no sign, no typedefs and no `const`. Khronos's translator can keep those in
//! strings, and [`describe_in_spirv`] adds the same strings to what LLVM's back end writes.

use std::collections::{HashMap, HashSet};

use spirv::{Decoration, ExecutionMode, Op, StorageClass};

use super::kernel::{Argument, Fact, Kernel};
use super::module::{Allowance, Module};
use super::{Error, Result};

const CUT_SHORT: Error = Error::CutShort("the SPIR-V");

const HEADER_WORDS: usize = 5;
/// The header's word that holds a number greater than every id.
const BOUND: usize = 3;

/// The instructions that must come before any name. Strings are the last of them.
const BEFORE_NAMES: [Op; 11] = [
    Op::Capability,
    Op::Extension,
    Op::ExtInstImport,
    Op::MemoryModel,
    Op::EntryPoint,
    Op::ExecutionMode,
    Op::ExecutionModeId,
    Op::SourceContinued,
    Op::Source,
    Op::SourceExtension,
    Op::String,
];

const KERNEL_MODEL: u32 = spirv::ExecutionModel::Kernel as u32;
const VOLATILE: u32 = Decoration::Volatile as u32;
const PARAMETER_ATTRIBUTE: u32 = Decoration::FuncParamAttr as u32;
const NO_ALIAS: u32 = spirv::FunctionParameterAttribute::NoAlias as u32;
const LINKAGE: u32 = Decoration::LinkageAttributes as u32;

const ACCESSES: [&str; 3] = ["read_only", "write_only", "read_write"];
const HINT_TYPES: [&str; 7] = ["char", "short", "int", "long", "half", "float", "double"];
const HINT_INTEGERS: usize = 4;

/// The starts of the strings that describe arguments, as in `kernel_arg_type.f.int,float,`.
const TYPES: &str = "kernel_arg_type.";
const QUALIFIERS: &str = "kernel_arg_type_qual.";

/// The instructions of interest, by the id that they are about.
#[derive(Default)]
struct Index<'a> {
    is_32_bit: bool,
    entry_points: Vec<(u32, String)>,
    modes: HashMap<(u32, u32), &'a [u32]>,
    /// The lists of [`TYPES`] and [`QUALIFIERS`], by all that comes before them.
    lists: HashMap<String, String>,
    names: HashMap<u32, String>,
    volatile: HashSet<u32>,
    restrict: HashSet<u32>,
    types: HashMap<u32, (Op, &'a [u32])>,
    /// The id and the type of each parameter of each function.
    parameters: HashMap<u32, Vec<(u32, u32)>>,
    defined: Vec<u32>,
    /// The word at which names may start.
    names_start: usize,
}

pub fn read(code: &[u8]) -> Result<Module> {
    let words = words(code)?;
    let index = Index::new(&words)?;
    let target = if index.is_32_bit { "spirv32" } else { "spirv64" };
    let mut module = Module { target: target.into(), ..Module::default() };
    let mut allowance = Allowance::default();
    for (function, symbol) in &index.entry_points {
        module.kernels.push(index.kernel(*function, symbol, &mut allowance)?);
    }
    // The translator wraps each kernel's function in another, which is the entry point.
    let kernels: HashSet<_> = index.entry_points.iter().map(|(_, name)| name).collect();
    let names = index.defined.iter().filter_map(|function| index.names.get(function));
    for name in names.filter(|name| !kernels.contains(name)) {
        module.functions.push(allowance.copy(name.as_bytes())?);
    }
    Ok(module)
}

/// Returns `code` with the types of the arguments of `kernels`, and their names where known.
pub fn describe_in_spirv(code: &[u8], kernels: &[Kernel]) -> Result<Vec<u8>> {
    let words = words(code)?;
    let index = Index::new(&words)?;
    let kernels: HashMap<_, _> = kernels.iter().map(|kernel| (&kernel.symbol, kernel)).collect();
    let (mut strings, mut names, mut bound) = (Vec::new(), Vec::new(), words[BOUND]);
    for (function, symbol) in &index.entry_points {
        let parameters = index.parameters(*function);
        let kernel = kernels.get(symbol).filter(|kernel| kernel.args.len() == parameters.len());
        let Some(Kernel { args, .. }) = kernel else { continue };
        let types = args.iter().map(|arg| arg.type_name.clone().unwrap_or_default() + ",");
        let qualifiers = args.iter().map(|arg| arg.qualifiers() + ",");
        for (key, list) in [(TYPES, types.collect::<String>()), (QUALIFIERS, qualifiers.collect())]
        {
            strings.extend(instruction(Op::String, bound, &format!("{key}{symbol}.{list}")));
            bound = bound.saturating_add(1);
        }
        for (arg, (id, _)) in args.iter().zip(parameters) {
            let name = arg.name.as_ref().filter(|_| !index.names.contains_key(id));
            names.extend(name.into_iter().flat_map(|name| instruction(Op::Name, *id, name)));
        }
    }
    let (head, tail) = words.split_at(index.names_start);
    let mut words = [head, &strings, &names, tail].concat();
    words[BOUND] = bound;
    Ok(words.into_iter().flat_map(u32::to_le_bytes).collect())
}

/// An instruction with an id and a text. Empty if the text is too long for one.
fn instruction(opcode: Op, id: u32, text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
    let Ok(len) = u16::try_from(2 + bytes.len() / 4) else { return Vec::new() };
    let text = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes);
    [u32::from(len) << 16 | opcode as u32, id].into_iter().chain(text).collect()
}

fn words(code: &[u8]) -> Result<Vec<u32>> {
    match code.as_chunks() {
        (words, []) if words.len() >= HEADER_WORDS => {
            Ok(words.iter().copied().map(u32::from_le_bytes).collect())
        }
        _ => Err(CUT_SHORT),
    }
}

fn text(words: &[u32]) -> String {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0);
    String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into_owned()
}

impl<'a> Index<'a> {
    fn new(words: &'a [u32]) -> Result<Self> {
        let mut index = Self { names_start: HEADER_WORDS, ..Self::default() };
        let (mut at, mut function) = (HEADER_WORDS, None);
        while let Some(first) = words.get(at) {
            let (opcode, len) =
                (Op::from_u32(first & 0xffff).unwrap_or(Op::Nop), (first >> 16) as usize);
            let operands = words.get(at + 1..at + len).ok_or(CUT_SHORT)?;
            if index.names_start == at && BEFORE_NAMES.contains(&opcode) {
                index.names_start += len;
            }
            at += len;
            match (opcode, operands, function) {
                (Op::Function, &[_, id, ..], _) => {
                    index.parameters.insert(id, Vec::new());
                    function = Some(id);
                }
                (Op::FunctionParameter, &[of_type, id], Some(function)) => {
                    index.parameters.entry(function).or_default().push((id, of_type));
                }
                (Op::Label, _, Some(id)) if index.defined.last() != Some(&id) => {
                    index.defined.push(id)
                }
                (Op::FunctionEnd, ..) => function = None,
                _ => index.add(opcode, operands),
            }
        }
        let is_there = |(function, _): &(u32, String)| index.parameters.contains_key(function);
        let is_complete = function.is_none() && index.entry_points.iter().all(is_there);
        if is_complete { Ok(index) } else { Err(CUT_SHORT) }
    }

    fn add(&mut self, opcode: Op, operands: &'a [u32]) {
        match (opcode, operands) {
            (Op::MemoryModel, &[addressing, _]) => self.is_32_bit = addressing == 1,
            (Op::EntryPoint, [KERNEL_MODEL, function, name @ ..]) => {
                self.entry_points.push((*function, text(name)));
            }
            (Op::ExecutionMode, [function, mode, values @ ..]) => {
                self.modes.insert((*function, *mode), values);
            }
            (Op::String, [_, string @ ..]) => {
                let string = text(string);
                if let Some((dot, _)) = string.match_indices('.').nth(1) {
                    self.lists.insert(string[..dot].into(), string[dot + 1..].into());
                }
            }
            (Op::Name, [id, name @ ..]) | (Op::Decorate, [id, LINKAGE, name @ .., _]) => {
                self.names.insert(*id, text(name));
            }
            (Op::Decorate, &[id, VOLATILE]) => self.volatile.extend([id]),
            (Op::Decorate, &[id, PARAMETER_ATTRIBUTE, NO_ALIAS]) => self.restrict.extend([id]),
            (Op::GroupDecorate, [group, members @ ..]) => {
                for set in [&mut self.volatile, &mut self.restrict] {
                    if set.contains(group) {
                        set.extend(members);
                    }
                }
            }
            (Op::TypeImage | Op::TypeSampler | Op::TypeQueue | Op::TypePipe, [id, rest @ ..])
            | (Op::TypePointer | Op::TypeUntypedPointerKHR, [id, rest @ ..]) => {
                self.types.insert(*id, (opcode, rest));
            }
            _ => {}
        }
    }

    fn parameters(&self, function: u32) -> &[(u32, u32)] {
        self.parameters.get(&function).map_or(&[], Vec::as_slice)
    }

    fn kernel(&self, function: u32, symbol: &str, allowance: &mut Allowance) -> Result<Kernel> {
        let mode = |mode: ExecutionMode| self.modes.get(&(function, mode as u32)).copied();
        let sizes = |which| mode(which)?.try_into().ok();
        let parameters = self.parameters(function);
        let mut list = |key| -> Result<Option<Vec<String>>> {
            let Some(list) = self.lists.get(&format!("{key}{symbol}")) else { return Ok(None) };
            let items = items(&allowance.copy(list.as_bytes())?);
            Ok(Some(items).filter(|items| items.len() == parameters.len()))
        };
        let (types, qualifiers) = (list(TYPES)?, list(QUALIFIERS)?);
        let lost = [(types.is_none(), Fact::TypeNames), (qualifiers.is_none(), Fact::Const)];
        let lost = lost.into_iter().filter(|(is_lost, _)| *is_lost && !parameters.is_empty());
        let mut kernel = Kernel {
            symbol: symbol.to_owned(),
            reqd_workgroup_size: sizes(ExecutionMode::LocalSize),
            workgroup_size_hint: sizes(ExecutionMode::LocalSizeHint),
            vec_type_hint: mode(ExecutionMode::VecTypeHint)
                .and_then(|hint| type_hint(*hint.first()?)),
            lost: lost.map(|(_, fact)| fact).collect(),
            is_opencl: true,
            ..Kernel::default()
        };
        for (index, &(id, of_type)) in parameters.iter().enumerate() {
            let name = allowance.copy(self.names.get(&id).map_or(b"", |name| name.as_bytes()))?;
            let mut argument = self.argument(id, of_type);
            argument.name = Some(name).filter(|name| !name.is_empty());
            argument.type_name = types.as_ref().map(|types| types[index].clone());
            if let Some(qualifiers) = &qualifiers {
                argument.set_qualifiers(&qualifiers[index]);
            }
            kernel.args.push(argument);
        }
        Ok(kernel)
    }

    /// `NoWrite` is no sign of `const`, since the optimiser adds it wherever it holds.
    fn argument(&self, id: u32, of_type: u32) -> Argument {
        let opaque = |kind: &str, access: Option<&u32>| Argument {
            kind: kind.into(),
            access: access
                .and_then(|&number| ACCESSES.get(number as usize))
                .map(|&name| name.into()),
            is_pipe: kind == "pipe",
            ..Argument::default()
        };
        let space = match self.types.get(&of_type) {
            Some((Op::TypeImage, operands)) => return opaque("image", operands.get(7)),
            Some((Op::TypePipe, operands)) => return opaque("pipe", operands.first()),
            Some((Op::TypeSampler, _)) => return opaque("sampler", None),
            Some((Op::TypeQueue, _)) => return opaque("queue", None),
            Some((_, pointer)) => pointer.first().and_then(|&class| address_space(class)),
            None => Some("private"),
        };
        let mut argument = Argument::default();
        argument.set_space(space);
        if argument.address_space.is_some() {
            argument.is_restrict = self.restrict.contains(&id);
            argument.is_volatile = self.volatile.contains(&id);
        }
        argument
    }
}

fn address_space(storage_class: u32) -> Option<&'static str> {
    match StorageClass::from_u32(storage_class)? {
        StorageClass::UniformConstant => Some("constant"),
        StorageClass::Workgroup => Some("local"),
        StorageClass::CrossWorkgroup => Some("global"),
        // A structure comes as a pointer to a copy.
        StorageClass::Function => Some("private"),
        StorageClass::Generic => Some("generic"),
        _ => None,
    }
}

/// Splits a list whose items each end with a comma. A comma inside brackets is part of an item.
fn items(list: &str) -> Vec<String> {
    let (mut items, mut start, mut depth) = (Vec::new(), 0, 0_i64);
    for (at, character) in list.char_indices() {
        match character {
            '<' | '(' => depth += 1,
            '>' | ')' => depth -= 1,
            ',' if depth == 0 => {
                items.push(list[start..at].into());
                start = at + 1;
            }
            _ => {}
        }
    }
    items
}

/// The high half is the length, and the low half the type of the elements, without a sign.
fn type_hint(hint: u32) -> Option<String> {
    let (len, element) = (hint >> 16, (hint & 0xffff) as usize);
    let name = HINT_TYPES.get(element)?;
    let name = if len > 1 { format!("{name}{len}") } else { name.to_string() };
    Some(if element < HINT_INTEGERS { format!("{name} or u{name}") } else { name })
}
