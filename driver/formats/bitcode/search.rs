//! Searches bitcode for text, which its records pack into six or seven bits for each character.

use bstr::ByteSlice;

use super::file::blocks;
use super::stream::{Block, Item, Stream};
use crate::formats::Result;

/// Whether it has any of `texts`.
pub fn bitcode_holds(bitcode: &[u8], texts: &[&[u8]]) -> Result<bool> {
    for block in blocks(bitcode) {
        let (mut stream, block) = block.open()?;
        if holds(&mut stream, block, texts)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn holds(stream: &mut Stream, block: Block, texts: &[&[u8]]) -> Result<bool> {
    let mut open = vec![block];
    while let Some(block) = open.last_mut() {
        match stream.next(block)? {
            Some(Item::Block(inner)) => open.push(inner),
            Some(Item::Record(record)) => {
                let letters: Vec<_> = record.values.iter().map(|&value| value as u8).collect();
                if texts.iter().any(|it| letters.contains_str(it) || record.blob.contains_str(it)) {
                    return Ok(true);
                }
            }
            None => drop(open.pop()),
        }
    }
    Ok(false)
}
