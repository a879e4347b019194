//! Whole plans, made from recorded answers of clang, so that no tool need be installed.
//!
//! The answers are in `tests/recorded/`. To record them again from `clang-15`, `clang-19` and
//! `clang-22` on `PATH`, run `FATCC_TEST_RECORD=1 cargo test --lib plan::tests`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Plan, plan_command};
use crate::formats::{self, Entry, HOST_ID};
use crate::invocation::tests::invocation;
use crate::toolchain::{Clang, DUMMY_SOURCE, DriverProbe, ProbeOutput, ProbeRequest};
use crate::toolchain::{Question, SCRATCH, Toolchain};

const RECORD: &str = "FATCC_TEST_RECORD";

/// Stands for the directory of a test's files in commands, recordings and snapshots.
const DIR: &str = "<dir>";
const TMP: &str = "<tmp>";

const HIP: &str = "--target=x86_64-pc-linux-gnu -nogpuinc -nogpulib -cuid=1";
const GPUS: &str = "--offload-arch=gfx906,gfx90a";

#[derive(Serialize, Deserialize)]
struct Answer {
    succeeded: bool,
    text: String,
}

struct Replay<'a> {
    dir: &'a str,
    /// Each answer, by the command that gave it.
    answers: RefCell<BTreeMap<String, Answer>>,
    records: bool,
}

impl DriverProbe for Replay<'_> {
    fn ask(&self, request: &ProbeRequest) -> Result<ProbeOutput> {
        let argv = request.argv.join(" ".as_ref()).into_string().unwrap();
        let argv = argv.replace(self.dir, DIR).replace(SCRATCH, TMP);
        let command = format!("clang-{} -### {argv}", request.clang.version.0);
        let mut answers = self.answers.borrow_mut();
        if self.records {
            answers.insert(command.clone(), self.record(request));
        }
        // It panics because the planner passes over some errors.
        let Some(Answer { succeeded, text }) = answers.get(&command) else {
            panic!("`{command}` is not recorded; run the test with {RECORD}=1")
        };
        let text = text.replace(DIR, self.dir).replace(TMP, SCRATCH);
        Ok(ProbeOutput { succeeded: *succeeded, text: text.into() })
    }

    fn banner(&self, program: &Path) -> Option<String> {
        panic!("the planner ran {}", program.display())
    }
}

impl Replay<'_> {
    /// Asks the real clang. Leaves out the header search path, which is long and varies by machine.
    fn record(&self, request: &ProbeRequest) -> Answer {
        let (release, scratch) = (request.clang.version.0, tempfile::tempdir().unwrap());
        let scratch = scratch.path().to_str().unwrap();
        fs::write(DUMMY_SOURCE.replace(SCRATCH, scratch), "").unwrap();
        let argv = request.argv.iter().map(|word| word.to_str().unwrap());
        let mut clang = std::process::Command::new(format!("clang-{release}"));
        clang.arg("-###").args(argv.map(|word| word.replace(SCRATCH, scratch)));
        clang.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("TMPDIR", scratch);
        let output = clang.current_dir(self.dir).output().unwrap();
        let text = String::from_utf8(output.stderr).unwrap();
        let text = text.replace(scratch, TMP).replace(self.dir, DIR);
        let mut text = text.replace(&format!("/usr/lib/llvm-{release}"), "/llvm");
        while let Some(start) = text.find(" \"-internal-") {
            let (end, _) = text[start..].match_indices('"').nth(3).unwrap();
            text.replace_range(start..=start + end, "");
        }
        Answer { succeeded: output.status.success(), text }
    }
}

/// Empty sources and tools, `host.o`, and `rdc.o`, which has relocatable code for two GPUs.
fn write_files(dir: &Path) {
    for name in ["a.hip", "b.c", "a.cl", "lld", "llvm-spirv"] {
        fs::write(dir.join(name), "").unwrap();
    }
    let host = formats::empty_object("x86_64").unwrap();
    let ids = [HOST_ID, "hip-amdgcn-amd-amdhsa--gfx906", "hip-amdgcn-amd-amdhsa--gfx90a"];
    let entries = ids.map(|id| Entry { id, payload: b"BC\xc0\xde" });
    fs::write(dir.join("rdc.o"), formats::add_rdc_entries(&host, &entries).unwrap()).unwrap();
    fs::write(dir.join("host.o"), host).unwrap();
}

