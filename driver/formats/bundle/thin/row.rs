//! Thins bundles that lie in a row: a section's contents, or a bare file.

use std::io::{self, Read, Write};

use crate::formats::bundle::offload::{self, OffloadBinary};
use crate::formats::bundle::scan::Visitor;
use crate::formats::cursor::{offset_in, skip_padding};
use crate::formats::{
    Bundle, Compression, Entry, Error, FATBIN_ALIGNMENT, Format, Result, compress, plain_bundle,
    write_text,
};

/// The level for a second try, if the usual one gives no smaller bundle than the original.
const HIGH_LEVEL: i32 = 19;

/// Says, for each entry of a bundle, whether it stays.
pub type Chooser<'c> = &'c mut dyn FnMut(&Bundle) -> Result<Vec<bool>>;

/// How a row changed.
#[derive(Default)]
pub struct Row {
    /// Whether any entry was dropped.
    pub changed: bool,
    /// Each bundle, in order.
    pub moves: Vec<Move>,
    pub new_size: u64,
}

/// Where in its row a bundle was, and where it is now.
pub struct Move {
    pub from: u64,
    pub to: u64,
    pub new_size: u64,
}

/// Thins the bundles that `scan` finds in `old`.
pub fn thin_row(
    old: &[u8],
    scan: fn(&[u8], Visitor<Error>) -> Result<()>,
    choose: Chooser,
    out: &mut impl Write,
) -> Result<Row> {
    let (mut row, mut old_end) = (Row::default(), 0);
    scan(old, &mut |bundle| {
        let keep = choose(bundle)?;
        let rewritten = keep.contains(&false).then(|| rewrite(bundle, &keep)).transpose()?;
        let bytes = rewritten.as_deref().unwrap_or(bundle.stored);
        let from = offset_in(old, bundle.stored);
        // Readers of offload binaries expect no gap, and an untouched row should stay as it is.
        let boundary =
            if bundle.format == Format::Offload { offload::ALIGNMENT } else { alignment([from]) };
        let to = if row.changed { row.new_size.next_multiple_of(boundary) } else { from };
        io::copy(&mut io::repeat(0).take(to - row.new_size), out)?;
        out.write_all(bytes)?;
        row.changed |= rewritten.is_some();
        row.moves.push(Move { from, to, new_size: bytes.len() as u64 });
        (row.new_size, old_end) = (to + bytes.len() as u64, from as usize + bundle.stored.len());
        Ok(())
    })?;
    out.write_all(&old[old_end..])?;
    row.new_size += (old.len() - old_end) as u64;
    Ok(row)
}

/// The alignment that all of `offsets` have, which no header records.
fn alignment(offsets: impl IntoIterator<Item = u64>) -> u64 {
    1 << offsets.into_iter().fold(FATBIN_ALIGNMENT, |bits, offset| bits | offset).trailing_zeros()
}

/// `bundle` in its own format, with only the entries to `keep`.
fn rewrite(bundle: &Bundle, keep: &[bool]) -> Result<Vec<u8>> {
    let kept = bundle.entries.iter().zip(keep).filter(|(_, keep)| **keep);
    let kept: Vec<Entry> = kept.map(|(entry, _)| *entry).collect();
    let plain = || {
        let filled = bundle.entries.iter().filter(|entry| !entry.payload.is_empty());
        plain_bundle(
            &kept,
            alignment(filled.map(|entry| offset_in(bundle.unpacked, entry.payload))),
        )
    };
    let mut new = Vec::new();
    match bundle.format {
        Format::Plain => new = plain(),
        Format::Compressed(compression) => {
            new = compress(&plain(), compression)?;
            if new.len() >= bundle.stored.len() {
                new = compress(&plain(), Compression { level: Some(HIGH_LEVEL), ..compression })?;
            }
        }
        Format::Text { comment } => write_text(&mut new, &kept, comment)?,
        Format::Offload => {
            let (mut rest, mut keep) = (bundle.stored, keep);
            while !rest.is_empty() {
                let binary = OffloadBinary::read(rest)?;
                let own;
                (own, keep) = keep.split_at(binary.images().count());
                let thinned = binary.thinned(own);
                if !thinned.is_empty() {
                    new.resize(new.len().next_multiple_of(offload::ALIGNMENT as usize), 0);
                    new.extend(thinned);
                }
                rest = skip_padding(&rest[binary.stored.len()..]);
            }
        }
        Format::Rdc | Format::Bare | Format::Kpack { .. } => unreachable!("these lie in no row"),
    }
    Ok(new)
}
