//! The compressed bundle (`CCOB`): a header, then a whole plain bundle as one stream.

use std::io::{self, Read, Write};

use md5::{Digest, Md5};
use zstd::zstd_safe::{self, CParameter};

use crate::formats::cursor::Cursor;
use crate::formats::error::{Error, Limit, Result};

const MAGIC: &[u8] = b"CCOB";
const BODY: &str = "a compressed bundle";
const WRONG_SIZE: Error = Error::Malformed("a compressed bundle states the wrong size");

/// Real libraries hold a few gigabytes in one bundle.
pub const UNPACKED_SIZE: Limit = Limit { what: "the unpacked size of a bundle", most: 16 << 30 };

/// The versions of the header. Fewer runtimes read 3 than 2, and 1 crashes some.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeaderVersion {
    /// Has no total size. It is read, and written as 2.
    V1 = 1,
    /// Has 32-bit sizes. It is written as 3 if they do not suffice.
    V2 = 2,
    V3 = 3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Zlib = 0,
    Zstd = 1,
}

/// How a bundle is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Compression {
    pub version: HeaderVersion,
    pub method: Method,
    /// `None` is the method's usual level. A file does not record its level.
    pub level: Option<i32>,
}

impl Default for Compression {
    /// The form that the most runtimes can read.
    fn default() -> Self {
        Self { version: HeaderVersion::V2, method: Method::Zstd, level: None }
    }
}

/// Compresses a plain bundle.
pub fn compress(plain: &[u8], compression: Compression) -> io::Result<Vec<u8>> {
    let body = match compression.method {
        Method::Zstd => {
            // Code for similar GPUs repeats at a long distance.
            let mut zstd = zstd::bulk::Compressor::new(compression.level.unwrap_or(3))?;
            zstd.set_parameter(CParameter::EnableLongDistanceMatching(true))?;
            zstd.compress(plain)?
        }
        Method::Zlib => {
            let level = flate2::Compression::new(compression.level.unwrap_or(6).clamp(0, 9) as u32);
            let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), level);
            zlib.write_all(plain)?;
            zlib.finish()?
        }
    };
    let header = header(compression, body.len() as u64, plain.len() as u64, hash(plain));
    Ok([header, body].concat())
}

fn header(compression: Compression, body_size: u64, plain_size: u64, hash: [u8; 8]) -> Vec<u8> {
    let narrow = (compression.version, u32::try_from(24 + body_size), u32::try_from(plain_size));
    let (version, sizes) = match narrow {
        (HeaderVersion::V1 | HeaderVersion::V2, Ok(total), Ok(plain)) => {
            (2_u16, [total.to_le_bytes(), plain.to_le_bytes()].concat())
        }
        _ => (3, [(32 + body_size).to_le_bytes(), plain_size.to_le_bytes()].concat()),
    };
    let method = compression.method as u16;
    [MAGIC, &version.to_le_bytes(), &method.to_le_bytes(), &sizes, &hash].concat()
}

fn hash(plain: &[u8]) -> [u8; 8] {
    let digest = Md5::digest(plain);
    std::array::from_fn(|index| digest[index])
}

/// Whether `bytes` start as a compressed bundle does.
pub fn is_compressed(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

/// A compressed bundle, opened.
pub struct Unpacked {
    pub plain: Vec<u8>,
    pub compression: Compression,
    /// The length of the compressed bundle, header included.
    pub stored_size: usize,
}

/// Unpacks the compressed bundle that starts `bytes`, and checks its sizes and its hash.
pub fn decompress(bytes: &[u8]) -> Result<Unpacked> {
    let mut header = Cursor::new(bytes, "the header of a compressed bundle");
    header.take(MAGIC.len() as u64)?;
    let (version, method) = (header.u16()?, header.u16()?);
    let unknown = |what, number: u16| Error::Unknown { what, number: number.into() };
    let (version, total_size, plain_size) = match version {
        1 => (HeaderVersion::V1, None, header.u32()?.into()),
        2 => (HeaderVersion::V2, Some(header.u32()?.into()), header.u32()?.into()),
        3 => (HeaderVersion::V3, Some(header.u64()?), header.u64()?),
        _ => return Err(unknown("compressed bundle version", version)),
    };
    let method = match method {
        0 => Method::Zlib,
        1 => Method::Zstd,
        _ => return Err(unknown("compression method", method)),
    };
    let stated_hash = header.array()?;
    UNPACKED_SIZE.check(plain_size)?;

    let header_size = bytes.len() - header.rest().len();
    let body = match total_size {
        Some(total) => Cursor::new(header.rest(), BODY)
            .take(u64::checked_sub(total, header_size as u64).ok_or(WRONG_SIZE)?)?,
        None => header.rest(),
    };
    let (plain, body_size) = match method {
        Method::Zlib => inflate(body, plain_size)?,
        Method::Zstd => unzstd(body, plain_size)?,
    };
    if plain.len() as u64 != plain_size || total_size.is_some() && body_size != body.len() {
        return Err(WRONG_SIZE);
    }
    if hash(&plain) != stated_hash {
        return Err(Error::WrongHash);
    }
    let compression = Compression { version, method, level: None };
    Ok(Unpacked { plain, compression, stored_size: header_size + body_size })
}

/// Room for what `body` claims to hold, unless no stream of its method could grow that much.
fn buffer(body: &[u8], plain_size: u64, best_ratio: u64) -> Result<Vec<u8>> {
    if plain_size / best_ratio > body.len() as u64 {
        return Err(WRONG_SIZE);
    }
    let mut plain = Vec::new();
    let room = usize::try_from(plain_size).unwrap_or(usize::MAX);
    plain.try_reserve_exact(room).map_err(|_| Error::OutOfMemory { bytes: plain_size })?;
    Ok(plain)
}

/// What the zstd frame that starts `body` holds, and the frame's length.
pub fn unzstd(body: &[u8], plain_size: u64) -> Result<(Vec<u8>, usize)> {
    let refused = |code| Error::in_part(BODY)(zstd_safe::get_error_name(code));
    let frame = &body[..zstd_safe::find_frame_compressed_size(body).map_err(refused)?];
    if matches!(zstd_safe::get_frame_content_size(frame), Ok(Some(size)) if size != plain_size) {
        return Err(WRONG_SIZE);
    }
    let mut plain = buffer(frame, plain_size, 32 << 10)?;
    zstd_safe::decompress(&mut plain, frame).map_err(refused)?;
    Ok((plain, frame.len()))
}

/// What the zlib stream that starts `body` holds, and the stream's length.
fn inflate(body: &[u8], plain_size: u64) -> Result<(Vec<u8>, usize)> {
    let mut plain = buffer(body, plain_size, 1032)?;
    let mut zlib = flate2::bufread::ZlibDecoder::new(body);
    zlib.by_ref().take(plain_size + 1).read_to_end(&mut plain).map_err(Error::in_part(BODY))?;
    Ok((plain, zlib.total_in() as usize))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_past_32_bits_takes_version_3() {
        let version = |body, plain| header(Compression::default(), body, plain, [0; 8])[4];
        let most = u64::from(u32::MAX);
        assert_eq!(version(most - 24, most), 2);
        assert_eq!(version(most - 23, most), 3);
        assert_eq!(version(1, most + 1), 3);
    }
}
