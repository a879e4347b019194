//! A few small sources that call each other on the device, and ways to check their programs.

use std::ops::Deref;

use crate::support::{BARE, Cmd, Sandbox};

const HEADER: &str = r#"
#define __global__ extern "C" __attribute__((global))
#define __device__ __attribute__((device))
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);
__device__ float twice(float);
void* launcher();
"#;

/// `main` needs `twice` on the device only, and `caller` needs `launched` on the host only.
const SOURCES: &[(&str, &str)] = &[
    ("main", "__global__ void first(float* x) { *x = twice(*x); } int main() {}"),
    ("twice", "__device__ float twice(float x) { return 2 * x; }"),
    ("caller", "__global__ void first(float* x) { *x = 1; } int main() { return !launcher(); }"),
    (
        "launched",
        "__global__ void second(int* x) { *x = 2; } void* launcher() { return (void*)second; }",
    ),
    ("spare", "__global__ void spare(int* x) { *x = 3; }"),
];

/// Links the stand-in for the HIP runtime, with which a program runs without a GPU.
pub const RUNTIME: &str = "-no-hip-rt runtime.o";

/// The flags of most compiles and links.
pub const RDC: &str = "-fgpu-rdc --offload-arch=gfx906 -O1";

pub struct Project {
    sandbox: Sandbox,
    version: u32,
}

impl Deref for Project {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Project {
    pub fn new(version: u32) -> Self {
        let sandbox = Sandbox::new();
        for (name, text) in SOURCES {
            sandbox.write(format!("{name}.hip"), format!("{HEADER}{text}\n"));
        }
        sandbox.write("runtime.c", include_str!("runtime.c"));
        sandbox.tool("gcc", "-c -fPIC runtime.c").silent();
        Self { sandbox, version }
    }

    pub fn source(&self, path: &str, text: &str) {
        self.write(path, format!("{HEADER}{text}\n"));
    }

    pub fn ours(&self, line: &str) -> Cmd {
        self.fatcc(line).on(self.version)
    }

    pub fn theirs(&self, line: &str) -> Cmd {
        self.hip_clang(self.version, &format!("{BARE} -Qunused-arguments {line}"))
    }

    /// Compiles each of `names` from `NAME.hip` to `NAME.o`.
    #[track_caller]
    pub fn compile(&self, flags: &str, names: &str) {
        let sources: Vec<_> = names.split(' ').map(|name| format!("{name}.hip")).collect();
        self.ours(&format!("{BARE} {flags} -c {}", sources.join(" "))).silent();
    }

    /// Links `a.out` with the stand-in runtime, and requires that it finds just these kernels.
    #[track_caller]
    pub fn links(&self, line: &str, kernels: &str) {
        self.ours(&format!("{line} {RUNTIME}")).silent();
        self.finds("a.out", kernels);
    }

    #[track_caller]
    pub fn finds(&self, program: &str, kernels: &str) {
        let ran = self.tool(self.path(program), "").env("LD_LIBRARY_PATH", ".").silent();
        assert_found(&ran.stdout, kernels);
    }

    /// The GPUs in the fat binary of `program`.
    #[track_caller]
    pub fn gpus(&self, program: &str) -> String {
        let ids = self.code_objects(program).into_keys();
        let gpus: Vec<_> = ids.map(|id| id.split_once("--").unwrap().1.to_owned()).collect();
        gpus.join(" ")
    }

    #[track_caller]
    pub fn assert_same_code(&self, ours: &str, theirs: &str, kernel: &str) {
        let (our_code, their_code) = (self.code_objects(ours), self.code_objects(theirs));
        assert!(!our_code.is_empty(), "{ours} has no code object");
        assert!(our_code.values().all(|code| crate::support::holds(code, kernel)), "no {kernel}");
        assert!(our_code == their_code, "clang {}: {ours} differs from {theirs}", self.version);
    }
}

/// Requires that the stand-in runtime found just `kernels`, which are in alphabetical order.
#[track_caller]
pub fn assert_found(printed: &str, kernels: &str) {
    let mut lines: Vec<_> = printed.lines().collect();
    lines.sort();
    let expected: Vec<_> = kernels.split_whitespace().map(|name| format!("found {name}")).collect();
    assert_eq!(lines, expected);
}
