//! A day's rebuilds of a small project by `make -j2`, against clang behind ccache.

use std::fs;
use std::process::Command;

use crate::ccache::take_hits;
use crate::harness::{Bench, let_files_age, row, time};
use crate::project::{self, Edit, FILES};
use crate::sources::FOUR;
use crate::times::Times;

const ONE: &str = "--offload-arch=gfx90a";

/// Paths are absolute and the build directory is apart, as with CMake.
const MAKEFILE: &str = "\
%.o: $(ROOT)/src/%.hip
\t$(HIPCC) -O3 -std=c++17 $(FLAGS) -I$(ROOT)/$(or $(INCLUDE_$*),include) -MD -o $@ -x hip -c $<
-include *.d
";

const SKIPS_GPUS: &str = "no LLVM for the GPUs";
const SKIPS_HOST: &str = "no LLVM for the host";

pub fn run(bench: &Bench) {
    for (label, flags) in [("one GPU", ONE.to_owned()), ("one GPU, -g", format!("{ONE} -g"))] {
        let mut build = Build::new(bench, label, &flags, &FILES);
        build.edits_of_code();
        build.edit("A reworded comment in a source", "1x", &project::SOURCE_COMMENT);
        build.edit("A reworded comment in a header", "1x", &project::HEADER_COMMENT);
        build.dir = "second";
        build.compare("A second build directory", if flags == ONE { "a hit" } else { "" });
    }
    // These have fewer files, to keep the group short.
    Build::new(bench, "four GPUs, two files", FOUR, &FILES[..2]).edits_of_code();
    Build::new(bench, "four GPUs, -g, one file", &format!("{FOUR} -g"), &FILES[..1])
        .edits_of_code();

    for flag in ["-ffast-math", "-ffile-prefix-map=$(ROOT)=.", "-fgpu-rdc"] {
        host_edit_under(bench, flag);
    }
    worktree(bench, "-ffile-prefix-map", "-ffile-prefix-map=$(ROOT)=.", &["CCACHE_BASEDIR"]);
    worktree(bench, "FATCC_BASE_DIR", "", &["CCACHE_BASEDIR", "FATCC_BASE_DIR"]);
    refused_header(bench);
    spellings(bench);
}

fn host_edit_under(bench: &Bench, flag: &str) {
    let label = format!("one GPU, {}", flag.trim_end_matches("=$(ROOT)=."));
    let build = Build::new(bench, &label, &format!("{ONE} {flag}"), &FILES[..1]);
    build.both(1);
    build.apply(&project::FIRST_HOST_EDIT);
    build.both(1);
    build.edit("A host-only edit", SKIPS_GPUS, &project::HOST_EDIT);
}

/// `variables` name the worktree's root. ccache needs its own under a prefix map too.
fn worktree(bench: &Bench, label: &str, flag: &str, variables: &'static [&'static str]) {
    let mut build = Build::new(bench, label, &format!("{ONE} {flag}"), &FILES[..2]);
    build.root_variables = variables;
    build.both(2);
    build.tree = "other";
    build.write_sources();
    build.compare("Another worktree, two files", "a hit");
}

/// What a preamble costs that is tried in vain. Its target is set against plain clang.
fn refused_header(bench: &Bench) {
    let scenario = "Four files behind a header that cannot be precompiled";
    let target = "0.91x, aim 1x";
    let build = Build::new(bench, "one GPU", ONE, &FILES);
    build.apply(&project::CONSTANTS);
    let_files_age();
    for scope in ["system", "all"] {
        let ours = &mut |_| {
            bench.empty_the_cache();
            time(build.make("fatcc", &bench.our_compiler()).arg("-B").env("FATCC_PREAMBLE", scope))
        };
        let clang = &mut |_| time(build.make("clang", &bench.their_compiler()).arg("-B"));
        let scenario = format!("{scenario} (one GPU, FATCC_PREAMBLE={scope})");
        bench.compare(&scenario, target, 3, ours, &mut [("clang", clang)]);
    }
}

fn spellings(bench: &Bench) {
    let mut build = Build::new(bench, "one GPU", ONE, &FILES);
    for (file, spelling) in FILES[1..].iter().zip(["src/../include", "include/.", "./include"]) {
        build.settings.push(format!("INCLUDE_{file}={spelling}"));
    }
    build.compare("A cold build whose targets spell one -I differently", "as with one spelling");
}

