//! A GPU's relocatable object as plain values, and its bytes as LLVM's assembler writes them.

use std::collections::HashMap;

use bstr::BString;
use object::elf::{self, Rela64, Sym64};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{Endianness, I64, U16, U32, U64, bytes_of, bytes_of_slice};

use super::unexpected;
use crate::formats::Result;
use crate::formats::elf::{Elf, Header, Section as SectionEntry, damaged};
use crate::formats::string_table::string_table;

const ENDIAN: Endianness = Endianness::Little;

/// Lists the symbols whose addresses count.
const SHT_LLVM_ADDRSIG: u32 = 0x6fff_4c03;

/// No GPU asks for more, and the padding is real bytes.
const LARGEST_ALIGNMENT: u64 = 1 << 16;

pub struct Object {
    header: Header,
    /// Less the tables, which [`Object::write`] makes.
    pub sections: Vec<Section>,
    /// The first is the null symbol.
    pub symbols: Vec<Symbol>,
    /// The symbols whose addresses count, if the object lists them.
    pub significant: Option<Vec<usize>>,
}

#[derive(Clone, Default)]
pub struct Section {
    pub name: BString,
    pub kind: u32,
    pub flags: u64,
    pub alignment: u64,
    pub entry_size: u64,
    pub bytes: Vec<u8>,
    /// The size of one that has no bytes in the file.
    pub zeros: u64,
    /// The symbol that names its COMDAT group.
    pub group: Option<usize>,
    pub relocations: Vec<Relocation>,
}

#[derive(Clone, Copy)]
pub struct Relocation {
    pub offset: u64,
    pub kind: u32,
    pub symbol: usize,
    pub addend: i64,
}

#[derive(Clone)]
pub struct Symbol {
    pub name: BString,
    pub info: u8,
    pub other: u8,
    pub place: Place,
    pub value: u64,
    pub size: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Undefined,
    Absolute,
    Section(usize),
}

impl Symbol {
    pub fn is_local(&self) -> bool {
        self.info >> 4 == elf::STB_LOCAL
    }

    pub fn is(&self, kind: u8) -> bool {
        self.info & 0xf == kind
    }
}

