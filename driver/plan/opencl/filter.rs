//! Changes the diagnostics of an OpenCL compile after it has run.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;

use crate::diagnostics::{Diagnostic, Level, label};
use crate::graph::{DiagnosticFilter, Outcome};
use crate::opencl::{Features, annotate, nested};
use crate::tools::FileType;

/// The wait status of a process that exits with 1.
const FAILURE: i32 = 1 << 8;

pub enum Filter {
    /// Names the feature behind each error that comes from one being off.
    Features(Arc<Features>),
    /// Hides all that the job says. The real compile will say it too.
    Quiet,
    /// As `Quiet`, and reports the calls in the job's IR. The message of `warning` ends each line.
    NestedCalls { warning: Diagnostic, color: bool },
}

impl DiagnosticFilter for Filter {
    fn apply(&self, outcome: &mut Outcome) {
        if let Self::Features(features) = self {
            if !outcome.succeeded() {
                outcome.stderr = annotate(features, &outcome.stderr);
            }
            return;
        }
        let outputs =
            if outcome.succeeded() { std::mem::take(&mut outcome.outputs) } else { Vec::new() };
        *outcome = Outcome::success(outputs);
        let Self::NestedCalls { warning: Diagnostic { level, message }, color } = self else {
            return;
        };
        let calls = outcome
            .read(FileType::Other)
            .map(|ir| nested::nested_calls(&String::from_utf8_lossy(&ir)));
        for call in calls.unwrap_or_default() {
            let place = call.place.as_ref().map(|place| format!("{place}: ")).unwrap_or_default();
            outcome
                .stderr
                .extend(format!("{place}{}{call}{message}\n", label(*level, *color)).bytes());
            if *level == Level::Error {
                outcome.status = ExitStatus::from_raw(FAILURE);
            }
        }
    }
}
