//! OpenCL kernels in LLVM bitcode, such as SPIR. Clang attaches every fact to them as metadata.

use std::collections::HashMap;

use super::file::{
    ATTACHMENT_BLOCK, CONSTANTS_BLOCK, FUNCTION_BLOCK, KIND_BLOCK, METADATA_BLOCK, STRINGS_BLOCK,
    VALUE_RECORDS, bitcode_release, blocks, module_block,
};
use super::metadata::{self, Metadata};
use super::stream::{Block, CUT_SHORT, Item, MALFORMED, Record, Stream, text};
use crate::formats::Result;
use crate::formats::cursor::slice;
use crate::formats::kernel::{Argument, Fact, Kernel};
use crate::formats::module::{Allowance, Module};

const TYPE_BLOCK: u64 = 17;

/// The calling conventions `ptx_kernel`, `spir_kernel` and `amdgpu_kernel`.
const KERNEL_CONVENTIONS: [u64; 3] = [71, 76, 91];

/// The attachment that every OpenCL kernel has. Its numbers are the same on all targets.
const SPACES: &str = "kernel_arg_addr_space";
const SPACE_NAMES: [&str; 5] = ["private", "global", "constant", "local", "generic"];

/// `None` for bitcode that is not OpenCL's, or is older than string tables (LLVM 5).
pub fn read(file: &[u8]) -> Result<Option<Module>> {
    if bitcode_release(file) < Some(5) {
        return Ok(None);
    }
    let mut blocks = blocks(file);
    let (stream, mut module) = module_block(&mut blocks)?.open()?;
    let mut reader = Reader { stream, tables: Tables::default(), allowance: Allowance::default() };
    if !reader.module(&mut module)? {
        return Ok(None);
    }
    let names = blocks.find(|block| block.id == STRINGS_BLOCK).ok_or(CUT_SHORT)?;
    reader.finish(names.first_record()?.ok_or(MALFORMED)?.blob).map(Some)
}

/// How many kernels a module of any language defines.
pub fn kernel_count(file: &[u8]) -> Result<usize> {
    let (mut stream, mut module) = module_block(&mut blocks(file))?.open()?;
    let mut tables = Tables::default();
    while let Some(item) = stream.next(&mut module)? {
        match item {
            Item::Record(record) => tables.add_global(&record),
            Item::Block(block) => stream.skip(&block),
        }
    }
    Ok(tables.functions.iter().filter(|function| function.kernel.is_some()).count())
}

enum Type {
    Integer(u64),
    Named(&'static str),
    /// The length, and the number of the elements' type.
    Vector(u64, u64),
    Other,
}

/// A function that has a body.
struct Function {
    /// The offset and the length of its name in the string table.
    name: (u64, u64),
    kernel: Option<Kernel>,
}

#[derive(Default)]
struct Tables<'a> {
    triple: String,
    types: Vec<Type>,
    /// Each global and constant, with its value if it is an integer.
    values: Vec<Option<u64>>,
    kinds: HashMap<String, u64>,
    metadata: Vec<Metadata<'a>>,
    functions: Vec<Function>,
}

struct Reader<'a> {
    stream: Stream<'a>,
    tables: Tables<'a>,
    allowance: Allowance,
}

impl<'a> Reader<'a> {
    /// Stops early, and returns false, if the module is not OpenCL's.
    fn module(&mut self, module: &mut Block) -> Result<bool> {
        let mut bodies = 0;
        while let Some(item) = self.stream.next(module)? {
            match item {
                Item::Record(record) => self.tables.add_global(&record),
                Item::Block(mut block) if block.id == FUNCTION_BLOCK => {
                    self.function(&mut block, bodies)?;
                    bodies += 1;
                }
                Item::Block(mut block) => {
                    self.table(&mut block)?;
                    if block.id == KIND_BLOCK && !self.tables.is_opencl() {
                        return Ok(false);
                    }
                }
            }
        }
        Ok(self.tables.is_opencl())
    }

