//! What a payload is, and what an AMDGPU code object says of itself.

use object::Endianness;
use object::elf::{self, EM_AMDGPU};
use object::read::elf::{FileHeader, NoteIterator, ProgramHeader, SectionHeader, Sym};

use super::cursor::{Cursor, slice};
use super::elf::{Elf, Header, Section, damaged, is_elf};
use super::kernel::{self, Kernel};
use super::{Error, Result};

const NT_AMDGPU_METADATA: u32 = 32;
const STT_AMDGPU_HSA_KERNEL: u8 = 10;

/// The features of a target id: a name, its bit in `e_flags` up to version 3, and the lower of
/// its two bits since.
const FEATURES: [(&str, u32, u32); 2] = [("sramecc", 9, 10), ("xnack", 8, 8)];

/// What an entry holds.
pub enum Payload<'a> {
    CodeObject(CodeObject<'a>),
    Bitcode,
    SpirV,
    Other,
}

impl<'a> Payload<'a> {
    /// Reads no more than the first bytes.
    pub fn identify(bytes: &'a [u8]) -> Result<Self> {
        Ok(match bytes {
            [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => Self::Bitcode,
            [0x03, 0x02, 0x23, 0x07, ..] => Self::SpirV,
            _ if is_elf(bytes) => CodeObject::parse(bytes)?.map_or(Self::Other, Self::CodeObject),
            _ => Self::Other,
        })
    }

    /// The kernels, where the payload's format lists them.
    pub fn kernels(&self) -> Result<Option<Vec<Kernel>>> {
        match self {
            Self::CodeObject(code) => code.kernels().map(Some),
            _ => Ok(None),
        }
    }

    /// The number of [`Self::kernels`], found with far less reading.
    pub fn kernel_count(&self) -> Result<Option<usize>> {
        match self {
            Self::CodeObject(code) => code.kernel_count().map(Some),
            _ => Ok(None),
        }
    }
}

/// An ELF file for an AMD GPU.
pub struct CodeObject<'a> {
    bytes: &'a [u8],
    header: &'a Header,
}

const ENDIAN: Endianness = Endianness::Little;

impl<'a> CodeObject<'a> {
    /// `None` for an ELF file of another machine.
    fn parse(bytes: &'a [u8]) -> Result<Option<Self>> {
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
        let functions =
            symbols.iter().filter(|it| it.st_type() == elf::STT_FUNC && !it.is_undefined(ENDIAN));
        let mut names =
            functions.filter_map(|it| str::from_utf8(symbols.symbol_name(ENDIAN, it).ok()?).ok());
        Ok(names.any(is_wanted))
    }

    fn kernels(&self) -> Result<Vec<Kernel>> {
        if self.version() == 2 {
            return self.version_2_kernels();
        }
        let mut kernels = Vec::new();
        for note in self.metadata()? {
            kernels.append(&mut kernel::from_metadata(note)?);
        }
        Ok(kernels)
    }

    fn kernel_count(&self) -> Result<usize> {
        if self.version() == 2 {
            return Ok(self.version_2_kernels()?.len());
        }
        self.metadata()?.into_iter().map(kernel::count_in_metadata).sum()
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

    /// Prefers the segments, whose table shares a page with the header.
    fn note_lists(&self) -> object::Result<Vec<NoteIterator<'a, Header>>> {
        let segments = self.header.program_headers(ENDIAN, self.bytes)?;
        if segments.is_empty() {
            let sections = self.header.section_headers(ENDIAN, self.bytes)?;
            return sections
                .iter()
                .filter_map(|it| it.notes(ENDIAN, self.bytes).transpose())
                .collect();
        }
        segments.iter().filter_map(|it| it.notes(ENDIAN, self.bytes).transpose()).collect()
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
            kernels.push(kernel::from_record(name, record)?);
        }
        Ok(kernels)
    }
}
