//! Follows the calls in unoptimised LLVM IR, in its text form.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::fmt;

use crate::demangle::source_name;
use crate::formats::llvm_ir::{self, field, unescaped};

/// cc1 flags for IR that keeps every call and has lines. The fake map puts `__local` variables in
/// address space 3 on CPUs too.
pub const IR_FLAGS: [&str; 4] =
    ["-disable-llvm-passes", "-ffake-address-space-map", "-debug-info-kind=line-tables-only", "-w"];

/// clang 22 puts this before the name of a kernel's body and calls that instead.
const BODY_PREFIX: &str = "__clang_ocl_kern_imp_";

/// A way from one kernel to another that has `__local` variables.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NestedCall {
    /// `file:line:column` of the first call.
    pub place: Option<String>,
    chain: Vec<String>,
    variables: Vec<String>,
}

impl fmt::Display for NestedCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (outer, inner) = (&self.chain[0], &self.chain[self.chain.len() - 1]);
        write!(
            f,
            "kernel '{outer}' calls kernel '{inner}' ({}), whose __local variable{} '{}' then \
             behave{} as each implementation sees fit; pass the memory as an argument instead",
            self.chain.join(" -> "),
            if self.variables.len() == 1 { "" } else { "s" },
            self.variables.join("', '"),
            if self.variables.len() == 1 { "s" } else { "" },
        )
    }
}

#[derive(Default)]
struct Function<'a> {
    is_kernel: bool,
    /// Each global that it names, with the debug location of the first use.
    uses: BTreeMap<&'a str, Option<&'a str>>,
}

#[derive(Default)]
struct Module<'a> {
    functions: BTreeMap<&'a str, Function<'a>>,
    /// The `__local` variables of each kernel.
    locals: HashMap<String, Vec<String>>,
    metadata: HashMap<&'a str, &'a str>,
}

/// The shortest chain from each kernel to each kernel with `__local` variables that it reaches.
pub fn nested_calls(ir: &str) -> Vec<NestedCall> {
    let module = Module::parse(ir);
    let kernels = module.functions.iter().filter(|(_, function)| function.is_kernel);
    kernels.flat_map(|(name, _)| module.nested_calls_from(name)).collect()
}

impl<'a> Module<'a> {
    fn parse(ir: &'a str) -> Self {
        let mut module = Self::default();
        for definition in llvm_ir::definitions(ir) {
            let (head, body) = definition.split_once('\n').unwrap_or((definition, ""));
            let Some(name) = globals(head).next() else { continue };
            let function = module.functions.entry(name).or_default();
            function.is_kernel |= head.contains("!kernel_arg_addr_space");
            for line in body.lines() {
                for name in globals(line) {
                    function.uses.entry(name).or_insert(field(line, "!dbg "));
                }
            }
        }
        for line in ir.lines().filter(|line| line.starts_with(['@', '!'])) {
            if line.starts_with('@') && line.contains(" addrspace(3) global ") {
                if let Some((kernel, variable)) = globals(line).next().and_then(owner) {
                    module.locals.entry(kernel).or_default().push(variable);
                }
            } else if let Some((id, node)) = line.split_once(" = ") {
                module.metadata.insert(id, node);
            }
        }
        module
    }

    fn nested_calls_from(&self, kernel: &'a str) -> Vec<NestedCall> {
        let mut found = Vec::new();
        let mut seen = BTreeSet::from([kernel]);
        let mut chains = VecDeque::from([vec![kernel]]);
        while let Some(chain) = chains.pop_front() {
            let last = chain[chain.len() - 1];
            if let Some(variables) = self.locals.get(last).filter(|_| last != kernel) {
                found.push(NestedCall {
                    place: self.functions[kernel].uses[chain[1]]
                        .and_then(|location| self.place(location)),
                    chain: chain.iter().map(|name| source_name(name)).collect(),
                    variables: variables.clone(),
                });
            }
            for &callee in self.functions[last].uses.keys() {
                if self.functions.contains_key(callee) && seen.insert(callee) {
                    chains.push_back([&chain[..], &[callee]].concat());
                }
            }
        }
        found
    }

    fn place(&self, location: &str) -> Option<String> {
        let location = self.metadata.get(location)?;
        let scope = self.metadata.get(field(location, "scope: ")?)?;
        let file = self.metadata.get(field(scope, "file: ")?)?.split('"').nth(1)?;
        let line = field(location, "line: ")?;
        Some(match field(location, "column: ") {
            Some(column) => format!("{}:{line}:{column}", unescaped(file)),
            None => format!("{}:{line}", unescaped(file)),
        })
    }
}

/// The globals that `line` names, with a kernel's body under the kernel's own name.
fn globals(line: &str) -> impl Iterator<Item = &str> {
    llvm_ir::globals(line).map(|name| name.strip_prefix(BODY_PREFIX).unwrap_or(name))
}

/// The kernel and the variable in `kernel.variable`, or in `_ZZ6kernelE8variable` from C++.
fn owner(symbol: &str) -> Option<(String, String)> {
    let name = source_name(symbol);
    let (kernel, variable) = name.split_once("::").or_else(|| name.split_once('.'))?;
    Some((kernel.into(), variable.into()))
}
