//! Finds in a back end's output the traces of state that bitcode does not carry.

use std::collections::HashSet;

use anyhow::Result;
use bstr::ByteSlice;

use crate::formats;
use crate::tools::FileType;

/// How the names start whose numbers are sizes, priorities or types.
const OWN_NUMBERS: &[&str] = &[".rodata.str", ".init_array.", ".fini_array.", "llvm."];

/// The kind of metadata that a reader of bitcode looks up, and so adds, unless there is `-g`.
const READERS_KIND: &str = "heapallocsite";

/// Why `code`, which LLVM has made from `bitcode`, may not be what it makes from the source.
pub fn find(bitcode: &[u8], code: &[u8], kind: FileType) -> Result<Option<String>> {
    if let Some(name) = newly_numbered(bitcode, code)? {
        return Ok(Some(format!("LLVM has numbered the name {}", name.as_bstr())));
    }
    let has_kind = |bitcode| formats::has_metadata_kind(bitcode, READERS_KIND);
    let adds_kind = kind == FileType::Bitcode && has_kind(code)? && !has_kind(bitcode)?;
    Ok(adds_kind.then(|| "reading the bitcode has left a trace".into()))
}

/// One counter numbers all the names that clash in a module, as in `.str.1`. From the source it goes
/// on where the front end stopped, but from bitcode it starts again.
fn newly_numbered<'a>(bitcode: &[u8], code: &'a [u8]) -> Result<Option<&'a [u8]>> {
    let old: HashSet<_> = formats::all_names(bitcode)?.into_iter().flat_map(numbered).collect();
    // A section's name ends with its symbol's.
    let is_old = |name: &[u8]| {
        old.contains(name) || name.find_iter(".").any(|dot| old.contains(&name[dot + 1..]))
    };
    let mut names = formats::all_names(code)?;
    names.retain(|name| !OWN_NUMBERS.iter().any(|start| name.starts_with_str(start)));
    Ok(names.into_iter().flat_map(numbered).find(|name| !is_old(name)))
}

/// Each start of `name` that ends with a dot and a number.
fn numbered(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    name.find_iter(".").filter_map(|dot| {
        let part = name[dot + 1..].split_str(".").next()?;
        let is_number = !part.is_empty() && part.iter().all(u8::is_ascii_digit);
        is_number.then(|| &name[..dot + 1 + part.len()])
    })
}
