//! One kernel's share of an object, without any name.

use std::collections::HashMap;

use bstr::{BString, ByteSlice};
use object::elf;
use serde::{Deserialize, Serialize};

use super::note::{self, Note};
use super::object::{Object, Place, Relocation, Symbol};
use super::unexpected;
use crate::formats::Result;

pub const KERNEL_ALIGNMENT: usize = 256;
pub const DESCRIPTOR_SIZE: usize = 64;

/// The instruction `s_nop 0`, with which LLVM aligns code.
pub const NOP: [u8; 4] = 0xbf80_0000_u32.to_le_bytes();

/// The relocation by which a descriptor finds its kernel, with its offset and addend.
pub const ENTRY: (u32, u64) = (5, 16);

/// The relocations that code may have: `GOTPCREL32_LO` and `_HI`, and `REL32_LO` and `_HI`.
const CODE_RELOCATIONS: [u32; 4] = [8, 9, 10, 11];

#[derive(Clone, Serialize, Deserialize)]
pub struct KernelCode {
    pub(super) code: BString,
    pub(super) references: Vec<Reference>,
    /// How the name of a section of its own starts, such as `.text.unlikely.`.
    pub(super) section: BString,
    pub(super) is_grouped: bool,
    pub(super) descriptor: BString,
    /// The `st_info` and `st_other` of its symbol, and of its descriptor's.
    pub(super) symbols: [(u8, u8); 2],
    /// The local, absolute symbols that a later LLVM adds, by what follows the kernel's name.
    pub(super) figures: Vec<(BString, u64)>,
    pub(super) metadata: BString,
    /// The [`fingerprint`] of each function that it may call, as compiled beside it.
    pub(super) callees: Vec<u64>,
}

/// A relocation in a kernel's code.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Reference {
    pub offset: u64,
    pub kind: u32,
    /// An index into the list of what the kernel reaches.
    pub target: usize,
    pub addend: i64,
}

/// An object of kernels to take out, in which each function and variable has its own section.
pub struct Batch {
    object: Object,
    symbols: HashMap<BString, usize>,
    metadata: HashMap<String, Vec<u8>>,
    figures: HashMap<BString, Vec<(BString, u64)>>,
}

