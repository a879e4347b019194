//! A module's metadata. What only one function uses lies in its body, and is numbered on from the
//! module's.

use super::file::{FUNCTION_BLOCK, KIND_BLOCK, METADATA_BLOCK, TopBlock, blocks, module_block};
use super::stream::{Bits, Block, Item, MALFORMED, Record, Stream, text};
use crate::formats::Result;
use crate::formats::cursor::slice;

/// The code of the record that has all of a block's strings.
const STRINGS_RECORD: u64 = 35;

/// The code of a function's first record, which counts its basic blocks. The others are code.
const BLOCK_COUNT_RECORD: u64 = 1;

pub enum Metadata<'a> {
    Text(&'a [u8]),
    /// The numbers of a type and of a value.
    Value(u64, u64),
    /// The number of each operand, plus one.
    Node(Vec<u64>),
    Other,
}

/// Adds what a record of a block of metadata defines.
pub fn add<'a>(all: &mut Vec<Metadata<'a>>, record: Record<'a>) -> Result<()> {
    match (record.code, &record.values[..]) {
        // Names, attachments and the index have no number.
        (4 | 6 | 10 | 36 | 38 | 39, _) => {}
        (2, &[of_type, value]) => all.push(Metadata::Value(of_type, value)),
        (3 | 5, _) => all.push(Metadata::Node(record.values)),
        (STRINGS_RECORD, _) => all.extend(strings_of(&record)?.into_iter().map(Metadata::Text)),
        _ => all.push(Metadata::Other),
    }
    Ok(())
}

pub fn has_metadata_kind(bitcode: &[u8], name: &str) -> Result<bool> {
    Ok(kind(&module_block(blocks(bitcode))?, name)?.is_some())
}

/// The number of a kind of attachment, if the module has that.
pub fn kind(module: &TopBlock, wanted: &str) -> Result<Option<u64>> {
    let (mut stream, mut items) = module.open()?;
    while let Some(item) = stream.next(&mut items)? {
        let Item::Block(mut block) = item else { continue };
        if block.id != KIND_BLOCK {
            stream.skip(&block);
            continue;
        }
        while let Some(Record { values, .. }) = stream.next_record(&mut block)? {
            if values.split_first().is_some_and(|(_, name)| text(name) == wanted) {
                return Ok(Some(values[0]));
            }
        }
        break;
    }
    Ok(None)
}

/// The strings of the module and of each function, as slices of `bitcode`.
pub fn strings(bitcode: &[u8]) -> Result<Vec<&[u8]>> {
    let (mut stream, mut module) = module_block(blocks(bitcode))?.open()?;
    let mut found = Vec::new();
    collect_strings(&mut stream, &mut module, &mut found)?;
    Ok(found)
}

/// Reads only as far into each block as strings can lie.
fn collect_strings<'a>(
    stream: &mut Stream<'a>,
    block: &mut Block,
    found: &mut Vec<&'a [u8]>,
) -> Result<()> {
    while let Some(item) = stream.next(block)? {
        match item {
            Item::Block(mut inner) if inner.id == METADATA_BLOCK => {
                let first = stream.next_record(&mut inner)?;
                if let Some(record) = first.filter(|record| record.code == STRINGS_RECORD) {
                    found.extend(strings_of(&record)?);
                }
                stream.skip(&inner);
            }
            Item::Block(mut inner) => {
                if inner.id == FUNCTION_BLOCK && block.id != FUNCTION_BLOCK {
                    collect_strings(stream, &mut inner, found)?;
                }
                stream.skip(&inner);
            }
            Item::Record(record) => {
                if block.id == FUNCTION_BLOCK && record.code != BLOCK_COUNT_RECORD {
                    break;
                }
            }
        }
    }
    Ok(())
}

fn strings_of<'a>(record: &Record<'a>) -> Result<Vec<&'a [u8]>> {
    let &[count, mut offset] = &record.values[..] else { return Err(MALFORMED) };
    let mut lengths = Bits::new(record.blob);
    let next = |_| {
        let text = slice(record.blob, offset, lengths.variable(6)?).ok_or(MALFORMED)?;
        offset += text.len() as u64;
        Ok(text)
    };
    (0..count).map(next).collect()
}
