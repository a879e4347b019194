//! What each report of `fatctl inspect` must do.

use std::io::Write;

use anyhow::Result;

use crate::ctl::fatbin::input::{Found, Input};

/// One way to print what files hold.
pub trait Report {
    fn bundle(&mut self, out: &mut dyn Write, found: &Found) -> Result<()>;

    /// Follows the last bundle of a sound file, and says whether the answer is a success.
    fn verdict(&mut self, out: &mut dyn Write, input: &Input) -> Result<bool>;
}
