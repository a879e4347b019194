//! AMDGPU code objects: the header, and the kernels' metadata.

use std::collections::HashMap;

use object::Endianness;
use object::elf::{self, EM_AMDGPU};
use object::read::elf::{FileHeader, NoteIterator, ProgramHeader, SectionHeader, Sym};
use serde::Deserialize;

use super::code_layout::{STT_AMDGPU_HSA_KERNEL, clang_release, kernel_bodies};
use super::cursor::{Cursor, slice};
use super::elf::{Elf, Header, Section, damaged};
use super::{Error, Kernel, Result};

const NT_AMDGPU_METADATA: u32 = 32;

/// The features of a target id: a name, its bit in `e_flags` up to version 3, and the lower of
/// its two bits since.
const FEATURES: [(&str, u32, u32); 2] = [("sramecc", 9, 10), ("xnack", 8, 8)];

/// An ELF file for an AMD GPU.
pub struct CodeObject<'a> {
    bytes: &'a [u8],
    header: &'a Header,
}

const ENDIAN: Endianness = Endianness::Little;

impl<'a> CodeObject<'a> {
    /// `None` for an ELF file of another machine.
    pub fn parse(bytes: &'a [u8]) -> Result<Option<Self>> {
        let header = Header::parse(bytes).map_err(damaged)?;
        if header.e_machine(ENDIAN) != EM_AMDGPU {
            return Ok(None);
        }
        let table_size = u64::from(header.e_shnum(ENDIAN)) * size_of::<Section>() as u64;
        slice(bytes, header.e_shoff(ENDIAN), table_size).ok_or(Error::CutShort("a code object"))?;
        Ok(Some(Self { bytes, header }))
    }

    /// The number that `-mcode-object-version=` takes.
    pub fn version(&self) -> u32 {
        u32::from(self.header.e_ident.abi_version) + 2
    }

    /// Whether a runtime can load it as it is.
    pub fn is_linked(&self) -> bool {
        self.header.e_type(ENDIAN) == elf::ET_DYN
    }

    /// The number of the processor.
    pub fn machine(&self) -> u8 {
        self.header.e_flags(ENDIAN) as u8
    }

    /// The features that the code needs on or off.
    ///
    /// Before version 4 there is no way to say "either", or that the processor lacks a feature.
    pub fn features(&self) -> impl Iterator<Item = (&'static str, bool)> {
        let (flags, version) = (self.header.e_flags(ENDIAN), self.version());
        FEATURES.into_iter().filter_map(move |(name, old_bit, low_bit)| {
            match (version, (flags >> low_bit) & 3) {
                (..4, _) => Some((name, (flags >> old_bit) & 1 == 1)),
                (_, setting @ 2..) => Some((name, setting == 3)),
                _ => None,
            }
        })
    }

    /// Whether it defines a function that `is_wanted` by its symbol. Kernels are functions too.
    pub fn has_function(&self, is_wanted: impl Fn(&str) -> bool) -> Result<bool> {
        let elf = Elf::parse(self.bytes)?;
        let symbols = elf.symbols(elf::SHT_SYMTAB)?;
        let mut defined = symbols.iter().filter(|symbol| !symbol.is_undefined(ENDIAN));
        let name = |symbol| str::from_utf8(symbols.symbol_name(ENDIAN, symbol).ok()?).ok();
        Ok(defined.any(|symbol| {
            symbol.st_type() == elf::STT_FUNC && name(symbol).is_some_and(&is_wanted)
        }))
    }

    pub fn kernels(&self) -> Result<Vec<Kernel>> {
        let (mut kernels, release) = (self.declared_kernels()?, clang_release(self.bytes));
        // The metadata is of use even without sound symbols.
        let bodies = kernel_bodies(self.bytes).unwrap_or_default();
        let bodies: HashMap<_, _> = bodies.iter().map(|body| (body.symbol, body)).collect();
        for kernel in &mut kernels {
            let body = bodies.get(kernel.symbol.as_bytes());
            kernel.code_size = body.map(|body| body.code.len() as u64);
            (kernel.resources, kernel.clang_release) = (body.and_then(|it| it.resources), release);
        }
        Ok(kernels)
    }

    fn declared_kernels(&self) -> Result<Vec<Kernel>> {
        if self.version() == 2 {
            return self.version_2_kernels();
        }
        let mut kernels = Vec::new();
        for note in self.metadata()? {
            kernels.append(&mut from_metadata(note)?);
        }
        Ok(kernels)
    }

    /// The number of [`Self::kernels`], found with far less reading.
    pub fn kernel_count(&self) -> Result<usize> {
        if self.version() == 2 {
            return Ok(self.version_2_kernels()?.len());
        }
        self.metadata()?.into_iter().map(count_in_metadata).sum()
    }

