//! The job graph: plain values that say what to run, and what running them gives.

mod file;
mod job;
mod launcher;
mod outcome;
mod render;
mod unit;

pub use file::{File, FileId, Place};
pub use job::{Builtin, DiagnosticFilter, Job, JobId, Op, Target, UnitId};
pub use launcher::Launcher;
pub use outcome::{Artifact, Content, Outcome, of_type, read_all};
pub use render::{Quoting, argv_of, command_line, escaped, name_of};
pub use unit::{Graph, Unit};
