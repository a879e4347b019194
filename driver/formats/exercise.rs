//! Drives every reader over arbitrary bytes, for the property tests and the fuzzer.
//!
//! A reader may refuse the bytes. It may not panic, and what it accepts must survive thinning.

use std::io;
use std::path::Path;

use super::{
    Bundle, Entry, Error, Kernel, KpackReference, Payload, Result, add_rdc_entries, all_names,
    archive_members, arg_info, bitcode_holds, bitcode_release, checksums_in, code_object, embed,
    for_each_bundle, global_symbols, has_metadata_kind, has_source_offsets,
    hash_without_source_offsets, is_archive, is_bitcode, is_elf, is_kpack, kernel_bodies,
    kernel_count, read_kpack, replace_checksums, section_sizes, split_bitcode, stub_object, thin,
    with_shorter_name, with_source_name, with_unit_hash, without_rdc_entries, without_value_names,
};

/// Reads and thins a whole file.
pub fn file(bytes: &[u8]) {
    // The members of a thin archive are other files, which are not the input's to name.
    if bytes.starts_with(&object::archive::MAGIC) {
        let members = archive_members(Path::new(""), bytes).into_iter().flatten();
        members.map_while(Result::ok).for_each(|member| drop(entries(&member.bytes)));
    }
    if is_elf(bytes) {
        host_object(bytes);
    }
    if is_kpack(bytes) {
        let entries = read_kpack(bytes).into_iter().flatten();
        return entries.filter_map(|entry| entry.unpack().ok()).for_each(|code| payload(&code));
    }

    let stays = |id: &str| id.len().is_multiple_of(2);
    let mut choose =
        |bundle: &Bundle| Ok(bundle.entries.iter().map(|entry| stays(entry.id)).collect());
    let mut thinned = io::Cursor::new(Vec::new());
    let outcome = thin(bytes, &mut choose, &mut thinned);
    // The tables of ELF files and archives can overlap in ways that no reader minds.
    if let (Ok(mut expected), false) = (entries(bytes), is_elf(bytes) || is_archive(bytes)) {
        outcome.expect("a sound bundle can be thinned");
        expected.retain(|(id, _)| stays(id));
        assert_eq!(entries(thinned.get_ref()).expect("a thinned bundle is sound"), expected);
    }
}

/// Every id and payload of a file.
pub fn entries(bytes: &[u8]) -> Result<Vec<(String, Vec<u8>)>> {
    let mut found = Vec::new();
    for_each_bundle::<Error>(bytes, &mut |bundle| {
        for entry in &bundle.entries {
            assert!(entry.target().is_none_or(|target| entry.id.ends_with(target)));
            payload(entry.payload);
            found.push((entry.id.to_owned(), entry.payload.to_vec()));
        }
        Ok(())
    })
    .inspect_err(|error| assert!(!error.to_string().contains(char::is_control)))?;
    Ok(found)
}

fn host_object(bytes: &[u8]) {
    let _ = embed(bytes, b"placeholder", b"the bundle");
    let _ = add_rdc_entries(bytes, &[Entry { id: "device", payload: b"code" }]);
    let _ = (global_symbols(bytes), without_rdc_entries(bytes), KpackReference::of(bytes));
    let _ = (with_unit_hash(bytes, "", "1"), all_names(bytes));
    let _ = replace_checksums(&mut bytes.to_vec(), &[([0; 16], [1; 16])]);
    let _ = stub_object(bytes, b"the bundle", &["bundle"], &["handle"]);
}

/// Reads the payload of an entry.
pub fn payload(bytes: &[u8]) {
    if is_bitcode(bytes) {
        let _ = (global_symbols(bytes), bitcode_release(bytes), with_source_name(bytes, b"name"));
        let _ =
            (has_source_offsets(bytes), hash_without_source_offsets(bytes), checksums_in(bytes));
        let _ = replace_checksums(&mut bytes.to_vec(), &[([0; 16], [1; 16])]);
        let _ = (
            without_value_names(bytes),
            with_unit_hash(bytes, "1", "2"),
            bitcode_holds(bytes, &[b"text"]),
            with_shorter_name(bytes, b"k", b""),
        );
        let _ = (all_names(bytes), has_metadata_kind(bytes, "kind"), kernel_count(bytes));
        assert_eq!(split_bitcode(bytes).concat(), bytes);
    }
    if let Ok(Payload::CodeObject(code)) = Payload::identify(bytes) {
        assert!(code.features().count() <= 2);
        let _ = (code.kernel_count(), section_sizes(bytes));
        kernel_bodies(bytes).into_iter().flatten().for_each(|body| _ = body.digest());
        code.kernels().into_iter().flatten().for_each(|kernel| drop(kernel.name()));
    }
    if let Ok(Some(module)) = Payload::module(bytes) {
        module.kernels.iter().for_each(|kernel| drop(arg_info(kernel)));
    }
}

/// Reads a metadata note.
pub fn metadata(note: &[u8]) {
    let count = code_object::count_in_metadata(note);
    if let Ok(kernels) = code_object::from_metadata(note) {
        assert_eq!(count.ok(), Some(kernels.len()));
        kernels.iter().map(Kernel::name).for_each(drop);
    }
}
