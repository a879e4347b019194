//! Compiles a prefix and a canary with and without the preamble, and compares the two.
//!
//! Clang leaves some state out of a precompiled header: which device variables the host uses,
//! how many lambdas came before, and open pragmas. The screen refuses what it can see of these, and
//! the audit is the net behind it.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use bstr::ByteSlice;

use super::builder::{PchBuilder, Refusal};
use super::prefix::Prefix;
use super::stored::Orders;
use crate::demangle::source_name;
use crate::formats::llvm_ir;
use crate::graph::Outcome;
use crate::lexer;
use crate::tools::{Cc1, Class, FileType};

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
#ifdef __HIP_DEVICE_COMPILE__
#define FATCC_HERE __attribute__((device))
#else
#define FATCC_HERE
#endif
#define FATCC_QUOTE(...) #__VA_ARGS__
#define FATCC_TEXT(...) FATCC_QUOTE(__VA_ARGS__)
";

/// How the canary's variable for a pushed macro starts.
const PUSHED: &str = "fatcc_pushed_";

const ACTION: &[&str] = &["-emit-llvm", "-disable-llvm-passes", "-cuid=fatcc"];

/// With this macro, the audit's source has the repeated includes in place of the canary.
const REPEAT: &str = "FATCC_REPEAT";
const MARK: &str = "fatcc_second_time";

/// `watched` has the macros that the headers may push or deprecate. The canary uses and pops each.
pub fn source(prefix: &Prefix, watched: &BTreeSet<String>) -> Vec<u8> {
    let probe = |name| {
        format!(
            "#ifdef {name}\n#undef {name}\n#endif\n#define {name} fatcc\n\
             #pragma pop_macro(\"{name}\")\n\
             FATCC_HERE char {PUSHED}{name}[] = FATCC_TEXT({name});\n#undef {name}\n"
        )
    };
    let probes: String = watched.iter().map(probe).collect();
    let repeat = format!("#ifdef {REPEAT}\n{MARK}\n");
    let canary = format!("#else{CANARY}{probes}#endif\n");
    [&prefix.text, repeat.as_bytes(), &prefix.repeated, canary.as_bytes()].concat()
}

/// Compiles the canary with the `precompiled` header.
pub fn compile_canary(
    builder: &PchBuilder,
    file: &Path,
    precompiled: &Path,
) -> Result<Outcome, Refusal> {
    let prefix = &builder.candidate.prefix;
    let skip = format!("-preamble-bytes={},1", prefix.text.len() - prefix.repeated.len());
    let mut cc1 = lenient(builder, ACTION, file);
    cc1.add(["-include-pch".as_ref(), precompiled.as_os_str(), skip.as_ref()]);
    builder.launch(cc1)
}

pub fn compile_plainly(builder: &PchBuilder, file: &Path) -> Result<Outcome, Refusal> {
    builder.launch(lenient(builder, ACTION, file))
}

/// Requires the same of the canary's two compiles.
pub fn compare(
    builder: &PchBuilder,
    plain: &Outcome,
    with_preamble: &Outcome,
) -> Result<Orders, Refusal> {
    let [expected, found] = [plain, with_preamble].map(|outcome| outcome.read(FileType::Other));
    let (expected, found) = (Module::of(&expected?), Module::of(&found?));
    let sorted = |module: &Module| BTreeSet::from_iter(module.functions.clone());
    let place = |line: &str| place_of(builder, &source_name(symbol_of(line).unwrap_or_default()));
    let difference = if let Some(line) = first_difference(&expected.variables, &found.variables) {
        format!("variables, {}", place(line))
    } else if let Some(line) = sorted(&expected).symmetric_difference(&sorted(&found)).next() {
        format!("functions, {}", place(line))
    } else if expected.canary != found.canary {
        format!("code, {}", place_of(builder, ""))
    } else if plain.stderr != with_preamble.stderr {
        let lost = plain.stderr.lines().find(|line| !with_preamble.stderr.contains_str(line));
        let quoted = lost.and_then(|line| line.split_str("'").nth(1)).unwrap_or_default();
        format!("diagnostics, {}", place_of(builder, &quoted.to_str_lossy()))
    } else if expected.functions == found.functions {
        return Ok(Orders::default());
    } else {
        return Ok([expected.function_names(), found.function_names()]);
    };
    Err(Refusal::Unfit(format!("its audit gives other {difference}")))
}