    /// The metadata notes: one for each object that was linked into this one.
    fn metadata(&self) -> Result<Vec<&'a [u8]>> {
        let (mut found, mut total) = (Vec::new(), 0);
        for notes in self.note_lists().map_err(damaged)? {
            for note in notes {
                let note = note.map_err(damaged)?;
                if note.name() == b"AMDGPU" && note.n_type(ENDIAN) == NT_AMDGPU_METADATA {
                    found.push(note.desc());
                }
                total += size_of::<elf::NoteHeader32<Endianness>>() + note.desc().len();
                if total > self.bytes.len() {
                    return Err(Error::Malformed("notes of a code object overlap"));
                }
            }
        }
        Ok(found)
    }

    /// The notes of each segment, or failing those of each section. The table of segments shares a
    /// page with the header, so it is cheaper to read.
    fn note_lists(&self) -> object::Result<Vec<NoteIterator<'a, Header>>> {
        let segments = self.header.program_headers(ENDIAN, self.bytes)?;
        if !segments.is_empty() {
            let notes = segments.iter().map(|segment| segment.notes(ENDIAN, self.bytes));
            return notes.filter_map(Result::transpose).collect();
        }
        let sections = self.header.section_headers(ENDIAN, self.bytes)?;
        sections
            .iter()
            .filter_map(|section| section.notes(ENDIAN, self.bytes).transpose())
            .collect()
    }

    /// Version 2 gives each kernel a symbol of its own type, which points at a record of figures.
    fn version_2_kernels(&self) -> Result<Vec<Kernel>> {
        let elf = Elf::parse(self.bytes)?;
        let symbols =
            elf.symbols(if self.is_linked() { elf::SHT_DYNSYM } else { elf::SHT_SYMTAB })?;
        let (mut kernels, mut total) = (Vec::new(), 0);
        for (index, symbol) in symbols.enumerate() {
            let home = symbols.symbol_section(ENDIAN, symbol, index).map_err(damaged)?;
            let Some(home) = home.filter(|_| symbol.st_type() == STT_AMDGPU_HSA_KERNEL) else {
                continue;
            };
            let section = elf.sections.section(home).map_err(damaged)?;
            let mut record = Cursor::new(elf.data(section)?, "the record of a kernel");
            record.take(symbol.st_value(ENDIAN).wrapping_sub(section.sh_addr(ENDIAN)))?;
            let name = symbols.symbol_name(ENDIAN, symbol).map_err(damaged)?;
            total += name.len() as u64;
            elf.check_apart([total].into_iter())?;
            kernels.push(from_record(name, record)?);
        }
        Ok(kernels)
    }
}

/// The kernels of one metadata note, which is a MessagePack map.
pub fn from_metadata(note: &[u8]) -> Result<Vec<Kernel>> {
    #[derive(Deserialize)]
    struct Metadata {
        #[serde(rename = "amdhsa.kernels", default)]
        kernels: Vec<Kernel>,
    }

    let mut decoder = rmp_serde::Deserializer::from_read_ref(note);
    decoder.set_max_depth(32);
    let Metadata { mut kernels } =
        Metadata::deserialize(&mut decoder).map_err(Error::in_part("the kernel metadata"))?;
    for kernel in &mut kernels {
        kernel.hidden_args =
            kernel.args.extract_if(.., |arg| arg.kind.starts_with("hidden_")).collect();
        // HIP's kernels claim to be in OpenCL C too, but have no type names.
        kernel.is_opencl = kernel.args.iter().all(|arg| arg.type_name.is_some());
    }
    Ok(kernels)
}

/// The number of kernels in one metadata note.
///
/// LLVM sorts the keys, so the length of the list is as a rule among the first bytes.
pub fn count_in_metadata(note: &[u8]) -> Result<usize> {
    let list = match note {
        [0x81..=0x8f, map @ ..] => map.strip_prefix(b"\xaeamdhsa.kernels"),
        _ => None,
    };
    match list {
        Some(&[short @ 0x90..=0x9f, ..]) => Ok(usize::from(short & 0xf)),
        Some(&[0xdc, high, low, ..]) => Ok(u16::from_be_bytes([high, low]).into()),
        _ => Ok(from_metadata(note)?.len()),
    }
}

/// The kernel that an `amd_kernel_code_t` describes, which knows nothing of arguments.
fn from_record(symbol: &[u8], mut record: Cursor) -> Result<Kernel> {
    record.take(60)?;
    let (scratch_size, lds_size, _gds_size) = (record.u32()?, record.u32()?, record.u32()?);
    let (args_size, _barriers) = (record.u64()?, record.u32()?);
    Ok(Kernel {
        symbol: String::from_utf8_lossy(symbol).into_owned(),
        args_size: Some(args_size),
        sgprs: Some(record.u16()?.into()),
        vgprs: Some(record.u16()?.into()),
        lds_size: Some(lds_size.into()),
        scratch_size: Some(scratch_size.into()),
        ..Kernel::default()
    })
}
