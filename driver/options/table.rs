//! The compiled form of `options.td.toml`, which explains each field.

use super::condition::{Condition, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Flag,
    Joined,
    Separate,
    JoinedOrSeparate,
    JoinedAndSeparate,
    CommaJoined,
    MultiArg(usize),
    RemainingArgs,
    RemainingArgsJoined,
    FlagOrEq,
    SeparateOrEq,
    Input,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Host,
    Device,
    Both,
    Link,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Forward,
    Driver,
    Whole,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileRole {
    Input,
    Output,
    Folder,
}

#[derive(Debug)]
pub struct Spec {
    pub id: Opt,
    /// The option that this one stands for, which is itself unless it is an alias.
    pub target: Opt,
    pub spellings: &'static [&'static str],
    pub negations: &'static [&'static str],
    pub kind: Kind,
    pub value: &'static str,
    pub groups: &'static [&'static str],
    pub condition: Option<&'static str>,
    pub quiet: bool,
    pub side: Side,
    pub role: Role,
    pub file: Option<FileRole>,
    /// Pairs of a condition and clang's spelling under it.
    pub lowers_to: &'static [(&'static str, &'static str)],
    pub alias_args: &'static [&'static str],
    pub help: Option<&'static str>,
}

#[derive(Debug)]
pub struct Group {
    pub name: &'static str,
    pub title: &'static str,
    pub parent: Option<&'static str>,
}

include!(concat!(env!("OUT_DIR"), "/options.rs"));

impl Opt {
    pub fn spec(self) -> &'static Spec {
        &SPECS[self as usize]
    }
}

impl Spec {
    /// Whether an input with these facts gets the option.
    pub fn applies(&self, facts: &impl Fn(&str) -> Option<Version>) -> bool {
        self.condition.is_none_or(|condition| Condition::is_met(condition, facts))
    }

    /// The other options that stand for the same one.
    pub fn kin(&self) -> impl Iterator<Item = &'static Spec> {
        SPECS.iter().filter(|other| other.target == self.target && other.id != self.id)
    }
}

impl Group {
    pub fn outer(&self) -> Option<&'static Group> {
        GROUPS.iter().find(|group| Some(group.name) == self.parent)
    }

    /// Whether this is `group`, or is nested in it.
    pub fn is_within(&self, group: &Group) -> bool {
        self.name == group.name || self.outer().is_some_and(|outer| outer.is_within(group))
    }
}

impl Condition<'_> {
    /// Judges a condition from one of the tables, which the build script has checked.
    pub fn is_met(text: &str, facts: &impl Fn(&str) -> Option<Version>) -> bool {
        Condition::parse(text).is_ok_and(|condition| condition.holds(facts))
    }
}

/// A spelling that a word starts with.
pub struct Match {
    pub spec: &'static Spec,
    pub len: usize,
    pub negated: bool,
}

/// Every spelling that `word` starts with, longest first.
pub fn matches(word: &[u8]) -> impl Iterator<Item = Match> {
    const LONGEST_SPELLING: usize = 64;
    (2..=word.len().min(LONGEST_SPELLING)).rev().filter_map(|len| {
        let found = SPELLINGS.binary_search_by(|(name, ..)| name.as_bytes().cmp(&word[..len]));
        let (_, option, negated) = SPELLINGS[found.ok()?];
        Some(Match { spec: option.spec(), len, negated })
    })
}
