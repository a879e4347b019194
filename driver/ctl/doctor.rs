//! `fatctl doctor`: what fatcc finds and why, and whether it can build a kernel with it.

use std::ffi::OsString;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use indicatif::HumanBytes;

use crate::invocation::{Environment, Invocation, Language, Program, Settings};
use crate::options::{Opt, Version};
use crate::personality::read_invocation;
use crate::remote::check_health;
use crate::session::Session;
use crate::store::Store;
use crate::toolchain::{
    Toolchain, chosen_gpus, is_fatcc, missing_cxx_library, mixing, present_gpus, search_dirs,
};

const KERNEL: &str = "fatctl_doctor";
const DEFAULT_GPU: &str = "gfx906";

/// Show the toolchain that fatcc finds and why, and build a kernel with it
#[derive(clap::Args)]
pub struct Command {
    /// Options for fatcc, such as --offload-arch=gfx90a or --rocm-path=/opt/rocm
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    options: Vec<OsString>,
}

/// Prints each finding as it comes.
#[derive(Default)]
struct Findings {
    has_problems: bool,
}

impl Findings {
    fn add(&mut self, what: &str, found: Result<impl Display>) {
        match found {
            Ok(text) => self.state(what, text),
            Err(error) => self.problem(what, error),
        }
    }

    fn state(&self, what: &str, text: impl Display) {
        anstream::println!("{what:<17}{text}");
    }

