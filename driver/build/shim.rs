//! Compiles the library that warm compilers load.

use std::path::Path;

pub const SOURCE: &str = "driver/warm/shim.c";

pub fn compile(output: &Path) -> Result<(), String> {
    let compiler = cc::Build::new().opt_level(2).debug(false).pic(true).try_get_compiler();
    let mut command = compiler.map_err(|error| error.to_string())?.to_command();
    match command.args(["-shared", "-s", SOURCE, "-o"]).arg(output).status() {
        Ok(status) if status.success() => Ok(()),
        _ => Err(format!("cannot compile {SOURCE}; see that CC names a C compiler for the target")),
    }
}
