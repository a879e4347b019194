//! OpenCL: the feature model, outputs and kernel information.

mod features;
mod gates;
mod kernel_info;
mod macros;
mod nested;
mod outputs;
mod pocl;
mod version_3_1;

use serde_json::Value;

use crate::support::{Cmd, Sandbox};

/// A kernel that needs the device libraries, has a `__local` variable and calls a function.
const KERNEL: &str = "
float helper(float x) { return pow(x, 2.5f); }
kernel void scale(global float* data) {
  local float tile[8];
  size_t i = get_global_id(0);
  tile[i] = data[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  data[i] = helper(tile[7 - i]);
}";

/// A sandbox with `source` in `k.cl`.
fn with_source(source: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", source);
    sandbox
}

#[track_caller]
fn json(command: Cmd) -> Value {
    serde_json::from_str(&command.ok().stdout).unwrap()
}

/// The entries of the first bundle in `file`, as `fatctl inspect` sees them.
#[track_caller]
fn entries(sandbox: &Sandbox, file: &str) -> Vec<Value> {
    let document = json(sandbox.fatctl("inspect --json").arg(file));
    document["bundles"][0]["entries"].as_array().unwrap().clone()
}

/// The rows of the first table of arguments in `text`, with single spaces.
fn argument_rows(text: &str) -> Vec<String> {
    let rows = text.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
    let is_row = |row: &String| row.starts_with(|c: char| c.is_ascii_digit());
    rows.skip_while(|row| !is_row(row)).take_while(is_row).collect()
}