    fn problem(&mut self, what: &str, error: impl Display) {
        self.has_problems = true;
        self.state(what, format!("PROBLEM: {error:#}"));
    }
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let (session, program) = (Session::new()?, Program::from_path("fatcc".as_ref()));
        let invocation = read_invocation(&session, program, self.options.clone())?;
        let mut findings = Findings::default();
        let toolchain = session.toolchain(&invocation.args);
        match &toolchain {
            Ok(toolchain) => tools(toolchain, &invocation, &mut findings),
            Err(error) => findings.problem("clang", error),
        }
        let has_tools = !findings.has_problems;
        if let Some(program) = unswitched(&session.environment) {
            let advice = "run `fatctl setup` again, and put its bin first on PATH";
            findings
                .state("not fatcc", format!("{}, though hipcc is; {advice}", program.display()));
        }
        let gpus: Vec<_> = present_gpus().iter().map(ToString::to_string).collect();
        findings.state("GPUs here", if gpus.is_empty() { "none".into() } else { gpus.join(", ") });
        settings(&session, &findings);
        if session.settings.remote.is_some() {
            let clang = toolchain.as_ref().ok().map(|toolchain| &*toolchain.clang.path);
            server(&session, clang, &mut findings);
        }
        if has_tools && let Ok(toolchain) = &toolchain {
            findings.add("test build", build_a_kernel(self.options, &invocation, toolchain));
        }
        Ok(if findings.has_problems { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

fn tools(toolchain: &Toolchain, invocation: &Invocation, findings: &mut Findings) {
    let shown = |path: &Path| path.display().to_string();
    let clang = &toolchain.clang;
    let (path, version) = (shown(&clang.path), clang.version.0);
    findings.state("clang", format!("{path} (version {version}; {})", clang.reason));
    findings.add("lld", clang.lld(&invocation.environment).map(|path| shown(&path)));
    let rocm = match &toolchain.rocm {
        Ok(rocm) => rocm,
        Err(error) => return findings.problem("ROCm", error),
    };
    let (root, layout) = (shown(&rocm.root), rocm.layout.name);
    findings.state("ROCm", format!("{root} ({layout}'s layout; {})", rocm.source));
    for other in rocm.passed_over(&invocation.environment) {
        let hip = other.hip().map_or("no HIP headers".into(), |hip| format!("HIP {}", hip.full));
        findings.state("not chosen", format!("{} ({hip}; {})", shown(&other.root), other.source));
    }
    findings.add("HIP headers", rocm.hip().map(|hip| format!("version {}", hip.full)));
    findings.add("HIP runtime", rocm.runtime().map(|path| shown(&path)));
    findings.add("device libraries", rocm.device_libraries().map(shown));
    if let Some(lack) = missing_cxx_library(toolchain, invocation) {
        findings.problem("C++ headers", lack);
    }
    for mix in mixing::in_compile(clang, rocm, invocation) {
        findings.state("mixed installs", format!("WARNING: {mix}"));
    }
    let first = mixing::header_flags(rocm, &invocation.args, Language::Hip).join(" ".as_ref());
    if !first.is_empty() {
        let why = "the system has the headers of another HIP";
        findings.state("added flags", format!("{}, since {why}", first.display()));
    }
    for quirk in toolchain.quirks(invocation, Language::Hip) {
        let flags = [quirk.flags, quirk.each_pass].concat().join(" ");
        findings.state("added flags", format!("{flags}, since {}", quirk.why));
    }
}

/// The `amdclang++` that a recipe gets, if the user has switched to fatcc and that name has not.
fn unswitched(environment: &Environment) -> Option<PathBuf> {
    let dirs = search_dirs(environment);
    let first = |name| dirs.iter().map(|dir| dir.join(name)).find(|path| path.is_file());
    first("hipcc").filter(|hipcc| is_fatcc(hipcc))?;
    first("amdclang++").filter(|program| !is_fatcc(program))
}

fn settings(session: &Session, findings: &Findings) {
    let Session { settings, environment, .. } = session;
    if let Some(file) = Settings::file(environment) {
        let absent = if file.exists() { "" } else { " (absent)" };
        findings.state("settings", format!("{}{absent}", file.display()));
    }
    // A build goes on without a cache, so that is no problem.
    let cache = match settings.cache.then(|| Store::open(settings, environment)) {
        Some(Ok(store)) => format!("{}, at most {}", store.root.display(), HumanBytes(store.limit)),
        Some(Err(error)) => format!("off: {error:#}"),
        None => "off".into(),
    };
    findings.state("cache", cache);
}

fn server(session: &Session, clang: Option<&Path>, findings: &mut Findings) {
    let no_cache = "it needs the local cache; turn that on, or unset FATCC_REMOTE";
    match &session.cache {
        Some(Ok(cache)) => {
            if let Some(server) = &cache.server {
                check_health(server, &cache.tracker, clang, &mut |what, found| {
                    findings.add(what, found)
                });
            }
        }
        _ => findings.problem("server", no_cache),
    }
}

fn build_a_kernel(
    mut options: Vec<OsString>,
    invocation: &Invocation,
    toolchain: &Toolchain,
) -> Result<String> {
    let beside = std::env::current_exe()?.with_file_name("fatcc");
    let fatcc = which::which(&beside).or_else(|_| which::which("fatcc"));
    let fatcc = fatcc.ok().context("there is no fatcc beside fatctl or on PATH; install both")?;
    let mut gpus: Vec<_> = chosen_gpus(&invocation.args)?.iter().map(ToString::to_string).collect();
    if gpus.is_empty() {
        gpus.push(present_gpus().first().map_or(DEFAULT_GPU.into(), ToString::to_string));
        options.push(format!("--offload-arch={}", gpus[0]).into());
    }
    let dir = tempfile::tempdir().context("cannot make a temporary directory; set TMPDIR")?;
    let program = dir.path().join("program");
    // What was reported must be what a compile gets.
    let same_headers = toolchain.rocm()?.hip().map(|hip| {
        let (Version(major, minor), full) = (hip.short, &hip.full);
        format!(
            "#if HIP_VERSION_MAJOR != {major} || HIP_VERSION_MINOR != {minor}\n\
             #error the headers that clang finds are not those of HIP {full}\n\
             #endif\n"
        )
    })?;
    let source = format!(
        "#include <hip/hip_runtime.h>\n\
         {same_headers}\
         extern \"C\" __global__ void {KERNEL}(float* p) {{ p[threadIdx.x] = sinf(*p); }}\n\
         int main() {{ return hipDeviceSynchronize(); }}\n"
    );
    let path = dir.path().join("doctor.hip");
    std::fs::write(&path, source)?;
    let mut call = std::process::Command::new(fatcc);
    call.args(options).args(["-O2", "-x", "hip"]).arg(path).arg("-o").arg(&program);
    let output = call.env("FATCC_CACHE", "off").output()?;
    ensure!(output.status.success(), "it failed:\n{}", output.stderr.trim_ascii_end().as_bstr());
    let is_compressed = invocation.args.has(Opt::OffloadCompress);
    let has_kernel = std::fs::read(&program)?.contains_str(format!("{KERNEL}.kd"));
    ensure!(has_kernel || is_compressed, "the program lacks its kernel");
    Ok(format!("compiled and linked a kernel for {}", gpus.join(", ")))
}
