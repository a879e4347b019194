//! The object that carries the fat binary into an `-fgpu-rdc` link.

use object::read::elf::{ElfFile64, FileHeader};
use object::write::{Object, SectionId, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, Object as _, SectionKind, SymbolFlags, SymbolKind,
    SymbolScope, elf,
};

use super::plain::FATBIN_ALIGNMENT;
use super::sections::FATBIN_SECTION;
use crate::formats::elf::damaged;
use crate::formats::{Error, Result};

/// Each host by the start of its triple, with the flags of its usual ABI.
const HOSTS: &[(&str, Architecture, u32)] = &[
    ("x86_64", Architecture::X86_64, 0),
    ("aarch64", Architecture::Aarch64, 0),
    ("powerpc64le", Architecture::PowerPc64, 2),
    ("riscv64", Architecture::Riscv64, elf::EF_RISCV_FLOAT_ABI_DOUBLE),
    ("loongarch64", Architecture::LoongArch64, 0x43),
];

const UNKNOWN_HOST: Error = Error::Unsupported("fatcc cannot write objects for this host");

/// An object with nothing in it, to stand for a host whose own objects are all bitcode.
pub fn empty_object(triple: &str) -> Result<Vec<u8>> {
    let host = HOSTS.iter().find(|host| triple.split('-').next() == Some(host.0));
    let &(_, machine, e_flags) = host.ok_or(UNKNOWN_HOST)?;
    new_object(machine, Endianness::Little, e_flags).write().map_err(|_| UNKNOWN_HOST)
}

/// An object for the machine of the object `host`, which holds `bundle`.
///
/// All of `bundle_symbols` name the bundle, and all of `handle_symbols` name the one slot in
/// which the program keeps the runtime's handle for it. No name may occur twice.
pub fn stub_object(
    host: &[u8],
    bundle: &[u8],
    bundle_symbols: &[impl AsRef<str>],
    handle_symbols: &[impl AsRef<str>],
) -> Result<Vec<u8>> {
    let host = ElfFile64::<Endianness>::parse(host).map_err(damaged)?;
    let e_flags = host.elf_header().e_flags(host.endian());
    let mut stub = new_object(host.architecture(), host.endianness(), e_flags);

    if !handle_symbols.is_empty() {
        let slot = stub.add_section(vec![], ".hip_gpubin_handle".into(), SectionKind::Data);
        stub.set_section_data(slot, &[0; 8][..], 8);
        define(&mut stub, slot, handle_symbols);
    }
    let fatbin = stub.add_section(vec![], FATBIN_SECTION.into(), SectionKind::ReadOnlyData);
    stub.set_section_data(fatbin, bundle, FATBIN_ALIGNMENT);
    define(&mut stub, fatbin, bundle_symbols);
    // Without this section, the linker makes the program's stack executable.
    stub.add_section(vec![], ".note.GNU-stack".into(), SectionKind::Other);
    // It has no code, and a program is marked for control-flow protection only if all objects are.
    match host.architecture() {
        Architecture::X86_64 => stub.add_elf_gnu_property_u32(
            elf::GNU_PROPERTY_X86_FEATURE_1_AND,
            elf::GNU_PROPERTY_X86_FEATURE_1_IBT | elf::GNU_PROPERTY_X86_FEATURE_1_SHSTK,
        ),
        Architecture::Aarch64 => stub.add_elf_gnu_property_u32(
            elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND,
            elf::GNU_PROPERTY_AARCH64_FEATURE_1_BTI | elf::GNU_PROPERTY_AARCH64_FEATURE_1_PAC,
        ),
        _ => {}
    }
    stub.write().map_err(|_| UNKNOWN_HOST)
}

fn new_object<'a>(machine: Architecture, endian: Endianness, e_flags: u32) -> Object<'a> {
    let mut object = Object::new(BinaryFormat::Elf, machine, endian);
    object.flags = object::FileFlags::Elf { os_abi: elf::ELFOSABI_NONE, abi_version: 0, e_flags };
    object
}

/// Defines `names` at the start of `section`. They are protected, so that two libraries that
/// took the same object each keep their own fat binary.
fn define(stub: &mut Object, section: SectionId, names: &[impl AsRef<str>]) {
    for name in names {
        stub.add_symbol(Symbol {
            name: name.as_ref().into(),
            value: 0,
            size: 0,
            kind: SymbolKind::Data,
            scope: SymbolScope::Dynamic,
            weak: false,
            section: SymbolSection::Section(section),
            flags: SymbolFlags::Elf {
                st_info: (elf::STB_GLOBAL << 4) | elf::STT_OBJECT,
                st_other: elf::STV_PROTECTED,
            },
        });
    }
}
