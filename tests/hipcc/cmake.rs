//! CMake's three ways to build HIP, each with Debian's CMake and a current one, and both generators.

use std::path::{Path, PathBuf};

use super::kit::{GPU, Kit};
use crate::support::{BARE, Cmd, holds};

const HIP_LANGUAGE: &str = "
project(demo CXX HIP)
add_library(kernel STATIC kernel.hip)
add_executable(demo main.cpp)
target_link_libraries(demo kernel)
";

pub const HIP_DEVICE: &str = "
project(demo CXX)
find_package(hip REQUIRED)
add_executable(demo main.cpp kernel.cpp)
target_link_libraries(demo hip::device)
target_precompile_headers(demo PRIVATE common.h)
";

pub const FIND_HIP: &str = r#"
project(demo CXX)
list(APPEND CMAKE_MODULE_PATH "/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/cmake/hip")
find_package(HIP MODULE REQUIRED)
hip_add_executable(demo main.cpp kernel.cu HIPCC_OPTIONS ${OPTIONS})
"#;

#[derive(Clone, Copy)]
pub struct CMake {
    is_current: bool,
    generator: &'static str,
}

pub const DEBIAN_NINJA: CMake = CMake { is_current: false, generator: "Ninja" };
const DEBIAN_MAKE: CMake = CMake { is_current: false, generator: "Unix Makefiles" };
const CURRENT_NINJA: CMake = CMake { is_current: true, generator: "Ninja" };
pub const CURRENT_MAKE: CMake = CMake { is_current: true, generator: "Unix Makefiles" };

impl CMake {
    fn program(self) -> PathBuf {
        if self.is_current {
            Path::new(env!("CARGO_MANIFEST_DIR")).join("target/tools/cmake/bin/cmake")
        } else {
            "/usr/bin/cmake".into()
        }
    }

    /// Configures `project` with no toolchain file.
    pub fn plain(self, kit: &Kit, project: &str) -> Cmd {
        kit.write("CMakeLists.txt", format!("cmake_minimum_required(VERSION 3.21)\n{project}"));
        kit.tool(self.program(), "-S . -B build -G").arg(self.generator)
    }

    pub fn configure(self, kit: &Kit, project: &str) -> Cmd {
        self.plain(kit, project).arg("--toolchain").arg(kit.file("toolchain.cmake"))
    }

    pub fn configure_hip_language(self, kit: &Kit) -> Cmd {
        self.configure(kit, HIP_LANGUAGE)
            .arg(format!("-DCMAKE_HIP_ARCHITECTURES={GPU}"))
            .env("HIPFLAGS", BARE)
    }

    pub fn build(self, kit: &Kit) -> Cmd {
        kit.traced(kit.tool(self.program(), "--build build"))
    }
}

fn hip_language(cmake: CMake) {
    let kit = Kit::awkward();
    let configured = cmake.configure_hip_language(&kit).ok();
    configured.prints("HIP compiler identification is Clang 15").omits("failed");
    kit.assert_rebuilds("build/demo", || cmake.build(&kit));
    kit.assert_fatcc_did("kernel.hip for gfx90a");
    kit.assert_runs("build/demo");
    kit.tool(cmake.program(), "build").silent().omits("identification");
}

fn hip_device(cmake: CMake) {
    let kit = Kit::awkward();
    // Neither source includes it, and it is HIP.
    kit.write("common.h", "__attribute__((device, used)) static int from_common = 1;\n");
    cmake
        .configure(&kit, HIP_DEVICE)
        .arg(kit.option("-DCMAKE_CXX_COMPILER=", "bin/hipcc"))
        // ROCm 5.2's package asks for an older CMake than a current one will be.
        .line(&format!("-DGPU_TARGETS={GPU} -DCMAKE_POLICY_VERSION_MINIMUM=3.5"))
        .env("CXXFLAGS", BARE)
        .ok();
    kit.assert_rebuilds("build/demo", || cmake.build(&kit));
    kit.assert_runs("build/demo");
    assert!(holds(&kit.read("build/demo"), "from_common"));

    kit.write("common.h", "__attribute__((device, used)) static int now_edited = 1;\n");
    cmake.build(&kit).ok();
    assert!(holds(&kit.read("build/demo"), "now_edited"));
}

