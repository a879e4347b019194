//! The preambles that a job could use, and the passes that must vouch for them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::options;
use super::own::OwnHeaders;
use super::prefix::{Finder, Prefix};
use super::sharing::{self, Omitted};
use crate::cache::Cache;
use crate::graph::{Job, Target, Unit};
use crate::invocation::{PreambleScope, Settings};
use crate::reason::{Cause, Reason};
use crate::speedup::rewrite::Site;
use crate::store::Key;
use crate::tools::{Cc1, Cc1Option, Class, Command, SearchPath};

/// A source, as all its preambles see it.
pub struct Source {
    pub cache: Arc<Cache>,
    pub path: PathBuf,
    /// The job's program and variables, which a build uses too.
    pub command: Command,
    pub scope: PreambleScope,
    /// Whether its leading lines count even where they name a project's header.
    takes_all: bool,
    search: SearchPath,
    /// The job's own pass, and then the witnesses that it is not.
    pub passes: Vec<Pass>,
    /// Where it is counted how often these passes, of any target, have met each prefix.
    pub usage: Key,
}

pub struct Pass {
    pub target: Option<Target>,
    pub own_headers: OwnHeaders,
    /// For a preamble that serves only this command.
    pub own: Recipe,
    /// For one that serves other targets too, and so is built without what is `omitted`.
    pub shared: Recipe,
    pub omitted: Omitted,
    /// Whether it is the host or the first GPU, whose audits make the verdict.
    pub is_witness: bool,
}

/// How a pass's preambles are built.
pub struct Recipe {
    /// Without any option that is particular to the source.
    pub cc1: Cc1,
    /// Of all that these preambles have in common.
    pub family: Key,
}

pub struct Candidate {
    pub prefix: Prefix,
    /// Of the prefix, whatever the pass.
    pub text: Key,
}

/// The widest preamble that a unit may take, or be served a result of.
pub fn scope(settings: &Settings, unit: &Unit) -> PreambleScope {
    match settings.preamble {
        PreambleScope::System if unit.precompiles_includes => PreambleScope::All,
        scope => scope,
    }
}

/// In a small cache, the passes' preambles would only evict each other.
pub fn largest_preamble(cache: &Cache) -> u64 {
    (cache.store.limit / 8).min(256 << 20)
}

impl Source {
    pub fn new(site: &Site, command: &Command, cc1: &Cc1) -> Result<Self, Reason> {
        let (cache, unit) = (site.cache, site.graph.unit(site.job.unit));
        let scope = scope(site.settings, unit);
        if scope == PreambleScope::Off {
            return Err(Cause::Setting.because("FATCC_PREAMBLE is off"));
        }
        options::require_safe(cc1)?;
        let tool = cache.tracker.tool(&command.program);
        let tool = tool.ok_or(Cause::Untrackable.because("its tool is a script"))?;
        let common = Key::of("preambles")
            .key(tool.with_variables(command.variables.as_deref().unwrap_or_default()))
            .list([&cache.store.root].into_iter().chain(&unit.rocm_headers))
            .bytes(&[scope as u8])
            .bytes(&largest_preamble(cache).to_le_bytes());
        let recipe = |kind: &str, cc1: Cc1| {
            let family = common.clone().text(kind);
            let family = family.argv(cc1.options.iter().flat_map(Cc1Option::argv));
            let family = family.list(has_relative_paths(&cc1).then_some(&cache.cwd)).finish();
            Recipe { cc1, family }
        };
        let pass = |(cc1, target): (&Cc1, Option<Target>), is_witness| {
            let cc1 = options::general(cc1);
            let own_headers = OwnHeaders::new(&cc1, unit.rocm_headers.as_deref());
            let (shared, omitted) = sharing::part(&cc1, &own_headers);
            let (own, shared) = (recipe("own", cc1), recipe("shared", shared));
            Pass { target, own_headers, own, shared, omitted, is_witness }
        };

        let mut passes = vec![pass((cc1, site.job.target.clone()), false)];
        for witness in witnesses(site)? {
            let witness = pass(witness, true);
            if witness.own.family == passes[0].own.family {
                passes[0].is_witness = true;
            } else {
                passes.push(witness);
            }
        }
        let families: Vec<_> = passes.iter().map(|pass| pass.shared.family).collect();
        Ok(Self {
            cache: Arc::clone(cache),
            path: cc1.source().map(Path::to_owned).unwrap_or_default(),
            command: command.clone(),
            scope,
            takes_all: site.settings.preamble == PreambleScope::All,
            search: SearchPath::of(cc1),
            passes,
            usage: Key::of("usage").keys(&families).finish(),
        })
    }

    /// Those of the source at `path`, from the shortest to the longest.
    pub fn candidates_of(&self, path: &Path) -> Vec<Candidate> {
        let pass = &self.passes[0];
        let is_own = &|header: &Path| pass.own_headers.contains(header);
        let finder = Finder { search: &self.search, is_own, takes_all: self.takes_all };
        let mut prefixes = finder.prefixes(path, &std::fs::read(path).unwrap_or_default());
        if !pass.own.cc1.has_class(Class::ForcedInclude) {
            prefixes.retain(|prefix| prefix.includes > 0);
        }
        let cwd = self.cache.cwd.as_path();
        let candidate = |prefix: Prefix| {
            let place = prefix.is_local.then(|| [cwd, path.parent().unwrap_or(cwd)]);
            let text = Key::of("prefix")
                .bytes(&prefix.text)
                .bytes(&prefix.repeated)
                .bytes(&bstr::join(" ", &prefix.guards))
                .list(place.into_iter().flatten())
                .finish();
            Candidate { prefix, text }
        };
        prefixes.into_iter().map(candidate).collect()
    }
}

impl Candidate {
    pub fn key(&self, recipe: &Recipe) -> Key {
        Key::of("preamble").key(self.text).key(recipe.family).finish()
    }
}

/// The first GPU's front end, and the host's unless only device code is made. What a precompiled
/// header loses on the host may show only on the device, so neither side can judge it alone.
fn witnesses<'a>(site: &Site<'a>) -> Result<Vec<(&'a Cc1, Option<Target>)>, Reason> {
    let first = |is_for_device: bool| {
        let pass = |job: &'a Job| Some((job.hip_compile()?.1, job.target.clone()));
        let mut passes = site.graph.jobs_of(site.job.unit).filter_map(|(_, job)| pass(job));
        passes.find(|(cc1, _)| cc1.is_for_device() == is_for_device)
    };
    let omitted = site.graph.unit(site.job.unit).omitted_pass.as_ref();
    let device = first(true).or(omitted.map(|cc1| (cc1, Some(Target::of(cc1)))));
    let device = device.ok_or(Cause::UnlistedOption.because("no GPU's pass can vouch for one"))?;
    Ok([device].into_iter().chain(first(false)).collect())
}

fn has_relative_paths(cc1: &Cc1) -> bool {
    let mut forced = cc1.values(Class::ForcedInclude).map(Path::new);
    forced.any(|header| header.is_relative() && header.exists())
        || SearchPath::of(cc1).all().any(|dir| dir.is_relative())
}