/// One configuration of the project. The rivals share its sources, and each has its own objects.
struct Build<'a> {
    bench: &'a Bench,
    label: &'a str,
    files: &'a [&'a str],
    /// The Makefile's variables, as `NAME=VALUE`.
    settings: Vec<String>,
    root_variables: &'a [&'a str],
    /// The worktree, and the build directory in it.
    tree: &'a str,
    dir: &'a str,
}

impl<'a> Build<'a> {
    /// Starts from the first sources, no objects and empty caches.
    fn new(bench: &'a Bench, label: &'a str, flags: &str, files: &'a [&'a str]) -> Self {
        bench.empty_the_cache();
        let settings = vec![format!("FLAGS={flags}")];
        let (tree, dir) = ("main", "build");
        let build = Self { bench, label, files, settings, root_variables: &[], tree, dir };
        build.write_sources();
        build
    }

    fn write_sources(&self) {
        self.bench.remove(self.tree);
        for (name, text) in project::sources() {
            self.bench.write(format!("{}/{name}", self.tree), text);
        }
    }

    /// The cold build, and then each kind of edit that reaches the compiler.
    fn edits_of_code(&self) {
        self.compare("A cold build", "1x");
        self.edit("The first edit after it, host-only", "as the next", &project::FIRST_HOST_EDIT);
        self.edit("A host-only edit", SKIPS_GPUS, &project::HOST_EDIT);
        self.edit("An edit to one kernel's body", SKIPS_HOST, &project::KERNEL_EDIT);
        self.edit("A header edit that changes no code", SKIPS_HOST, &project::DECLARATION);
    }

    fn apply(&self, edit: &Edit) {
        let path = self.bench.path(self.tree).join(edit.file);
        let text = fs::read_to_string(&path).unwrap();
        assert_eq!(text.matches(edit.old).count(), 1, "{:?} in {}", edit.old, edit.file);
        fs::write(path, text.replace(edit.old, edit.new)).unwrap();
    }

    fn edit(&self, scenario: &str, target: &str, edit: &Edit) {
        self.apply(edit);
        let due = if edit.file.ends_with(".h") { self.files.len() } else { 1 };
        self.print(scenario, target, self.both(due));
    }

    /// Prints the row of a build of all files.
    fn compare(&self, scenario: &str, target: &str) {
        self.print(scenario, target, self.both(self.files.len()));
    }

    fn print(&self, scenario: &str, target: &str, outcome: Outcome) {
        let Outcome { ours, theirs, hits, due } = outcome;
        let peer = format!("ccache, {hits} of {due} hit");
        row(&format!("{scenario} ({})", self.label), &peer, theirs, ours, target);
    }

    /// Has each rival bring its objects up to date, for which make must compile `due` files.
    fn both(&self, due: usize) -> Outcome {
        let_files_age();
        let ours = self.rebuild("fatcc", &self.bench.our_compiler(), due);
        let theirs =
            self.rebuild("ccache", &format!("ccache {}", self.bench.their_compiler()), due);
        let hits = take_hits(&self.bench.path(".cache/ccache"), due).unwrap();
        Outcome { ours, theirs, hits, due }
    }

    fn rebuild(&self, rival: &str, compiler: &str, due: usize) -> Times {
        let mut make = self.make(rival, compiler);
        let dir = make.get_current_dir().unwrap().to_owned();
        let modified = |file| fs::metadata(dir.join(format!("{file}.o"))).ok()?.modified().ok();
        let before: Vec<_> = self.files.iter().map(modified).collect();
        let times = time(&mut make);
        let made = self.files.iter().zip(before).filter(|(file, then)| modified(file) != *then);
        assert_eq!(made.count(), due, "the objects that {rival} made");
        times
    }

    fn make(&self, rival: &str, compiler: &str) -> Command {
        let root = self.bench.path(self.tree);
        let dir = root.join(format!("{}-{rival}", self.dir));
        self.bench.write(dir.join("Makefile"), MAKEFILE);
        let mut make = self.bench.command("make", "-j2");
        make.current_dir(dir).args(&self.settings);
        make.arg(format!("HIPCC={compiler}")).arg(format!("ROOT={}", root.display()));
        make.args(self.files.iter().map(|file| format!("{file}.o")));
        make.envs(self.root_variables.iter().map(|name| (name, &root)));
        make
    }
}

/// What one build cost each rival, and how many of its `due` files ccache had.
struct Outcome {
    ours: Times,
    theirs: Times,
    hits: usize,
    due: usize,
}
