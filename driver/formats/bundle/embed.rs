//! Puts the real bundle into a host object that was compiled against a placeholder.

use memchr::memmem;
use object::elf::SHT_SYMTAB;
use object::read::elf::Sym;

use super::sections::{FATBIN_SECTION, OFFLOAD_SECTION};
use crate::formats::Error;
use crate::formats::elf::{Elf, damaged};
use crate::formats::relayout::Relayout;

/// Why the result might differ from clang's. The host must then compile against the real bundle.
#[derive(Debug, thiserror::Error)]
pub enum EmbedError {
    #[error(transparent)]
    Unreadable(#[from] Error),
    #[error("the fat binary's section holds more than the placeholder")]
    NotThePlaceholder,
    /// As in embedded bitcode.
    #[error("the placeholder occurs outside the fat binary's section")]
    StrayPlaceholder,
    /// As on RISC-V.
    #[error("a symbol records the size of the fat binary")]
    SizedSymbol,
    #[error("the object is not laid out as LLVM would")]
    ForeignLayout,
}

/// The object that clang would have written for `bundle`, given the one that it wrote for
/// `placeholder`, which must be too distinctive to occur by chance.
///
/// `None` means that the object needs no change: without kernels and device variables, a source
/// gets no fat binary.
pub fn embed(
    object: &[u8],
    placeholder: &[u8],
    bundle: &[u8],
) -> Result<Option<Vec<u8>>, EmbedError> {
    let elf = Elf::parse(object)?;
    let copies = memmem::find_iter(object, placeholder).take(2).count();
    let Some((index, section)) = elf.named(FATBIN_SECTION).chain(elf.named(OFFLOAD_SECTION)).next()
    else {
        return if copies == 0 { Ok(None) } else { Err(EmbedError::StrayPlaceholder) };
    };
    // clang 15 embeds the bundle as a C string.
    let Some(terminator @ (b"" | b"\0")) = elf.data(section)?.strip_prefix(placeholder) else {
        return Err(EmbedError::NotThePlaceholder);
    };
    if copies != 1 {
        return Err(EmbedError::StrayPlaceholder);
    }
    let symbols = elf.symbols(SHT_SYMTAB)?;
    for (number, symbol) in symbols.enumerate() {
        let home = symbols.symbol_section(elf.endian, symbol, number).map_err(damaged)?;
        if home == Some(index)
            && (symbol.st_size(elf.endian), symbol.st_value(elf.endian)) != (0, 0)
        {
            return Err(EmbedError::SizedSymbol);
        }
    }
    let mut layout = Relayout::new(&elf)?;
    if !layout.is_packed() {
        return Err(EmbedError::ForeignLayout);
    }
    layout.replace(index, vec![bundle.into(), terminator.into()]);
    Ok(Some(layout.finish()?))
}
