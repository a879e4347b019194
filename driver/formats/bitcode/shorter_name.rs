//! Renames a function in place, in bitcode that LLVM is to read and write anew.

use bstr::ByteSlice;

use super::file::{blocks, module_block, tables};
use super::writer::Writer;
use crate::formats::{Error, Result, offset_in};

/// The code of the module's record for a function, whose first values are its name's place and length.
const FUNCTION_RECORD: u64 = 8;

/// Each value of such a record comes in chunks of this width, whose top bit says that more follow.
const CHUNK: u64 = 6;

/// `bitcode` with the name `new` for the function `old`, if it has that. `new` must be no longer.
pub fn with_shorter_name(bitcode: &[u8], old: &[u8], new: &[u8]) -> Result<Vec<u8>> {
    let other = || Error::Malformed("a function's name cannot be changed");
    let (symbols, strings) = tables(bitcode).ok_or_else(other)?;
    let mut renamed = bitcode.to_vec();
    let Some(place) = strings.find(old) else { return Ok(renamed) };
    let mut put = |part: &[u8], bytes: &[u8]| {
        renamed[offset_in(bitcode, part) as usize..][..bytes.len()].copy_from_slice(bytes);
    };

    let module = module_block(blocks(bitcode))?;
    let (mut stream, mut block) = module.open()?;
    let name = [place as u64, old.len() as u64];
    let record = loop {
        let record = stream.next_record(&mut block)?.ok_or_else(other)?;
        if record.code == FUNCTION_RECORD && record.values.starts_with(&name) {
            break record;
        }
    };
    let chunks = |value: &u64| u64::from(value.max(&1).ilog2()) / (CHUNK - 1) + 1;
    let start =
        stream.position().checked_sub(CHUNK * record.values[1..].iter().map(chunks).sum::<u64>());
    let (start, count) =
        start.zip(Some(chunks(&name[1])).filter(|_| new.len() <= old.len())).ok_or_else(other)?;
    let mut body = Writer::default();
    body.words(module.body);
    // The length keeps its number of chunks, which a reader does not mind.
    for index in 0..count {
        let digits = (new.len() as u64 >> (index * (CHUNK - 1))) % (1 << (CHUNK - 1));
        let chunk = digits | u64::from(index + 1 < count) << (CHUNK - 1);
        body.overwrite(start + index * CHUNK, chunk, CHUNK).ok_or_else(other)?;
    }
    put(module.body, &body.bytes);

    put(&strings[place..], &[new, &vec![0; old.len() - new.len()]].concat());
    let field = |length: usize| [place as u32, length as u32].map(u32::to_le_bytes).concat();
    for at in symbols.find_iter(&field(old.len())).filter(|at| at.is_multiple_of(4)) {
        put(&symbols[at..], &field(new.len()));
    }
    Ok(renamed)
}
