//! The faults that users report of hipcc and clang. Each test stands for a whole kind.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::kit::{GPU, Kit, bare_flags};
use crate::support::{BARE, BARE_KERNEL, BARE_SOURCE, CLANGS, holds};

#[test]
fn what_follows_a_source_keeps_its_own_language() {
    let kit = Kit::new();
    kit.bare("-fPIC -c kernel.cpp -o x.o").silent();
    kit.tool("ar", "rc libx.a x.o").ok();
    kit.bare("-shared x.o -o libx.so.1").silent();
    kit.write("c.c", "int class = 1;\n").write("s.s", ".section .note.GNU-stack,\"\",@progbits\n");
    for inputs in ["main.cpp x.o", "c.c main.cpp s.s libx.a", "-x hip main.cpp ./libx.so.1"] {
        kit.bare(&format!("{inputs} -o demo")).silent();
        kit.assert_runs("demo");
    }
}

#[test]
fn an_options_value_is_never_an_input() {
    let kit = Kit::new();
    kit.write("c.c", "#define INCLUDED\n");
    kit.bare("-MD -MT kernel.cpp -include c.c -D LIB=x.a -I y.cu -c kernel.cpp -o out.cpp")
        .silent();
    assert_eq!(kit.gpus("out.cpp"), [GPU]);
    assert!(kit.text("out.d").starts_with("kernel.cpp: kernel.cpp"));
}

#[test]
fn names_are_taken_as_typed() {
    let kit = Kit::new();
    for name in [&b"a$b.o"[..], b"a `b` \"c\" 'd' \\e;.o", b"\xff\n.o"].map(OsStr::from_bytes) {
        kit.bare("-MD -c kernel.cpp -o").arg(name).silent();
        assert!(holds(&kit.read(name), BARE_KERNEL), "{name:?}");
    }
    kit.write("my libs/empty", "").tool("ar", "rc 'my libs/lib k.a' a$b.o").ok();
    kit.bare("main.cpp 'my libs/lib k.a' -o demo").silent();
    kit.assert_runs("demo");
}

#[test]
fn a_command_of_three_megabytes_compiles_and_links() {
    let kit = Kit::new();
    let define = |n| format!("'-DM{n}=\"a $b {}\"'\n", "x".repeat(1000));
    kit.write("flags", (0..3000).map(define).collect::<String>());
    kit.write(
        "check.cpp",
        "static_assert(sizeof M2999 == 1006, \"\");\nint answer() { return 42; }",
    );
    kit.bare("@flags -c check.cpp").silent();

    kit.write("empty.c", "");
    kit.bare("-c empty.c").silent();
    kit.write("objects", format!("{}empty.o\n", "./".repeat(1000)).repeat(1500));
    kit.bare("main.cpp @objects check.o -o demo").silent();
    kit.assert_runs("demo");
}

#[test]
fn a_response_file_means_what_its_words_mean() {
    let kit = Kit::new();
    let line = format!("{BARE} -c kernel.cpp --offload-arch=gfx908");
    kit.hipcc(&line).silent();
    std::fs::rename(kit.path("kernel.o"), kit.path("typed.o")).unwrap();
    kit.write("inner", &line).write("outer", "@inner");
    kit.hipcc("@outer").env("HCC_AMDGPU_TARGET", "gfx900").silent();
    kit.assert_same("kernel.o", "typed.o", BARE_KERNEL);
    assert_eq!(kit.gpus("kernel.o"), ["gfx908"]);
}

