//! Many processes on one small cache.

use crate::support::{FATCC, Sandbox};

#[test]
fn compiles_trims_and_kills_at_once_change_no_output_and_leave_nothing() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/load");
    let programs = std::path::Path::new(FATCC).parent().unwrap();
    Sandbox::new().tool(script, "").arg(programs).line("96 32").ok().prints("0 wrong");
}
