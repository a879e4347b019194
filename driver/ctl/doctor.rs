//! `fatctl doctor`: what fatcc finds and why, and whether it can build a kernel with it.

use std::ffi::OsString;
use std::fmt::Display;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context as _, Result, anyhow, ensure};
use bstr::ByteSlice;
use indicatif::HumanBytes;

use crate::cache::{Cache, Store};
use crate::invocation::{Invocation, Language, Program, Settings};
use crate::run::Context;
use crate::toolchain::{Toolchain, chosen_gpus, present_gpus};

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
    problems: usize,
}

impl Findings {
    fn add(&mut self, what: &str, found: Result<impl Display>) {
        match found {
            Ok(text) => anstream::println!("{what:<17}{text}"),
            Err(error) => {
                self.problems += 1;
                anstream::println!("{what:<17}PROBLEM: {error:#}");
            }
        }
    }

    fn state(&mut self, what: &str, text: impl Display) {
        self.add(what, Ok(text));
    }
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let context = Context::new()?;
        let invocation =
            context.invocation(Program::from_path("fatcc".as_ref()), self.options.clone())?;
        let mut findings = Findings::default();
        let mut clang = None;
        match context.toolchain(&invocation.args) {
            Ok(toolchain) => {
                tools(&toolchain, &invocation, &mut findings);
                clang = Some(toolchain.clang.path);
            }
            Err(error) => findings.add("clang", Err::<&str, _>(error)),
        }
        let has_tools = findings.problems == 0;
        let gpus: Vec<_> = present_gpus().iter().map(ToString::to_string).collect();
        findings.state("GPUs here", if gpus.is_empty() { "none".into() } else { gpus.join(", ") });
        settings(&context, &mut findings);
        server(&context, clang.as_deref(), &mut findings);
        if has_tools {
            findings.add("test build", build_a_kernel(self.options, &invocation));
        }
        Ok(if findings.problems == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn tools(toolchain: &Toolchain, invocation: &Invocation, findings: &mut Findings) {
    let shown = |path: &Path| path.display().to_string();
    let clang = &toolchain.clang;
    findings.state(
        "clang",
        format!("{} (version {}; {})", shown(&clang.path), clang.version.0, clang.reason),
    );
    findings.add("lld", clang.lld(&invocation.environment).map(|path| shown(&path)));
    let rocm = match toolchain.rocm() {
        Ok(rocm) => rocm,
        Err(error) => return findings.add("ROCm", Err::<&str, _>(error)),
    };
    let reason = if rocm.reason.contains(' ') {
        rocm.reason.into()
    } else {
        format!("{} names it", rocm.reason)
    };
    findings
        .state("ROCm", format!("{} ({}'s layout; {reason})", shown(&rocm.root), rocm.layout.name));
    findings.add("HIP headers", rocm.hip().map(|hip| format!("version {}", hip.full)));
    findings.add("HIP runtime", rocm.runtime().map(|path| shown(&path)));
    findings.add("device libraries", rocm.device_libraries().map(shown));
    for quirk in toolchain.quirks(invocation, Language::Hip) {
        findings.state(
            "added flags",
            format!("{}, since {}", [quirk.flags, quirk.each_pass].concat().join(" "), quirk.why),
        );
    }
}

fn settings(context: &Context, findings: &mut Findings) {
    let (settings, environment) = (&context.settings, &context.environment);
    if let Some(file) = Settings::file(environment) {
        findings.state(
            "settings",
            format!("{}{}", file.display(), if file.exists() { "" } else { " (absent)" }),
        );
    }
    // A build goes on without a cache, so that is no problem.
    let cache = match settings.cache.then(|| Store::open(settings, environment)) {
        Some(Ok(store)) => format!("{}, at most {}", store.root.display(), HumanBytes(store.limit)),
        Some(Err(error)) => format!("off: {error:#}"),
        None => "off".into(),
    };
    findings.state("cache", cache);
}

fn server(context: &Context, clang: Option<&Path>, findings: &mut Findings) {
    if context.settings.remote.is_none() {
        return;
    }
    match context.settings.cache.then(|| Cache::open(&context.settings, &context.environment)) {
        Some(Ok(cache)) => cache.check_server(clang, &mut |what, found| findings.add(what, found)),
        _ => {
            let error = anyhow!("it needs the local cache; turn that on, or unset FATCC_REMOTE");
            findings.add("server", Err::<&str, _>(error));
        }
    }
}

fn build_a_kernel(mut options: Vec<OsString>, invocation: &Invocation) -> Result<String> {
    let beside = std::env::current_exe()?.with_file_name("fatcc");
    let fatcc = which::which(&beside).or_else(|_| which::which("fatcc"));
    let fatcc =
        fatcc.map_err(|_| anyhow!("there is no fatcc beside fatctl or on PATH; install both"))?;
    let mut gpus: Vec<_> = chosen_gpus(&invocation.args)?.iter().map(ToString::to_string).collect();
    if gpus.is_empty() {
        gpus.push(present_gpus().first().map_or(DEFAULT_GPU.into(), ToString::to_string));
        options.push(format!("--offload-arch={}", gpus[0]).into());
    }
    let folder = tempfile::tempdir().context("cannot make a temporary folder; set TMPDIR")?;
    let program = folder.path().join("program");
    let source = format!(
        "#include <hip/hip_runtime.h>\n\
         extern \"C\" __global__ void {KERNEL}(float* p) {{ p[threadIdx.x] = sinf(*p); }}\n\
         int main() {{ return hipDeviceSynchronize(); }}\n"
    );
    options.extend(["-O2", "-x", "hip", "-", "-o"].map(OsString::from));
    options.push(program.clone().into());
    let call = duct::cmd(fatcc, options).env("FATCC_CACHE", "off").stdin_bytes(source);
    let output = call.stderr_to_stdout().stdout_capture().unchecked().run()?;
    ensure!(output.status.success(), "it failed:\n{}", output.stdout.trim_ascii_end().as_bstr());
    let is_compressed = invocation.args.has(crate::options::Opt::OffloadCompress);
    let has_kernel = std::fs::read(&program)?.contains_str(format!("{KERNEL}.kd"));
    ensure!(has_kernel || is_compressed, "the program lacks its kernel");
    Ok(format!("compiled and linked a kernel for {}", gpus.join(", ")))
}
