//! What a precompiled header gets wrong, a fork gets right.

use super::Warmed;
use crate::support::CLANGS;

const HEAD: &str = "#define LEADING 3\n#include <lib.h>";

const START: &str =
    "#define D __attribute__((device))\n#define BOTH __attribute__((host, device))\n";

/// Each is a part of a header, and what a source then does.
const SILENT: &[(&str, &str)] = &[
    ("int counted = __COUNTER__ + LEADING; const char* file = __FILE__;", "int later = __COUNTER__;"),
    ("int start(int); static int early = start(1);", "static int late = start(2);"),
    (
        "static __attribute__((constant)) float coef[4]; inline D int counter = 5; int to_symbol(void*);
        inline int reset() { return to_symbol(&counter) + to_symbol(coef); }",
        "int run() { return reset(); } __global__ void reads(float* p) { *p = coef[1]; }",
    ),
    (
        "constexpr auto twice = [](int x) { return 2 * x; };",
        "constexpr auto plus1 = [](int x) { return x + 1; };
        template <class F> __global__ void with(F f, int* p) { *p = f(*p); }
        const void* both[] = {(void*)with<decltype(twice)>, (void*)with<decltype(plus1)>};",
    ),
    ("#pragma redefine_extname foo foo64", "extern \"C\" int foo(); int g() { return foo(); }"),
    (
        "template <class T> const char* name(T) { return __PRETTY_FUNCTION__; }
        inline const char* who(const char* at = __builtin_FILE()) { return *at ? name([] {}) : at; }",
        "const char* names[] = {who(), name([] {}), __FILE__, __builtin_FILE()}; int line = __LINE__;",
    ),
    (
        "#define VALUE 1\n#pragma push_macro(\"VALUE\")\n#undef VALUE",
        "#pragma pop_macro(\"VALUE\")\nint value = VALUE;",
    ),
    ("struct dim3; extern \"C\" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);
        struct dim3 { unsigned x, y, z; };
        #define dim3 Other
        #define hipLaunchKernel other
        __attribute__((global)) void in_header(int* p) { *p = 1; }", ""),
    ("#pragma GCC visibility push(hidden)", "int hidden;\n#pragma GCC visibility pop"),
    ("#pragma clang section data=\"own\"", "int placed = 1;\n#pragma clang section data=\"\""),
    ("#pragma clang fp contract(off)", "__global__ void sums(float* p) { *p = p[1] * p[2] + p[3]; }"),
];

const WARNED: &[(&str, &str)] = &[
    ("class Lazy { int never; };", ""),
    ("#define OLD 1\n#pragma clang deprecated(OLD)", "int old = OLD;"),
    ("template <class T> void idle(T) { T unused; }", "void calls() { idle(1); }"),
    (
        "#pragma clang diagnostic push\n#pragma clang diagnostic ignored \"-Wunused-variable\"",
        "static int quiet;\n#pragma clang diagnostic pop\nstatic int loud;",
    ),
];

/// Clang defers each of these errors until a kernel calls the function.
const DEFERRED: &[&str] = &[
    "return x ? on_host() : 0;",
    "return x ? host_variable : 0;",
    "if (x) throw 1; return 0;",
    "if (sizeof(int) == 2) return on_host(); return 0;",
    "try { return x; } catch (...) { return 1; }",
];

fn joined(parts: &[(&str, &str)]) -> (String, String) {
    let lines = parts.iter().map(|(header, source)| (format!("{header}\n"), format!("{source}\n")));
    lines.collect()
}

/// A source that has `parts`, whose header another source has read.
fn with(version: u32, flags: &str, parts: &[(&str, &str)]) -> Warmed {
    let (project, (header, tail)) = (Warmed::new(version, flags), joined(parts));
    project.write("inc/lib.h", format!("{START}{header}"));
    project.after_another(HEAD).source(HEAD, &tail);
    project
}

#[test]
fn the_code_is_clangs_on_each_clang() {
    for version in CLANGS {
        with(version, "-std=c++17", SILENT).build().forked("lib.h");
    }
    with(19, "-std=c++20 -O0", SILENT).build().forked("lib.h");
}

#[test]
fn so_it_is_with_debug_information_and_for_a_later_link() {
    let (header, tail) = joined(SILENT);
    // Clang 15 describes two such variables in an order that changes from run to run.
    let header = header.replace(" + to_symbol(coef)", "");
    // A macro of the source's own would stop clang 22 ahead of the header.
    let (header, head) = (format!("#define LEADING 3\n{header}"), "#include <lib.h>");
    for version in CLANGS {
        for flags in ["-g", "-g -O0", "-g -ffast-math", "-g -fgpu-rdc"] {
            let project = Warmed::new(version, &format!("-std=c++17 {flags}"));
            project.write("inc/lib.h", format!("{START}{header}"));
            project.after(head, &tail).build().forked("lib.h");
        }
    }
}

#[test]
fn no_warning_is_lost() {
    for version in CLANGS {
        let built = with(version, "-Wall", WARNED).build().forked("lib.h");
        let built = built.says("private field 'never'").says("In file included from a.hip:2:");
        built.says("macro 'OLD'").says("'loud'").ran.omits("'quiet'");
    }
}

#[test]
fn a_header_may_warn_or_leave_a_pragma_open() {
    let parts =
        [("#warning beware\n#pragma pack(push, 1)", "struct Packed { char c; int i; } packed;")];
    for version in CLANGS {
        let project = with(version, "", &parts);
        project.build().says("a diagnostic depends on the leading lines");
        project
            .source(HEAD, parts[0].1)
            .build()
            .forked("lib.h")
            .says("beware")
            .says("#pragma pack");
    }
}

#[test]
fn no_deferred_error_is_lost() {
    let mut header = "int on_host(); extern int host_variable;\n".to_owned();
    let mut calls = String::new();
    for (number, body) in DEFERRED.iter().enumerate() {
        header += &format!("inline BOTH int bad{number}(int x) {{ {body} }}\n");
        calls += &format!("__global__ void k{number}(int* p) {{ *p = bad{number}(0); }}\n");
    }
    for version in CLANGS {
        let mut project = with(version, "", &[(&header, &calls)]);
        project.variables.push(("FATCC_ALL_ERRORS", "1".into()));
        let built = project.build_fails().forked("lib.h");
        assert_eq!(built.ran.stderr.matches("error: ").count(), DEFERRED.len(), "{}", built.ran);
    }
}

#[test]
fn what_depends_on_the_source_itself_gets_a_compiler_of_its_own() {
    for (flags, header, head) in [
        ("", "int size = sizeof __BASE_FILE__;", HEAD),
        ("", "#define LEVEL __INCLUDE_LEVEL__\nenum { level = LEVEL };", HEAD),
        ("-Wunused-macros", "", HEAD),
    ] {
        let project = Warmed::new(19, flags);
        project.write("inc/lib.h", format!("{header}\n"));
        project.after(head, "").build().forked("lib.h");
    }
    for version in CLANGS {
        let mut project = Warmed::new(version, "-Werror=unused-macros");
        project.variables.push(("FATCC_ALL_ERRORS", "1".into()));
        project.write("inc/lib.h", "");
        project.after(HEAD, "").build_fails().forked("lib.h").says("macro is not used");
    }
}

#[test]
fn what_the_padding_would_change_is_compiled_plainly() {
    let project = Warmed::new(19, "-g -Wnewline-eof");
    project.write("inc/lib.h", "");
    project.after(HEAD, "");
    project.write("a.hip", project.text("a.hip").trim_end());
    project.build().says("does not end with a plain newline").says("no newline at end of file");
    project.source(HEAD, "namespace open {").build_fails().says("at the end of the source");

    let assembly = "__global__ void waits() { asm volatile(\"s_nop 1\"); }";
    with(19, "-fgpu-rdc", &[("", assembly)]).build().says("the place of some assembly");
    with(19, "", &[("", assembly)]).build().forked("lib.h");
    with(19, "", &[("const char* day = __DATE__;", "")]).build().says("it reads the date");
    let project = Warmed::new(19, "");
    project.write("inc/lib.h", "#pragma once\n#include \"../a.hip\"\n");
    project.source(HEAD, "").build_fails().says("the source includes itself");
}

#[test]
fn an_error_at_the_end_of_a_shared_source_is_in_its_place() {
    let mut project = with(19, "", &[("", "namespace open {")]);
    project.variables.push(("FATCC_ALL_ERRORS", "1".into()));
    project.build_fails().forked("lib.h").says("expected '}'");
}
