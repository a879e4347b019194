//! Writes LLVM's bitstream.

use std::ops::Range;

use super::stream::Bits;

#[derive(Default)]
pub struct Writer {
    pub bytes: Vec<u8>,
    /// In bits.
    length: usize,
}

impl Writer {
    pub fn fixed(&mut self, value: u64, width: u64) {
        for place in 0..width {
            self.bytes.resize(self.length / 8 + 1, 0);
            self.bytes[self.length / 8] |= (value >> place & 1) as u8 * (1 << (self.length % 8));
            self.length += 1;
        }
    }

    pub fn variable(&mut self, mut value: u64, width: u64) {
        let more = 1 << (width - 1);
        while value >= more {
            self.fixed(value | more, width);
            value >>= width - 1;
        }
        self.fixed(value, width);
    }

    /// `None` if `bytes` lacks some of `bits`.
    pub fn copy(&mut self, bytes: &[u8], mut bits: Range<u64>) -> Option<()> {
        if self.length.is_multiple_of(8) && bits.start.is_multiple_of(8) {
            let whole = bytes.get(bits.start as usize / 8..bits.end as usize / 8)?;
            self.bytes.extend(whole);
            self.length += 8 * whole.len();
            bits.start += 8 * whole.len() as u64;
        }
        let mut reader = Bits::new(bytes);
        reader.at = bits.start;
        bits.into_iter().try_for_each(|_| reader.fixed(1).ok().map(|bit| self.fixed(bit, 1)))
    }

    /// Changes the `width` bits that were written at `start`. `None` if there are none.
    pub fn overwrite(&mut self, start: u64, value: u64, width: u64) -> Option<()> {
        for place in 0..width {
            let (byte, shift) =
                (self.bytes.get_mut((start + place) as usize / 8)?, (start + place) % 8);
            *byte = *byte & !(1 << shift) | ((value >> place & 1) as u8) << shift;
        }
        Some(())
    }

    /// Writes `bytes` from the next boundary of 32 bits, and pads them to another.
    pub fn words(&mut self, bytes: &[u8]) {
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
        self.bytes.extend(bytes);
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
        self.length = 8 * self.bytes.len();
    }
}