    fn table(&mut self, block: &mut Block) -> Result<()> {
        if ![TYPE_BLOCK, CONSTANTS_BLOCK, KIND_BLOCK, METADATA_BLOCK].contains(&block.id) {
            self.stream.skip(block);
            return Ok(());
        }
        while let Some(record) = self.stream.next_record(block)? {
            match block.id {
                TYPE_BLOCK => self.tables.add_type(&record),
                CONSTANTS_BLOCK => self.tables.add_constant(&record),
                KIND_BLOCK => self.tables.add_kind(&record)?,
                _ => metadata::add(&mut self.tables.metadata, record)?,
            }
        }
        Ok(())
    }

    fn function(&mut self, body: &mut Block, index: usize) -> Result<()> {
        if self.tables.functions.get(index).ok_or(MALFORMED)?.kernel.is_none() {
            self.stream.skip(body);
            return Ok(());
        }
        let (shared, mut attached) = (self.tables.metadata.len(), Vec::new());
        while let Some(item) = self.stream.next(body)? {
            match item {
                Item::Block(mut block) if block.id == METADATA_BLOCK => self.table(&mut block)?,
                Item::Block(mut block) if block.id == ATTACHMENT_BLOCK => {
                    while let Some(Record { values, .. }) = self.stream.next_record(&mut block)? {
                        // An instruction's attachments start with its number.
                        if values.len().is_multiple_of(2) {
                            attached = values;
                        }
                    }
                }
                Item::Block(block) => self.stream.skip(&block),
                Item::Record(_) => {}
            }
        }
        let kernel = self.tables.kernel(&attached, &mut self.allowance)?;
        self.tables.functions[index].kernel = Some(kernel);
        self.tables.metadata.truncate(shared);
        Ok(())
    }

    fn finish(mut self, names: &[u8]) -> Result<Module> {
        let mut module = Module { target: self.tables.triple, ..Module::default() };
        for Function { name: (offset, len), kernel } in self.tables.functions {
            let symbol = self.allowance.copy(slice(names, offset, len).ok_or(MALFORMED)?)?;
            match kernel {
                Some(kernel) => module.kernels.push(Kernel { symbol, ..kernel }),
                None => module.functions.push(symbol),
            }
        }
        Ok(module)
    }
}

impl<'a> Tables<'a> {
    fn is_opencl(&self) -> bool {
        self.kinds.contains_key(SPACES) || self.triple.starts_with("spir")
    }

    fn add_global(&mut self, record: &Record) {
        match (record.code, &record.values[..]) {
            (2, triple) => self.triple = text(triple),
            (8, &[offset, len, _, convention, is_declaration, ..]) => {
                self.values.push(None);
                let kernel = KERNEL_CONVENTIONS.contains(&convention).then(Kernel::default);
                if is_declaration == 0 {
                    self.functions.push(Function { name: (offset, len), kernel });
                }
            }
            (code, _) if VALUE_RECORDS.contains(&code) => self.values.push(None),
            _ => {}
        }
    }

    fn add_type(&mut self, record: &Record) {
        self.types.extend(match (record.code, &record.values[..]) {
            // The number of types, and the name of the next.
            (1 | 19, _) => None,
            (3, _) => Some(Type::Named("float")),
            (4, _) => Some(Type::Named("double")),
            (10, _) => Some(Type::Named("half")),
            (7, &[width]) => Some(Type::Integer(width)),
            (12, &[len, element, ..]) => Some(Type::Vector(len, element)),
            _ => Some(Type::Other),
        });
    }

    fn add_constant(&mut self, record: &Record) {
        self.values.extend(match (record.code, &record.values[..]) {
            // The type of those that follow.
            (1, _) => None,
            (2, _) => Some(Some(0)),
            // The lowest bit is the sign.
            (4, &[number]) if number & 1 == 0 => Some(Some(number >> 1)),
            (4, &[number]) => Some(Some((number >> 1).wrapping_neg())),
            _ => Some(None),
        });
    }