fn describe(plan: &Plan) -> String {
    let mut text = String::from_utf8_lossy(&plan.clang_messages).into_owned();
    text.extend(
        plan.diagnostics.iter().map(|said| format!("{:?}: {}\n", said.level, said.message)),
    );
    text.extend(plan.has_failed().then_some("failed\n"));
    let reasons = plan.graph.units.iter().filter_map(|unit| unit.passthrough.as_ref());
    text.extend(reasons.map(|reason| format!("passthrough: {reason}\n")));
    for (index, job) in plan.graph.jobs.iter().enumerate() {
        let unit = &plan.graph.unit(job.unit).name;
        text += &format!("{index}: {} in unit {} ({unit})", job.verb(), job.unit.0);
        text.extend(job.target.iter().map(|target| format!(", for {target}")));
        text.extend(job.after.iter().map(|earlier| format!(", after {}", earlier.0)));
        text.extend(job.follows.iter().map(|earlier| format!(", follows {}", earlier.0)));
        text += &format!("\n   {}\n", crate::graph::argv_of(job).join(" ".as_ref()).display());
    }
    text
}

/// Compares the plans of `fatcc WORDS` on these releases with the snapshot `name`.
fn check(name: &str, releases: &[u32], argv: &str) {
    let temporary = tempfile::tempdir().unwrap();
    let home = temporary.path().canonicalize().unwrap();
    write_files(&home);
    let dir = home.to_str().unwrap();
    let file = format!("{}/tests/recorded/{name}.toml", env!("CARGO_MANIFEST_DIR"));
    let records = std::env::var_os(RECORD).is_some();
    let recorded = if records { Ok(String::new()) } else { fs::read_to_string(&file) };
    let answers = toml::from_str(&recorded.unwrap_or_default()).unwrap();
    let probe = Replay { dir, answers, records };
    let invocation = invocation(&format!("fatcc {}", argv.replace(DIR, dir)));
    let mut text = String::new();
    for release in releases {
        let (path, version) = (home.join("clang"), release.to_string().parse().unwrap());
        let clang = Clang { path, version, reason: "", home: Some(home.clone()) };
        let toolchain = Toolchain { clang, rocm: Err("no ROCm".into()), probe: &probe };
        let plan = plan_command(&invocation, &toolchain, false).unwrap();
        text += &format!("# clang {release}\n{}\n", describe(&plan).replace(dir, DIR));
    }
    if records && !probe.answers.borrow().is_empty() {
        fs::write(file, toml::to_string(&probe.answers).unwrap()).unwrap();
    }
    insta::assert_snapshot!(name, text, &format!("fatcc {argv}"));
}

/// Each row is a test: its name, the releases of clang and the command.
macro_rules! plans {
    ($($name:ident $releases:tt $argv:literal)*) => {$(
        #[test]
        fn $name() {
            check(stringify!($name), &$releases, &format!($argv));
        }
    )*};
}

plans! {
    hip_compile [15, 19, 22] "{HIP} -O2 {GPUS}:xnack- -MD -c <dir>/a.hip"
    preprocess [19] "{HIP} -E <dir>/a.hip -o a.hipi"
    host_waits_under_lto [19] "{HIP} -flto -c <dir>/a.hip"
    two_languages [19] "{HIP} --offload-arch=gfx906 <dir>/a.hip <dir>/b.c -lm -o program"
    rdc_compile [15, 19, 22] "{HIP} {GPUS} -fgpu-rdc -c <dir>/a.hip"
    rdc_link [15, 19, 22] "{HIP} -fgpu-rdc --hip-link <dir>/rdc.o <dir>/host.o -o program"
    device_only_link [19] "{HIP} {GPUS} -fgpu-rdc --cuda-device-only <dir>/rdc.o -o a.hipfb"
    host_link [19] "--target=x86_64-pc-linux-gnu <dir>/host.o -lm"
    opencl_for_gpus [15, 19, 22] "-nogpulib {GPUS} -c <dir>/a.cl"
    opencl_for_spirv [15, 19, 22] "--target=spirv64 -c <dir>/a.cl"
    refused_option [15, 19, 22] "{HIP} {GPUS} -fno-such-option -c <dir>/a.hip"
    unknown_shape [19] "--target=x86_64-pc-linux-gnu -fno-integrated-as -c <dir>/b.c"
}

#[test]
#[should_panic = "is not recorded"]
fn an_unrecorded_request_fails() {
    let probe = Replay { dir: DIR, answers: RefCell::default(), records: false };
    let version = "19".parse().unwrap();
    let clang = Clang { path: "clang".into(), version, reason: "", home: None };
    _ = probe.ask(&ProbeRequest {
        question: Question::Driver,
        clang: &clang,
        argv: Vec::new(),
        watched: Vec::new(),
    });
}
