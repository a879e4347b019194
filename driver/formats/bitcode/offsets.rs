//! Changes to a module that move its functions, whose offsets it has an index of.

use super::file::{
    FUNCTION_BLOCK, MAGIC, MODULE_BLOCK, OFFSETS_RECORD, TopBlock, VALUE_NAMES_BLOCK, blocks,
};
use super::stream::{Block, END_BLOCK, Item, MALFORMED, Stream};
use super::writer::Writer;
use crate::formats::Result;

/// The code of the module's record that hashes its bytes.
const HASH_RECORD: u64 = 17;

/// The bits of a block's id and width, which follow the item's own id.
const HEADER_BITS: u64 = 12;

/// The width of the chunks of a function's offset in the index.
const OFFSET_CHUNK: u64 = 8;

/// A compile from source discards the names of local values, and one from bitcode keeps those that
/// LLVM's passes make up. Without them, the two write the same bytes.
pub fn without_value_names(bitcode: &[u8]) -> Result<Vec<u8>> {
    rewritten(bitcode, Change::DropNames)
}

/// Corrects the offsets of a module in which all functions have moved by so many `words`.
pub fn with_functions_moved(bitcode: &[u8], words: i64) -> Result<Vec<u8>> {
    rewritten(bitcode, Change::Moved(words))
}

#[derive(Clone, Copy, PartialEq)]
enum Change {
    DropNames,
    Moved(i64),
}

fn rewritten(bitcode: &[u8], change: Change) -> Result<Vec<u8>> {
    let (mut out, mut read) = (MAGIC.to_vec(), MAGIC.len());
    for block in blocks(bitcode) {
        read += 8;
        let body = match block.id {
            MODULE_BLOCK => {
                Module { block: &block, change, start: read as u64 / 4, removed: Vec::new() }
                    .rewrite()?
            }
            _ => block.body.to_vec(),
        };
        out.extend(block.header.to_le_bytes());
        out.extend((body.len() as u32 / 4).to_le_bytes());
        out.extend(body);
        read += block.body.len();
    }
    if read == bitcode.len() { Ok(out) } else { Err(MALFORMED) }
}

/// A module's block. Its offsets count words of 32 bits from the start of the file.
struct Module<'a> {
    block: &'a TopBlock<'a>,
    change: Change,
    start: u64,
    /// The offset of each function's body, with the words that are gone up to its end.
    removed: Vec<(u64, u64)>,
}

impl Module<'_> {
    fn rewrite(mut self) -> Result<Vec<u8>> {
        let (mut stream, mut module) = self.block.open()?;
        let (mut out, mut copied, mut index) = (Writer::default(), 0, None);
        while let Some(item) = stream.next(&mut module)? {
            let at = stream.position();
            let new = match item {
                Item::Record(record) if record.code == HASH_RECORD => return Err(MALFORMED),
                Item::Record(record) => {
                    if record.code == OFFSETS_RECORD {
                        index = at.checked_sub(32).zip(record.values.first().copied());
                    }
                    continue;
                }
                Item::Block(inner)
                    if inner.id == FUNCTION_BLOCK && self.change == Change::DropNames =>
                {
                    self.function(&mut stream, inner)?
                }
                Item::Block(inner) if inner.id == VALUE_NAMES_BLOCK => {
                    self.index(&mut stream, inner)?
                }
                Item::Block(inner) => {
                    stream.skip(&inner);
                    continue;
                }
            };
            // A block's body follows its length.
            self.copy(&mut out, copied, at - 32)?;
            out.fixed(new.len() as u64 / 4, 32);
            out.words(&new);
            copied = stream.position();
        }
        self.copy(&mut out, copied, stream.position())?;
        if let Some((field, offset)) = index {
            out.overwrite(field, self.moved(offset)?, 32).ok_or(MALFORMED)?;
        }
        Ok(out.bytes)
    }

    /// The body of a function's block, less its names.
    fn function(&mut self, stream: &mut Stream, mut block: Block) -> Result<Vec<u8>> {
        let (first, mut out) = (stream.position(), Writer::default());
        let (mut copied, mut follows_names) = (first, false);
        loop {
            let before = stream.position();
            let item = stream.next(&mut block)?;
            // What follows the names moves up to where they began, and so needs other padding.
            if std::mem::take(&mut follows_names) {
                let header = match item {
                    Some(Item::Record(_)) => return Err(MALFORMED),
                    Some(Item::Block(_)) => block.width + HEADER_BITS,
                    None => block.width,
                };
                self.copy(&mut out, before, before + header)?;
                out.words(&[]);
                copied = before + 32;
            }
            match item {
                Some(Item::Block(inner)) => {
                    stream.skip(&inner);
                    if inner.id == VALUE_NAMES_BLOCK {
                        self.copy(&mut out, copied, before)?;
                        follows_names = true;
                    }
                }
                Some(Item::Record(_)) => {}
                None => break,
            }
        }
        self.copy(&mut out, copied, stream.position())?;
        let gone = ((stream.position() - first) / 32).saturating_sub(out.bytes.len() as u64 / 4);
        let earlier = self.removed.last().map_or(0, |&(_, words)| words);
        self.removed.push((self.start + first / 32, earlier + gone));
        Ok(out.bytes)
    }

    /// The body of the index, with each function's new offset. That is the last field of a record.
    fn index(&self, stream: &mut Stream, mut block: Block) -> Result<Vec<u8>> {
        let (mut out, mut copied) = (Writer::default(), stream.position());
        while let Some(record) = stream.next_record(&mut block)? {
            let &[_, offset] = &record.values[..] else { return Err(MALFORMED) };
            let chunks = u64::from(offset.max(1).ilog2()) / (OFFSET_CHUNK - 1) + 1;
            let field = stream.position().checked_sub(chunks * OFFSET_CHUNK).ok_or(MALFORMED)?;
            self.copy(&mut out, copied, field)?;
            out.variable(self.moved(offset)?, OFFSET_CHUNK);
            copied = stream.position();
        }
        out.fixed(END_BLOCK, block.width);
        out.words(&[]);
        Ok(out.bytes)
    }

    fn moved(&self, offset: u64) -> Result<u64> {
        if let Change::Moved(words) = self.change {
            return offset.checked_add_signed(words).ok_or(MALFORMED);
        }
        let earlier = &self.removed[..self.removed.partition_point(|&(body, _)| body < offset)];
        offset.checked_sub(earlier.last().map_or(0, |&(_, words)| words)).ok_or(MALFORMED)
    }

    fn copy(&self, out: &mut Writer, start: u64, end: u64) -> Result<()> {
        out.copy(self.block.body, start..end).ok_or(MALFORMED)
    }
}
