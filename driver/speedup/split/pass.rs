//! A pass that may be split, and the commands of its two halves.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::mask::Mask;
use crate::cache::Cache;
use crate::graph::{Artifact, Content, File, Job, Launcher, Op, Outcome, Place};
use crate::reason::{Cause, Reason};
use crate::speedup::back_end;
use crate::speedup::rewrite::Site;
use crate::store::Counter;
use crate::tools::{Cc1, Command, CommandLine, FileType, Word};

pub const NAME: &str = "split";

/// The level of a result whose code may have been generated kernel by kernel.
pub const MAY_BE_IN_PARTS: u8 = 1;

pub const SKIPPED: Counter = Counter::new("back_end_hits", "Passes that skipped LLVM");
pub const GENERATED: Counter =
    Counter::new("back_end_misses", "Passes split at bitcode that ran LLVM");

pub const SAME_BITCODE: &str = "skipped LLVM, since the bitcode is the same";

pub struct Pass {
    pub cache: Arc<Cache>,
    pub command: Command,
    pub cc1: Cc1,
    /// From the root.
    pub source: PathBuf,
    /// The placeholder, if it has one.
    pub inputs: Vec<Artifact>,
    /// An object, or a GPU's bitcode for a later link.
    pub code: File,
    pub mask: Arc<Mask>,
    /// [`MAY_BE_IN_PARTS`] or 0, for the mark of code that was stored under its bitcode.
    pub level: u8,
}

impl Pass {
    /// `None` for any other job, and for a host that embeds the real fat binary, whose bitcode would
    /// change with every kernel.
    pub fn of(site: &Site) -> Option<Self> {
        let command = site.job.command()?;
        let cc1 = command.frontend().filter(|cc1| cc1.is_language("hip"))?;
        let code = site.job.output(cc1.code_type()?)?.clone();
        let constant = |input: &File| match &input.place {
            Place::Constant(_, bytes) => {
                Some(Artifact { kind: input.kind, content: Content::Memory(Arc::clone(bytes)) })
            }
            _ => None,
        };
        Some(Self {
            inputs: site.job.inputs.iter().map(constant).collect::<Option<_>>()?,
            source: site.cache.cwd.join(cc1.source()?),
            cache: Arc::clone(site.cache),
            command: command.clone(),
            cc1: cc1.clone(),
            mask: Arc::new(Mask::new(cc1, code.kind)),
            level: if site.settings.split && cc1.is_for_device() { MAY_BE_IN_PARTS } else { 0 },
            code,
        })
    }

    pub fn front_end(&self) -> Command {
        let mut front = self.cc1.clone();
        front.set_action(back_end::STOP_AT_BITCODE);
        front.replace("-o", &["-o".into(), Word::output(FileType::Bitcode)]);
        self.command.with_line(CommandLine::Frontend(front))
    }

    /// The whole pass up to the optimiser's end. It writes no code.
    pub fn without_code_generation(&self) -> Command {
        let mut cc1 = self.cc1.clone();
        cc1.set_action(&["-emit-llvm-only"]);
        self.command.with_line(CommandLine::Frontend(cc1))
    }

    /// The front end that stands in for `job`, and the job that masks its bitcode.
    pub fn front_jobs(&self, job: &Job) -> (Job, Job) {
        let name = Path::new(&self.code.name()).with_extension("bc");
        let [bitcode, masked] = [FileType::Bitcode, self.mask.kind]
            .map(|kind| File::temporary(kind, name.to_string_lossy()));
        let mut outputs = vec![bitcode.clone()];
        outputs.extend(job.output(FileType::HeaderList).map(File::draft));
        let front = Job::run(self.front_end(), job.inputs.clone(), outputs);
        let mask = Job::new(Op::Builtin(self.mask.clone()), vec![bitcode], vec![masked]);
        (front.beside(job), mask.beside(job))
    }

    pub fn back_end(&self) -> Command {
        self.command.with_line(CommandLine::Backend(back_end::line(&self.cc1, self.code.kind)))
    }

    /// Less a preamble's files, which are the cache's own or exist only for clang.
    pub fn files_read(&self, outcome: &Outcome) -> anyhow::Result<Vec<PathBuf>> {
        let store = &self.cache.store;
        let root = store.safe_root().unwrap_or_else(|_| store.root.clone());
        let mut read = outcome.files_read()?;
        read.retain(|path| !path.starts_with(&root) && path.exists());
        Ok(read)
    }

    /// Gives `outcome` the code that LLVM has `generated` from masked bitcode, without the mask.
    pub fn deliver(
        &self,
        generated: &Outcome,
        outcome: &mut Outcome,
        launcher: &dyn Launcher,
    ) -> Result<(), Reason> {
        let kind = self.code.kind;
        let unmasked = || launcher.keep(self.mask.remove(&generated.read(kind)?)?);
        let content = unmasked().map_err(|error| Cause::Mismatch.because(error.to_string()))?;
        outcome.set(Artifact { kind, content });
        Ok(())
    }
}