impl Batch {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let object = Object::read(bytes)?;
        let known =
            [".text", ".rodata", ".data", ".bss", ".note", ".comment", ".AMDGPU.gpr_maximums"];
        let mut names = object.sections.iter().map(|section| &section.name);
        if let Some(name) =
            names.find(|name| !known.iter().any(|start| name.starts_with_str(start)))
        {
            return Err(unexpected(&format!("the section {name}")));
        }
        let (mut symbols, mut figures) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (index, symbol @ Symbol { name, .. }) in object.symbols.iter().enumerate().skip(1) {
            let is_weak = symbol.info >> 4 == elf::STB_WEAK;
            match (symbol.place, name.rfind_byte(b'.')) {
                (Place::Absolute, Some(dot))
                    if (symbol.info, symbol.other, symbol.size) == (0, 0, 0) =>
                {
                    let of_kernel = figures.entry(name[..dot].into()).or_default();
                    of_kernel.push((name[dot..].into(), symbol.value));
                }
                (Place::Section(_), _) => drop(symbols.insert(name.clone(), index)),
                (Place::Undefined, _) if is_weak => {}
                _ => return Err(unexpected(&format!("the symbol {name}"))),
            }
        }
        let note = Note::read(&object.sections[object.section(".note")?].bytes)?;
        let metadata = note.kernels.iter().map(|&(name, map)| (name.into(), map.into())).collect();
        Ok(Self { object, symbols, metadata, figures })
    }

    /// The kernel `name`. `reached` has the names of all that it may refer to.
    pub fn kernel(&self, name: &str, reached: &[&str]) -> Result<KernelCode> {
        let odd = || unexpected("a kernel of another form");
        let object = &self.object;
        let symbol =
            |name: &str| Some(&object.symbols[*self.symbols.get(name.as_bytes().as_bstr())?]);
        let section_of = |symbol: &Symbol| match symbol.place {
            Place::Section(index) => Ok(&object.sections[index]),
            _ => Err(odd()),
        };
        let (kernel, descriptor) =
            symbol(name).zip(symbol(&format!("{name}.kd"))).ok_or_else(odd)?;
        let section = section_of(kernel)?;
        let descriptor_bytes = object.bytes_of(descriptor).ok_or_else(odd)?;
        let is_inside =
            |it: &&Relocation| it.offset.wrapping_sub(descriptor.value) < descriptor.size;
        let entries = section_of(descriptor)?.relocations.iter().filter(is_inside).map(|it| {
            (
                it.kind,
                it.offset - descriptor.value,
                it.addend as u64,
                &object.symbols[it.symbol].name,
            )
        });
        let is_usual = object.bytes_of(kernel) == Some(&section.bytes)
            && !section.bytes.is_empty()
            && section.bytes.len().is_multiple_of(NOP.len())
            && section.alignment == KERNEL_ALIGNMENT as u64
            && descriptor_bytes.len() == DESCRIPTOR_SIZE
            && !kernel.is_local()
            && !descriptor.is_local()
            && entries.eq([(ENTRY.0, ENTRY.1, ENTRY.1, &kernel.name)]);
        if !is_usual {
            return Err(odd());
        }
        let reference = |&Relocation { offset, kind, symbol, addend }: &Relocation| {
            let target = self.target(symbol, reached).filter(|_| CODE_RELOCATIONS.contains(&kind));
            let target = target.ok_or_else(|| unexpected("another kind of relocation"))?;
            Ok(Reference { offset, kind, target, addend })
        };
        let functions =
            reached.iter().filter_map(|name| symbol(name)).filter(|it| it.is(elf::STT_FUNC));
        Ok(KernelCode {
            code: section.bytes.clone().into(),
            references: section.relocations.iter().map(reference).collect::<Result<_>>()?,
            section: section.name.strip_suffix(name.as_bytes()).ok_or_else(odd)?.into(),
            is_grouped: section.group.is_some(),
            descriptor: descriptor_bytes.into(),
            symbols: [kernel, descriptor].map(|symbol| (symbol.info, symbol.other)),
            figures: self.figures.get(&kernel.name).cloned().unwrap_or_default(),
            metadata: note::renamed(self.metadata.get(name).ok_or_else(odd)?, "")?.into(),
            callees: functions.filter_map(|function| fingerprint(object, function)).collect(),
        })
    }

    /// Which of `reached` a relocation's symbol stands for. A section's name ends with its owner's.
    fn target(&self, symbol: usize, reached: &[&str]) -> Option<usize> {
        let find = |name: &[u8]| {
            let private = name.strip_prefix(b".L");
            reached.iter().position(|it| it.as_bytes() == name || Some(it.as_bytes()) == private)
        };
        match &self.object.symbols[symbol] {
            symbol @ Symbol { place: Place::Section(index), .. } if symbol.is(elf::STT_SECTION) => {
                let section = &self.object.sections[*index];
                let name = Some(&section.name).filter(|_| section.entry_size == 0)?;
                name.find_iter(".").skip(1).find_map(|dot| find(&name[dot + 1..]))
            }
            symbol => find(&symbol.name),
        }
    }
}

/// A digest of a function's code that does not depend on its address.
///
/// Some GPUs align loops, so padding is left out, and so is the distance of each branch.
pub(super) fn fingerprint(object: &Object, function: &Symbol) -> Option<u64> {
    let mut hasher = blake3::Hasher::new();
    for word in object.bytes_of(function)?.as_chunks().0.iter().filter(|word| **word != NOP) {
        let may_branch = u32::from_le_bytes(*word) >> 23 == u32::from_le_bytes(NOP) >> 23;
        hasher.update(if may_branch { &word[2..] } else { word });
    }
    Some(u64::from_le_bytes(*hasher.finalize().as_bytes().first_chunk()?))
}
