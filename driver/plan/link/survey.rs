//! One quick look at a link's objects, to learn what the link needs beside them.

use std::collections::HashSet;

use super::inputs::LinkInputs;
use super::line::LinkFile;
use crate::formats::{self, Contents, Entry, Symbol};

/// The C++ runtime's symbols, by how they start. The C library has the other `__cxa_` ones.
const CXX_STARTS: &[&str] = &["_Z", "__gxx_personality", "__dynamic_cast", "__cxa_"];
const C_STARTS: &[&str] =
    &["_ZGV", "__cxa_atexit", "__cxa_at_quick", "__cxa_finalize", "__cxa_thread_atexit_impl"];

/// One of these is in the name of each HIP function and of each section of device code.
const DEVICE_PARTS: &[&str] = &["hip", ".llvm.offloading"];

/// The HIP runtime's functions that have no C name.
const MANGLED_HIP_STARTS: &[&str] =
    &["_Z24hipExtModuleLaunchKernel", "_Z24hipHccModuleLaunchKernel"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    #[default]
    No,
    /// Only the linker will know, as when the user of a symbol is an archive's member.
    Perhaps,
    Yes,
}

#[derive(Default)]
pub struct Survey {
    pub hip: Need,
    pub cxx: Need,
    /// The indices of the files that hold relocatable device code.
    pub with_device_code: Vec<usize>,
    /// Whether an object comes from clang's new offload driver.
    pub has_new_driver_code: bool,
    /// The bytes of the objects and archives.
    pub size: u64,
    /// The functions of the HIP runtime that objects use, and those that they define.
    used: Vec<(Vec<u8>, Need)>,
    defined: HashSet<Vec<u8>>,
}

impl Survey {
    /// Passes over a file that it cannot read, which the linker will report.
    pub fn of(inputs: &LinkInputs, is_rdc: bool) -> Self {
        let mut survey = Self::default();
        for (index, file) in inputs.files.iter().enumerate().filter(|(_, file)| !file.is_source) {
            // An archive behind a shared library is read only if there is device code to link.
            if (!file.is_shadowed || is_rdc || !survey.with_device_code.is_empty())
                && let Ok(bytes) = Contents::open(&file.path)
                && survey.add_file(file, &bytes)
            {
                survey.with_device_code.push(index);
            }
        }
        let lacking = survey.used.iter().filter(|(name, _)| !survey.defined.contains(name));
        survey.hip = lacking.map(|(_, need)| *need).max().unwrap_or_default();
        survey
    }

    /// Returns whether the file holds relocatable device code.
    fn add_file(&mut self, file: &LinkFile, bytes: &[u8]) -> bool {
        self.size += if is_shared(bytes) { 0 } else { bytes.len() as u64 };
        if !formats::is_archive(bytes) {
            // A shared library names its own runtimes.
            return self.add_object(bytes, if is_shared(bytes) { Need::No } else { Need::Yes });
        }
        let need = if file.is_shadowed { Need::No } else { Need::Perhaps };
        let members = formats::archive_members(&file.path, bytes).into_iter().flatten().flatten();
        members.fold(false, |found, member| self.add_object(&member.bytes, need) | found)
    }

    fn add_object(&mut self, object: &[u8], need: Need) -> bool {
        // Under -flto the host's code is one entry of a bundle.
        if formats::is_compressed(object) {
            let Ok(opened) = formats::decompress(object) else { return false };
            return formats::is_plain(&opened.plain) && self.add_object(&opened.plain, need);
        }
        if formats::is_plain(object) {
            let (entries, _) = formats::read_plain(object).unwrap_or_default();
            let hosts = entries.iter().filter(|entry| entry.is_host());
            hosts.for_each(|host| self.add_symbols(host.payload, need));
            return entries.iter().any(is_hip_code);
        }
        let may_need_cxx = || self.cxx < need && formats::may_name(object, CXX_STARTS);
        if !may_need_cxx() && !formats::may_name(object, DEVICE_PARTS) {
            return false;
        }
        self.add_symbols(object, need);
        self.has_new_driver_code |= need != Need::No && formats::has_new_driver_code(object);
        formats::rdc_entries(object).is_ok_and(|entries| entries.iter().any(is_hip_code))
    }

    fn add_symbols(&mut self, object: &[u8], need: Need) {
        for symbol in formats::global_symbols(object).unwrap_or_default() {
            self.add_symbol(symbol, need);
        }
    }

    fn add_symbol(&mut self, Symbol { name, is_defined, is_weak }: Symbol, need: Need) {
        let is_needed = !is_defined && !is_weak;
        if is_hip_function(name) {
            if is_defined {
                self.defined.insert(name.into());
            } else if is_needed {
                self.used.push((name.into(), need));
            }
        } else if is_needed
            && self.cxx < need
            && starts_with_any(name, CXX_STARTS)
            && !starts_with_any(name, C_STARTS)
        {
            self.cxx = need;
        }
    }
}

/// Whether `name` is the HIP runtime's. In libraries such as hipBLAS, lower case follows `hip`.
fn is_hip_function(name: &[u8]) -> bool {
    match name {
        [b'h', b'i', b'p', next, ..] | [b'_', b'_', b'h', b'i', b'p', next, ..] => {
            next.is_ascii_uppercase()
        }
        [b'_', b'Z', b'2', b'4', ..] => starts_with_any(name, MANGLED_HIP_STARTS),
        _ => false,
    }
}

fn starts_with_any(name: &[u8], starts: &[&str]) -> bool {
    starts.iter().any(|start| name.starts_with(start.as_bytes()))
}

/// Whether an entry is HIP code that is yet to be linked.
pub fn is_hip_code(entry: &Entry) -> bool {
    entry.id.starts_with("hip") && !formats::is_elf(entry.payload)
}

/// Whether an ELF file's type, in either byte order, is that of a shared library.
pub fn is_shared(file: &[u8]) -> bool {
    formats::is_elf(file) && matches!(file.get(16..18), Some([3, 0] | [0, 3]))
}