impl Object {
    /// Fails unless [`Object::write`] gives the same bytes again, so that nothing in them is missed.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let object = Self::parse(&Elf::parse(bytes)?)?;
        let (sections, symbols) = (0..object.sections.len(), 0..object.symbols.len());
        if object.write(&Vec::from_iter(sections), &Vec::from_iter(symbols))? != bytes {
            return Err(unexpected("an object of another layout"));
        }
        Ok(object)
    }

    fn parse(elf: &Elf) -> Result<Self> {
        let stray = || unexpected("an index out of range");
        elf.check_apart(elf.sections.iter().filter_map(|it| Some(it.file_range(ENDIAN)?.1)))?;
        let tables = [
            elf::SHT_NULL,
            elf::SHT_STRTAB,
            elf::SHT_SYMTAB,
            elf::SHT_RELA,
            elf::SHT_GROUP,
            SHT_LLVM_ADDRSIG,
        ];
        let (mut sections, mut numbers) = (Vec::new(), HashMap::new());
        for (number, entry) in elf.sections.enumerate() {
            let kind = entry.sh_type(ENDIAN);
            if !tables.contains(&kind) {
                numbers.insert(number.0 as u32, sections.len());
                sections.push(Section {
                    name: elf.name(entry)?.into(),
                    kind,
                    flags: entry.sh_flags(ENDIAN),
                    alignment: entry.sh_addralign(ENDIAN),
                    entry_size: entry.sh_entsize(ENDIAN),
                    bytes: elf.data(entry)?.to_vec(),
                    zeros: if kind == elf::SHT_NOBITS { entry.sh_size(ENDIAN) } else { 0 },
                    ..Section::default()
                });
            }
        }
        let section_at = |number: u32| numbers.get(&number).copied().ok_or_else(stray);

        let table = elf.symbols(elf::SHT_SYMTAB)?;
        let mut symbols = Vec::new();
        for symbol in table.iter() {
            let place = match symbol.st_shndx(ENDIAN) {
                elf::SHN_UNDEF => Place::Undefined,
                elf::SHN_ABS => Place::Absolute,
                number => Place::Section(section_at(number.into())?),
            };
            let name = table.symbol_name(ENDIAN, symbol).map_err(damaged)?.into();
            let (value, size) = (symbol.st_value(ENDIAN), symbol.st_size(ENDIAN));
            let (info, other) = (symbol.st_info, symbol.st_other);
            symbols.push(Symbol { name, info, other, place, value, size });
        }
        let symbol_at =
            |index: usize| Some(index).filter(|_| index < symbols.len()).ok_or_else(stray);

        let mut significant = None;
        for entry in elf.sections.iter() {
            let info = entry.sh_info(ENDIAN);
            if let Some((relocations, _)) = entry.rela(ENDIAN, elf.bytes).map_err(damaged)? {
                for relocation in relocations {
                    sections[section_at(info)?].relocations.push(Relocation {
                        offset: relocation.r_offset.get(ENDIAN),
                        kind: relocation.r_type(ENDIAN, false),
                        symbol: symbol_at(relocation.r_sym(ENDIAN, false) as usize)?,
                        addend: relocation.r_addend.get(ENDIAN),
                    });
                }
            } else if let Some((_, [first, ..])) =
                entry.group(ENDIAN, elf.bytes).map_err(damaged)?
            {
                sections[section_at(first.get(ENDIAN))?].group = Some(symbol_at(info as usize)?);
            } else if entry.sh_type(ENDIAN) == SHT_LLVM_ADDRSIG {
                let numbers = elf.data(entry)?.split_inclusive(|byte| byte & 0x80 == 0);
                let value = |digits: &[u8]| {
                    digits.iter().rfold(0, |value, digit| value << 7 | usize::from(digit & 0x7f))
                };
                significant = Some(numbers.map(value).map(symbol_at).collect::<Result<_>>()?);
            }
        }
        Ok(Self { header: *elf.header, sections, symbols, significant })
    }

    pub fn section(&self, name: &str) -> Result<usize> {
        let found = self.sections.iter().position(|section| section.name == name);
        found.ok_or_else(|| unexpected(&format!("no section {name}")))
    }

    /// The symbol that stands for the start of a section, if a relocation needs one.
    pub fn symbol_of(&self, section: usize) -> Option<usize> {
        let is_it = |it: &Symbol| it.is(elf::STT_SECTION) && it.place == Place::Section(section);
        self.symbols.iter().position(is_it)
    }

    /// The bytes of a symbol in a section.
    pub fn bytes_of(&self, symbol: &Symbol) -> Option<&[u8]> {
        let Place::Section(section) = symbol.place else { return None };
        self.sections[section].bytes.get(symbol.value as usize..)?.get(..symbol.size as usize)
    }

    /// The file with these sections and symbols, in this order. The local symbols must come first.
    pub fn write(&self, sections: &[usize], symbols: &[usize]) -> Result<Vec<u8>> {
        let left_out = || unexpected("a reference to something that is left out");
        let symbol_numbers: HashMap<_, _> = symbols.iter().copied().zip(0u32..).collect();
        let symbol_number = |symbol| symbol_numbers.get(&symbol).copied().ok_or_else(left_out);

        // Each section comes after its group, and ahead of its relocations.
        let mut entries =
            vec![Entry::table("", elf::SHT_NULL), Entry::table(".strtab", elf::SHT_STRTAB)];
        let mut section_numbers = HashMap::new();
        for &index in sections {
            let section = &self.sections[index];
            let has_relocations = !section.relocations.is_empty();
            let number = entries.len() as u32 + u32::from(section.group.is_some());
            section_numbers.insert(index, number);
            if let Some(symbol) = section.group {
                let words = [elf::GRP_COMDAT, number].into_iter();
                let words = words.chain(has_relocations.then_some(number + 1));
                let mut group = Entry::table(".group", elf::SHT_GROUP);
                group.section.bytes = words.flat_map(u32::to_le_bytes).collect();
                entries.push(Entry { info: symbol_number(symbol)?, ..group });
            }
            entries.push(Entry { section: section.clone(), info: 0 });
            if has_relocations {
                let mut table = Entry::table(&format!(".rela{}", section.name), elf::SHT_RELA);
                let flag = section.group.map_or(elf::SHF_INFO_LINK, |_| elf::SHF_GROUP);
                table.section.flags = flag.into();
                for &Relocation { offset, kind, symbol, addend } in &section.relocations {
                    table.section.bytes.extend(bytes_of(&Rela64 {
                        r_offset: U64::new(ENDIAN, offset),
                        r_info: Rela64::r_info(ENDIAN, false, symbol_number(symbol)?, kind),
                        r_addend: I64::new(ENDIAN, addend),
                    }));
                }
                entries.push(Entry { info: number, ..table });
            }
        }
        if let Some(significant) = &self.significant {
            let mut table = Entry::table(".llvm_addrsig", SHT_LLVM_ADDRSIG);
            table.section.flags = elf::SHF_EXCLUDE.into();
            for &symbol in significant {
                let mut number = symbol_number(symbol)?;
                while number >= 0x80 {
                    table.section.bytes.push(number as u8 | 0x80);
                    number >>= 7;
                }
                table.section.bytes.push(number as u8);
            }
            entries.push(table);
        }
        let symbols: Vec<_> = symbols.iter().map(|&index| &self.symbols[index]).collect();
        let locals = symbols.iter().take_while(|symbol| symbol.is_local()).count() as u32;
        entries.push(Entry { info: locals, ..Entry::table(".symtab", elf::SHT_SYMTAB) });
        if entries.len() >= usize::from(elf::SHN_LORESERVE) {
            return Err(unexpected("too many sections"));
        }

        let names = entries.iter().map(|entry| &entry.section.name[..]);
        let names: Vec<_> = names.chain(symbols.iter().map(|symbol| &symbol.name[..])).collect();
        let (strings, offsets) = string_table(&names);
        let (section_names, symbol_names) = offsets.split_at(entries.len());
        let mut table = Vec::new();
        for (symbol, &name) in symbols.iter().zip(symbol_names) {
            let section = match symbol.place {
                Place::Undefined => elf::SHN_UNDEF,
                Place::Absolute => elf::SHN_ABS,
                Place::Section(index) => *section_numbers.get(&index).ok_or_else(left_out)? as u16,
            };
            table.push(Sym64 {
                st_name: U32::new(ENDIAN, name),
                st_info: symbol.info,
                st_other: symbol.other,
                st_shndx: U16::new(ENDIAN, section),
                st_value: U64::new(ENDIAN, symbol.value),
                st_size: U64::new(ENDIAN, symbol.size),
            });
        }
        let last = entries.len() - 1;
        (entries[1].section.bytes, entries[last].section.bytes) =
            (strings, bytes_of_slice(&table).into());
        lay_out(self.header, &entries, section_names)
    }
}

