//! The outer layer of LLVM bitcode: its top-level blocks, and the table that LLVM adds for linkers.

use super::stream::{Block, CUT_SHORT, Record, Stream, text};
use crate::formats::Result;

pub const MAGIC: &[u8] = b"BC\xc0\xde";

/// The ids of the top-level blocks with the code, the producer, the names and the symbol table.
pub const MODULE_BLOCK: u64 = 8;
const IDENTIFICATION_BLOCK: u64 = 13;
pub const STRINGS_BLOCK: u64 = 23;
pub const SYMBOLS_BLOCK: u64 = 25;

/// The ids of blocks inside the module.
pub const CONSTANTS_BLOCK: u64 = 11;
pub const FUNCTION_BLOCK: u64 = 12;
pub const METADATA_BLOCK: u64 = 15;
pub const ATTACHMENT_BLOCK: u64 = 16;
pub const KIND_BLOCK: u64 = 22;

/// In a function it names the values. In the module it is the index of the functions' offsets.
pub const VALUE_NAMES_BLOCK: u64 = 14;

/// The code of the module's record for the offset of that index.
pub const OFFSETS_RECORD: u64 = 13;

/// The codes of its records for a variable, a function, an alias and an indirect function.
pub const VALUE_RECORDS: [u64; 4] = [7, 8, 14, 15];

/// A block at the top level, which starts with two whole words: a header and a length.
pub struct TopBlock<'a> {
    pub header: u32,
    pub id: u64,
    /// The width of the id that starts each item.
    pub width: u64,
    pub body: &'a [u8],
}

impl<'a> TopBlock<'a> {
    pub fn open(&self) -> Result<(Stream<'a>, Block)> {
        Stream::inside(self.id, self.width, self.body)
    }

    pub fn first_record(&self) -> Result<Option<Record<'a>>> {
        let (mut stream, mut block) = self.open()?;
        stream.next_record(&mut block)
    }
}

pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

/// The major version of the LLVM that wrote `bitcode`, if it says.
pub fn bitcode_release(bitcode: &[u8]) -> Option<u32> {
    let block = blocks(bitcode).next().filter(|block| block.id == IDENTIFICATION_BLOCK)?;
    let producer = text(&block.first_record().ok()??.values);
    producer.strip_prefix("LLVM")?.split('.').next()?.parse().ok()
}

/// The bitcode files that lie end to end in `bytes`, as `ld -r` leaves them in a section.
pub fn split_bitcode(mut bytes: &[u8]) -> Vec<&[u8]> {
    let mut files = Vec::new();
    while !bytes.is_empty() {
        let end = blocks(bytes).fold(MAGIC.len(), |end, block| end + 8 + block.body.len());
        let is_followed = bytes.get(end..).is_some_and(is_bitcode);
        let (file, rest) = bytes.split_at(if is_followed { end } else { bytes.len() });
        files.push(file);
        bytes = rest;
    }
    files
}

/// The top-level blocks, up to the first that is cut short or is no block.
pub fn blocks(bitcode: &[u8]) -> impl Iterator<Item = TopBlock<'_>> {
    let mut rest = bitcode.strip_prefix(MAGIC).unwrap_or_default();
    std::iter::from_fn(move || {
        let header = word(rest, 0).filter(|header| header & 3 == 1)? as u32;
        let (body, after) = rest.get(8..)?.split_at_checked(word(rest, 4)? * 4)?;
        rest = after;
        Some(TopBlock {
            header,
            id: (header >> 2 & 0xff).into(),
            width: (header >> 10).into(),
            body,
        })
    })
}

/// Takes `blocks` up to the module's.
pub fn module_block<'a>(mut blocks: impl Iterator<Item = TopBlock<'a>>) -> Result<TopBlock<'a>> {
    blocks.find(|block| block.id == MODULE_BLOCK).ok_or(CUT_SHORT)
}

/// The symbol table and its strings.
pub fn tables(bitcode: &[u8]) -> Option<(&[u8], &[u8])> {
    let record = |id| blocks(bitcode).find(|block| block.id == id)?.first_record().ok()?;
    Some((record(SYMBOLS_BLOCK)?.blob, record(STRINGS_BLOCK)?.blob))
}

/// The part of `within` that an offset and a count at `at` describe.
pub fn range<'a>(record: &[u8], at: usize, within: &'a [u8], item_size: usize) -> Option<&'a [u8]> {
    within.get(word(record, at)?..)?.get(..word(record, at + 4)? * item_size)
}

pub fn word(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::{Symbol, global_symbols, with_source_name};

    const SOURCE: &str = r#"
        int used(void); __attribute__((weak)) int spare; static int hidden;
        __attribute__((section("odd"))) int own(void) { return used() + hidden++; }"#;

    fn clang(release: u32, line: &str, input: &[u8]) -> Vec<u8> {
        let words = line.split(' ').chain(["-", "-o", "-"]);
        let command = duct::cmd(format!("clang-{release}"), words).stdin_bytes(input);
        command.stdout_capture().run().unwrap().stdout
    }

    #[test]
    fn the_release_and_the_symbols_are_read() {
        let symbol = |name, is_defined, is_weak| Symbol { name, is_defined, is_weak };
        let expected = [
            symbol(b"own", true, false),
            symbol(b"used", false, false),
            symbol(b"spare", true, true),
        ];
        for release in [15, 19, 22] {
            let bitcode = clang(release, "-g -c -emit-llvm -x c", SOURCE.as_bytes());
            assert_eq!(bitcode_release(&bitcode), Some(release));
            assert_eq!(split_bitcode(&bitcode.repeat(2)), [&bitcode, &bitcode]);
            assert_eq!(global_symbols(&bitcode).unwrap(), expected);
        }
    }

    #[test]
    fn a_new_name_gives_the_bytes_that_clang_writes_for_it() {
        for release in [15, 19, 22] {
            let [first, others @ ..] = ["a.c", "a/longer/name.c", "ü.c", "b_1.c"].map(|name| {
                let line = format!("-c -emit-llvm -x c -Xclang -main-file-name -Xclang {name}");
                (name, clang(release, &line, SOURCE.as_bytes()))
            });
            for (name, bitcode) in others {
                assert!(with_source_name(&first.1, name.as_bytes()).unwrap() == bitcode, "{name}");
                assert!(with_source_name(&bitcode, b"a.c").unwrap() == first.1, "{name}");
            }
        }
    }

    #[test]
    fn damage_causes_no_panic() {
        let bitcode = clang(19, "-c -emit-llvm -x c", SOURCE.as_bytes());
        for at in 0..bitcode.len() {
            let mut flipped = bitcode.clone();
            flipped[at] ^= 1 << (at % 8);
            for damaged in [&flipped, &bitcode[..at]] {
                crate::formats::exercise::payload(damaged);
            }
        }
    }
}
