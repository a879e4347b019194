//! Compiles a prefix and a canary with and without the preamble, and compares the two.
//!
//! Clang leaves some state out of a precompiled header: which device variables the host uses,
//! how many lambdas came before, and open pragmas. The canary shows each of them.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use bstr::ByteSlice;

use super::build::{Refusal, Workbench};
use super::prefix::Prefix;
use crate::plan::{Command, Word, depfile};
use crate::toolchain::frontend::{self, Trait};

const CANARY: &str = "
struct fatcc_padded { char narrow; long wide; };
#ifndef HIP_INCLUDE_HIP_HIP_RUNTIME_API_H
int hipLaunchKernel(const void*, fatcc_padded, fatcc_padded, void**, unsigned long, void*);
int hipLaunchKernel_spt(const void*, fatcc_padded, fatcc_padded, void**, unsigned long, void*);
#endif
int fatcc_numbers[] = {__COUNTER__, sizeof(fatcc_padded)};
int fatcc_zero;
__attribute__((device)) int fatcc_on_device = 1;
float fatcc_fused(float* p) { return p[1] * p[2] + p[3]; }
extern const int fatcc_constant = 1;
template <class T> __attribute__((global)) void fatcc_kernel(T, float* p) { p[0] = p[1] * p[2] + p[3]; }
static auto fatcc_lambda = [] {};
static struct { int member; } fatcc_unnamed;
void fatcc_use(void** out) {
  out[0] = (void*)fatcc_kernel<decltype(fatcc_lambda)>;
  out[1] = (void*)fatcc_kernel<decltype(fatcc_unnamed)>;
}
#pragma clang diagnostic pop
";

/// With this macro, the audit's source has the repeated includes in place of the canary.
const REPEAT: &str = "FATCC_REPEAT";
const MARK: &str = "fatcc_second_time";

pub fn source(prefix: &Prefix) -> Vec<u8> {
    let (repeat, canary) = (format!("#ifdef {REPEAT}\n{MARK}\n"), format!("#else{CANARY}#endif\n"));
    [&prefix.text, repeat.as_bytes(), &prefix.repeated, canary.as_bytes()].concat()
}

pub struct Report {
    /// What the compile with the preamble listed, less its source.
    pub read: Vec<PathBuf>,
    pub orders: [Vec<String>; 2],
}

impl Workbench<'_> {
    /// `load` has the options that load the preamble.
    pub fn audit(&self, load: &[Word]) -> Result<Report, Refusal> {
        let prefix = &self.candidate.prefix;
        if !prefix.repeated.is_empty() {
            self.require_repeatable()?;
        }
        let mut command = self.lenient(&["-emit-llvm", "-disable-llvm-passes", "-cuid=fatcc"]);
        let plain = self.launch(&command)?;
        let skipped = prefix.text.len() - prefix.repeated.len();
        command.add_options(
            load.iter().cloned().chain([format!("-preamble-bytes={skipped},1").into()]),
        );
        let differs = |what: &str| Refusal::AllPasses(format!("its audit gives other {what}"));
        let fast = self.launch(&command).map_err(|refusal| match refusal {
            Refusal::ThisPass(_) => differs("errors"),
            other => other,
        })?;
        if fast.stderr != plain.stderr {
            return Err(differs("diagnostics"));
        }
        let (plain_module, module) =
            (Module::of(&plain.outputs[0].read()?), Module::of(&fast.outputs[0].read()?));
        if module.variables != plain_module.variables {
            return Err(differs("variables"));
        }
        if module.canary != plain_module.canary {
            return Err(differs("code"));
        }
        if module.functions.iter().collect::<BTreeSet<_>>()
            != plain_module.functions.iter().collect()
        {
            return Err(differs("functions"));
        }
        let mut read = depfile::parse(&fast.outputs[1].read()?);
        read.retain(|path| path.file_name() != self.audit_file.file_name());
        let is_reordered = module.functions != plain_module.functions;
        let orders = [plain_module, module]
            .map(|it| if is_reordered { it.function_names() } else { Vec::new() });
        Ok(Report { read, orders })
    }

    /// The command for the audit's source, whose warnings must not be errors.
    fn lenient(&self, action: &[&str]) -> Command {
        let mut command = self.command(action, &self.audit_file);
        command.args = frontend::without(&command.args, &[Trait::DeviceLibrary, Trait::Fatal]);
        command
    }

    /// The project header includes them again, and that must add no token and change no macro.
    fn require_repeatable(&self) -> Result<(), Refusal> {
        let outcome = self.launch(&self.lenient(&["-E", "-dD", "-P", "-w", "-D", REPEAT]))?;
        let text = outcome.outputs[0].read()?;
        let (first, second) = text.rsplit_once_str(MARK).unwrap_or((b"", &text));
        match second.lines().all(|line| is_idle(line.trim_ascii(), second, first)) {
            true => Ok(()),
            false => Err(Refusal::ThisPass("a header cannot be included twice".into())),
        }
    }
}

