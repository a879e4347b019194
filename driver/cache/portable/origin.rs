//! Where a result was made, and which of those directories it depends on by name.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::BString;
use serde::{Deserialize, Serialize};

use super::roots::{Place, Roots};
use crate::deps::as_path;
use crate::reason::{Cause, Reason};

#[derive(Clone, Serialize, Deserialize)]
pub struct Origin {
    pub roots: Roots,
    /// Each pinned root's index, with the reason.
    pub pinned: Vec<(usize, String)>,
    /// The directories on the way to the working directory that no `#include` steps into. What lies
    /// below one was not found by way of an anchor above it.
    pub unentered: Vec<BString>,
}

/// The pinned roots, by index and name.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Pins(Vec<(usize, BString)>);

impl Pins {
    /// The index of the first that has another name `here`.
    fn moved(&self, here: &Roots) -> Option<usize> {
        self.0.iter().position(|(index, name)| here.dirs.get(*index) != Some(name))
    }

    pub fn require_unmoved(&self, here: &Roots) -> Result<(), Reason> {
        let moved = Cause::OtherCommand.because("its result is for another directory");
        self.moved(here).map_or(Ok(()), |_| Err(moved))
    }
}

impl Origin {
    pub fn pins(&self) -> Pins {
        Pins(
            self.pinned.iter().map(|&(index, _)| (index, self.roots.dirs[index].clone())).collect(),
        )
    }

    /// Fails, with the reason for the pin, if a pinned root has another name `here`.
    pub fn require_unmoved(&self, here: &Roots) -> Result<(), Reason> {
        let Some(at) = self.pins().moved(here) else { return Ok(()) };
        let (index, why) = &self.pinned[at];
        let dir = &self.roots.dirs[*index];
        Err(Cause::OtherCommand.because(format!("its result serves only '{dir}', since {why}")))
    }

    /// A directory that is missing stands for all the roots below it, which may lie anywhere else.
    pub fn roots_below(&self, dir: &Path) -> impl Iterator<Item = Place> {
        let dir = dir.as_os_str().as_bytes();
        let is_below = move |root: &&BString| {
            root.strip_prefix(dir).is_some_and(|rest| rest.starts_with(b"/"))
        };
        self.roots.dirs.iter().filter(is_below).map(|root| self.place(as_path(root)))
    }

    pub fn place(&self, path: &Path) -> Place {
        let path = path.as_os_str().as_bytes();
        let mut rests = self.roots.maps(path);
        let nearest = self.roots.anchors_of(path).map(|(_, rest)| rest.len()).min();
        let nearest = nearest.filter(|_| rests.is_empty());
        for (index, rest) in self.roots.anchors_of(path) {
            let first_name = rest.iter().skip(1).take_while(|&&byte| byte != b'/').count();
            let step = &path[..path.len().min(path.len() - rest.len() + 1 + first_name)];
            if Some(rest.len()) == nearest || !self.unentered.iter().any(|dir| dir == step) {
                rests.push((index, rest.into()));
            }
        }
        if rests.is_empty() { Place::Fixed(path.into()) } else { Place::Rooted(rests) }
    }
}