fn find_hip(cmake: CMake) {
    let kit = Kit::awkward();
    let options = format!("-DOPTIONS={};--offload-arch={GPU}", BARE.replace(' ', ";"));
    cmake.configure(&kit, FIND_HIP).arg(options).ok().prints("5.2.21153");
    // FindHIP learns the headers in the first build, and configures again in the second.
    cmake.build(&kit).ok();
    kit.assert_rebuilds("build/demo", || cmake.build(&kit));
    kit.assert_fatcc_did("kernel.cu for gfx90a");
    kit.assert_fatcc_did("link demo");
    kit.assert_runs("build/demo");
}

macro_rules! with_each_cmake {
    ($($way:ident),*) => {$(
        mod $way {
            #[test]
            fn debian_ninja() {
                super::$way(super::DEBIAN_NINJA);
            }

            #[test]
            fn debian_make() {
                super::$way(super::DEBIAN_MAKE);
            }

            #[test]
            fn current_ninja() {
                super::$way(super::CURRENT_NINJA);
            }

            #[test]
            fn current_make() {
                super::$way(super::CURRENT_MAKE);
            }
        }
    )*};
}

with_each_cmake!(hip_language, hip_device, find_hip);

#[test]
fn naming_the_compiler_is_enough_for_the_real_headers_and_no_gpu() {
    let kit = Kit::new();
    kit.write("saxpy.hip", include_str!("../../examples/saxpy.hip"));
    let project = "project(demo HIP)\nadd_executable(saxpy saxpy.hip)";
    DEBIAN_NINJA.plain(&kit, project).env("HIPCXX", kit.file("bin/fatcc")).ok();
    DEBIAN_NINJA.build(&kit).silent();
    assert_eq!(kit.gpus("build/saxpy").len(), 1);
    kit.tool(kit.path("build/saxpy"), "").ok().prints("saxpy: ");
}

#[test]
fn a_current_cmake_needs_no_toolchain_file_either_on_the_newest_clang() {
    let kit = Kit::new();
    let configure = CURRENT_NINJA.plain(&kit, HIP_LANGUAGE).env("HIPFLAGS", BARE).on(22);
    configure.env("HIPCXX", kit.file("bin/fatcc++")).ok().prints("is Clang 22");
    CURRENT_NINJA.build(&kit).on(22).silent();
    kit.assert_runs("build/demo");
}

#[test]
fn device_calls_reach_into_a_static_library() {
    let kit = Kit::new();
    let callee = "__attribute__((device, noinline)) float callee(float x) { return x + 1; }";
    let caller = "__device__ float callee(float);\n\
                  __global__ void caller(float* x) { *x = callee(*x); }\n";
    kit.write("callee.hip", callee).write("caller.hip", [&kit.text("kernel.hip"), caller].concat());
    let project = "
project(demo CXX HIP)
add_library(callee STATIC callee.hip)
target_compile_options(callee PUBLIC $<$<COMPILE_LANGUAGE:HIP>:-fgpu-rdc>)
add_executable(demo main.cpp caller.hip)
target_link_libraries(demo callee)
";
    let configure = CURRENT_NINJA.configure(&kit, project).env("HIPFLAGS", BARE);
    configure.arg(format!("-DCMAKE_HIP_ARCHITECTURES={GPU}")).ok();
    kit.assert_rebuilds("build/demo", || CURRENT_NINJA.build(&kit));
    assert!(kit.code_objects("build/demo").values().all(|code| holds(code, "_Z6calleef")));
    kit.assert_runs("build/demo");
}

#[test]
fn the_toolchain_file_alone_serves_hip_device() {
    let kit = Kit::new();
    kit.write("common.h", "");
    let configure = DEBIAN_NINJA.configure(&kit, HIP_DEVICE).env("CXXFLAGS", BARE);
    configure.arg(format!("-DGPU_TARGETS={GPU}")).ok().prints("fatcc++");
    DEBIAN_NINJA.build(&kit).silent();
    assert_eq!(kit.gpus("build/demo"), [GPU]);
}

