//! What a precompiled header would lose is read as text, and the refusal says where it is.

use super::preambles::{after_project_header, after_toolchain_header};
use crate::support::holds;

/// A header's text, what the source does with it, and what the refusal says.
type Hazard = (&'static str, &'static str, &'static str);

const COUNTER: &str = "inline __attribute__((device)) int counter = 5;\n\
                       int to_symbol(void*);\ninline int reset() { return to_symbol(&counter); }";

/// Only the device's audit sees that a lambda counts as host code.
const COUNTER_IN_LAMBDA: &str = "inline __attribute__((device)) int counter = 5;\n\
    inline __attribute__((device)) void* address() { return [] { return &counter; }(); }";

const HAZARDS: &[Hazard] = &[
    (
        "constexpr auto twice = [](int x) { return 2 * x; };",
        "constexpr auto next = [](int x) { return x + 1; };\nauto *a = +twice, *b = +next;",
        "h.h' has a lambda outside any function, in 'twice'",
    ),
    (
        "template <class T> int size(T) { return sizeof(T); }\nstatic struct { int a; } theirs;",
        "static struct { long b; } ours;\nint both() { return size(ours) + size(theirs); }",
        "h.h' has an unnamed struct",
    ),
    (COUNTER, "int run() { return reset(); }", "h.h' has the device variable 'counter'"),
    (
        "inline __attribute__((device)) int counter;\n#ifndef __HIP_DEVICE_COMPILE__\n\
         inline void* address() { return &counter; }\n#endif",
        "#ifndef __HIP_DEVICE_COMPILE__\nvoid* run() { return address(); }\n#endif",
        "h.h' has the device variable 'counter'",
    ),
    (
        "static __attribute__((constant)) float coef[4];\ninline void* upload() { return coef; }",
        "__global__ void f(float* p) { *p = coef[1]; }",
        "h.h' has the device variable 'coef'",
    ),
    (
        "#pragma redefine_extname foo foo64",
        "extern \"C\" int foo();\nint g() { return foo(); }",
        "h.h' has #pragma redefine_extname foo foo64",
    ),
    (
        "#define DO(x) _Pragma(#x)\nDO(weak soft)",
        "extern \"C\" void soft();\nvoid call() { soft(); }",
        "h.h' has #pragma weak soft",
    ),
    (
        "#pragma GCC visibility push(hidden)",
        "int hidden;",
        "h.h' leaves #pragma visibility push open",
    ),
    ("#pragma clang section data=\"odd\"", "int placed = 1;", "h.h' has #pragma clang section"),
    (
        "#pragma clang diagnostic push",
        "#pragma clang diagnostic pop",
        "leaves #pragma diagnostic push open",
    ),
    (
        "#pragma clang attribute push(__attribute__((cold)), apply_to = function)",
        "#pragma clang attribute pop",
        "h.h' leaves #pragma attribute push open",
    ),
    (
        "#define V 1\n#pragma push_macro(\"V\")\n#undef V\n#if 0\n#pragma pop_macro(\"V\")\n#endif",
        "#pragma pop_macro(\"V\")\nint v = V;",
        "h.h' leaves a push_macro of 'V' open",
    ),
    (
        "#define OLD 1\n_Pragma(\"clang deprecated(OLD)\")",
        "int old = OLD;",
        "diagnostics, from 'OLD' in '",
    ),
    ("#define LAST 1\n#pragma clang final(LAST)", "#undef LAST", "h.h' has #pragma clang final"),
    (
        "#define DO(x) _Pragma(#x)\n#define PUSH(a, b) DO(a##b(\"V\"))\n#define V 1\nPUSH(push_, macro)",
        "#undef V\n#pragma pop_macro(\"V\")\n#ifdef V\nint restored;\n#endif",
        "a pushed macro that the preamble loses",
    ),
    ("const char* base = __BASE_FILE__;", "", "h.h' has the name of the main file"),
    (
        "#define GLUE(a, b) a##b\nauto base = GLUE(__BASE_, FILE__);",
        "",
        "the name of the main file",
    ),
    ("const char* day = __DATE__;", "", "h.h' names the date"),
];

#[test]
fn each_hazard_is_refused_in_the_toolchains_headers() {
    for (header, tail, why) in HAZARDS {
        after_toolchain_header("", header, tail).build().counts("preamble_uses", 0).says(why);
    }
}

#[test]
fn each_hazard_is_refused_in_the_projects_headers() {
    for (header, tail, why) in HAZARDS {
        after_project_header("", header, tail).build().counts("preamble_uses", 0).says(why);
    }
}

#[test]
fn a_project_header_whose_deferred_error_would_be_lost_is_refused() {
    const DECLARED: &str =
        "int on_host(); __attribute__((device)) int on_device(); extern int count;";
    const ON_DEVICE: &str = "__global__ void f(int* p) { *p = both(0); }";
    for (body, tail, used) in [
        ("return x ? on_host() : 0;", ON_DEVICE, "on_host"),
        ("return x ? count : 0;", ON_DEVICE, "count"),
        ("if (x) throw 1; return 0;", ON_DEVICE, "throw"),
        ("try { return x; } catch (...) { return 1; }", ON_DEVICE, "try"),
        ("return on_device();", "int f() { return both(1); }", "on_device"),
    ] {
        let both = format!("inline __attribute__((host, device)) int both(int x) {{ {body} }}");
        let why = format!("h.h' has 'both', which is for both sides but uses '{used}'");
        after_project_header("", &format!("{DECLARED}\n{both}"), tail).build_fails().says(&why);
    }
}

#[test]
fn a_refusal_is_remembered() {
    let project = after_toolchain_header("", COUNTER, "");
    project.build().says("refused a preamble");
    let built = project.source("#include <bits/h.h>", "").build();
    built.counts("preambles_refused", 0).says("the device variable 'counter'");
}

#[test]
fn the_host_waits_for_the_devices_audit_in_every_mode() {
    for flags in ["", "-O0", "--cuda-host-only", "--offload-arch=gfx1030,gfx90a"] {
        let project = after_toolchain_header(flags, COUNTER_IN_LAMBDA, "void* p = &counter;");
        let built = project.build().counts("preamble_uses", 0);
        let host =
            built.ran.stderr.lines().find(|line| line.contains(" compile a.hip for host")).unwrap();
        assert!(host.contains("its audit gives other variables, from 'counter' in '"), "{host}");
        assert!(holds(&built.object, "__hipRegisterVar"));
    }
}

#[test]
fn a_project_header_is_audited_for_each_gpu() {
    let header = format!("#ifdef __gfx90a__\n{COUNTER_IN_LAMBDA}\n#endif");
    let mut project = after_project_header("--offload-arch=gfx90a", "", "");
    project.flags += &format!(" -I{}", project.path("absolute").display());
    project.write("absolute/each.h", header + "\n");
    let built = project.second("#include <each.h>", "").build();
    built.counts("preamble_uses", 2).says("its audit gives other variables");
}

#[test]
fn a_header_whose_warnings_would_be_lost_is_refused() {
    let class = "class Idle { int field; public: Idle(); };";
    for (flags, header, tail, why) in [
        ("", "#warning old", "", "its headers give a warning: ./h.h:1:2: old"),
        ("-Wall", class, "Idle::Idle() {}", "has the class 'Idle', and -Wunused-private-field"),
        ("", "#pragma pack(push, 1)", "#pragma pack(pop)", "its headers give a warning"),
    ] {
        after_project_header(flags, header, tail).build().counts("preamble_uses", 0).says(why);
    }
    after_project_header("", class, "Idle::Idle() {}").build().counts("preamble_uses", 2);
}

#[test]
fn a_relative_path_never_shows_as_an_absolute_one() {
    const NAME: &str = "template <class T> const char* name(T) { return __PRETTY_FUNCTION__; }\n";
    let asks =
        "struct At { At(const char* file = __builtin_FILE()) : file(file) {} const char* file; };";
    for (flags, header, tail, why) in [
        (
            "",
            format!("{NAME}inline auto who() {{ return name([] {{}}); }}"),
            "auto p = who();",
            "a lambda, and a path that would be spelled otherwise",
        ),
        ("", format!("{NAME}enum {{ a }};"), "auto p = name(a);", "an unnamed enum"),
        (
            "",
            format!("{asks}\ninline At in() {{ return {{}}; }}"),
            "At p = in();",
            "__builtin_FILE",
        ),
        (
            "",
            "template <class T> T in() { return T(); }".into(),
            &format!("{asks}\nAt p = in<At>();"),
            "may ask for a path",
        ),
        ("-gline-tables-only", "int one() { return 1; }".into(), "", "lines for the debugger"),
    ] {
        after_project_header(flags, &header, tail).build().counts("preamble_uses", 0).says(why);
    }
}

#[test]
fn a_lambda_that_each_instantiation_numbers_anew_is_refused() {
    let header = "struct S { int m; template <auto = [] {}> static int next() { static int n; return ++n; } };\n\
                  inline int first() { return S::next(); }";
    let project =
        after_project_header("-std=c++20", header, "int all() { return first() + S::next(); }");
    project.build().counts("preamble_uses", 0).says("h.h' has a lambda outside any function");
}

#[test]
fn a_path_that_clang_would_tidy_counts_as_a_relative_one() {
    let mut project = after_toolchain_header("-gline-tables-only", "int one() { return 1; }", "");
    project.flags += &format!(" --sysroot={}/.", project.path("root").display());
    project.second("#include <bits/h.h>", "").build().says("spelled otherwise");
}