#[test]
fn a_header_of_one_gpu_is_in_the_depfile() {
    let kit = Kit::new();
    kit.write("one.h", "").write("two.h", "").write("host.h", "");
    let source = "#if defined __gfx908__\n#include \"one.h\"\n#elif defined __gfx90a__\n\
                  #include \"two.h\"\n#else\n#include \"host.h\"\n#endif\nint main() {}\n";
    kit.write("m.cpp", source);
    for (version, flags) in [
        (15, "-c -MD -MF f"),
        (19, "-c -MMD -MF f"),
        (22, "-MM -MF f"),
        (15, "-M -o f"),
        (15, "-c -Wp,-MD,f"),
        (15, "-E -MD -MF f"),
        (15, "-fsyntax-only -MD -MF f"),
        (15, "-MD -MF f -o program"),
    ] {
        kit.write("f", "");
        kit.bare(&format!("--offload-arch=gfx908 m.cpp {flags}")).on(version).silent();
        for header in ["one.h", "two.h", "host.h"] {
            assert!(kit.text("f").contains(header), "{flags}: {}", kit.text("f"));
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn hardening_is_for_the_host_alone() {
    const ENDBR64: &[u8] = b"\xf3\x0f\x1e\xfa";
    let kit = Kit::new();
    let buffer = "void use(char*);\nvoid guarded() { char b[64]; use(b); }\n";
    kit.write("h.cpp", [BARE_SOURCE, buffer].concat());
    for version in CLANGS {
        let compile = |flags: &str| {
            kit.bare(&format!("-Werror -cuid=1 {flags} -c h.cpp")).on(version).silent();
            kit.code_objects("h.o")
        };
        let plain = compile("");
        let hardened = compile(
            "-fcf-protection -fcf-protection=full -fstack-protector-strong -fstack-clash-protection \
             -fzero-call-used-regs=used-gpr -mharden-sls=all -mshstk -fno-plt -pipe \
             -Wp,-D_FORTIFY_SOURCE=2 -fstack-protector-all -mstack-protector-guard=tls \
             -mstack-protector-guard-reg=fs -mstack-protector-guard-offset=40 \
             -fpatchable-function-entry=2 -march=x86-64-v2 -mtune=generic",
        );
        assert!(plain == hardened, "clang {version} changed the device code");
        let object = kit.read("h.o");
        assert!(
            holds(&object, "__stack_chk_fail") && object.windows(4).any(|bytes| bytes == ENDBR64)
        );
        for flags in
            ["-mretpoline -mspeculative-load-hardening", "-mlvi-hardening -fsanitize=safe-stack"]
        {
            assert!(plain == compile(flags), "{flags}");
        }
    }
}

#[test]
fn flags_that_fatcc_adds_never_warn() {
    let kit = Kit::new();
    kit.write("c.c", "int c;\n").write("s.s", "").write("x.cpp", "int x;\n");
    let run = |version, line: &str| {
        kit.hipcc(&format!("-Werror --offload-arch={GPU} {line}"))
            .env("HIP_LIB_PATH", "/usr/lib")
            .env("HIPCC_LINK_FLAGS_APPEND", "-lm")
            .env("HIPCC_COMPILE_FLAGS_APPEND", "-std=gnu++17 -fgpu-flush-denormals-to-zero -DX")
            .on(version)
            .silent();
    };
    for version in CLANGS {
        for stop in ["-S", "-fsyntax-only", "-E", "-MM", "--genco", "-c --cuda-host-only"] {
            run(version, &format!("-nogpuinc {stop} kernel.cpp"));
        }
        run(version, "-c s.s");
        run(version, "-S -x c++ x.cpp");
        kit.hipcc(&format!("-Werror --offload-arch={GPU} -S c.c")).on(version).silent();
    }
}

#[test]
fn the_default_gpu_is_named_once() {
    let kit = Kit::new();
    for (version, default) in [(15, "gfx803"), (19, "gfx906")] {
        // What the enumerator prints without a GPU, so that one in this machine does not count.
        let hipcc = kit.hipcc(&format!("{BARE} -Werror main.cpp kernel.cpp -o demo"));
        let ran = hipcc.env("HCC_AMDGPU_TARGET", "gfx000").on(version).ok();
        assert_eq!(ran.stderr.lines().count(), 1, "{ran}");
        ran.says("hipcc: note: ").says(default);
        assert_eq!(kit.gpus("demo"), [default]);
        let whole =
            kit.fatcc(&format!("{BARE} -fproc-stat-report=stats -c kernel.hip")).on(version);
        whole.ok().says("fatcc: note: ").says(default);
    }
}

#[test]
fn a_prefix_map_gives_equal_bytes_in_any_directory() {
    let kit = Kit::new();
    let source = [BARE_SOURCE, "static __device__ int own;\nint* get() { return &own; }"].concat();
    for dir in ["one", "two"] {
        kit.write(format!("{dir}/src/k.hip"), &source).write(format!("{dir}/build/x"), "");
    }
    // The root mapped; then the sources alone, as for a build directory elsewhere.
    for (mapped, flags) in [("", "-g ../src/k.hip"), ("/src", "ROOT/src/k.hip -DROOT_DIR=ROOT/src")]
    {
        for version in [15, 22] {
            for dir in ["one", "two"] {
                let root = kit.path(dir).display().to_string();
                let flags = flags.replace("ROOT/", &format!("{root}/"));
                let line =
                    format!("{} -ffile-prefix-map={root}{mapped}=. -c {flags}", bare_flags());
                kit.fatcc(&line).within(dir).within("build").on(version).silent();
            }
            kit.assert_same("one/build/k.o", "two/build/k.o", BARE_KERNEL);
        }
    }
}

#[test]
fn two_files_that_map_to_one_name_still_link_together() {
    let kit = Kit::new();
    for (dir, source) in [("one", "main.cpp"), ("two", "kernel.hip")] {
        kit.write(format!("{dir}/k.hip"), kit.read(source));
        let map = format!("-ffile-prefix-map={}=.", kit.path(dir).display());
        kit.bare(&format!("{map} -I.. -c k.hip")).within(dir).on(22).silent();
    }
    kit.bare("one/k.o two/k.o -o demo").on(22).silent();
    kit.assert_runs("demo");
}
