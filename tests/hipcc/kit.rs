//! A sandbox in which `fatctl setup` has run, with a small project to build.

use std::ffi::OsString;
use std::ops::Deref;
use std::path::PathBuf;
use std::time::SystemTime;

use crate::support::{BARE, BARE_KERNEL, BARE_SOURCE, Cmd, Sandbox, holds};

/// The one GPU that the build systems are told of. It is no clang's default.
pub const GPU: &str = "gfx90a";

/// A directory's name with every awkward character that `fatctl setup` accepts, and a word that
/// CMake refuses in a compiler's path.
pub const AWKWARD: &str = "hipcc it's #1 (é) & 5% *?!{b}~^@+ ";

const MAIN: &str = r#"
extern "C" int puts(const char*);
int answer();
int main() { return puts(answer() == 42 ? "the program ran" : "wrong") < 0; }
"#;

/// Only a GPU's pass reads `gpu.h`, so clang's own depfile would lack it.
const KERNEL_TAIL: &str = r#"
#ifdef __HIP_DEVICE_COMPILE__
#include "gpu.h"
#endif
int answer() { return 42; }
"#;

pub struct Kit {
    sandbox: Sandbox,
    dir: PathBuf,
}

impl Deref for Kit {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Kit {
    pub fn new() -> Self {
        Self::set_up(Sandbox::new(), "kit", "")
    }

    pub fn awkward() -> Self {
        Self::set_up(Sandbox::new(), AWKWARD, "")
    }

    /// The project is `main.cpp`, and one kernel as `kernel.cpp`, `kernel.cu` and `kernel.hip`.
    pub fn set_up(sandbox: Sandbox, dir: &str, options: &str) -> Self {
        sandbox.fatctl("setup").arg(dir).line(options).silent();
        for extension in ["cpp", "cu", "hip"] {
            sandbox.write(format!("kernel.{extension}"), [BARE_SOURCE, KERNEL_TAIL].concat());
        }
        sandbox.write("main.cpp", MAIN);
        let kit = Self { dir: sandbox.path(dir), sandbox };
        kit.mark_device_code("first_mark");
        kit
    }

    /// A file that `fatctl setup` wrote.
    pub fn file(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    pub fn named(&self, name: &str, line: &str) -> Cmd {
        self.tool(self.file("bin").join(name), line)
    }

    pub fn hipcc(&self, line: &str) -> Cmd {
        self.named("hipcc", line)
    }

    /// hipcc for [`GPU`], without HIP's headers.
    pub fn bare(&self, line: &str) -> Cmd {
        self.hipcc(&format!("{} {line}", bare_flags()))
    }

    /// A program, in a shell that has read `env.sh`.
    pub fn in_shell(&self, line: &str) -> Cmd {
        self.tool("sh", r#"-c '. "$0" && exec "$@"'"#).arg(self.file("env.sh")).line(line)
    }

    /// An option joined to the path of one of the files.
    pub fn option(&self, option: &str, name: &str) -> OsString {
        [option.into(), self.file(name).into_os_string()].into_iter().collect()
    }

    pub fn mark_device_code(&self, mark: &str) {
        self.write("gpu.h", format!("__attribute__((used)) __device__ int {mark} = 1;\n"));
    }

    /// The GPUs that a file has code for.
    #[track_caller]
    pub fn gpus(&self, name: &str) -> Vec<String> {
        let ids = self.code_objects(name).into_keys();
        ids.map(|id| id.rsplit("--").next().unwrap().to_owned()).collect()
    }

    /// Builds, builds again for nothing, and builds after an edit that only the GPU sees.
    #[track_caller]
    pub fn assert_rebuilds(&self, product: &str, build: impl Fn() -> Cmd) {
        let changed =
            || -> SystemTime { self.path(product).metadata().unwrap().modified().unwrap() };
        build().ok().omits("warning");
        assert!(holds(&self.read(product), BARE_KERNEL) && holds(&self.read(product), GPU));
        assert!(holds(&self.read(product), "first_mark"));

        let before = changed();
        let idle = build().ok();
        assert_eq!(changed(), before, "an idle build made {product} again\n{idle}");

        self.mark_device_code("second_mark");
        build().ok();
        assert!(holds(&self.read(product), "second_mark"), "{product} is stale");
        assert!(!holds(&self.read(product), "first_mark"));
    }

    #[track_caller]
    pub fn assert_runs(&self, program: &str) {
        self.tool(self.path(program), "").ok().prints("the program ran");
    }

    /// Requires that fatcc did a job of this title, by the trace that [`Self::traced`] asks for.
    #[track_caller]
    pub fn assert_fatcc_did(&self, title: &str) {
        assert!(self.text("trace.json").contains(title), "fatcc did not {title}");
    }

    pub fn traced(&self, command: Cmd) -> Cmd {
        command.env("FATCC_TRACE", self.path("trace.json"))
    }
}

pub fn bare_flags() -> String {
    format!("{BARE} --offload-arch={GPU}")
}
