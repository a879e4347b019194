//! The object that carries the fat binary into an `-fgpu-rdc` link.

use object::read::elf::{ElfFile64, FileHeader};
use object::write::{Object, SectionId, Symbol, SymbolSection};
use object::{
    BinaryFormat, Endianness, Object as _, SectionKind, SymbolFlags, SymbolKind, SymbolScope, elf,
};

use super::elf::damaged;
use super::{Error, FATBIN_ALIGNMENT, FATBIN_SECTION, Result};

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
    let mut stub = Object::new(BinaryFormat::Elf, host.architecture(), host.endianness());
    let e_flags = host.elf_header().e_flags(host.endian());
    stub.flags = object::FileFlags::Elf { os_abi: elf::ELFOSABI_NONE, abi_version: 0, e_flags };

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
    stub.write().map_err(|_| Error::Unsupported("fatcc cannot write objects for this host"))
}

/// Defines `names` at the start of `section`. As in clang's stub, only the first is protected.
fn define(stub: &mut Object, section: SectionId, names: &[impl AsRef<str>]) {
    for (index, name) in names.iter().enumerate() {
        let st_other = if index == 0 { elf::STV_PROTECTED } else { elf::STV_DEFAULT };
        stub.add_symbol(Symbol {
            name: name.as_ref().into(),
            value: 0,
            size: 0,
            kind: SymbolKind::Data,
            scope: SymbolScope::Dynamic,
            weak: false,
            section: SymbolSection::Section(section),
            flags: SymbolFlags::Elf { st_info: (elf::STB_GLOBAL << 4) | elf::STT_OBJECT, st_other },
        });
    }
}
