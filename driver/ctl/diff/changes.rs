//! Pairs the kernels of two builds, and ranks what has changed.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::build::{Build, Instance};
use crate::ctl::fatbin::figures::Figures;
use crate::ctl::fatbin::occupancy::Demand;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Regression {
    Spills,
    Occupancy,
    Size,
    Removed,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Added,
    Removed,
    Changed,
}

#[derive(Serialize)]
pub struct Change<'a> {
    pub symbol: &'a str,
    pub target: &'a str,
    #[serde(rename = "change")]
    pub kind: Kind,
    pub regressions: Vec<Regression>,
    pub old: Option<Figures>,
    pub new: Option<Figures>,
}

#[derive(Default)]
pub struct Comparison<'a> {
    /// The worst comes first.
    pub changes: Vec<Change<'a>>,
    pub same: usize,
}

impl<'a> Comparison<'a> {
    /// Code may grow by `tolerance` percent without a regression.
    pub fn new(old: &'a Build, new: &'a Build, tolerance: u32) -> Self {
        let mut comparison = Self::default();
        for symbol in old.0.keys().chain(new.0.keys()).collect::<BTreeSet<_>>() {
            let mut by_target = BTreeMap::<&str, [Vec<&Instance>; 2]>::new();
            for (side, build) in [old, new].into_iter().enumerate() {
                for instance in build.0.get(symbol).into_iter().flatten() {
                    by_target.entry(&instance.target).or_default()[side].push(instance);
                }
            }
            for (target, instances) in by_target {
                comparison.add(symbol, target, instances, tolerance);
            }
        }
        comparison.changes.sort_by_cached_key(|change| Reverse(change.severity()));
        comparison
    }

    /// Several files may have a kernel of one name. Equal ones pair first, and the rest in their order.
    fn add(
        &mut self,
        symbol: &'a str,
        target: &'a str,
        [mut old, mut new]: [Vec<&Instance>; 2],
        tolerance: u32,
    ) {
        let (is_gone, some_old) = (new.is_empty(), old.first().copied());
        old.retain(|old| {
            let twin = new.iter().position(|new| is_same(old, new)).map(|index| new.remove(index));
            self.same += usize::from(twin.is_some());
            twin.is_none()
        });
        // A copy more or less of a kernel that stays is neither added nor removed.
        for index in 0..if is_gone { old.len() } else { new.len() } {
            let (kind, old, new) = match (old.get(index).copied().or(some_old), new.get(index)) {
                (Some(old), Some(new)) if is_same(old, new) => {
                    self.same += 1;
                    continue;
                }
                (Some(old), Some(new)) => {
                    let [before, after] = figures(old, new);
                    (Kind::Changed, Some(before), Some(after))
                }
                (old, None) => (Kind::Removed, old.map(|it| it.figures), None),
                (None, Some(new)) => (Kind::Added, None, Some(new.figures)),
            };
            let mut change = Change { symbol, target, kind, regressions: Vec::new(), old, new };
            change.find_regressions(tolerance);
            self.changes.push(change);
        }
    }

    /// Of the added, the removed and the changed.
    pub fn counts(&self) -> [usize; 3] {
        let count = |kind| self.changes.iter().filter(|change| change.kind == kind).count();
        [Kind::Added, Kind::Removed, Kind::Changed].map(count)
    }
}

fn is_same(old: &Instance, new: &Instance) -> bool {
    let [before, after] = figures(old, new);
    old.digest == new.digest && before == after
}

/// Both occupancies are by the newer clang's rules, so that an upgrade alone changes neither.
fn figures(old: &Instance, new: &Instance) -> [Figures; 2] {
    let release = [old, new].iter().filter_map(|it| Some(it.demand?.release)).max();
    let updated = |demand: Demand| demand.under(release.unwrap_or(demand.release));
    [old, new].map(|instance| instance.figures.with_occupancy(instance.demand.map(updated)))
}

impl Change<'_> {
    /// By how much a figure has risen. It is 0 unless both builds have it.
    fn rise(&self, figure: fn(&Figures) -> Option<u32>) -> i64 {
        let [old, new] = [&self.old, &self.new].map(|it| it.as_ref().and_then(figure));
        old.zip(new).map_or(0, |(old, new)| i64::from(new) - i64::from(old))
    }

    fn find_regressions(&mut self, tolerance: u32) {
        let size = self.old.and_then(|old| old.code_size).unwrap_or(0);
        let allowed = u64::from(size) * u64::from(tolerance) / 100;
        let spills = self.rise(|it| it.vgpr_spills).max(self.rise(|it| it.sgpr_spills));
        let kinds = [
            (Regression::Spills, spills > 0),
            (Regression::Occupancy, self.rise(|it| it.occupancy) < 0),
            (Regression::Size, self.rise(|it| it.code_size) > allowed as i64),
            (Regression::Removed, self.kind == Kind::Removed),
        ];
        self.regressions = kinds.into_iter().filter(|it| it.1).map(|it| it.0).collect();
    }

    /// A spilled VGPR goes to memory, but a spilled SGPR only to a lane.
    fn severity(&self) -> [i64; 7] {
        [
            self.rise(|it| it.vgpr_spills).max(0),
            (-self.rise(|it| it.occupancy)).max(0),
            self.rise(|it| it.sgpr_spills).max(0),
            i64::from(self.kind == Kind::Removed),
            i64::from(!self.regressions.is_empty()),
            self.rise(|it| it.scratch_size).max(0),
            self.rise(|it| it.code_size),
        ]
    }
}