/// `name`, and the last header that has it.
fn place_of(builder: &PchBuilder, name: &str) -> String {
    let last_part = name.rsplit("::").next().unwrap_or_default();
    let word = last_part.strip_prefix(PUSHED).unwrap_or(last_part);
    let word = lexer::tokens(word).next().unwrap_or_default();
    let has_word = |header: &&Path| {
        let text = lexer::decode(&fs::read(header).unwrap_or_default());
        lexer::tokens(&text).any(|token| token.trim_matches('"') == word)
    };
    let mut headers = builder.headers.iter().flatten().map(|header| header.as_path());
    match headers.rfind(has_word).filter(|_| !word.is_empty()) {
        Some(header) if name.starts_with(PUSHED) => {
            format!("since '{}' leaves a push_macro of '{word}' open", header.display())
        }
        Some(header) => format!("from '{name}' in '{}'", header.display()),
        None => {
            let last = builder.candidate.prefix.text.lines().next_back();
            format!("after {}", last.unwrap_or(b"the forced includes").as_bstr())
        }
    }
}

/// The command for the audit's source, whose warnings must not be errors.
fn lenient(builder: &PchBuilder, action: &[&str], file: &Path) -> Cc1 {
    let mut cc1 = builder.cc1(action, file);
    cc1.remove(&[Class::DeviceLibrary, Class::Fatal]);
    cc1
}

/// The project header includes them again, and that must add no token and change no macro.
pub fn require_repeatable(builder: &PchBuilder, file: &Path) -> Result<(), Refusal> {
    let outcome =
        builder.launch(lenient(builder, &["-E", "-dD", "-P", "-w", "-D", REPEAT], file))?;
    let text = outcome.read(FileType::Other)?;
    let (first, second) = text.rsplit_once_str(MARK).unwrap_or((b"", &text));
    match second.lines().find(|line| !is_idle(line.trim_ascii(), second, first)) {
        Some(line) => Err(Refusal::Unfit(format!(
            "a header cannot be included twice, since that adds '{}'",
            line.as_bstr()
        ))),
        None => Ok(()),
    }
}

/// A line that only one of the lists has, or else the first that is out of place. Lines with a name
/// from the source come before those that clang made up.
fn first_difference<'a>(expected: &'a [String], found: &'a [String]) -> Option<&'a str> {
    let lost = expected.iter().filter(|line| !found.contains(line));
    let added = found.iter().filter(|line| !expected.contains(line));
    let moved = expected.iter().zip(found).filter(|(one, other)| one != other).map(|pair| pair.0);
    let is_made_up = |line: &&String| line.starts_with("@.") || line.starts_with("@llvm.");
    let is_same = expected == found;
    lost.chain(added)
        .chain(moved)
        .take_while(|_| !is_same)
        .min_by_key(is_made_up)
        .map(String::as_str)
}

/// The symbol that a line of a module starts to define or declare.
fn symbol_of(line: &str) -> Option<&str> {
    llvm_ir::globals(line).next()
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
        let functions = llvm_ir::definitions(&text).map(str::lines);
        let canary = functions
            .filter(|lines| lines.clone().next().is_some_and(|head| head.contains("fatcc_")));
        Self {
            functions: starting(["define ", "declare "]),
            variables: starting(["@", "module asm"]),
            canary: canary.flatten().map(unnumbered).collect(),
        }
    }

    fn function_names(&self) -> Vec<String> {
        self.functions.iter().filter_map(|line| symbol_of(line)).map(str::to_owned).collect()
    }
}