    fn add_kind(&mut self, record: &Record) -> Result<()> {
        let (kind, name) = record.values.split_first().ok_or(MALFORMED)?;
        self.kinds.insert(text(name), *kind);
        Ok(())
    }

    /// `attached` has the number of a kind and that of a node, for each attachment.
    fn kernel(&self, attached: &[u64], allowance: &mut Allowance) -> Result<Kernel> {
        let node = |kind: &str| {
            let kind = self.kinds.get(kind)?;
            let pair = attached.chunks(2).find(|pair| pair[0] == *kind)?;
            match self.metadata.get(pair[1] as usize)? {
                Metadata::Node(operands) => Some(&operands[..]),
                _ => None,
            }
        };
        let sizes = |kind| {
            let sizes = <[u64; 3]>::try_from(node(kind)?).ok()?.map(|size| self.number(size));
            Some([sizes[0]? as u32, sizes[1]? as u32, sizes[2]? as u32])
        };
        let mut kernel = Kernel {
            reqd_workgroup_size: sizes("reqd_work_group_size"),
            workgroup_size_hint: sizes("work_group_size_hint"),
            vec_type_hint: node("vec_type_hint").and_then(|hint| self.type_hint(hint)),
            lost: Vec::from_iter(node(SPACES).is_none().then_some(Fact::Arguments)),
            is_opencl: true,
            ..Kernel::default()
        };
        let columns = ["name", "type", "base_type", "access_qual", "type_qual"];
        let columns = columns.map(|column| node(&format!("kernel_arg_{column}")));
        for (index, &space) in node(SPACES).unwrap_or_default().iter().enumerate() {
            let cell = |column: Option<&[u64]>| match column
                .and_then(|cells| self.operand(*cells.get(index)?))
            {
                Some(Metadata::Text(text)) => allowance.copy(text).map(Some),
                _ => allowance.copy(b"").map(|_| None),
            };
            let [name, type_name, base_type, access, qualifiers] = columns.map(cell);
            let space = self.number(space).and_then(|number| SPACE_NAMES.get(number as usize));
            let access = access?.filter(|access| access != "none");
            let mut argument =
                Argument { name: name?, type_name: type_name?, ..Argument::default() };
            argument.set_qualifiers(&qualifiers?.unwrap_or_default());
            match (base_type?.as_deref(), space) {
                _ if argument.is_pipe => argument.kind = "pipe".into(),
                _ if access.is_some() => argument.kind = "image".into(),
                (Some("sampler_t"), _) => argument.kind = "sampler".into(),
                (Some("queue_t"), _) => argument.kind = "queue".into(),
                (_, space) => argument.set_space(space.copied()),
            }
            kernel.args.push(Argument { access, ..argument });
        }
        Ok(kernel)
    }

    fn operand(&self, operand: u64) -> Option<&Metadata<'a>> {
        self.metadata.get(operand.checked_sub(1)? as usize)
    }

    fn number(&self, operand: u64) -> Option<u64> {
        let Metadata::Value(_, value) = self.operand(operand)? else { return None };
        *self.values.get(*value as usize)?
    }

    /// The hint is a value of the type, and whether that is signed.
    fn type_hint(&self, hint: &[u64]) -> Option<String> {
        let &[sample, is_signed] = hint else { return None };
        let Metadata::Value(of_type, _) = self.operand(sample)? else { return None };
        let (len, element) = match self.types.get(*of_type as usize)? {
            Type::Vector(len, element) => (len.to_string(), self.types.get(*element as usize)?),
            scalar => (String::new(), scalar),
        };
        let sign = if self.number(is_signed)? == 0 { "u" } else { "" };
        Some(match element {
            Type::Named(name) => format!("{name}{len}"),
            Type::Integer(8) => format!("{sign}char{len}"),
            Type::Integer(16) => format!("{sign}short{len}"),
            Type::Integer(32) => format!("{sign}int{len}"),
            Type::Integer(64) => format!("{sign}long{len}"),
            _ => return None,
        })
    }
}
