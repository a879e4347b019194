//! Gives bitcode the bytes that it would have had with another name for its source.
//!
//! The name is one record of the module, and one string of the table for linkers.

use super::file::{MAGIC, MODULE_BLOCK, STRINGS_BLOCK, SYMBOLS_BLOCK, blocks, range, tables, word};
use super::offsets::with_functions_moved;
use super::stream::{Bits, CHAR6, DEFINE_ABBREVIATION, END_BLOCK, ENTER_BLOCK, Operand};
use super::writer::Writer;

/// The code of the module's record for the name.
const NAME_RECORD: u64 = 16;

/// The width of the id that starts each item of these blocks.
const ID_WIDTH: u64 = 3;

/// The one version of the table for linkers whose fields are listed here.
const TABLE_VERSION: usize = 3;
const NAME_FIELD: usize = 52;
const HEADER_STRINGS: &[usize] = &[4, 44, NAME_FIELD, 60];

/// Each list of the table: its field in the header, the size of an item, and an item's strings.
const LISTS: &[(usize, usize, &[usize])] =
    &[(20, 12, &[0]), (28, 24, &[0, 8]), (36, 24, &[8, 16]), (68, 8, &[0])];

pub fn source_name(bitcode: &[u8]) -> Option<&[u8]> {
    let (table, strings) = tables(bitcode)?;
    range(table, NAME_FIELD, strings, 1)
}

/// `None` if the bitcode has a form that fatcc does not know.
pub fn with_source_name(bitcode: &[u8], name: &[u8]) -> Option<Vec<u8>> {
    let (table, strings) = tables(bitcode)?;
    let (table, strings) = renamed_tables(table, strings, name)?;
    let (mut out, mut read, mut moved) = (MAGIC.to_vec(), MAGIC.len(), 0);
    for block in blocks(bitcode) {
        let new = match block.id {
            MODULE_BLOCK if block.width == ID_WIDTH => renamed_module(block.body, name)?,
            MODULE_BLOCK => return None,
            SYMBOLS_BLOCK => with_blob(block.body, &table)?,
            STRINGS_BLOCK => with_blob(block.body, &strings)?,
            _ => block.body.to_vec(),
        };
        if block.id == MODULE_BLOCK {
            moved = (new.len() as i64 - block.body.len() as i64) / 4;
        }
        out.extend(block.header.to_le_bytes());
        out.extend(u32::try_from(new.len() / 4).ok()?.to_le_bytes());
        out.extend(new);
        read += 8 + block.body.len();
    }
    with_functions_moved(&out, moved).ok().filter(|_| read == bitcode.len())
}

fn renamed_tables(table: &[u8], strings: &[u8], name: &[u8]) -> Option<(Vec<u8>, Vec<u8>)> {
    let (start, old) = (word(table, NAME_FIELD)?, range(table, NAME_FIELD, strings, 1)?);
    if word(table, 0)? != TABLE_VERSION || old.is_empty() {
        return None;
    }
    let mut fields = HEADER_STRINGS.to_vec();
    for &(list, size, own) in LISTS {
        let (first, length) = (word(table, list)?, range(table, list, table, size)?.len());
        let items = (first..first + length).step_by(size);
        fields.extend(items.flat_map(|item| own.iter().map(move |at| item + at)));
    }
    let mut new = table.to_vec();
    let mut set = |at: usize, value: usize| {
        new.get_mut(at..at + 4)?.copy_from_slice(&u32::try_from(value).ok()?.to_le_bytes());
        Some(())
    };
    let end = start + old.len();
    for field in fields {
        match (word(table, field)?, word(table, field + 4)?) {
            _ if field == NAME_FIELD => set(field + 4, name.len())?,
            (offset, _) if offset >= end => set(field, offset - old.len() + name.len())?,
            (offset, length) if offset + length <= start => {}
            // A symbol shares the string.
            _ => return None,
        }
    }
    Some((new, [&strings[..start], name, &strings[end..]].concat()))
}

/// The block `body`, with other bytes in its blob, whose length follows the first 24 bits.
fn with_blob(body: &[u8], bytes: &[u8]) -> Option<Vec<u8>> {
    let mut out = Writer::default();
    out.fixed(word(body, 0)? as u64, 24);
    out.variable(bytes.len() as u64, 6);
    out.words(bytes);
    out.words(&[END_BLOCK as u8]);
    Some(out.bytes)
}

fn renamed_module(body: &[u8], name: &[u8]) -> Option<Vec<u8>> {
    let (mut reader, mut out) = (Bits::new(body), Writer::default());
    let mut abbreviations = Vec::new();
    let char6 = name.iter().map(|letter| CHAR6.iter().position(|other| other == letter));
    let (letters, width) = match char6.collect::<Option<Vec<_>>>() {
        Some(letters) => (letters, 6),
        None => {
            (name.iter().map(|&byte| byte.into()).collect(), if name.is_ascii() { 7 } else { 8 })
        }
    };
    loop {
        let start = reader.at;
        match reader.fixed(ID_WIDTH).ok()? {
            END_BLOCK => {
                out.fixed(END_BLOCK, ID_WIDTH);
                out.words(&[]);
                return Some(out.bytes);
            }
            ENTER_BLOCK => {
                let (_id, _width) = (reader.variable(8).ok()?, reader.variable(4).ok()?);
                let (header, at) = (start..reader.at, reader.at.div_ceil(32) as usize * 4);
                let rest = body.get(at..)?.get(..4 + 4 * word(body, at)?)?;
                reader.at = 8 * (at + rest.len()) as u64;
                out.copy(body, header)?;
                out.words(rest);
            }
            DEFINE_ABBREVIATION => {
                let operands = reader.abbreviation().ok()?;
                if operands.first() == Some(&Operand::Literal(NAME_RECORD)) {
                    define_name_abbreviation(&mut out, width);
                } else {
                    out.copy(body, start..reader.at)?;
                }
                abbreviations.push(operands);
            }
            id => match reader.record(id, |index| abbreviations.get(index)).ok()?.code {
                NAME_RECORD => {
                    out.fixed(id, ID_WIDTH);
                    out.variable(letters.len() as u64, 6);
                    letters.iter().for_each(|&letter| out.fixed(letter as u64, width));
                }
                _ => out.copy(body, start..reader.at)?,
            },
        }
    }
}

/// Its operands are the record's code, an array, and the array's letters of `width` bits.
fn define_name_abbreviation(out: &mut Writer, width: u64) {
    // Each operand starts with a bit that is set for a literal. An encoding follows otherwise.
    const FIXED: u64 = 1 << 1;
    const ARRAY: u64 = 3 << 1;
    const SIX_BIT_LETTER: u64 = 4 << 1;
    out.fixed(DEFINE_ABBREVIATION, ID_WIDTH);
    out.variable(3, 5);
    out.fixed(1, 1);
    out.variable(NAME_RECORD, 8);
    out.fixed(ARRAY, 4);
    if width == 6 {
        out.fixed(SIX_BIT_LETTER, 4);
    } else {
        out.fixed(FIXED, 4);
        out.variable(width, 5);
    }
}
