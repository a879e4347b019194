//! Meson, with hipcc as its C++ compiler.

use super::kit::{Kit, bare_flags};

pub const PROJECT: &str = "
project('demo', 'cpp', default_options: ['cpp_std=c++17', 'werror=true', 'warning_level=2'])
cpp = meson.get_compiler('cpp')
assert(cpp.has_argument('-munsafe-fp-atomics'))
assert(not cpp.has_argument('-fno-such-flag'))
kernel = static_library('kernel', 'kernel.cpp')
executable('demo', 'main.cpp', link_with: kernel)
";

#[test]
fn the_native_file_builds_hip() {
    let kit = Kit::awkward();
    kit.write("meson.build", PROJECT);
    let setup = kit.tool("meson", "setup build --native-file").arg(kit.file("meson.ini"));
    setup.env("CXXFLAGS", bare_flags()).ok();
    kit.assert_rebuilds("build/demo", || kit.tool("ninja", "-C build"));
    kit.assert_runs("build/demo");
}
