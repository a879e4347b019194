//! zstd on the wire. A blob's digest is always that of its plain bytes.

use zstd::stream::raw::{Decoder, Operation};

use super::{Digest, Result, api};

pub const ZSTD: i32 = api::compressor::Value::Zstd as i32;

/// It packs a compiler to a third, several times faster than a gigabit network sends it.
const LEVEL: i32 = 1;

const BUFFER: usize = 128 << 10;

/// `None` unless that saves a tenth. Cache entries, for one, are compressed already.
pub fn compress(plain: &[u8]) -> Option<Vec<u8>> {
    zstd::bulk::compress(plain, LEVEL).ok().filter(|packed| packed.len() < plain.len() / 10 * 9)
}

/// Unpacks a blob, or the rest of one, piece by piece.
pub struct Unpacker<'a> {
    digest: &'a Digest,
    decoder: Decoder<'static>,
    buffer: Vec<u8>,
}

impl<'a> Unpacker<'a> {
    pub fn new(digest: &'a Digest) -> Result<Self> {
        let decoder = Decoder::new().map_err(|_| digest.mismatch())?;
        Ok(Self { digest, decoder, buffer: vec![0; BUFFER] })
    }

    /// Adds what `piece` holds to `plain`. It stops at the blob's size, since a few bytes of zstd
    /// can ask for any amount of memory.
    pub fn unpack(&mut self, mut piece: &[u8], plain: &mut Vec<u8>) -> Result<()> {
        loop {
            let step = self.decoder.run_on_buffers(piece, &mut self.buffer);
            let step = step.map_err(|_| self.digest.mismatch())?;
            piece = &piece[step.bytes_read..];
            plain.extend_from_slice(&self.buffer[..step.bytes_written]);
            if plain.len() as u64 > self.digest.size {
                return Err(self.digest.mismatch());
            } else if piece.is_empty() && step.bytes_written < BUFFER {
                return Ok(());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blob_unpacks_from_any_pieces_and_never_past_its_size() {
        let plain = b"0123456789abcdef".repeat(BUFFER / 4);
        let (digest, packed) = (Digest::of(&plain), compress(&plain).unwrap());
        for len in [1, 7, packed.len()] {
            let (mut unpacker, mut bytes) = (Unpacker::new(&digest).unwrap(), Vec::new());
            packed.chunks(len).for_each(|piece| unpacker.unpack(piece, &mut bytes).unwrap());
            assert!(bytes == plain);
        }
        let (small, mut bytes) = (Digest::of(b"small"), Vec::new());
        assert!(Unpacker::new(&small).unwrap().unpack(&packed, &mut bytes).is_err());
        assert_eq!(bytes.len(), BUFFER);
    }
}