#[test]
fn ccache_as_a_launcher_sees_the_variables() {
    let kit = Kit::new();
    let project = "project(demo CXX)\nadd_library(kernel OBJECT kernel.cpp)";
    DEBIAN_NINJA
        .configure(&kit, project)
        .env("CXX", kit.file("bin/hipcc"))
        .env("CXXFLAGS", BARE)
        .env("CMAKE_CXX_COMPILER_LAUNCHER", "ccache")
        .ok();
    kit.tool("ccache", "--zero-stats").ok();
    for gpu in ["gfx900", GPU] {
        let build = DEBIAN_NINJA.build(&kit).line("--clean-first").env("HCC_AMDGPU_TARGET", gpu);
        build.env("CCACHE_SLOPPINESS", super::ccache::FRESH_FILES).ok();
        assert_eq!(kit.gpus("build/CMakeFiles/kernel.dir/kernel.cpp.o"), [gpu]);
    }
    kit.tool("ccache", "--print-stats").ok().prints("\ncache_miss\t2\n");
}

#[test]
fn hipcxx_from_hipconfig_is_fatcc() {
    let kit = Kit::awkward();
    let dir = kit.named("hipconfig", "-l").on(19).silent().stdout;
    let configure = CURRENT_NINJA.configure(&kit, "project(demo HIP)\nadd_library(k kernel.hip)");
    let configure = configure.env("HIPCXX", format!("{dir}/clang")).env("HIPFLAGS", BARE);
    configure.arg(format!("-DCMAKE_HIP_ARCHITECTURES={GPU}")).silent().prints("is Clang 19");
    CURRENT_NINJA.build(&kit).silent();
    kit.assert_fatcc_did("kernel.hip for gfx90a");
}

#[test]
fn amdclang_is_fatcc_and_serves_hip_device() {
    let kit = Kit::new();
    kit.write("common.h", "");
    let configure = DEBIAN_NINJA.configure(&kit, HIP_DEVICE).env("CXXFLAGS", BARE);
    configure.line(&format!("-DCMAKE_CXX_COMPILER=amdclang++ -DGPU_TARGETS={GPU}")).ok();
    DEBIAN_NINJA.build(&kit).silent();
    kit.assert_fatcc_did("kernel.cpp for gfx90a");
}

#[test]
fn a_compiler_that_leads_past_fatcc_is_pointed_out() {
    let kit = Kit::new();
    let project = "project(demo NONE)";
    let configure = || CURRENT_NINJA.configure(&kit, project).line("--fresh");
    let ran = configure().env("HIPCXX", "/usr/bin/clang++-19").ok();
    assert_eq!(ran.stderr.matches("The HIP compiler is /usr/bin/clang++-19").count(), 1, "{ran}");
    configure().line("-DCMAKE_CXX_COMPILER=/usr/bin/hipcc").ok().says("is /usr/bin/hipcc");
    configure().line("-DCMAKE_CXX_COMPILER=amdclang++").env("CC", "gcc").silent();
    configure().env("CXX", "g++").env("HIP_PLATFORM", "spirv").silent();
}

#[test]
fn llvms_tools_are_those_of_the_clang_behind_fatcc() {
    let kit = Kit::new();
    // Under the names that CMake would prefer.
    for name in ["llvm-ar", "llvm-ar-19", "llvm-ranlib", "llvm-ranlib-19", "clang-scan-deps-19"] {
        kit.write(format!("strangers/{name}"), "#!/bin/sh\nexit 1\n");
        kit.tool("chmod", &format!("+x strangers/{name}")).silent();
    }
    let project = "
cmake_policy(VERSION 3.28)
project(demo CXX)
set(CMAKE_CXX_STANDARD 20)
add_library(plain STATIC main.cpp)
add_library(optimised STATIC main.cpp)
set_target_properties(optimised PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
";
    let path = format!("{}:/usr/bin", kit.path("strangers").display());
    CURRENT_NINJA.configure(&kit, project).env("PATH", &path).on(19).silent();
    let built = CURRENT_NINJA.build(&kit).line("-v").env("PATH", &path).on(19).silent();
    for tool in ["clang-scan-deps", "llvm-ar", "llvm-ranlib"] {
        built.prints(&format!("/usr/lib/llvm-19/bin/{tool}"));
    }
}
