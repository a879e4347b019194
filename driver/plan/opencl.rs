//! Plans the compile of one OpenCL source.

use super::{FileId, Halt, Planner};
use crate::invocation::Input;

impl Planner<'_> {
    /// Returns the object for the host link, if there is to be one.
    pub(super) fn plan_opencl(&mut self, _input: &Input) -> Result<Option<FileId>, Halt> {
        Err(Halt::Unplannable("fatcc does not plan OpenCL".into()))
    }
}
