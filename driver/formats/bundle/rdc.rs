//! `-fgpu-rdc` objects: a host object with one more section for each entry.

use object::SectionIndex;
use object::elf::SHF_EXCLUDE;

use super::entry::{Entry, check_entries, entry_id};
use super::plain::MAGIC;
use super::sections::OFFLOAD_SECTION;
use crate::formats::Result;
use crate::formats::elf::{Elf, is_elf};
use crate::formats::relayout::Relayout;

/// Adds `entries` to the ELF object `host`, in their order; clang puts the host's last.
///
/// The host's code is the object itself, so an entry whose id starts with `host-` gets one zero
/// byte, whatever its payload.
pub fn add_rdc_entries(host: &[u8], entries: &[Entry]) -> Result<Vec<u8>> {
    let elf = Elf::parse(host)?;
    let mut layout = Relayout::new(&elf)?;
    for entry in entries {
        let payload = if entry.is_host() { &[0] } else { entry.payload };
        layout.append(&format!("{MAGIC}{}", entry.id), SHF_EXCLUDE, payload)?;
    }
    layout.finish()
}

/// The entries of an `-fgpu-rdc` object, the host's included. Any other file has none.
pub fn rdc_entries(object: &[u8]) -> Result<Vec<Entry<'_>>> {
    if !is_elf(object) {
        return Ok(Vec::new());
    }
    Ok(rdc_sections(&Elf::parse(object)?)?.1)
}

/// The host's code alone. The sections of the entries stay, empty and nameless.
pub fn without_rdc_entries(object: &[u8]) -> Result<Vec<u8>> {
    let elf = Elf::parse(object)?;
    let mut layout = Relayout::new(&elf)?;
    rdc_sections(&elf)?.0.into_iter().for_each(|index| layout.blank(index));
    layout.finish()
}

/// Whether `object` holds device code in the form that only clang's new driver links.
pub fn has_new_driver_code(object: &[u8]) -> bool {
    let Ok(elf) = Elf::parse(object) else { return false };
    let has_code = |(_, section)| elf.data(section).is_ok_and(|code| !code.is_empty());
    elf.is_relocatable() && elf.named(OFFLOAD_SECTION).any(has_code)
}

/// The sections that hold entries, and those entries.
pub fn rdc_sections<'a>(elf: &Elf<'a>) -> Result<(Vec<SectionIndex>, Vec<Entry<'a>>)> {
    let (mut indices, mut entries) = (Vec::new(), Vec::new());
    for (index, section) in elf.sections.enumerate() {
        if let Some(id) = elf.name(section)?.strip_prefix(MAGIC.as_bytes()) {
            indices.push(index);
            entries.push(Entry { id: entry_id(id)?, payload: elf.data(section)? });
        }
    }
    check_entries(&entries)?;
    elf.check_apart(entries.iter().map(|entry| entry.payload.len() as u64))?;
    Ok((indices, entries))
}
