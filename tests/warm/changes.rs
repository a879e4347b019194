//! What ends the use of a warm compiler.

use super::Warmed;
use crate::support::{CLANGS, holds};

const HEAD: &str = "#include <lib.h>";

fn warmed(version: u32, flags: &str) -> Warmed {
    let project = Warmed::new(version, flags);
    project.write("sys/lib.h", "#pragma once\nconst char* text = \"first\";\n");
    project.after(HEAD, "").build().forked("lib.h");
    project.source(HEAD, "");
    project
}

#[test]
fn an_edited_or_a_shadowing_header_does() {
    for (version, flags) in CLANGS.into_iter().zip(["", "-g", ""]) {
        let project = warmed(version, flags);
        project.write("sys/lib.h", "#pragma once\nconst char* text = \"other\";\n");
        assert!(holds(&project.build().says("lib.h' changed").object, "other"));
        project.server.prints("dropped lib.h for gfx906");
        project.source(HEAD, "").build().forked("lib.h");
        project.write("inc/lib.h", "const char* text = \"third\";\n");
        assert!(holds(&project.build().object, "third"));
    }
}

#[test]
fn so_does_a_header_that_is_replaced_by_a_copy() {
    let project = warmed(19, "");
    project.tool("cp", "sys/lib.h sys/copy").silent();
    project.tool("mv", "sys/copy sys/lib.h").silent();
    project.source(HEAD, "#include \"sys/../sys/lib.h\"").build().says("was replaced");
}

#[test]
fn a_directory_that_was_missing_is_seen() {
    let project = warmed(19, "-Ilater");
    project.write("later/new.h", "int appears;\n");
    project.source(HEAD, "int before;\n#include <new.h>").build().counts("warm_uses", 0);

    // Clang remembers that it has not found `inc/deep`.
    let head = "#include <deep/one.h>";
    project
        .write("inc/other.h", "")
        .write("sys/deep/one.h", "")
        .write("sys/deep/two.h", "int old;\n");
    project.after(head, "").build().forked("deep/one.h");
    project.write("inc/deep/two.h", "int newer;\n");
    assert!(holds(&project.source(head, "int x;\n#include <deep/two.h>").build().object, "newer"));
}

#[test]
fn another_flag_or_variable_gets_another_compiler() {
    let mut project = warmed(19, "");
    project.flags += " -DOTHER";
    project.build().counts("warm_uses", 0);
    project.variables.push(("TZ", "UTC".into()));
    project.build().counts("warm_uses", 0);
}

#[test]
fn a_wrong_result_ends_them_for_that_clang() {
    let project = Warmed::new(19, "");
    project.write("sys/lib.h", "").write("data", "first");
    project.after(HEAD, crate::cache::verify::HIDDEN_INPUT).build().forked("lib.h");
    project.write("data", "other");
    project.command().env("FATCC_VERIFY", "1").fails().says("a speed-up changed a job's output");
    project.write("b.hip", format!("{HEAD}\n"));
    let ran = project.command_for("b.hip").env("FATCC_EXPLAIN", "1").ok();
    ran.says("no warm compiler: FATCC_VERIFY found one of this clang's wrong");
}
