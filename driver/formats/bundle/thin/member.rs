//! Thins any file that an archive could hold.

use std::io::{Seek, Write};

use object::elf::EM_AMDGPU;

use super::linked::{self, Thinned};
use super::references;
use super::row::{self, Chooser};
use crate::formats::bundle::rdc::rdc_sections;
use crate::formats::bundle::scan::scan_row;
use crate::formats::bundle::sections;
use crate::formats::elf::{Elf, is_elf};
use crate::formats::relayout::Relayout;
use crate::formats::{
    Bundle, Error, Format, KpackReference, Result, check_not_lto, for_each_bundle, is_kpack,
};

pub fn thin_member(file: &[u8], choose: Chooser, out: &mut (impl Write + Seek)) -> Result<Thinned> {
    if is_kpack(file) || KpackReference::of(file)?.is_some() {
        return Err(Error::InKpack);
    }
    if !is_elf(file) {
        check_not_lto(file)?;
        row::thin_row(file, for_each_bundle, choose, out)?;
        return Ok(Thinned::default());
    }
    let elf = Elf::parse(file)?;
    if elf.machine() == EM_AMDGPU {
        // A code object is shown to `choose`, but has no entry to drop.
        for_each_bundle(file, &mut |bundle| choose(bundle).map(drop))?;
        out.write_all(file)?;
    } else if elf.is_relocatable() {
        out.write_all(&thin_object(&elf, choose)?)?;
    } else {
        return linked::thin_linked(&elf, choose, out);
    }
    Ok(Thinned::default())
}

fn thin_object(elf: &Elf, choose: Chooser) -> Result<Vec<u8>> {
    let mut patched = elf.bytes.to_vec();
    let mut rows = Vec::new();
    for (index, old) in sections::rows(elf)? {
        let mut new = Vec::new();
        let row = row::thin_row(old, scan_row, choose, &mut new)?;
        if row.changed {
            for patch in references::follow(elf, index, &row)? {
                patched[patch.offset as usize..][..patch.bytes.len()].copy_from_slice(&patch.bytes);
            }
            rows.push((index, new));
        }
    }
    if !rows.is_empty() && elf.named(".llvm.lto").next().is_some() {
        return Err(Error::CannotShrink("its LTO bitcode holds a second copy of the device code"));
    }

    let (indices, entries) = rdc_sections(elf)?;
    let mut dropped = Vec::new();
    if !entries.is_empty() {
        let keep = choose(&Bundle::new(Format::Rdc, entries, elf.bytes))?;
        dropped.extend(indices.into_iter().zip(keep).filter(|(_, keep)| !keep));
    }
    if rows.is_empty() && dropped.is_empty() {
        return Ok(patched);
    }

    let patched = Elf::parse(&patched)?;
    if patched.sections.len() != elf.sections.len() {
        return Err(Error::Malformed("sections of the ELF file overlap its header"));
    }
    let mut layout = Relayout::new(&patched)?;
    rows.into_iter().for_each(|(index, new)| layout.replace(index, vec![new.into()]));
    dropped.into_iter().for_each(|(index, _)| layout.blank(index));
    layout.finish()
}
