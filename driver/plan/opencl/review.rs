//! What fatcc adds to, or makes of, the outcome of an OpenCL compile.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;

use anstyle::{AnsiColor, Style};

use crate::invocation::{Diagnostic, Level};
use crate::opencl::{Features, nested};
use crate::plan::{Artifact, Outcome};

/// An item of `-cl-ext` has no effect.
pub const IDLE_ITEM: &str = "cl-ext";

/// A kernel calls a kernel that has `__local` variables.
pub const NESTED_KERNEL: &str = "nested-kernel-local";

/// The `-W` names that clang does not know.
pub const WARNINGS: [&str; 2] = [IDLE_ITEM, NESTED_KERNEL];

const FAILURE: i32 = 1 << 8;

#[derive(Clone, Debug)]
pub enum Review {
    /// Names the feature behind each error that comes from one being off.
    Features(Arc<Features>),
    /// Hides all that the job says. The real compile will say it too.
    Quiet,
    /// As `Quiet`, and reports the calls in the job's IR. The message of `warning` ends each line.
    NestedCalls { warning: Diagnostic, color: bool },
}

impl Review {
    pub fn apply(&self, outcome: &mut Outcome) {
        match self {
            Self::Features(_) if outcome.status.success() => {}
            Self::Features(features) => outcome.stderr = features.annotate(&outcome.stderr),
            Self::Quiet => quieten(outcome),
            Self::NestedCalls { warning, color } => {
                quieten(outcome);
                let ir = outcome.outputs[0].read();
                let calls = ir.map(|ir| nested::nested_calls(&String::from_utf8_lossy(&ir)));
                for call in calls.unwrap_or_default() {
                    outcome.stderr.extend(line(&call, warning, *color).bytes());
                    if warning.level == Level::Error {
                        outcome.status = ExitStatus::from_raw(FAILURE);
                    }
                }
            }
        }
    }
}

/// Leaves a silent success with at least one output, which is empty after a failure.
fn quieten(outcome: &mut Outcome) {
    *outcome = Outcome::success(std::mem::take(&mut outcome.outputs));
    if outcome.outputs.is_empty() {
        outcome.outputs.push(Artifact::Memory(Arc::default()));
    }
}

fn line(call: &nested::NestedCall, warning: &Diagnostic, color: bool) -> String {
    let (label, hue) = match warning.level {
        Level::Error => ("error", AnsiColor::Red),
        _ => ("warning", AnsiColor::Magenta),
    };
    let style = if color { hue.on_default().bold() } else { Style::new() };
    let place = call.place.as_ref().map(|place| format!("{place}: ")).unwrap_or_default();
    format!("{place}{style}{label}: {style:#}{call}{}\n", warning.message)
}
