//! Turns a stored result into that of a compile which differs only in comments or in its unit id.

use std::collections::HashSet;

use bstr::{BString, ByteSlice};

use super::entry::Entry;
use crate::deps::{Rewording, scan};
use crate::formats;
use crate::reason::{Cause, Reason};
use crate::tools::{Cc1, Cc1Option, Class, FileType, Word};

/// `entry` was made under `unit_id`, and before `rewordings`.
pub fn adapt(
    mut entry: Entry,
    cc1: &Cc1,
    unit_id: &[u8],
    rewordings: &[Rewording],
) -> Result<Entry, Reason> {
    if !rewordings.is_empty() {
        reword(&mut entry, cc1, rewordings).map_err(|why| {
            let path = rewordings[0].path.display();
            Cause::FileChanged.because(format!("'{path}' changed in its comments, and {why}"))
        })?;
    }
    let new_id = cc1.unit_id().unwrap_or_default();
    if unit_id != new_id {
        rename(&mut entry, cc1, [unit_id, new_id]).map_err(|why| {
            let what = "its result is for another -o, directory or text, and so another unit id";
            Cause::OtherCommand.because(format!("{what}, and {why}"))
        })?;
    }
    Ok(entry)
}

fn reword(entry: &mut Entry, cc1: &Cc1, rewordings: &[Rewording]) -> Result<(), String> {
    cc1.require_ordinary().map_err(|reason| reason.to_string())?;
    let mut words = cc1.options.iter().filter(|it| it.is_any(&[Class::Warning, Class::Macro]));
    let reads_comments =
        |word: &Word| word.text().is_some_and(|text| scan::reads_comments(text.as_encoded_bytes()));
    if words.any(|option| option.argv().any(reads_comments)) || is_old_c(&cc1.options) {
        return Err("its options make clang read those".into());
    }
    let is_quoted = |file: &Rewording| {
        entry.stderr.contains_str(file.path.file_name().unwrap_or_default().as_encoded_bytes())
    };
    let names_targets = cc1.has("-fdiagnostics-absolute-paths") && !entry.stderr.is_empty();
    if names_targets || rewordings.iter().any(is_quoted) {
        return Err("a diagnostic may quote those".into());
    }
    let pairs: Vec<_> = rewordings.iter().map(|file| (file.old, file.new)).collect();
    for code in code_of(entry) {
        let is_bitcode = formats::is_bitcode(code);
        if is_bitcode && formats::has_source_offsets(code).map_err(|error| error.to_string())? {
            return Err("its bitcode has the offset of some inline assembly".into());
        }
        if cc1.has_debug_info() {
            formats::replace_checksums(code, &pairs).map_err(|_| "-gz hides the checksum")?;
        }
        // Bitcode has each string once.
        let checksums = formats::checksums_in(code).unwrap_or_default();
        if HashSet::<_>::from_iter(&checksums).len() < checksums.len() {
            return Err("it now equals another file".into());
        }
    }
    Ok(())
}

/// There `//` starts no comment.
fn is_old_c(options: &[Cc1Option]) -> bool {
    options.iter().map(|option| option.name()).any(|name| {
        name.starts_with("-std=") && ["89", "90", "199409"].iter().any(|end| name.ends_with(end))
    })
}

fn rename(entry: &mut Entry, cc1: &Cc1, unit_ids: [&[u8]; 2]) -> Result<(), String> {
    cc1.require_ordinary().map_err(|reason| reason.to_string())?;
    if unit_ids.iter().any(|id| id.is_empty()) {
        return Err("one of the two has none".into());
    }
    let [old, new] = unit_ids.map(formats::unit_hash);
    let mut is_named = entry.stderr.contains_str(&old);
    for code in code_of(entry) {
        if formats::has_hashed_names(code) {
            return Err("LTO names unnamed symbols after that".into());
        }
        *code =
            formats::with_unit_hash(code, &old, &new).map_err(|_| "it cannot be renamed")?.into();
        is_named |= code.contains_str(&old);
    }
    if is_named { Err("-fgpu-rdc names static symbols after that".into()) } else { Ok(()) }
}

fn code_of(entry: &mut Entry) -> impl Iterator<Item = &mut BString> {
    let outputs = entry.outputs.iter_mut();
    outputs.filter(|(kind, _)| *kind != FileType::HeaderList).map(|(_, bytes)| bytes)
}
