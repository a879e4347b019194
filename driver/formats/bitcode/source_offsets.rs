//! Offsets into the source text (`!srcloc`), which clang attaches to inline assembly.
//!
//! Any edit ahead of the assembly moves them, in any header, and only diagnostics depend on them.

use std::collections::HashSet;

use super::file::{
    ATTACHMENT_BLOCK, CONSTANTS_BLOCK, FUNCTION_BLOCK, METADATA_BLOCK, MODULE_BLOCK,
    OFFSETS_RECORD, TopBlock, VALUE_NAMES_BLOCK, VALUE_RECORDS, blocks, module_block,
};
use super::metadata::{self, Metadata};
use super::stream::{Block, Item, MALFORMED, Record, Stream};
use crate::formats::Result;

const KIND: &str = "srcloc";

/// The codes of the records that set the type of the next constants, and that hold an integer.
const TYPE_RECORD: u64 = 1;
const INTEGER_RECORD: u64 = 4;

pub fn has_source_offsets(bitcode: &[u8]) -> Result<bool> {
    metadata::has_metadata_kind(bitcode, KIND)
}

/// A hash of all in `bitcode` but the values of those offsets.
pub fn hash_without_source_offsets(bitcode: &[u8]) -> Result<blake3::Hash> {
    let module = module_block(blocks(bitcode))?;
    let mut hasher = blake3::Hasher::new_derive_key("fatcc bitcode without source offsets");
    let Some(kind) = metadata::kind(&module, KIND)? else {
        return Ok(hasher.update(bitcode).finalize());
    };
    for block in blocks(bitcode).filter(|block| block.id != MODULE_BLOCK) {
        add_bytes(&mut hasher, block.id, block.body);
    }
    let offsets = constants(&module, kind)?;
    let (mut stream, mut items) = module.open()?;
    let mut values = 0;
    // An offset's length varies, so the index of the functions' places is left out too.
    while let Some(item) = stream.next(&mut items)? {
        match item {
            Item::Record(record) if record.code == OFFSETS_RECORD => {}
            Item::Record(record) => {
                values += u64::from(VALUE_RECORDS.contains(&record.code));
                add_record(&mut hasher, &record);
            }
            Item::Block(mut block) if block.id == CONSTANTS_BLOCK => {
                while let Some(mut record) = stream.next_record(&mut block)? {
                    if record.code == INTEGER_RECORD && offsets.contains(&values) {
                        record.values.clear();
                    }
                    values += u64::from(record.code != TYPE_RECORD);
                    add_record(&mut hasher, &record);
                }
            }
            Item::Block(block) => {
                let start = stream.position() as usize / 8;
                stream.skip(&block);
                let body = module.body.get(start..stream.position() as usize / 8);
                if block.id != VALUE_NAMES_BLOCK {
                    add_bytes(&mut hasher, block.id, body.ok_or(MALFORMED)?);
                }
            }
        }
    }
    Ok(hasher.finalize())
}

fn add_bytes(hasher: &mut blake3::Hasher, id: u64, bytes: &[u8]) {
    hasher.update(&id.to_le_bytes()).update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
}

fn add_record(hasher: &mut blake3::Hasher, record: &Record) {
    let values: Vec<_> = record.values.iter().flat_map(|value| value.to_le_bytes()).collect();
    add_bytes(hasher, record.code, &values);
    add_bytes(hasher, record.code, record.blob);
}

/// The numbers of the module's constants that attachments of this kind hold.
fn constants(module: &TopBlock, kind: u64) -> Result<HashSet<u64>> {
    let (stream, mut items) = module.open()?;
    let mut reader = Reader { stream, kind, metadata: Vec::new(), found: HashSet::new() };
    reader.read(&mut items)?;
    Ok(reader.found)
}

struct Reader<'a> {
    stream: Stream<'a>,
    kind: u64,
    metadata: Vec<Metadata<'a>>,
    found: HashSet<u64>,
}

impl Reader<'_> {
    fn read(&mut self, block: &mut Block) -> Result<()> {
        while let Some(item) = self.stream.next(block)? {
            match (block.id, item) {
                (MODULE_BLOCK, Item::Block(mut inner)) if inner.id == FUNCTION_BLOCK => {
                    let shared = self.metadata.len();
                    self.read(&mut inner)?;
                    self.metadata.truncate(shared);
                }
                (MODULE_BLOCK | FUNCTION_BLOCK, Item::Block(mut inner))
                    if matches!(inner.id, METADATA_BLOCK | ATTACHMENT_BLOCK) =>
                {
                    self.read(&mut inner)?;
                }
                (_, Item::Block(inner)) => self.stream.skip(&inner),
                (METADATA_BLOCK, Item::Record(record)) => {
                    metadata::add(&mut self.metadata, record)?
                }
                (ATTACHMENT_BLOCK, Item::Record(record)) => self.attach(&record.values),
                (_, Item::Record(_)) => {}
            }
        }
        Ok(())
    }

    /// `values` ends with the number of a kind and that of a node, for each attachment.
    fn attach(&mut self, values: &[u64]) {
        for pair in values.rchunks_exact(2).filter(|pair| pair[0] == self.kind) {
            let Some(Metadata::Node(operands)) = self.metadata.get(pair[1] as usize) else {
                continue;
            };
            for index in operands.iter().filter_map(|operand| operand.checked_sub(1)) {
                if let Some(Metadata::Value(_, value)) = self.metadata.get(index as usize) {
                    self.found.insert(*value);
                }
            }
        }
    }
}
