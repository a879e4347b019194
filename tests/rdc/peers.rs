//! The device link makes clang's code, and objects pass both ways.

use super::project::{Project, RDC, RUNTIME};
use crate::support::{BARE, CLANGS, Sandbox, holds};

#[test]
fn objects_pass_both_ways_and_give_equal_code() {
    let flags = "-fgpu-rdc --offload-arch=gfx906:xnack+ --offload-arch=gfx1030 -O2";
    for version in CLANGS {
        let project = Project::new(version);
        for name in ["main", "twice"] {
            let line = format!("{flags} -cuid={name} -c {name}.hip");
            project.ours(&format!("{BARE} {line} -o our-{name}.o")).silent();
            project.theirs(&format!("{line} -o their-{name}.o")).silent();
        }
        project.links(&format!("{flags} their-main.o their-twice.o"), "first");
        project.theirs(&format!("{flags} --hip-link our-main.o our-twice.o {RUNTIME} -o b")).ok();
        project.finds("b", "first");
        project.assert_same_code("a.out", "b", "first.kd");
        assert_eq!(project.gpus("a.out"), "gfx1030 gfx906:xnack+");
    }
}

#[test]
fn sources_objects_and_archives_in_one_command_give_equal_code() {
    for version in [15, 22] {
        let project = Project::new(version);
        project.compile(RDC, "twice launched spare");
        project.tool("ar", "rcs libparts.a spare.o twice.o").silent();
        let line = format!("{RDC} -cuid=x launched.o main.hip -L. -lparts");
        project.links(&format!("{BARE} {line}"), "first second");
        project.theirs(&format!("{line} {RUNTIME} -o b")).ok();
        project.assert_same_code("a.out", "b", "second.kd");
    }
}

#[test]
fn the_links_own_options_reach_lld() {
    let project = Project::new(19);
    project.compile(RDC, "main twice");
    let line = "-fgpu-rdc --offload-arch=gfx906 --hip-link main.o twice.o -O0 -mcumode \
                -munsafe-fp-atomics -mwavefrontsize64 -mllvm -amdgpu-early-inline-all=true \
                -Xoffload-linker --defsym=marker=7 -Werror";
    project.links(line, "first");
    project.theirs(&format!("{line} {RUNTIME} -o b")).ok();
    project.assert_same_code("a.out", "b", "marker");
}

#[test]
fn a_program_with_the_real_headers_and_runtime_gives_equal_code() {
    let sandbox = Sandbox::new();
    let kernel = "#include <hip/hip_runtime.h>
        __device__ float wave(float x); __device__ float bias;
        __global__ void ripple(float* x) { x[threadIdx.x] = wave(*x) + bias; }
        int main() { (void)hipMemcpyToSymbol(bias, \"four\", 4); ripple<<<1, 1>>>(nullptr); }";
    sandbox.write("a.hip", kernel);
    sandbox.write("b.hip", "__attribute__((device)) float wave(float x) { return x * x; }");
    sandbox.fatcc(&format!("{RDC} -c a.hip")).on(19).silent();
    sandbox.fatcc(&format!("{RDC} -nogpuinc -c b.hip")).on(19).silent();
    sandbox.fatcc("-O1 a.o b.o -o ours").on(19).silent();
    sandbox.hip_clang(19, &format!("{RDC} --hip-link a.o b.o -o theirs")).ok();
    let code = sandbox.code_objects("ours");
    assert!(holds(&code["hipv4-amdgcn-amd-amdhsa--gfx906"], "_Z6ripplePf.kd"));
    assert!(code == sandbox.code_objects("theirs"));
    sandbox.tool("readelf", "-d ours").ok().prints("libamdhip64");
}

#[test]
fn the_fat_binary_is_compressed_on_request() {
    let project = Project::new(15);
    project.compile(RDC, "main twice");
    project.ours(&format!("{RDC} --offload-compress main.o twice.o {RUNTIME}")).silent();
    let report = project.fatctl("inspect --json a.out").silent().stdout;
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    let bundle = &report["bundles"][0];
    assert_eq!(bundle["compressed"], true);
    assert!(bundle["entries"].to_string().contains(r#""symbol":"first""#), "{bundle}");
}

#[test]
fn each_gpu_is_a_job_of_its_own_and_no_bundler_runs() {
    let project = Project::new(19);
    let flags = "-fgpu-rdc --offload-arch=gfx906,gfx908";
    project.compile(flags, "main twice");
    let plan = project.ours(&format!("-### {flags} main.o twice.o")).ok();
    plan.says("mcpu=gfx906").says("mcpu=gfx908").omits("clang-offload-bundler").omits("llvm-mc");
    let ran = project.ours(&format!("main.o twice.o {RUNTIME}")).env("FATCC_EXPLAIN", "1").ok();
    ran.says("device link a.out for gfx906").says("device link a.out for gfx908");
    project.finds("a.out", "first");
}

#[test]
fn lld_runs_again_only_when_its_bitcode_changes() {
    let project = Project::new(19);
    project.compile(RDC, "main twice");
    project.tool("ar", "rcs libtwice.a twice.o").silent();
    let hits = |line: &str| {
        let ran = project.ours(&format!("{line} {RUNTIME}")).env("FATCC_EXPLAIN", "1").ok();
        ran.stderr.lines().find(|line| line.contains("device link")).unwrap().ends_with("hit")
    };
    assert!(!hits("main.o libtwice.a"));
    project.write("host.c", "int more;");
    assert!(hits("host.c main.o -L. -ltwice -o other"));
    project.assert_same_code("a.out", "other", "first.kd");

    project.source("twice.hip", "__device__ float twice(float x) { return 3 * x; }");
    project.compile(RDC, "twice");
    project.tool("ar", "rcs libtwice.a twice.o").silent();
    assert!(!hits("main.o libtwice.a"));
    assert!(project.code_objects("a.out") != project.code_objects("other"));
}

#[test]
fn objects_of_the_new_driver_keep_their_kernels() {
    let project = Project::new(22);
    project.theirs(&format!("{RDC} --offload-new-driver -c main.hip twice.hip")).ok();
    project.links("-nogpulib main.o twice.o", "first");
}
