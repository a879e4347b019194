//! clangd and clang-tidy on the compilation database of a build with fatcc.

use serde_json::{Value, json};

use super::cmake::DEBIAN_NINJA;
use super::kit::{GPU, Kit};
use crate::support::holds;

/// It parses only as HIP, with the build's flags. Both tools find the one fault in it.
const SOURCE: &str = "
#include <hip/hip_runtime.h>
static_assert(FROM_THE_BUILD == 2, \"\");
__global__ void fill(int* p) { p[threadIdx.x] = warpSize; int idle; }
void launch(int* p) { fill<<<1, 64>>>(p); }
";

fn database(kit: &Kit, name: &str) -> Vec<Value> {
    serde_json::from_slice(&kit.read(name)).unwrap()
}

#[track_caller]
fn assert_both_tools_read(kit: &Kit, source: &str) {
    let tidy = kit.tool("clang-tidy-19", &format!("--quiet -p build {source}")).ok();
    tidy.prints("unused variable 'idle'").omits("error");
    assert_eq!(tidy.stdout.matches("warning: ").count(), 1, "{tidy}");
    let line = format!("--compile-commands-dir=build --check-locations=0 --check={source}");
    kit.tool("clangd-19", &line).ok().says("from CDB").says("All checks completed, 0 errors");
}

#[test]
fn cmakes_entries_for_the_hip_language() {
    let kit = Kit::new();
    let configure = DEBIAN_NINJA.configure_hip_language(&kit);
    configure.line("-DCMAKE_EXPORT_COMPILE_COMMANDS=ON").ok();
    // CMake's own checks are sooner done without HIP's headers.
    kit.write("kernel.hip", SOURCE);
    let flags = "'-DCMAKE_HIP_FLAGS=-Wall -DFROM_THE_BUILD=2'";
    DEBIAN_NINJA.configure_hip_language(&kit).line(flags).ok();
    assert!(holds(&kit.read("build/compile_commands.json"), "-x hip"));

    kit.fatctl("compile-commands build").silent().prints("rewrote 2 of 2 entries");
    assert_both_tools_read(&kit, "kernel.hip");
    kit.fatctl("compile-commands build").silent().prints("rewrote 0 of 2 entries");
}

#[test]
fn hipccs_entries_with_all_that_only_it_knows() {
    let kit = Kit::awkward();
    kit.write("kernel.cpp", SOURCE).write("build/flags", "-Wall -DFROM_THE_BUILD=2");
    let gpu = format!("--amdgpu-target={GPU}");
    let hipcc = json!({
        "directory": kit.path("build"),
        "file": "../kernel.cpp",
        "output": "kernel.o",
        "arguments": [
            "ccache", kit.file("bin/hipcc"), gpu, "-parallel-jobs=4", "@flags", "-c", "../kernel.cpp"
        ],
    });
    let other =
        json!({"directory": kit.path(""), "file": "main.cpp", "command": "g++ -c main.cpp"});
    kit.write("given.json", json!([hipcc, other]).to_string());

    let rewrite =
        || kit.fatctl("compile-commands given.json -o build/compile_commands.json").on(22);
    rewrite().silent().prints("rewrote 1 of 2 entries");
    assert!(kit.text("build/compile_commands.json").contains("-D__AMDGCN_WAVEFRONT_SIZE=64"));
    rewrite().line("--release 19").silent();
    assert_both_tools_read(&kit, "kernel.cpp");

    let written = database(&kit, "build/compile_commands.json");
    assert_eq!((&written[0]["output"], &written[1]), (&hipcc["output"], &other));
    assert_eq!(database(&kit, "given.json"), [hipcc, other]);
}

#[test]
fn a_bad_database_or_entry_is_named() {
    let kit = Kit::new();
    kit.fatctl("compile-commands").fails().says("CMAKE_EXPORT_COMPILE_COMMANDS");
    kit.write("compile_commands.json", "{}");
    kit.fatctl("compile-commands").fails().says("is not a compilation database");

    let entry = |dir, file| {
        let command = format!("{} -c {file}", kit.file("bin/fatcc").display());
        json!({"directory": kit.path(dir), "file": file, "command": command})
    };
    kit.write("compile_commands.json", json!([entry("gone", "a.c"), entry("", "b.c")]).to_string());
    let ran = kit.fatctl("compile-commands").fails();
    ran.says("the entry of a.c is unchanged: cannot enter").prints("rewrote 1 of 2 entries");
    assert_eq!(database(&kit, "compile_commands.json")[0], entry("gone", "a.c"));
}