/// A row of the table of sections.
struct Entry {
    section: Section,
    info: u32,
}

impl Entry {
    fn table(name: &str, kind: u32) -> Self {
        let (alignment, entry_size) = match kind {
            elf::SHT_NULL => (0, 0),
            elf::SHT_GROUP => (4, 4),
            elf::SHT_RELA | elf::SHT_SYMTAB => (8, 24),
            _ => (1, 0),
        };
        let section =
            Section { name: name.into(), kind, alignment, entry_size, ..Section::default() };
        Self { section, info: 0 }
    }
}

/// The file, in which the tables follow all other sections. The symbols' table is the last entry.
fn lay_out(mut header: Header, entries: &[Entry], names: &[u32]) -> Result<Vec<u8>> {
    let tables =
        [elf::SHT_GROUP, elf::SHT_SYMTAB, elf::SHT_RELA, SHT_LLVM_ADDRSIG, elf::SHT_STRTAB];
    let mut order = Vec::from_iter(1..entries.len());
    order.sort_by_key(|&index| tables.iter().position(|&kind| kind == entries[index].section.kind));
    let (mut file, mut offsets) = (vec![0; size_of::<Header>()], vec![0; entries.len()]);
    for index in order {
        let Section { alignment, bytes, .. } = &entries[index].section;
        if *alignment > LARGEST_ALIGNMENT {
            return Err(unexpected("a section with a very large alignment"));
        }
        file.resize(file.len().next_multiple_of(1.max(*alignment as usize)), 0);
        offsets[index] = file.len() as u64;
        file.extend(bytes);
    }
    file.resize(file.len().next_multiple_of(8), 0);
    header.e_shoff.set(ENDIAN, file.len() as u64);
    header.e_shnum.set(ENDIAN, entries.len() as u16);
    for ((Entry { section, info }, offset), &name) in entries.iter().zip(offsets).zip(names) {
        let link = match section.kind {
            elf::SHT_SYMTAB => header.e_shstrndx(ENDIAN).into(),
            elf::SHT_GROUP | elf::SHT_RELA | SHT_LLVM_ADDRSIG => entries.len() as u32 - 1,
            _ => 0,
        };
        file.extend(bytes_of(&SectionEntry {
            sh_name: U32::new(ENDIAN, name),
            sh_type: U32::new(ENDIAN, section.kind),
            sh_flags: U64::new(ENDIAN, section.flags),
            sh_addr: U64::new(ENDIAN, 0),
            sh_offset: U64::new(ENDIAN, offset),
            sh_size: U64::new(ENDIAN, section.zeros.max(section.bytes.len() as u64)),
            sh_link: U32::new(ENDIAN, link),
            sh_info: U32::new(ENDIAN, *info),
            sh_addralign: U64::new(ENDIAN, section.alignment),
            sh_entsize: U64::new(ENDIAN, section.entry_size),
        }));
    }
    file[..size_of::<Header>()].copy_from_slice(bytes_of(&header));
    Ok(file)
}