/// Whether a line of the `second` inclusion leaves things as they were after the `first`.
fn is_idle(line: &[u8], second: &[u8], first: &[u8]) -> bool {
    let latest = |text: &[u8], name| {
        text.lines().rfind(|line| macro_of(line) == Some(name)).map(<[u8]>::to_vec)
    };
    let undefined = |name: &[u8]| [b"#undef ", name].concat();
    match macro_of(line) {
        Some(name) => {
            latest(second, name) == Some(latest(first, name).unwrap_or_else(|| undefined(name)))
        }
        // Headers put these in pairs around their guarded part.
        None => {
            line.is_empty()
                || line.starts_with(b"#pragma GCC diagnostic")
                || line.starts_with(b"#pragma GCC system_header")
        }
    }
}

fn macro_of(line: &[u8]) -> Option<&[u8]> {
    let rest = line.strip_prefix(b"#define ").or(line.strip_prefix(b"#undef "))?;
    rest.split(|byte| b" (".contains(byte)).next()
}

/// What is compared of a module's text, with nothing in it that is numbered by order.
struct Module {
    /// The first line of each.
    functions: Vec<String>,
    variables: Vec<String>,
    /// The bodies of the canary's functions.
    canary: Vec<String>,
}

impl Module {
    fn of(text: &[u8]) -> Self {
        let text = text.to_str_lossy();
        let groups =
            text.lines().filter_map(|line| line.strip_prefix("attributes ")?.split_once(" = "));
        let groups: HashMap<_, _> = groups.collect();
        let unnumbered = |line: &str| {
            let is_metadata = |word: &str| {
                word.strip_prefix('!').is_some_and(|rest| rest.starts_with(char::is_numeric))
            };
            let words = line.split(' ').filter(|word| !is_metadata(word));
            words
                .map(|word| *groups.get(word.trim_end_matches(',')).unwrap_or(&word))
                .collect::<Vec<_>>()
                .join(" ")
        };
        let starting = |starts: [&str; 2]| {
            text.lines()
                .filter(|line| starts.iter().any(|start| line.starts_with(start)))
                .map(unnumbered)
                .collect()
        };
        let functions = text
            .split("\ndefine ")
            .skip(1)
            .map(|rest| rest.lines().take_while(|line| *line != "}"));
        let canary = functions
            .filter(|lines| lines.clone().next().is_some_and(|head| head.contains("fatcc_")));
        Self {
            functions: starting(["define ", "declare "]),
            variables: starting(["@", "module asm"]),
            canary: canary.flatten().map(unnumbered).collect(),
        }
    }

    fn function_names(&self) -> Vec<String> {
        let name = |line: &String| {
            Some(line.split_once('@')?.1.split_once('(')?.0.trim_matches('"').to_owned())
        };
        self.functions.iter().filter_map(name).collect()
    }
}
