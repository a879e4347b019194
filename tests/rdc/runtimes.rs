//! The host link takes the HIP and C++ runtimes when an input needs them, and only then.

use crate::support::{BARE, BARE_KERNEL, BARE_SOURCE, Sandbox, holds};

fn with_objects() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", "int work(void); int main() { return work(); }");
    sandbox.write("plain.c", "int work(void) { return 0; }");
    sandbox.write(
        "hip.c",
        "int hipPeekAtLastError(void); int work(void) { return hipPeekAtLastError(); }",
    );
    sandbox.write("own.c", "int hipPeekAtLastError(void) { return 0; }");
    sandbox.write("cxx.cpp", r#"extern "C" int work() { return *new int(); }"#);
    sandbox.tool("gcc", "-c main.c plain.c hip.c own.c cxx.cpp").silent();
    sandbox
}

/// Which of the two runtimes the linked program loads.
#[track_caller]
fn runtimes(sandbox: &Sandbox, line: &str) -> (bool, bool) {
    sandbox.fatcc(line).on(19).silent();
    let needed = sandbox.tool("readelf", "-d a.out").ok().stdout;
    (needed.contains("libamdhip64"), needed.contains("libstdc++"))
}

#[test]
fn objects_and_archives_bring_their_runtimes() {
    let sandbox = with_objects();
    sandbox.tool("ar", "rcs libhip.a hip.o").silent();
    sandbox.tool("ar", "rcsT libcxx.a cxx.o").silent();
    for (inputs, expected) in [
        ("plain.o", (false, false)),
        ("hip.o", (true, false)),
        ("cxx.o", (false, true)),
        ("-L. -lhip", (true, false)),
        ("-Wl,libcxx.a", (false, true)),
        ("plain.o libhip.a libcxx.a", (false, false)),
        ("hip.o own.o", (false, false)),
        ("hip.c -D__HIP_PLATFORM_AMD__", (true, false)),
        ("plain.o --hip-link", (true, true)),
        ("plain.o --hip-link -no-hip-rt -nostdlib++", (false, false)),
    ] {
        assert_eq!(runtimes(&sandbox, &format!("main.o {inputs}")), expected, "{inputs}");
    }
}

#[test]
fn bitcode_objects_bring_their_runtimes() {
    let sandbox = with_objects();
    sandbox.clang(19, "-flto -c hip.c cxx.cpp").silent();
    assert_eq!(runtimes(&sandbox, "-flto -fuse-ld=lld main.o hip.o"), (true, false));
    assert_eq!(runtimes(&sandbox, "-flto -fuse-ld=lld main.o cxx.o"), (false, true));
}

#[test]
fn an_object_with_kernels_needs_no_flag() {
    let sandbox = with_objects();
    sandbox.write("k.hip", BARE_SOURCE);
    sandbox.fatcc(&format!("{BARE} --offload-arch=gfx906 -c k.hip")).on(19).silent();
    assert!(runtimes(&sandbox, "main.o plain.o k.o").0);
    assert!(sandbox.code_objects("a.out").values().any(|code| holds(code, BARE_KERNEL)));
}
