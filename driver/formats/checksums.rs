//! The MD5 of each source and header, which DWARF 5 records.

use std::collections::HashMap;

use memchr::memmem;
use object::elf::SHF_COMPRESSED;
use object::read::elf::SectionHeader;

use super::bitcode::file::is_bitcode;
use super::bitcode::metadata;
use super::cursor::offset_in;
use super::elf::Elf;
use super::{Error, Result};

pub type Checksum = [u8; 16];

/// Those in `bitcode`, in its order. Any other string of 32 hexadecimal digits counts too.
pub fn checksums_in(bitcode: &[u8]) -> Result<Vec<Checksum>> {
    Ok(metadata::strings(bitcode)?.into_iter().filter_map(from_hex).collect())
}

/// Puts the second of each pair in the place of the first, in bitcode or in an object.
pub fn replace_checksums(code: &mut [u8], pairs: &[(Checksum, Checksum)]) -> Result<()> {
    let mut patches = Vec::new();
    if is_bitcode(code) {
        let new: HashMap<_, _> = pairs.iter().copied().collect();
        for text in metadata::strings(code)? {
            let new = from_hex(text).and_then(|old| new.get(&old));
            patches.extend(new.map(|new| (offset_in(code, text), to_hex(new).into_bytes())));
        }
    } else {
        let elf = Elf::parse(code)?;
        for (_, section) in elf.named(".debug_line") {
            if section.sh_flags(elf.endian) & u64::from(SHF_COMPRESSED) != 0 {
                return Err(Error::Malformed("the line table is compressed"));
            }
            let lines = elf.data(section)?;
            for (old, new) in pairs {
                let places = memmem::find_iter(lines, old).map(|at| offset_in(code, &lines[at..]));
                patches.extend(places.map(|at| (at, new.to_vec())));
            }
        }
    }
    for (at, new) in patches {
        code[at as usize..][..new.len()].copy_from_slice(&new);
    }
    Ok(())
}

pub fn to_hex(checksum: &Checksum) -> String {
    format!("{:032x}", u128::from_be_bytes(*checksum))
}

fn from_hex(text: &[u8]) -> Option<Checksum> {
    let is_digit = |byte: &u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    let text = Some(text).filter(|text| text.len() == 32 && text.iter().all(is_digit))?;
    Some(u128::from_str_radix(str::from_utf8(text).ok()?, 16).ok()?.to_be_bytes())
}
