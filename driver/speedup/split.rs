//! Split compilation: a device pass becomes a front end that writes bitcode, and a back end.
//!
//! The back end is keyed on the bitcode. An edit to host code leaves that as it was, and so skips
//! LLVM.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::rewrite::{Guard, Offer, Rewrite, Site, Speedup};
use crate::cache::History;
use crate::deps::{Disk, Found, Stamp, locate};
use crate::graph::{File, Job};
use crate::reason::{Cause, Reason};
use crate::store::{Counter, Store};
use crate::tools::{Cc1, Cc1Option, Class, CommandLine, FileType, SearchPath, Word};

const NAME: &str = "split";

const SKIPPED: Counter = Counter::new("back_end_hits", "Passes that skipped LLVM");
const GENERATED: Counter = Counter::new("back_end_misses", "Passes split at bitcode that ran LLVM");

/// For a smaller object, starting a second process costs about what LLVM does.
const HEAVY_OBJECT: usize = 16 << 10;

/// With less of the project's own text than this, LLVM seldom has much to do.
const LIGHT_TEXT: u64 = 16 << 10;

/// Makes bitcode that keeps all that LLVM's choices depend on.
const STOP_AT_BITCODE: &[&str] = &["-emit-llvm-bc", "-emit-llvm-uselists", "-disable-llvm-passes"];

/// What the back end has no use for. Without the warning options, even a hidden warning shows.
const FRONT_END_ONLY: &[Class] = &[
    Class::DeviceLibrary,
    Class::HipOnly,
    Class::Warning,
    Class::Presentation,
    Class::Macro,
    Class::ForcedInclude,
    Class::Preloaded,
    Class::Listing,
    Class::SearchQuoted,
    Class::SearchUser,
    Class::SearchSystem,
    Class::SearchAfter,
];

pub struct Split;

impl Speedup for Split {
    fn name(&self) -> &'static str {
        NAME
    }

    fn counters(&self) -> &'static [Counter] {
        &[SKIPPED, GENERATED]
    }

    fn rewrite(&self, site: &Site) -> Result<Offer, Reason> {
        let job = site.job;
        let device_pass = job.hip_compile().filter(|(_, cc1)| cc1.is_for_device());
        let (Some((command, cc1)), Some(object)) = (device_pass, job.code()) else {
            return Ok(Offer::None);
        };
        let is_safe =
            |option: &&Cc1Option| cc1.allows(option, Class::Split) || option.is(Class::Preloaded);
        if let Some(option) = cc1.options.iter().find(|option| !is_safe(option)) {
            return Err(Cause::UnlistedOption.because(format!("it has {}", option.name())));
        }
        let is_heavy = match site.history.object_size {
            Some(size) => size >= HEAVY_OBJECT,
            None => !looks_light(cc1, &site.cache.tracker.disk),
        };
        if !is_heavy && site.cache.workers().is_none() {
            return Err(Cause::NotWorthIt.because("LLVM has little to do"));
        }

        let name = Path::new(&object.name()).with_extension("bc");
        let bitcode = File::temporary(FileType::Bitcode, name.to_string_lossy());
        let mut front = cc1.clone();
        front.set_action(STOP_AT_BITCODE);
        front.replace("-o", &["-o".into(), Word::output(FileType::Bitcode)]);
        let mut outputs = vec![bitcode.clone()];
        outputs.extend(job.output(FileType::HeaderList).map(File::draft));
        let front =
            Job::run(command.with_line(CommandLine::Frontend(front)), job.inputs.clone(), outputs);

        let mut back = cc1.clone();
        back.remove(FRONT_END_ONLY);
        back.set_input("ir", Word::input(0));
        let back = Job::run(
            command.with_line(CommandLine::Backend(back)),
            vec![bitcode],
            vec![object.draft()],
        );

        let guard = guard(Arc::clone(&site.cache.store));
        Ok(Offer::Rewrite(
            Rewrite::new(front.beside(job), vec![back.beside(job).into()], guard).into(),
        ))
    }
}

/// Whether LLVM's result from the last run of `job`, in a back end or in lld, is worth keeping the
/// bitcode the same for.
pub fn has_stored_work(job: &Job, history: &History) -> bool {
    (history.mark_of(NAME).is_some() || job.output(FileType::LtoInput).is_some())
        && history.object_size >= Some(HEAVY_OBJECT)
}

/// From bitcode, LLVM's diagnostics lack their source lines. So it must have none.
fn guard(store: Arc<Store>) -> Guard {
    Box::new(move |_, followers, launcher| {
        for back_end in followers {
            if !back_end.is_clean() {
                return Err(Cause::Diagnostic.because("LLVM has a diagnostic"));
            } else if back_end.is_cached {
                store.count(SKIPPED);
                launcher.explain("skipped LLVM, since the bitcode is the same");
            } else {
                store.count(GENERATED);
                launcher.explain("split at bitcode");
            }
        }
        Ok(())
    })
}

/// A guess at whether LLVM will be quick: the source is short, and uses no library but HIP and
/// the standard one. A wrong guess costs only time, and only once.
fn looks_light(cc1: &Cc1, disk: &Disk) -> bool {
    let search = SearchPath::of(cc1);
    let mut waiting = Vec::from_iter(cc1.source().map(Path::to_owned));
    let (mut seen, mut size) = (HashSet::new(), 0);
    while let Some(path) = waiting.pop() {
        let Some(stamp) = Stamp::of_file(&path).filter(|&stamp| seen.insert(stamp)) else {
            continue;
        };
        size += stamp.size;
        let Some((_, scan)) = disk.scan(&path, stamp).filter(|_| size <= LIGHT_TEXT) else {
            return false;
        };
        for lookup in &scan.lookups {
            let is_library = lookup.name.contains(&b'/')
                && !lookup.name.starts_with(b"hip/")
                && !lookup.name.starts_with(b"sys/");
            match locate(lookup, &path, &search) {
                Some(Found::Near(header) | Found::Project(header)) => waiting.push(header),
                Some(Found::System(_)) if is_library => return false,
                _ => {}
            }
        }
    }
    true
}
