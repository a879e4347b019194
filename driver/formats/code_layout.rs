//! Where the bytes of a code object lie: its sections, and each kernel's code.

use std::collections::HashMap;

use bstr::ByteSlice;
use object::elf::{SHT_DYNSYM, SHT_NOBITS, SHT_SYMTAB, STT_FUNC};
use object::read::elf::{SectionHeader, Sym};

use super::Result;
use super::cursor::slice;
use super::elf::{Elf, damaged};

/// The type of a kernel's symbol in version 2.
pub const STT_AMDGPU_HSA_KERNEL: u8 = 10;

/// Where a kernel's descriptor has `COMPUTE_PGM_RSRC1`.
const RESOURCES_OFFSET: usize = 48;

/// The forms of `s_getpc_b64`, less the register that it writes.
const GET_PC: [u32; 3] = [0xbe80_1c00, 0xbe80_1f00, 0xbe80_4700];

pub struct KernelBody<'a> {
    pub symbol: &'a [u8],
    pub code: &'a [u8],
    /// Its descriptor's `COMPUTE_PGM_RSRC1`.
    pub resources: Option<u32>,
}

/// The kernels of a code object, by its symbols alone.
pub fn kernel_bodies(code_object: &[u8]) -> Result<Vec<KernelBody<'_>>> {
    let elf = Elf::parse(code_object)?;
    let mut symbols = elf.symbols(SHT_SYMTAB)?;
    if symbols.is_empty() {
        symbols = elf.symbols(SHT_DYNSYM)?;
    }
    let (mut functions, mut descriptors, mut total) = (Vec::new(), HashMap::new(), 0);
    for (index, symbol) in symbols.enumerate() {
        let home = symbols.symbol_section(elf.endian, symbol, index).map_err(damaged)?;
        let Some(home) = home else { continue };
        let section = elf.sections.section(home).map_err(damaged)?;
        let start = symbol.st_value(elf.endian).wrapping_sub(section.sh_addr(elf.endian));
        let Some(bytes) = slice(elf.data(section)?, start, symbol.st_size(elf.endian)) else {
            continue;
        };
        let name = symbols.symbol_name(elf.endian, symbol).map_err(damaged)?;
        // Aliases overlap, but not many times over.
        total += (name.len() + bytes.len()) as u64;
        elf.check_apart([total / 8].into_iter())?;
        match (name.strip_suffix(b".kd"), symbol.st_type()) {
            (Some(kernel), _) => drop(descriptors.insert(kernel, bytes)),
            (None, kind @ (STT_FUNC | STT_AMDGPU_HSA_KERNEL)) => {
                functions.push((name, bytes, kind))
            }
            _ => {}
        }
    }
    let body = |(symbol, code, kind)| {
        let descriptor = descriptors.get(symbol).or((kind != STT_FUNC).then_some(&code))?;
        let resources = descriptor.get(RESOURCES_OFFSET..).and_then(<[u8]>::first_chunk);
        Some(KernelBody { symbol, code, resources: resources.copied().map(u32::from_le_bytes) })
    };
    Ok(functions.into_iter().filter_map(body).collect())
}

impl KernelBody<'_> {
    /// A hash of its code, less the distances to other symbols, which change when any kernel grows.
    pub fn digest(&self) -> u128 {
        let (words, _) = self.code.as_chunks::<4>();
        let word = |index: usize| words.get(index).copied().map_or(0, u32::from_le_bytes);
        let (mut hasher, mut hashed) = (blake3::Hasher::new(), 0);
        let starts = memchr::memchr_iter(0xbe, self.code).map(|at| at / 4);
        for start in starts.filter(|&index| GET_PC.contains(&(word(index) & 0xff80_ffff))) {
            // The next few scalar additions take the distance as a literal.
            for index in start + 1..start + 6 {
                let has_literal = word(index) >> 29 == 0b100 && word(index) >> 9 & 0x7f == 0x7f;
                if has_literal && index >= hashed && index + 1 < words.len() {
                    hasher.update(words[hashed..=index].as_flattened());
                    hashed = index + 2;
                }
            }
        }
        let hash = hasher.update(&self.code[4 * hashed..]).finalize();
        u128::from_le_bytes(std::array::from_fn(|index| hash.as_bytes()[index]))
    }
}

/// The name and the size of each section that takes room in the file.
pub fn section_sizes(code_object: &[u8]) -> Result<Vec<(&[u8], u64)>> {
    let elf = Elf::parse(code_object)?;
    let stored = elf.sections.iter().filter(|section| section.sh_type(elf.endian) != SHT_NOBITS);
    let sizes = stored.map(|section| Ok((elf.name(section)?, section.sh_size(elf.endian))));
    let mut sizes = sizes.collect::<Result<Vec<_>>>()?;
    sizes.retain(|&(_, size)| size > 0);
    elf.check_apart(sizes.iter().map(|&(_, size)| size))?;
    Ok(sizes)
}

/// The major version of the clang that made it. The device libraries' is there too, but is never newer.
pub fn clang_release(code_object: &[u8]) -> Option<u32> {
    let elf = Elf::parse(code_object).ok()?;
    let comment = elf.data(elf.named(".comment").next()?.1).ok()?;
    let major = |version: &[u8]| version.split_str(".").next()?.to_str().ok()?.parse().ok();
    comment.split_str("clang version ").skip(1).filter_map(major).max()
}
