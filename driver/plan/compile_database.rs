//! `-MJ`: clang's driver writes the entries of a compilation database, and runs nothing.

use anyhow::Result;
use bstr::ByteSlice;

use super::{Planner, passthrough};
use crate::graph::{Artifact, Builtin, Content, File, Job, Launcher};
use crate::invocation::Language;
use crate::options::Opt;
use crate::tools::{Command, CommandLine, FileType, Tool, Word};

const DRIVER_ONLY: &str = "-fdriver-only";

/// Plans that as a unit of its own, since clang writes the file even if a compile fails.
pub fn plan(planner: &mut Planner) -> Result<()> {
    let invocation = planner.invocation;
    let has_entries = invocation.sources().any(|source| source.language != Language::Assembly);
    let Some(path) = invocation.args.value(Opt::CompileDatabase).filter(|_| has_entries) else {
        return Ok(());
    };
    let argv = passthrough::argv_for_clang(invocation, planner.toolchain)?;
    let mut argv = Vec::from_iter(argv.into_iter().map(Word::Text));
    argv.splice(0..0, [DRIVER_ONLY.into()]);
    argv.extend(["-MJ".into(), Word::output(FileType::Other)]);
    let clang = planner.toolchain.clang.path.clone();
    let describe = Describe(Command::new(clang, CommandLine::Tool(Tool::DriverOnly, argv)));
    planner.start_unit(path.as_ref());
    planner.add(Job::builtin(describe, Vec::new(), vec![File::output(FileType::Other, path)]));
    Ok(())
}

struct Describe(Command);

impl Builtin for Describe {
    fn verb(&self) -> &'static str {
        "describe"
    }

    /// The driver's warnings are in the plan already.
    fn run(&self, _: &[Artifact], launcher: &dyn Launcher) -> Result<Vec<Content>> {
        let outcome = launcher.launch(&self.0, &[])?;
        let said = outcome.stderr.trim_ascii_end().as_bstr();
        anyhow::ensure!(outcome.succeeded(), "clang cannot write the entries for -MJ:\n{said}");
        let entries = outcome.read(FileType::Other)?.replace(format!(", \"{DRIVER_ONLY}\""), "");
        Ok(vec![launcher.keep(entries)?])
    }
}
