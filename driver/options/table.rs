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
    Passthrough,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileRole {
    Input,
    Output,
    Dir,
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
    pub harmless: bool,
    pub one_word: Option<&'static str>,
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

    /// Whether HIP's device passes must not see the option.
    pub fn is_kept_from_gpus(&self) -> bool {
        self.side == Side::Host && !self.harmless
    }

    /// The other options that stand for the same one.
    pub fn synonyms(&self) -> impl Iterator<Item = &'static Spec> {
        SPECS.iter().filter(|other| other.target == self.target && other.id != self.id)
    }

    /// Each way to write the option, with its value named.
    pub fn usage(&self) -> String {
        let value = self.value;
        let suffix = match self.kind {
            Kind::Flag | Kind::Input | Kind::Unknown => String::new(),
            Kind::FlagOrEq => format!("[={value}]"),
            Kind::SeparateOrEq => format!("={value}"),
            Kind::Separate | Kind::JoinedOrSeparate | Kind::MultiArg(_) | Kind::RemainingArgs => {
                format!(" {value}")
            }
            _ => value.to_owned(),
        };
        let spellings = self.spellings.iter().chain(self.negations);
        spellings.map(|spelling| format!("{spelling}{suffix}")).collect::<Vec<_>>().join(", ")
    }

    /// Its line of help; an alias points to its target.
    pub fn description(&self) -> String {
        let target = self.target.spec().spellings.first().unwrap_or(&"");
        self.help.map_or_else(|| format!("The same as {target}"), str::to_owned)
    }
}

impl Group {
    fn outer(&self) -> Option<&'static Group> {
        GROUPS.iter().find(|group| Some(group.name) == self.parent)
    }

    /// Whether this is `group`, or is nested in it.
    pub fn is_within(&self, group: &Group) -> bool {
        self.name == group.name || self.outer().is_some_and(|outer| outer.is_within(group))
    }

    /// The options listed directly in this group.
    pub fn options(&self) -> impl Iterator<Item = &'static Spec> {
        SPECS.iter().filter(|spec| spec.groups.contains(&self.name))
    }

    /// The title, after those of the groups around it.
    pub fn full_title(&self) -> String {
        match self.outer() {
            Some(parent) => format!("{}: {}", parent.full_title(), self.title),
            None => self.title.to_owned(),
        }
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
