//! The note with the kernels' metadata. Its MessagePack is cut and joined, and never encoded anew.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::unexpected;
use crate::formats::{Error, Result};

/// What follows the note's two sizes: its type, and its owner's name.
const KIND: &[u8] = b"\x20\0\0\0AMDGPU\0\0";
const OWNER_SIZE: u32 = 7;

pub struct Note<'a> {
    /// The bytes ahead of the list of kernels, and those after it.
    around: (&'a [u8], &'a [u8]),
    /// Each kernel's name and its map.
    pub kernels: Vec<(&'a str, &'a [u8])>,
}

impl<'a> Note<'a> {
    /// Reads a section that holds this note alone.
    pub fn read(section: &'a [u8]) -> Result<Self> {
        let other = || unexpected("another kind of note");
        let rest = section.strip_prefix(&OWNER_SIZE.to_le_bytes()).ok_or_else(other)?;
        let (size, rest) = rest.split_first_chunk().ok_or_else(other)?;
        let (size, rest) = (u32::from_le_bytes(*size) as usize, rest.strip_prefix(KIND));
        let map =
            &rest.filter(|rest| rest.len() == size.next_multiple_of(4)).ok_or_else(other)?[..size];

        let list = value_of("amdhsa.kernels", map)?;
        let start = crate::formats::offset_in(map, list) as usize;
        let (mut rest, mut kernels) = (list, Vec::new());
        for _ in 0..rmp::decode::read_array_len(&mut rest).map_err(damaged)? {
            let kernel = take_value(&mut rest)?;
            kernels.push((
                rmp_serde::from_slice(value_of(".name", kernel)?).map_err(damaged)?,
                kernel,
            ));
        }
        Ok(Self { around: (&map[..start], &map[start + list.len()..]), kernels })
    }

    /// The section, with these maps for its kernels.
    pub fn with_kernels(&self, kernels: &[Vec<u8>]) -> Result<Vec<u8>> {
        let mut map = self.around.0.to_vec();
        rmp::encode::write_array_len(&mut map, kernels.len() as u32).map_err(damaged)?;
        map.extend(kernels.iter().flatten().chain(self.around.1));
        let mut section =
            [&OWNER_SIZE.to_le_bytes(), &(map.len() as u32).to_le_bytes(), KIND, &map].concat();
        section.resize(section.len().next_multiple_of(4), 0);
        Ok(section)
    }
}

/// A kernel's map, for a kernel of this name.
pub fn renamed(kernel: &[u8], name: &str) -> Result<Vec<u8>> {
    let mut map = kernel.to_vec();
    for (key, text) in [(".name", name.to_owned()), (".symbol", format!("{name}.kd"))] {
        let old = value_of(key, &map)?;
        let start = crate::formats::offset_in(&map, old) as usize;
        map.splice(start..start + old.len(), rmp_serde::to_vec(&text).map_err(damaged)?);
    }
    Ok(map)
}

fn value_of<'a>(key: &str, mut map: &'a [u8]) -> Result<&'a [u8]> {
    for _ in 0..rmp::decode::read_map_len(&mut map).map_err(damaged)? {
        let (own, value) = (take_value(&mut map)?, take_value(&mut map)?);
        if rmp_serde::from_slice::<&str>(own).is_ok_and(|own| own == key) {
            return Ok(value);
        }
    }
    Err(unexpected(&format!("metadata without {key}")))
}

fn take_value<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8]> {
    let whole = *bytes;
    IgnoredAny::deserialize(&mut rmp_serde::Deserializer::new(&mut *bytes)).map_err(damaged)?;
    Ok(&whole[..whole.len() - bytes.len()])
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::in_part("the kernels' metadata")(cause)
}
