//! Takes entries out of the bundles of a file, and leaves a file that still links or loads.

mod archive;
mod linked;
mod member;
mod references;
mod row;

use std::io::{Seek, Write};

use crate::formats::{Result, is_archive};
pub use linked::Thinned;
use row::Chooser;

/// Writes `file` to the start of `out`, with only the entries that `choose` keeps.
///
/// A file with no bundle is copied. After an error, `out` holds nothing of use.
pub fn thin(file: &[u8], choose: Chooser, mut out: impl Write + Seek) -> Result<Thinned> {
    if is_archive(file) {
        archive::thin_archive(file, choose, &mut out)
    } else {
        member::thin_member(file, choose, &mut out)
    }
}
