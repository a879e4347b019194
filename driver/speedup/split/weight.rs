//! Whether LLVM has enough to do in a pass for a split to pay. A wrong guess costs only time.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use bstr::ByteSlice;

use super::pass::NAME;
use crate::cache::History;
use crate::deps::{Disk, Found, Stamp, locate};
use crate::graph::Job;
use crate::reason::{Cause, Reason};
use crate::speedup::rewrite::Site;
use crate::tools::{Cc1, FileType, SearchPath};

/// For a smaller object, starting a second process costs about what LLVM does.
const HEAVY_OBJECT: usize = 16 << 10;

/// With a smaller object, and in less time, a second front end may well cost more than LLVM.
const HEAVIER_THAN_FRONT_END: (usize, Duration) = (64 << 10, Duration::from_secs(3));

/// Two times that differ by less count as equal.
const NOISE: Duration = Duration::from_millis(200);

/// About what a preamble saves the host over a few edits.
const PREAMBLES_WORTH: Duration = Duration::from_secs(2);

/// With less of the project's own text than this, LLVM seldom has much to do.
const LIGHT_TEXT: u64 = 4 << 10;

/// With these, a few lines may stand for any amount of code.
const MULTIPLIERS: &[&str] = &["template", "unroll", "##", "\\\n"];

pub fn too_light() -> Reason {
    Cause::NotWorthIt.because("LLVM has little to do")
}

pub fn is_heavy(site: &Site, cc1: &Cc1) -> bool {
    match site.history.object_size {
        Some(size) => size >= HEAVY_OBJECT,
        None => !looks_light(cc1, &site.cache.tracker.disk),
    }
}

/// Whether LLVM's part of the last run was worth a second front end.
pub fn outweighs_front_end(history: &History) -> bool {
    match history.front_end_cost {
        Some(front_end) => {
            history.object_size >= Some(HEAVY_OBJECT) && history.cost + NOISE >= 2 * front_end
        }
        None => may_outweigh_front_end(history.object_size.unwrap_or(0), history.cost),
    }
}

/// The same, by the object's size and the cost of a pass that ran in one piece.
pub fn may_outweigh_front_end(size: usize, cost: Duration) -> bool {
    let (large, long) = HEAVIER_THAN_FRONT_END;
    size >= large || size >= HEAVY_OBJECT && cost >= long
}

/// Whether the last run has left LLVM's result under its bitcode, and had reason to.
pub fn was_heavy(history: &History) -> bool {
    is_stored(history) && history.object_size >= Some(HEAVY_OBJECT)
}

/// Whether LLVM's result from the last run of `job`, in a back end or in lld, is worth keeping the
/// bitcode the same for.
pub fn has_stored_work(job: &Job, history: &History) -> bool {
    let is_stored = is_stored(history);
    let llvm = history.cost.saturating_sub(history.front_end_cost.unwrap_or_default());
    if job.hip_compile().is_some_and(|(_, cc1)| !cc1.is_for_device()) {
        return is_stored && llvm >= PREAMBLES_WORTH;
    }
    (is_stored || job.output(FileType::LtoInput).is_some())
        && history.object_size >= Some(HEAVY_OBJECT)
}

fn is_stored(history: &History) -> bool {
    history.mark_of(NAME).is_some() && history.front_end_cost.is_some()
}

/// Whether the source is short and plain, and uses no library but HIP and the standard one.
pub fn looks_light(cc1: &Cc1, disk: &Disk) -> bool {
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
        let text = std::fs::read(&path).unwrap_or_default();
        if MULTIPLIERS.iter().any(|word| text.contains_str(word)) {
            return false;
        }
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
