//! LLVM's bitstream: nested blocks of records, which abbreviations pack.

use std::collections::HashMap;
use std::rc::Rc;

use crate::formats::cursor::slice;
use crate::formats::{Error, Result};

pub const CUT_SHORT: Error = Error::CutShort("the bitcode");
pub const MALFORMED: Error = Error::Malformed("the bitcode breaks the rules of its format");

pub const END_BLOCK: u64 = 0;
pub const ENTER_BLOCK: u64 = 1;
pub const DEFINE_ABBREVIATION: u64 = 2;
pub const UNABBREVIATED: u64 = 3;

/// The block that gives other blocks their abbreviations.
const INFO_BLOCK: u64 = 0;

/// LLVM's longest abbreviation has some thirty operands.
const MOST_OPERANDS: u64 = 128;

pub const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    Literal(u64),
    Fixed(u64),
    Variable(u64),
    Array,
    Char6,
    Blob,
}

pub type Abbreviation = Rc<[Operand]>;

pub struct Bits<'a> {
    bytes: &'a [u8],
    /// In bits.
    pub at: u64,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    fn left(&self) -> u64 {
        (self.bytes.len() as u64 * 8).saturating_sub(self.at)
    }

    /// `width` is at most 32.
    pub fn fixed(&mut self, width: u64) -> Result<u64> {
        let shift = self.at % 8;
        let bytes = slice(self.bytes, self.at / 8, (shift + width).div_ceil(8)).ok_or(CUT_SHORT)?;
        let word = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        self.at += width;
        Ok(word >> shift & ((1 << width) - 1))
    }

    /// A number in chunks of `width` bits, of which the highest says that another follows.
    pub fn variable(&mut self, width: u64) -> Result<u64> {
        let more = 1 << (width - 1);
        let mut value = 0;
        for shift in (0..64).step_by(width as usize - 1) {
            let chunk = self.fixed(width)?;
            value |= (chunk & !more) << shift;
            if chunk & more == 0 {
                return Ok(value);
            }
        }
        Err(MALFORMED)
    }

    fn align(&mut self) {
        self.at = self.at.next_multiple_of(32);
    }

    fn scalar(&mut self, operand: Operand) -> Result<u64> {
        match operand {
            Operand::Literal(value) => Ok(value),
            Operand::Fixed(width) => self.fixed(width),
            Operand::Variable(width) => self.variable(width),
            Operand::Char6 => Ok(CHAR6[self.fixed(6)? as usize].into()),
            Operand::Array | Operand::Blob => Err(MALFORMED),
        }
    }

    fn array(&mut self, element: Operand, values: &mut Vec<u64>) -> Result<()> {
        // An element without bits would let a few bytes ask for any amount of memory.
        if matches!(element, Operand::Literal(_)) {
            return Err(MALFORMED);
        }
        for _ in 0..self.variable(6)? {
            values.push(self.scalar(element)?);
        }
        Ok(())
    }

    fn blob(&mut self) -> Result<&'a [u8]> {
        let len = self.variable(6)?;
        self.align();
        let blob = slice(self.bytes, self.at / 8, len).ok_or(CUT_SHORT)?;
        self.at += len * 8;
        self.align();
        Ok(blob)
    }

    pub fn abbreviation(&mut self) -> Result<Abbreviation> {
        match self.variable(5)? {
            count @ ..=MOST_OPERANDS => (0..count).map(|_| self.operand()).collect(),
            _ => Err(MALFORMED),
        }
    }

    fn operand(&mut self) -> Result<Operand> {
        if self.fixed(1)? == 1 {
            return self.variable(8).map(Operand::Literal);
        }
        Ok(match self.fixed(3)? {
            encoding @ (1 | 2) => match (encoding, self.variable(5)?) {
                (_, 0) => Operand::Literal(0),
                (1, width @ ..=32) => Operand::Fixed(width),
                (2, width @ 2..=32) => Operand::Variable(width),
                _ => return Err(MALFORMED),
            },
            3 => Operand::Array,
            4 => Operand::Char6,
            5 => Operand::Blob,
            _ => return Err(MALFORMED),
        })
    }

    /// Reads a record whose item id is `id`. `find` looks up an abbreviation by its index.
    pub fn record<'f>(
        &mut self,
        id: u64,
        find: impl FnOnce(usize) -> Option<&'f Abbreviation>,
    ) -> Result<Record<'a>> {
        let (mut values, mut blob) = (Vec::new(), &[][..]);
        if id == UNABBREVIATED {
            let code = self.variable(6)?;
            self.array(Operand::Variable(6), &mut values)?;
            return Ok(Record { code, values, blob });
        }
        let index = id.checked_sub(UNABBREVIATED + 1).ok_or(MALFORMED)? as usize;
        let mut operands = find(index).ok_or(MALFORMED)?.iter().copied();
        let code = self.scalar(operands.next().ok_or(MALFORMED)?)?;
        while let Some(operand) = operands.next() {
            match operand {
                Operand::Array => self.array(operands.next().ok_or(MALFORMED)?, &mut values)?,
                Operand::Blob => blob = self.blob()?,
                scalar => values.push(self.scalar(scalar)?),
            }
        }
        Ok(Record { code, values, blob })
    }
}

