//! The sections of an ELF file in which bundles lie one after another, as a row.

use object::SectionIndex;

use crate::formats::Result;
use crate::formats::elf::Elf;

/// The section in which the HIP runtime finds bundles.
pub const FATBIN_SECTION: &str = ".hip_fatbin";

/// The section in which clang's new driver keeps its offload binaries.
pub const OFFLOAD_SECTION: &str = ".llvm.offloading";

/// Holds a record for each bundle that a program registers: a magic number and a version, a
/// pointer to the bundle, and a null pointer.
pub const RECORDS_SECTION: &str = ".hipFatBinSegment";

/// Each section of bundles or offload binaries that is not empty, with its contents.
pub fn rows<'a>(elf: &Elf<'a>) -> Result<Vec<(SectionIndex, &'a [u8])>> {
    let sections = elf.named(FATBIN_SECTION).chain(elf.named(OFFLOAD_SECTION));
    let rows = sections.map(|(index, section)| Ok((index, elf.data(section)?)));
    let mut rows = rows.collect::<Result<Vec<_>>>()?;
    rows.retain(|(_, row)| !row.is_empty());
    elf.check_apart(rows.iter().map(|(_, row)| row.len() as u64))?;
    Ok(rows)
}
