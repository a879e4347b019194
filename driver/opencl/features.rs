//! Decides which features and extensions are on.

use std::collections::{BTreeMap, BTreeSet};

use super::complaint::{BrokenDependency, flag};
use super::table::{Id, Kind, Standard, Target, UNIMPLEMENTED};

/// Why something is on or off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The standard is older than it.
    TooNew,
    /// The standard requires it.
    Core,
    TargetDefault,
    /// Some releases of clang lack it, and nothing named it.
    OnRequest,
    /// `+all` or `-all`.
    All,
    /// `-cl-ext` names it.
    Named,
    /// It goes with this other one: its equivalent, its extension, or what it needs.
    Follows(Id),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State {
    pub on: bool,
    pub reason: Reason,
}

/// The state of every feature and extension in one compilation.
#[derive(Clone, Debug)]
pub struct Features {
    pub standard: &'static Standard,
    /// A message for each item of `-cl-ext` that had no effect.
    pub warnings: Vec<String>,
    defaults: &'static [Id],
    /// The last `+all` or `-all`, and the names that came after it.
    all: Option<bool>,
    named: BTreeMap<Id, bool>,
}

impl Features {
    /// Applies `lists`, the values of each `-cl-ext=`, from left to right.
    pub fn resolve<'a>(
        standard: &'static Standard,
        target: Target<'_>,
        lists: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self, BrokenDependency> {
        let mut features = Self {
            standard,
            warnings: Vec::new(),
            defaults: target.defaults(),
            all: None,
            named: BTreeMap::new(),
        };
        for item in lists.into_iter().flat_map(|list| list.split(',')) {
            features.apply(item);
        }
        features.settle_disagreements();
        features.broken_dependency().map_or(Ok(features), Err)
    }

    fn apply(&mut self, item: &str) {
        let on = !item.starts_with('-');
        match item.strip_prefix(['+', '-']).unwrap_or(item) {
            "" => {}
            "all" => {
                self.all = Some(on);
                self.named.clear();
            }
            name if UNIMPLEMENTED.contains(&name) => {
                if on {
                    self.warn(format!("clang does not implement '{name}', so it stays off"));
                }
            }
            name => match Id::named(name) {
                Some(id) => self.request(id, on),
                None => self.warn(format!(
                    "unknown OpenCL extension or feature '{name}' in -cl-ext; did you mean '{}'?",
                    Id::nearest(name)
                )),
            },
        }
    }

    fn request(&mut self, id: Id, on: bool) {
        let Standard { name, version, .. } = *self.standard;
        if id.kind == Kind::Feature && !self.standard.has_optional_features() {
            let extension = id.equivalent.or(id.part_of.first().copied());
            let either = extension.map_or(String::new(), |other| flag(on, [other]) + " or ");
            self.warn(format!(
                "-cl-ext cannot change the feature '{id}' in {name}; use {either}-cl-std=CL3.0"
            ));
        } else if on && version < id.since {
            self.warn(format!("'{id}' does not exist in {name}; use -cl-std=CL{}", id.since));
        } else if !on && id.is_core_in(version) {
            self.warn(format!("'{id}' is core in {name}, so it stays on"));
        } else {
            self.named.insert(id, on);
        }
    }

    fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Where a feature and its equivalent extension are named with different signs, the feature wins.
    fn settle_disagreements(&mut self) {
        for feature in Id::all().filter(|id| id.kind == Kind::Feature) {
            if let Some(extension) = feature.equivalent
                && let Some(&on) = self.named.get(&feature)
                && self.named.get(&extension) == Some(&!on)
            {
                self.named.remove(&extension);
                self.warn(format!(
                    "-cl-ext gives '{feature}' and its equivalent '{extension}' different signs; \
                     the feature wins, so both are {}",
                    if on { "on" } else { "off" }
                ));
            }
        }
    }

    pub fn is_on(&self, id: Id) -> bool {
        self.state(id).on
    }

    pub fn state(&self, id: Id) -> State {
        let wish = self.wish(id);
        let gives_way = !matches!(wish.reason, Reason::Named | Reason::Core)
            && (id.kind == Kind::Extension || !id.part_of.is_empty());
        match self.missing(id).next() {
            Some(missing) if wish.on && gives_way => {
                State { on: false, reason: Reason::Follows(missing) }
            }
            _ => wish,
        }
    }

    /// The state that the standard, `-cl-ext` and the target ask for, before prerequisites count.
    fn wish(&self, id: Id) -> State {
        let version = self.standard.version;
        let equivalent = id.equivalent.and_then(|other| Some((other, *self.named.get(&other)?)));
        let (on, reason) = if version < id.since {
            (false, Reason::TooNew)
        } else if id.is_core_in(version) {
            (true, Reason::Core)
        } else if let Some(&on) = self.named.get(&id) {
            (on, Reason::Named)
        } else if let Some((other, on)) = equivalent {
            (on, Reason::Follows(other))
        } else if let Some(&extension) = id.part_of.first() {
            (true, Reason::Follows(extension))
        } else if id.clang.is_some() {
            (false, Reason::OnRequest)
        } else if let Some(on) = self.all {
            (on, Reason::All)
        } else {
            (self.defaults.contains(&id), Reason::TargetDefault)
        };
        State { on, reason }
    }

    /// The prerequisites of `id` that are off. One that this standard lacks is not asked for.
    fn missing(&self, id: Id) -> impl Iterator<Item = Id> {
        id.prerequisites()
            .filter(|&needed| needed.since <= self.standard.version && !self.is_on(needed))
    }

    /// Whether the device has images. Before 2.0 no feature tells, so the target does.
    pub(super) fn has_images(&self) -> bool {
        Id::named("__opencl_c_images").is_some_and(|images| match self.state(images) {
            State { reason: Reason::TooNew, .. } => self.defaults.contains(&images),
            State { on, .. } => on,
        })
    }

    /// What `-cl-ext` must turn on for all of `wanted` to be on.
    pub(super) fn path_to(&self, wanted: impl IntoIterator<Item = Id>) -> BTreeSet<Id> {
        let mut path = BTreeSet::new();
        for id in wanted {
            // An equivalent that was turned off by name must be turned on too.
            let refused = [id].into_iter().chain(id.equivalent);
            let refused: Vec<_> =
                refused.filter(|other| self.named.get(other) == Some(&false)).collect();
            if refused.is_empty() && (id.part_of.is_empty() || !self.wish(id).on) {
                path.insert(id);
            }
            path.extend(refused);
            path.extend(self.path_to(self.missing(id)));
        }
        path
    }

    /// Each that is on, with each of its prerequisites that is off.
    fn broken_pairs(&self) -> Vec<(Id, Id)> {
        let on = Id::all().filter(|&id| self.is_on(id));
        on.flat_map(|id| self.missing(id).map(move |missing| (id, missing))).collect()
    }

    fn broken_dependency(&self) -> Option<BrokenDependency> {
        let pairs = self.broken_pairs();
        if pairs.is_empty() {
            return None;
        }
        let turn_on = self.path_to(pairs.iter().map(|&(_, missing)| missing));
        // Turning a dependent off may break its own dependents, which must then go off too.
        let (mut trial, mut turn_off) = (self.clone(), BTreeSet::new());
        while let Some(&(dependent, _)) = trial.broken_pairs().first()
            && turn_off.insert(dependent)
        {
            trial.named.insert(dependent, false);
        }
        Some(BrokenDependency { pairs, turn_on, turn_off })
    }
}

#[cfg(test)]
mod tests;
