//! Catches a front end that reads the clock through a macro that is pasted together, which no scan
//! of its files can see. Its result must not be stored.

use bstr::ByteSlice;

use crate::graph::Outcome;
use crate::tools::{CLOCK_WARNING, Cc1, Command, CommandLine};

/// The command with its warning on, if it can read the clock.
pub fn watched(command: &Command) -> Option<Command> {
    let mut cc1 = can_read(command)?.clone();
    cc1.watch_clock();
    Some(command.with_line(CommandLine::Frontend(cc1)))
}

/// Whether the outcome of a watched run may have the warning.
pub fn may_be_read(command: &Command, outcome: &Outcome) -> bool {
    match can_read(command) {
        Some(cc1) if cc1.has("-fno-diagnostics-show-option") => !outcome.stderr.is_empty(),
        Some(_) => outcome.stderr.contains_str(CLOCK_WARNING),
        None => false,
    }
}

fn can_read(command: &Command) -> Option<&Cc1> {
    command.frontend().filter(|cc1| !cc1.has_fixed_clock())
}
