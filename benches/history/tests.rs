//! Replays of a tiny history, with the real clang and ccache.

#[path = "../ccache.rs"]
mod ccache;
mod commands;
mod git;
mod options;
mod record;
mod replay;
mod report;
mod rivals;
mod scratch;
#[path = "../times.rs"]
mod times;
mod unit;
#[path = "../warm_server.rs"]
mod warm_server;
mod work;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use clap::Parser;
use serde_json::json;
use tempfile::TempDir;

const HEADER: &str = "struct dim3 { unsigned x, y, z; };
extern \"C\" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);\n";

/// A checkout with an ignored build directory, which holds a generated header.
struct Project {
    root: TempDir,
}

impl Project {
    /// Four commits: `a` and `old` come, a note is added, a comment in their header changes as
    /// `old` goes, and `new` comes.
    fn new(flags: &str) -> Self {
        let project = Self { root: TempDir::with_prefix("fatcc-test-").unwrap() };
        let kernel = |name: &str| {
            let head = "#include <it's common.h>\n#include <config.h>\n";
            format!("{head}__attribute__((global)) void {name}(int* p) {{ *p = VALUE; }}\n")
        };
        project.write("checkout/.gitignore", "/build\n");
        project.write("checkout/build/config.h", "#define VALUE 1\n");
        project.git("init");
        project.write("checkout/include/it's common.h", &format!("// One.\n{HEADER}"));
        project.write("checkout/a.hip", &kernel("a"));
        project.write("checkout/old.hip", &kernel("old"));
        project.commit("Start");
        project.write("checkout/notes.txt", "");
        project.commit("Note");
        project.write("checkout/include/it's common.h", &format!("// Two.\n{HEADER}"));
        project.git("rm old.hip");
        project.commit("Reword");
        project.write("checkout/new.hip", &kernel("added"));
        project.commit("Add");

        let checkout = project.path("checkout").display().to_string();
        let clang = which::which("clang-15").unwrap().display().to_string();
        let entries = ["a", "old", "new"].map(|name| {
            let command = format!(
                "{clang} -nogpuinc -nogpulib --offload-arch=gfx90a -I{checkout}/include -I. \
                 {flags} -o objects/{name}.o -x hip -c ../{name}.hip"
            );
            let (directory, file) = (format!("{checkout}/build"), format!("../{name}.hip"));
            json!({ "directory": directory, "file": file, "command": command })
        });
        project.write("commands.json", &json!(entries).to_string());
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().canonicalize().unwrap().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn git(&self, line: &str) -> String {
        let mut command = Command::new("git");
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]);
        command.args(line.split(' ')).current_dir(self.path("checkout"));
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn commit(&self, subject: &str) {
        self.git("add --all");
        self.git(&format!("commit -m {subject}"));
    }

    /// The table, or the error. `ROOT` in `line` stands for the directory above the checkout.
    fn replay(&self, line: &str) -> Result<String, String> {
        let line = format!("history --checkout ROOT/checkout --commands ROOT/commands.json {line}");
        let root = self.root.path().to_str().unwrap();
        let words = line.split(' ').map(|word| word.replace("ROOT", root));
        let mut options = options::Options::parse_from(words);
        options.pause = Duration::ZERO;
        let mut table = Vec::new();
        replay::run(&options, &mut table).map_err(|error| format!("{error:#}"))?;
        Ok(String::from_utf8(table).unwrap())
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

#[test]
fn each_commit_rebuilds_what_make_would_and_the_checkout_stays() {
    let project = Project::new("-O2");
    project.write("checkout/a.hip", "An edit that is not committed.");
    let state =
        || project.git("status --short --ignored --untracked-files=all") + &project.git("reflog");
    let before = state();
    let table = project.replay("--range HEAD~3..HEAD --jobs 2").unwrap();
    for row in ["Start | 2 | 0 |", "Reword | 1 | 1 |", "Add | 1 | 0 |", "commits** | 2 | 1 |"] {
        assert_has(&table, row);
    }
    assert_has(&table, "2 of 3 later commits rebuilt something.\n4 of 4 objects were equal.");
    assert_eq!(state(), before);
}

#[test]
fn fatcc_alone_is_held_against_the_kept_results() {
    let project = Project::new("-O2");
    let line = "--range HEAD~..HEAD --keep ROOT/kept a.hip";
    let peers_cells = |table: String| {
        let cold = table.lines().find(|row| row.contains("cold build")).unwrap();
        let cells: Vec<_> = cold.split('|').collect();
        [2, 3, 4, 7].map(|column| cells[column].to_owned())
    };
    let first = peers_cells(project.replay(line).unwrap());
    fs::remove_dir_all(project.path("kept/ccache")).unwrap();
    assert_eq!(peers_cells(project.replay(&format!("--alone {line}")).unwrap()), first);
    assert!(!project.path("kept/ccache").exists());
    let step = format!("kept/fatcc/000-{:.8}", project.git("rev-parse HEAD~"));
    for extension in ["txt", "json"] {
        let path = project.path(&format!("{step}.{extension}"));
        assert_has(&fs::read_to_string(path).unwrap(), "a.hip");
    }

    let script = format!("#!/bin/sh\nexec '{}' \"$@\" -O0\n", env!("CARGO_BIN_EXE_fatcc"));
    project.write("other/fatcc", &script);
    fs::set_permissions(project.path("other/fatcc"), fs::Permissions::from_mode(0o755)).unwrap();
    for (line, message) in [
        (format!("{line} --programs ROOT/other"), "a.hip' differs at"),
        (format!("{line} new.hip"), "other commands"),
        (line.replace('~', "~2"), "other files or commits"),
    ] {
        assert_has(&project.replay(&format!("--alone {line}")).unwrap_err(), message);
    }
}

#[test]
fn a_compile_that_ccache_passes_on_is_an_error() {
    let error = Project::new("-save-temps").replay("--range HEAD~..HEAD").unwrap_err();
    assert_has(&error, "ccache could cache only 0 of 1");
}

#[test]
fn a_header_that_leads_back_to_the_checkout_is_an_error() {
    let project = Project::new("");
    let real = project.path("checkout/notes.txt");
    project.write("checkout/build/config.h", &format!("#include {real:?}\n#define VALUE 1\n"));
    let error = project.replay("--range HEAD~..HEAD").unwrap_err();
    assert_has(&error, "notes.txt' from the checkout itself");
}

#[test]
fn bad_input_is_named() {
    let project = Project::new("");
    for (line, message) in [
        ("--range HEAD", "not of the form FIRST..LAST"),
        ("--range HEAD..HEAD", "no commit after"),
        ("--range nowhere..HEAD", "nowhere"),
        ("--range HEAD~..HEAD b.hip", "no HIP compile of 'b.hip'"),
        ("--range HEAD~..HEAD new.hip", "the first commit has none"),
        ("--range HEAD~..HEAD --programs ROOT", "there is no program"),
        ("--range HEAD~..HEAD --keep ROOT", "is not empty"),
        ("--range HEAD~..HEAD --keep ROOT --alone", "no results of an earlier run"),
        ("--range HEAD~..HEAD --keep ROOT/checkout/p", "inside the checkout"),
    ] {
        assert_has(&project.replay(line).unwrap_err(), message);
    }
}
