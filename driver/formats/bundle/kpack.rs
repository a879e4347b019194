//! ROCm's kpack archives, which hold the code objects of many files for one GPU or a few, and the
//! reference to them that such a file has in place of its bundles.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;

use super::compressed::unzstd;
use super::entry::{ENTRIES, entry_id};
use super::sections::RECORDS_SECTION;
use crate::formats::cursor::{Cursor, slice};
use crate::formats::elf::{Elf, is_elf};
use crate::formats::{Error, Result};

const MAGIC: &[u8] = b"KPAK";
const PART: &str = "a kpack archive";
const OUT_OF_RANGE: Error = Error::Malformed("a part of a kpack archive is out of range");

const REFERENCE_SECTION: &str = ".rocm_kpack_ref";

/// Starts a record that sends the HIP runtime to the reference.
const RECORD_MAGIC: &[u8] = b"HIPK";
const RECORD_SIZE: usize = 24;

/// Where the device code of a program or a library has gone.
#[derive(Deserialize)]
pub struct KpackReference {
    /// The file's name in the archives. Its bundles are `NAME#0`, `NAME#1` and so on.
    #[serde(rename = "kernel_name")]
    pub name: String,
    /// Paths or patterns, from the file's directory.
    #[serde(rename = "kpack_search_paths")]
    pub search_paths: Vec<String>,
}

impl KpackReference {
    /// `None` for a file that holds its own device code, or has none.
    pub fn of(file: &[u8]) -> Result<Option<Self>> {
        if !is_elf(file) {
            return Ok(None);
        }
        let elf = Elf::parse(file)?;
        let data = |name| elf.named(name).next().map_or(Ok(&[][..]), |(_, own)| elf.data(own));
        let reference = data(REFERENCE_SECTION)?;
        let is_redirected = |record: &[u8]| record.starts_with(RECORD_MAGIC);
        if reference.is_empty() || !data(RECORDS_SECTION)?.chunks(RECORD_SIZE).any(is_redirected) {
            return Ok(None);
        }
        rmp_serde::from_slice(reference).map(Some).map_err(Error::in_part("its kpack reference"))
    }
}

/// Whether `bytes` start as a kpack archive does.
pub fn is_kpack(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

/// One code object of an archive, as it is stored.
pub struct KpackEntry<'a> {
    /// The name of its bundle, such as `lib/librocrand.so.1#0`.
    pub bundle: &'a str,
    pub target: &'a str,
    pub stored: &'a [u8],
    pub is_compressed: bool,
    /// Its unpacked size.
    pub size: u64,
}

impl<'a> KpackEntry<'a> {
    pub fn unpack(&self) -> Result<Cow<'a, [u8]>> {
        if !self.is_compressed {
            return Ok(self.stored.into());
        }
        Ok(unzstd(self.stored, self.size)?.0.into())
    }
}

/// The MessagePack map that ends an archive.
#[derive(Deserialize)]
struct Table<'a> {
    compression_scheme: Option<&'a str>,
    /// Without compression, where each code object lies.
    #[serde(default)]
    blobs: Vec<Blob>,
    /// With compression, where the frames lie.
    #[serde(default)]
    zstd_offset: u64,
    #[serde(default)]
    zstd_size: u64,
    /// By bundle, then by target.
    #[serde(borrow)]
    toc: BTreeMap<&'a str, BTreeMap<&'a str, Row>>,
}

#[derive(Deserialize)]
struct Blob {
    offset: u64,
    size: u64,
}

#[derive(Deserialize)]
struct Row {
    /// Its place among the blobs or the frames.
    ordinal: usize,
    original_size: Option<u64>,
}

/// Lists the code objects of an archive, and unpacks none.
pub fn read_kpack(bytes: &[u8]) -> Result<Vec<KpackEntry<'_>>> {
    let mut header = Cursor::new(bytes, PART);
    if header.take(MAGIC.len() as u64)? != MAGIC {
        return Err(Error::Malformed("it is no kpack archive"));
    }
    let version = header.u32()?;
    if version != 1 {
        return Err(Error::Unknown { what: "kpack version", number: version });
    }
    let mut table = Cursor::new(bytes, PART);
    table.take(header.u64()?)?;
    let table: Table = rmp_serde::from_slice(table.rest()).map_err(Error::in_part(PART))?;
    let part = |offset, size| slice(bytes, offset, size).ok_or(OUT_OF_RANGE);
    let (parts, is_compressed) = match table.compression_scheme {
        None | Some("none") => {
            let blobs = table.blobs.iter().map(|blob| part(blob.offset, blob.size));
            (blobs.collect::<Result<_>>()?, false)
        }
        Some("zstd-per-kernel") => (frames(part(table.zstd_offset, table.zstd_size)?)?, true),
        Some(other) => return Err(Error::UnknownScheme(other.to_owned())),
    };
    let mut entries = Vec::new();
    for (bundle, rows) in table.toc {
        ENTRIES.check(rows.len() as u64)?;
        for (target, row) in rows {
            let stored: &[u8] = parts.get(row.ordinal).ok_or(OUT_OF_RANGE)?;
            let of_frame = || zstd::zstd_safe::get_frame_content_size(stored).ok().flatten();
            let size = if is_compressed {
                row.original_size.or_else(of_frame)
            } else {
                Some(stored.len() as u64)
            };
            let size =
                size.ok_or(Error::Malformed("a kpack archive lacks the size of its code"))?;
            let target = entry_id(target.as_bytes())?;
            entries.push(KpackEntry { bundle, target, stored, is_compressed, size });
        }
    }
    Ok(entries)
}

/// Reads a count, and then that many zstd frames, each after its length.
fn frames(bytes: &[u8]) -> Result<Vec<&[u8]>> {
    let mut cursor = Cursor::new(bytes, PART);
    (0..cursor.u32()?).map(|_| cursor.u32().and_then(|len| cursor.take(len.into()))).collect()
}
