//! A link's files, taken apart into objects, each with its host's and its GPUs' code.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::{Context, Result};

use crate::formats::{self, Contents, Entry, Member, Symbol};
use crate::plan::link::LinkFile;
use crate::plan::link::survey::{is_hip_code, is_shared};
use crate::toolchain::TargetId;

/// An object on its own, or a member of an archive.
pub struct Stored<'a> {
    pub file: &'a LinkFile,
    member: Option<&'a OsStr>,
    pub bytes: Contents<'a>,
}

impl<'a> Stored<'a> {
    /// The objects of `files`, whose bytes are `contents`.
    pub fn all(files: &'a [LinkFile], contents: &'a [Contents]) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for (file, bytes) in files.iter().zip(contents) {
            Self::add_file(&mut all, file, bytes)
                .with_context(|| format!("in '{}'", file.path.display()))?;
        }
        Ok(all)
    }

    fn add_file(all: &mut Vec<Self>, file: &'a LinkFile, bytes: &'a [u8]) -> formats::Result<()> {
        if !formats::is_archive(bytes) {
            all.push(Self { file, member: None, bytes: decompressed(Contents::Borrowed(bytes))? });
            return Ok(());
        }
        for member in formats::archive_members(&file.path, bytes)? {
            let Member { name, bytes } = member?;
            all.push(Self { file, member: Some(name), bytes: decompressed(bytes)? });
        }
        Ok(())
    }

    /// Its name for messages, such as `lib/libfft.a(plan.o)`.
    pub fn title(&self) -> String {
        let path = self.file.path.display();
        self.member.map_or(path.to_string(), |member| format!("{path}({})", member.display()))
    }

    /// Its name in an archive. It has no directory, so that a build elsewhere shares the cache.
    pub fn name(&self) -> OsString {
        let path = self.member.map_or(&*self.file.path, Path::new);
        let path = if self.file.is_source { &path.with_extension("o") } else { path };
        path.file_name().unwrap_or("object".as_ref()).into()
    }

    /// The host's code, and the entries that lie in or beside it.
    pub fn parts(&self) -> Result<(&[u8], Vec<Entry<'_>>)> {
        let parts = if formats::is_plain(&self.bytes) {
            formats::read_plain(&self.bytes).map(|(entries, _)| {
                let host = entries.iter().find(|entry| entry.is_host());
                (host.map_or(&[][..], |host| host.payload), entries)
            })
        } else {
            formats::rdc_entries(&self.bytes).map(|entries| (&*self.bytes, entries))
        };
        parts.with_context(|| format!("in '{}'", self.title()))
    }
}

/// A stored object, read.
pub struct Object<'a> {
    pub stored: &'a Stored<'a>,
    pub host: &'a [u8],
    pub symbols: Vec<Symbol<'a>>,
    /// The bitcode for each GPU: several files, if `ld -r` merged several objects.
    pub code: Vec<(TargetId, Vec<&'a [u8]>)>,
}

impl<'a> Object<'a> {
    pub fn all(stored: &'a [Stored]) -> Result<Vec<Self>> {
        stored.iter().map(Self::read).collect()
    }

    fn read(stored: &'a Stored) -> Result<Self> {
        let place = || format!("in '{}'", stored.title());
        let (host, entries) = stored.parts()?;
        let mut code = Vec::new();
        for entry in entries.iter().filter(|entry| is_hip_code(entry)) {
            let gpu = entry.target().unwrap_or_default().parse().with_context(place)?;
            anyhow::ensure!(
                formats::is_bitcode(entry.payload),
                "the code for {gpu} in '{}' is not bitcode; build or copy the file again",
                stored.title()
            );
            code.push((gpu, formats::split_bitcode(entry.payload)));
        }
        // A GPU that only some of the merged objects were built for is not there in full.
        let most = code.iter().map(|(_, files)| files.len()).max();
        code.retain(|(_, files)| Some(files.len()) == most);
        Ok(Self { stored, host, symbols: formats::global_symbols(host).with_context(place)?, code })
    }

    /// Whether the linker takes it only to resolve a symbol.
    pub fn is_lazy(&self) -> bool {
        self.is_member() && (!self.stored.file.is_whole_archive || self.stored.file.is_shadowed)
    }

    pub fn is_member(&self) -> bool {
        self.stored.member.is_some()
    }

    /// Whether its definitions can end up in the program itself.
    pub fn is_static(&self) -> bool {
        !self.stored.file.is_shadowed && !is_shared(self.host)
    }

    /// The code that suits `gpu` best.
    pub fn code_for(&self, gpu: &TargetId) -> Option<&[&'a [u8]]> {
        let suitable = self.code.iter().filter(|(own, _)| serves(own, gpu));
        suitable.max_by_key(|(own, _)| own.features.len()).map(|(_, files)| &files[..])
    }

    pub fn gpus(&self) -> impl Iterator<Item = &TargetId> {
        self.code.iter().map(|(gpu, _)| gpu)
    }
}

pub fn decompressed(bytes: Contents) -> formats::Result<Contents> {
    let is_compressed = formats::is_compressed(&bytes);
    Ok(if is_compressed { Contents::Owned(formats::decompress(&bytes)?.plain) } else { bytes })
}

/// Whether code for `own` runs on `gpu`. A feature that it leaves open suits either setting.
pub fn serves(own: &TargetId, gpu: &TargetId) -> bool {
    own.processor == gpu.processor
        && own.features.iter().all(|(name, on)| gpu.features.get(name) == Some(on))
}

/// Gives `look` the objects in `files`. Those of sources do not exist yet, and are empty.
pub fn with_objects<T>(files: &[LinkFile], look: impl FnOnce(&[Object]) -> Result<T>) -> Result<T> {
    let mut contents = Vec::new();
    for LinkFile { path, is_source, .. } in files {
        let bytes = if *is_source { Ok(Contents::Borrowed(b"")) } else { Contents::open(path) };
        contents.push(bytes.with_context(|| format!("cannot read '{}'", path.display()))?);
    }
    look(&Object::all(&Stored::all(files, &contents)?)?)
}

/// Whether clang looks for device code in a lone object, which it decides by the extension.
pub fn is_object_to_clang(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "o" || extension == "obj")
}
