//! Changes the name that bitcode has for its source, and nothing that code is made from.
//!
//! The name is one record of the module, and one string of the table for linkers. What follows the
//! record moves, so the module loses its index of function offsets, which readers can do without.

use super::file::{
    MAGIC, MODULE_BLOCK, OFFSETS_RECORD, STRINGS_BLOCK, SYMBOLS_BLOCK, VALUE_NAMES_BLOCK, blocks,
    range, tables, word,
};
use super::stream::{Bits, DEFINE_ABBREVIATION, END_BLOCK, ENTER_BLOCK, Operand, UNABBREVIATED};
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
    let (mut out, mut read) = (MAGIC.to_vec(), MAGIC.len());
    for block in blocks(bitcode) {
        let new = match block.id {
            MODULE_BLOCK if block.width == ID_WIDTH => renamed_module(block.body, name)?,
            MODULE_BLOCK => return None,
            SYMBOLS_BLOCK => with_blob(block.body, &table)?,
            STRINGS_BLOCK => with_blob(block.body, &strings)?,
            _ => block.body.to_vec(),
        };
        out.extend(block.header.to_le_bytes());
        out.extend(u32::try_from(new.len() / 4).ok()?.to_le_bytes());
        out.extend(new);
        read += 8 + block.body.len();
    }
    (read == bitcode.len()).then_some(out)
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
    loop {
        let start = reader.at;
        match reader.fixed(ID_WIDTH).ok()? {
            END_BLOCK => {
                out.fixed(END_BLOCK, ID_WIDTH);
                out.words(&[]);
                return Some(out.bytes);
            }
            ENTER_BLOCK => {
                let (id, _width) = (reader.variable(8).ok()?, reader.variable(4).ok()?);
                let (header, at) = (start..reader.at, reader.at.div_ceil(32) as usize * 4);
                let rest = body.get(at..)?.get(..4 + 4 * word(body, at)?)?;
                reader.at = 8 * (at + rest.len()) as u64;
                if id != VALUE_NAMES_BLOCK {
                    out.copy(body, header)?;
                    out.words(rest);
                }
            }
            DEFINE_ABBREVIATION => {
                let operands = reader.abbreviation().ok()?;
                // The name's abbreviation depends on its characters. A constant one takes its
                // place, so that the later ones keep their numbers.
                if operands.first() == Some(&Operand::Literal(NAME_RECORD)) {
                    out.fixed(DEFINE_ABBREVIATION, ID_WIDTH);
                    out.variable(1, 5);
                    out.fixed(1, 1);
                    out.variable(NAME_RECORD, 8);
                } else {
                    out.copy(body, start..reader.at)?;
                }
                abbreviations.push(operands);
            }
            id => match reader.record(id, |index| abbreviations.get(index)).ok()?.code {
                OFFSETS_RECORD => {}
                NAME_RECORD => {
                    out.fixed(UNABBREVIATED, ID_WIDTH);
                    let values = [NAME_RECORD, name.len() as u64].into_iter();
                    let values = values.chain(name.iter().map(|&byte| byte.into()));
                    values.for_each(|value| out.variable(value, 6));
                }
                _ => out.copy(body, start..reader.at)?,
            },
        }
    }
}
