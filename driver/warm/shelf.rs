//! The warm compilers that a server holds, and which of them goes when memory runs short.

use std::os::fd::OwnedFd;
use std::time::Duration;

use super::messages::Label;
use crate::store::Key;

/// A warm compiler's channel, note and lifeline. Dropping these ends it.
pub(super) type Handles = [OwnedFd; 3];

/// Each takes three descriptors, of which a process often has just 1,024.
const MOST_HELD: usize = 256;

struct Held {
    label: Label,
    handles: Handles,
    uses: u32,
    /// The shelf's `floor` when it was last of use.
    floor: f64,
}

pub enum Event<'a> {
    Kept(&'a Label),
    Dropped(&'a Label, &'a str),
    Forked,
}

pub struct Shelf {
    held: Vec<Held>,
    limit: u64,
    /// The worth of the last that had to go. It only rises, so what is not used falls behind.
    floor: f64,
    pub forks: u64,
    pub saved: Duration,
}

/// Is told of each change, with the shelf as it is afterwards.
pub(super) type Watcher<'a> = &'a mut dyn FnMut(Event, &Shelf);

impl Held {
    /// By the CPU time that it spares for each byte.
    fn worth(&self) -> f64 {
        let spared = self.label.cost.as_secs_f64() * f64::from(self.uses + 1);
        self.floor + spared / self.label.bytes.max(1) as f64
    }
}

impl Shelf {
    /// `limit` is the most memory that it may hold.
    pub fn new(limit: u64) -> Self {
        Self { held: Vec::new(), limit, floor: 0.0, forks: 0, saved: Duration::ZERO }
    }

    pub fn count(&self) -> usize {
        self.held.len()
    }

    pub fn bytes(&self) -> u64 {
        self.held.iter().map(|held| held.label.bytes).sum()
    }

    /// Ends them all, and returns their process ids.
    pub fn clear(&mut self) -> Vec<i32> {
        self.limit = 0;
        self.held.drain(..).map(|held| held.label.pid).collect()
    }

    pub(super) fn find(&self, keys: &[Key]) -> Option<(usize, i32, &Handles)> {
        keys.iter().enumerate().rev().find_map(|(index, key)| {
            let held = self.held.iter().find(|held| held.label.key == *key)?;
            Some((index, held.label.pid, &held.handles))
        })
    }

    pub(super) fn keep(&mut self, label: Label, handles: Handles, watch: Watcher) {
        // Without its parent, it has more memory to itself than its label says.
        let has_parent = label.parent.is_none_or(|parent| self.index_of(parent).is_some());
        if !has_parent || self.find(&[label.key]).is_some() {
            return;
        }
        self.held.push(Held { label, handles, uses: 0, floor: self.floor });
        watch(Event::Kept(&self.held[self.held.len() - 1].label), self);
        while self.bytes() > self.limit || self.count() > MOST_HELD {
            let is_leaf = |it: &&Held| self.children_of(it.label.pid).is_empty();
            let leaves = self.held.iter().filter(is_leaf);
            let Some(least) = leaves.min_by(|a, b| a.worth().total_cmp(&b.worth())) else { break };
            let pid = least.label.pid;
            self.floor = least.worth().max(self.floor);
            self.discard(pid, "memory ran short", watch);
        }
    }

    /// A fork is of use to all that the process descends from.
    pub(super) fn count_use(&mut self, pid: i32, saved: Duration, watch: Watcher) {
        (self.forks, self.saved) = (self.forks + 1, self.saved + saved);
        let mut next = self.index_of(pid);
        while let Some(index) = next {
            let held = &mut self.held[index];
            (held.uses, held.floor) = (held.uses.saturating_add(1), self.floor);
            next = held.label.parent.and_then(|pid| self.index_of(pid)).filter(|&it| it < index);
        }
        watch(Event::Forked, self);
    }

    /// Ends it, and all that were forked from it.
    pub(super) fn discard(&mut self, pid: i32, why: &str, watch: Watcher) {
        let Some(index) = self.index_of(pid) else { return };
        watch(Event::Dropped(&self.held.remove(index).label, why), self);
        self.children_of(pid).into_iter().for_each(|child| self.discard(child, why, watch));
    }

    fn index_of(&self, pid: i32) -> Option<usize> {
        self.held.iter().position(|held| held.label.pid == pid)
    }

    fn children_of(&self, pid: i32) -> Vec<i32> {
        let labels = self.held.iter().map(|held| &held.label);
        labels.filter(|label| label.parent == Some(pid)).map(|label| label.pid).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_useful_goes_first_and_no_parent_before_its_children() {
        let (mut shelf, mut dropped) = (Shelf::new(35), Vec::new());
        let mut keep = |shelf: &mut Shelf, pid: i32, parent, seconds| {
            let (key, cost) = (Key::of_content(&pid.to_ne_bytes()), Duration::from_secs(seconds));
            let label = Label { key, pid, parent, name: String::new(), cost, bytes: 10 };
            let handles = [(); 3].map(|()| tempfile::tempfile().unwrap().into());
            shelf.keep(label, handles, &mut |event, _| {
                if let Event::Dropped(label, _) = event {
                    dropped.push(label.pid);
                }
            });
        };
        keep(&mut shelf, 1, None, 1);
        keep(&mut shelf, 2, Some(1), 2);
        keep(&mut shelf, 3, Some(1), 3);
        shelf.count_use(2, Duration::ZERO, &mut |_, _| {});
        keep(&mut shelf, 4, Some(1), 5);
        keep(&mut shelf, 5, None, 2);
        assert_eq!((dropped, shelf.count()), (vec![3, 2], 3));
    }
}
