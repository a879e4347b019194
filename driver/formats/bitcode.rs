//! The outer layer of LLVM bitcode: its top-level blocks, and the table that LLVM adds for linkers.

mod source_name;

use super::bitstream::{Stream, text};
pub use source_name::with_source_name;

const MAGIC: &[u8] = b"BC\xc0\xde";

/// The ids of the top-level blocks that hold the producer, the names and the symbol table.
const IDENTIFICATION_BLOCK: u64 = 13;
const STRINGS_BLOCK: usize = 23;
const SYMBOLS_BLOCK: usize = 25;

pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

/// The major version of the LLVM that wrote `bitcode`, if it says.
pub fn bitcode_release(bitcode: &[u8]) -> Option<u32> {
    let mut stream = Stream::new(bitcode)?;
    let mut block = stream.next_top().ok()?.filter(|block| block.id == IDENTIFICATION_BLOCK)?;
    let producer = text(&stream.next_record(&mut block).ok()??.values);
    producer.strip_prefix("LLVM")?.split('.').next()?.parse().ok()
}

/// The bitcode files that lie end to end in `bytes`, as `ld -r` leaves them in a section.
pub fn split_bitcode(mut bytes: &[u8]) -> Vec<&[u8]> {
    let mut files = Vec::new();
    while !bytes.is_empty() {
        let end = blocks(bytes).fold(MAGIC.len(), |end, (_, body)| end + 8 + body.len());
        let is_followed = bytes.get(end..).is_some_and(is_bitcode);
        let (file, rest) = bytes.split_at(if is_followed { end } else { bytes.len() });
        files.push(file);
        bytes = rest;
    }
    files
}

/// The id and the body of each top-level block.
fn blocks(bitcode: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut rest = bitcode.strip_prefix(MAGIC).unwrap_or_default();
    std::iter::from_fn(move || {
        let header = word(rest, 0).filter(|header| header & 3 == 1)?;
        let body;
        (body, rest) = rest.get(8..)?.split_at_checked(word(rest, 4)? * 4)?;
        Some(((header >> 2) & 0xff, body))
    })
}

/// The symbol table and its strings.
pub fn tables(bitcode: &[u8]) -> Option<(&[u8], &[u8])> {
    let blob = |wanted| blob(blocks(bitcode).find(|(id, _)| *id == wanted)?.1);
    Some((blob(SYMBOLS_BLOCK)?, blob(STRINGS_BLOCK)?))
}

/// Both blocks are 24 bits of preamble, a length in chunks of 6 bits, and the bytes.
fn blob(body: &[u8]) -> Option<&[u8]> {
    let (bits, mut length) = (u64::from_le_bytes(*body.first_chunk()?) >> 24, 0);
    for index in 0..6 {
        let chunk = (bits >> (6 * index)) as usize;
        length |= (chunk & 31) << (5 * index);
        if chunk & 32 == 0 {
            return body.get(if index == 0 { 4 } else { 8 }..)?.get(..length);
        }
    }
    None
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
    use crate::formats::{Symbol, global_symbols};

    const SOURCE: &str = r#"
        int used(void); __attribute__((weak)) int spare; static int hidden;
        __attribute__((section("odd"))) int own(void) { return used() + hidden++; }"#;

    fn clang(release: u32, line: &str, input: &[u8]) -> Vec<u8> {
        let words = line.split(' ').chain(["-", "-o", "-"]);
        let command = duct::cmd(format!("clang-{release}"), words).stdin_bytes(input);
        command.stdout_capture().run().unwrap().stdout
    }

    #[test]
    fn symbols_and_code_survive_a_new_name() {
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
            let renamed = with_source_name(&bitcode, b"some/other.c").unwrap();
            assert_eq!(global_symbols(&bitcode).unwrap(), expected);
            assert_eq!(global_symbols(&renamed).unwrap(), expected);
            let [old, new] = [bitcode, renamed].map(|bitcode| {
                String::from_utf8(clang(release, "-S -emit-llvm -x ir", &bitcode)).unwrap()
            });
            assert_eq!(new, old.replace(r#"_filename = "-""#, r#"_filename = "some/other.c""#));
        }
    }

    #[test]
    fn damage_causes_no_panic() {
        let bitcode = clang(19, "-c -emit-llvm -x c", SOURCE.as_bytes());
        for at in 0..bitcode.len() {
            let mut flipped = bitcode.clone();
            flipped[at] ^= 1 << (at % 8);
            for damaged in [&flipped, &bitcode[..at]] {
                let _ = (global_symbols(damaged), with_source_name(damaged, b"name"));
                assert_eq!(split_bitcode(damaged).concat(), damaged);
            }
        }
    }
}
