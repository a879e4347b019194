//! Sources that would show the stand-in, the padding or a lifted include.

use super::Warmed;

type Files<'a> = &'a [(&'a str, &'a str)];

/// The host's pass shows each as well as a GPU's. A text that starts with `->` makes a link.
#[track_caller]
fn assert_same(project: &mut Warmed, flags: &str, source: &str, files: Files) {
    for (name, text) in files.iter().chain(&[("a.hip", source)]) {
        project.write(name, text);
        if let Some(target) = text.strip_prefix("->") {
            project.tool("ln", "-sf").arg(target).arg(name).silent();
        }
    }
    let usual = project.flags.clone();
    project.flags += &format!(" --cuda-host-only {flags}");
    project.compare().ran.says("warm compiler");
    project.flags = usual;
}

#[test]
fn a_lifted_header_sees_what_it_would_in_its_place() {
    let project = &mut Warmed::new(19, "");
    let source = "#include \"a.h\"\nint end;\n";
    let outer = |guard| {
        format!("#ifndef {guard}\n#define {guard} 1\n#include <x.h>\n#include <y.h>\n#endif\n")
    };
    let (plain, reserved) = (outer("A_H"), outer("_A_H"));
    let pragma = |level| {
        format!("#pragma once\n#pragma clang diagnostic {level} \"-Wreserved-macro-identifier\"\n")
    };
    let (once, guarded) = ("#pragma once\n", "#ifndef X_H\n#define X_H\nint NAME;\n#endif\n");
    for (flags, outer, x, y) in [
        ("", &plain, "#pragma once\n#ifdef A_H\nint inside;\n#endif\n", once),
        ("-DINSIDE=A_H", &plain, "#pragma once\n#if INSIDE\nint inside;\n#endif\n", once),
        (
            "-Iinc",
            &plain,
            "#pragma once\n#include <a.h>\nint x = __COUNTER__;\n",
            "#pragma once\nint y = __COUNTER__;\n",
        ),
        ("", &plain, guarded, "#pragma once\n#undef X_H\n#define NAME again\n"),
        ("", &reserved, &pragma("error"), once),
        ("-Wreserved-identifier", &reserved, &pragma("ignored"), once),
    ] {
        assert_same(project, flags, source, &[("inc/a.h", outer), ("sys/x.h", x), ("sys/y.h", y)]);
    }
    let files = [
        ("one/b.h", "#pragma once\n#include \"z.h\"\n"),
        ("one/z.h", "#pragma once\nint one;\n"),
        ("two/b.h", "->../one/b.h"),
        ("two/z.h", "#pragma once\nint two;\n"),
    ];
    assert_same(project, "-include one/b.h", "#include \"two/b.h\"\nint end;\n", &files);
}

#[test]
fn nothing_shows_the_stand_in_or_the_padding() {
    let project = &mut Warmed::new(19, "");
    let text = "#define QUOTE(x) #x\n#define TEXT(x) QUOTE(x)\n";
    let files = [("open.h", "namespace n {\n"), ("text.h", text), ("link.h", "->a.hip")];
    for (flags, source) in [
        ("", "#include \"open.h\"\n"),
        ("-Werror=documentation", "//< c\n#include \"text.h\"\nint x;\n"),
        ("", "#include \"text.h\"\nchar level = TEXT(__INCLUDE_LEVEL__)[0];\n"),
        ("-DBASE=__BASE_FILE__", "#include \"text.h\"\nint length = sizeof TEXT(BASE);\n"),
        ("", "#include \"text.h\"\n#undef __BASE_FILE__\n"),
        ("-g", "#include \"text.h\"\n#\tline 50\nnamespace n {\n"),
        ("-Wunused-macros", "#define IDLE 1\n#include \"text.h\"\n"),
        ("", "#define TEXT 1\n#include \"text.h\"\nint x;\n"),
        ("", "#ifndef ONE\n#define ONLY\n#endif\n#include \"text.h\"\nint x;\n"),
        ("-g -O0", "#include \"text.h\"\n"),
        (
            "",
            "#include \"text.h\"\nint x = 1;\n#ifndef AGAIN\n#define AGAIN\n#include \"link.h\"\n#endif\n",
        ),
    ] {
        assert_same(project, flags, source, &files);
    }
    project.version = 22;
    assert_same(project, "-fdiagnostics-format=sarif", "#include \"text.h\"\n#warning w\n", &[]);
}

#[test]
fn a_directory_that_was_only_searched_must_stay_the_same_one() {
    let project = Warmed::new(15, "");
    project.write("sys/d/one.h", "").write("inc/d/other.h", "");
    project.after("#include <d/one.h>", "");
    project.tool("mv", "inc/d inc/e").silent();
    project
        .write("inc/d/other.h", "")
        .write("inc/e/p.h", "#include \"q.h\"\n")
        .write("inc/e/q.h", "");
    project.source("#include <d/one.h>", "#include <e/p.h>").build().says("was replaced");
}
