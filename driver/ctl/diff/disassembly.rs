//! One kernel's change in instructions, from the toolchain's own disassembler.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;
use similar::TextDiff;

use super::build::without_unit;
use crate::ctl::fatbin::input::Input;
use crate::ctl::terminal::{list, printable};
use crate::demangle::{is_name_of, signature};
use crate::invocation::Program;
use crate::personality::read_invocation;
use crate::session::Session;
use crate::toolchain::TargetId;

/// After so long, the search for the shortest diff settles for a longer one.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(5);

/// By GPU: the first kernel of the wanted name, as its symbol and its code object.
type Holders = BTreeMap<String, (String, Vec<u8>)>;

pub fn print(
    files: [&Path; 2],
    targets: &[TargetId],
    name: &str,
    out: &mut dyn Write,
) -> Result<()> {
    let mut symbols = BTreeSet::new();
    let [old, new] = files.map(|file| find(file, targets, name, &mut symbols));
    let (old, new) = (old?, new?);
    match symbols.len() {
        0 => bail!(
            "neither file has machine code for a kernel called {name:?}; \
             `fatctl inspect --kernels` lists them"
        ),
        1 => {}
        _ => bail!("several kernels are called {name:?}; name one of {}", list(&symbols)),
    }
    let session = Session::new()?;
    let invocation = read_invocation(&session, Program::from_path("fatcc".as_ref()), Vec::new())?;
    let objdump = session.toolchain(&invocation.args)?.clang.disassembler()?;
    for gpu in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        let [before, after] = [&old, &new].map(|holders| match holders.get(gpu) {
            Some((symbol, code_object)) => instructions(&objdump, symbol, code_object),
            None => Ok(String::new()),
        });
        let (before, after, gpu) = (before?, after?, printable(gpu));
        if before == after {
            writeln!(out, "{gpu}: the instructions are the same")?;
            continue;
        }
        let [old_title, new_title] = files.map(|file| format!("{}, {gpu}", printable(file)));
        let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(&before, &after);
        write!(out, "{}", diff.unified_diff().header(&old_title, &new_title))?;
    }
    Ok(())
}

/// Adds to `symbols` each that goes by `name`.
fn find(
    file: &Path,
    targets: &[TargetId],
    name: &str,
    symbols: &mut BTreeSet<String>,
) -> Result<Holders> {
    let (mut holders, mut known) = (Holders::new(), BTreeMap::new());
    Input::open(file)?.walk(targets, Some("Reading"), &mut |found| {
        for device in &found.devices {
            for symbol in device.kernel_bodies()?.iter().map(|body| body.symbol.to_str_lossy()) {
                let stem = without_unit(&symbol);
                if *known.entry(stem.to_owned()).or_insert_with(|| is_name_of(stem, name)) {
                    symbols.insert(signature(stem));
                    let holder = || (symbol.to_string(), device.bytes.to_vec());
                    holders.entry(device.name.clone()).or_insert_with(holder);
                }
            }
        }
        Ok(())
    })?;
    Ok(holders)
}

/// Without addresses and encodings, which would make each line after a change differ.
fn instructions(objdump: &Path, symbol: &str, code_object: &[u8]) -> Result<String> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(code_object)?;
    let mut call = Command::new(objdump);
    call.args(["--no-leading-addr", "--no-show-raw-insn"]);
    let output = call.arg(format!("--disassemble-symbols={symbol}")).arg(file.path()).output();
    let output = output.with_context(|| format!("cannot run {}", printable(objdump)))?;
    let text = output.stdout.to_str_lossy();
    let lines = text.lines().filter(|line| line.starts_with('\t'));
    let lines = lines.map(|line| line.split("//").next().unwrap_or(line).trim());
    let instructions: String = lines.map(|line| printable(line) + "\n").collect();
    ensure!(
        output.status.success() && !instructions.is_empty() && output.stderr.is_empty(),
        "{} cannot disassemble it ({}); set FATCC_CLANG to the clang that built it",
        printable(objdump),
        printable(output.stderr.to_str_lossy().lines().next().unwrap_or("it printed nothing"))
    );
    Ok(instructions)
}