pub struct Block {
    pub id: u64,
    /// Of the id that starts each item.
    pub width: u64,
    end: u64,
    shared: Rc<Vec<Abbreviation>>,
    own: Vec<Abbreviation>,
}

impl Block {
    fn record<'a>(&self, bits: &mut Bits<'a>, id: u64) -> Result<Record<'a>> {
        bits.record(id, |index| {
            self.shared.get(index).or_else(|| self.own.get(index - self.shared.len()))
        })
    }
}

pub struct Record<'a> {
    pub code: u64,
    pub values: Vec<u64>,
    pub blob: &'a [u8],
}

/// A record's values as text.
pub fn text(values: &[u64]) -> String {
    String::from_utf8_lossy(&values.iter().map(|&byte| byte as u8).collect::<Vec<_>>()).into_owned()
}

pub enum Item<'a> {
    /// The caller must read it to its end, or skip it.
    Block(Block),
    Record(Record<'a>),
}

pub struct Stream<'a> {
    bits: Bits<'a>,
    shared: HashMap<u64, Rc<Vec<Abbreviation>>>,
}

impl<'a> Stream<'a> {
    /// Starts to read a top-level block.
    pub fn inside(id: u64, width: u64, body: &'a [u8]) -> Result<(Self, Block)> {
        let stream = Self { bits: Bits::new(body), shared: HashMap::new() };
        let block = stream.block(id, width, stream.bits.left())?;
        Ok((stream, block))
    }

    /// `None` at the end of `block`.
    pub fn next(&mut self, block: &mut Block) -> Result<Option<Item<'a>>> {
        loop {
            match self.bits.fixed(block.width)? {
                END_BLOCK => {
                    self.bits.align();
                    return Ok(None);
                }
                ENTER_BLOCK => match self.enter()? {
                    inner if inner.id == INFO_BLOCK => self.read_info(&inner)?,
                    inner => return Ok(Some(Item::Block(inner))),
                },
                DEFINE_ABBREVIATION => block.own.push(self.bits.abbreviation()?),
                id => return Ok(Some(Item::Record(block.record(&mut self.bits, id)?))),
            }
        }
    }

    /// As [`Self::next`], but skips inner blocks.
    pub fn next_record(&mut self, block: &mut Block) -> Result<Option<Record<'a>>> {
        loop {
            match self.next(block)? {
                Some(Item::Block(inner)) => self.skip(&inner),
                Some(Item::Record(record)) => return Ok(Some(record)),
                None => return Ok(None),
            }
        }
    }

    /// In bits, from the start of the top-level block's body.
    pub fn position(&self) -> u64 {
        self.bits.at
    }

    /// Leaves a block without reading the rest of it.
    pub fn skip(&mut self, block: &Block) {
        self.bits.at = block.end;
    }

    fn enter(&mut self) -> Result<Block> {
        let (id, width) = (self.bits.variable(8)?, self.bits.variable(4)?);
        self.bits.align();
        let len = self.bits.fixed(32)? * 32;
        self.block(id, width, len)
    }

    /// The block whose `len` bits start here.
    fn block(&self, id: u64, width: u64, len: u64) -> Result<Block> {
        if len > self.bits.left() {
            return Err(CUT_SHORT);
        }
        let shared = self.shared.get(&id).cloned().unwrap_or_default();
        let block = Block { id, width, end: self.bits.at + len, shared, own: Vec::new() };
        if (2..=32).contains(&width) { Ok(block) } else { Err(MALFORMED) }
    }

    fn read_info(&mut self, block: &Block) -> Result<()> {
        let (mut shared, mut subject) = (HashMap::<u64, Vec<_>>::new(), None);
        loop {
            match self.bits.fixed(block.width)? {
                END_BLOCK => break,
                DEFINE_ABBREVIATION => {
                    let abbreviation = self.bits.abbreviation()?;
                    shared.entry(subject.ok_or(MALFORMED)?).or_default().push(abbreviation);
                }
                id => {
                    if let Record { code: 1, values, .. } = block.record(&mut self.bits, id)? {
                        subject = values.first().copied();
                    }
                }
            }
        }
        self.bits.align();
        self.shared = shared.into_iter().map(|(id, list)| (id, Rc::new(list))).collect();
        Ok(())
    }
}
