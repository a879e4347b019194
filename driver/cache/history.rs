//! What a compile's earlier runs say about how to run it now, and about why it missed.

use std::collections::HashSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::compile::Way;
use super::disk::Name;
use super::job::Job;
use super::key::Key;
use super::preamble::Choice;
use super::{Reason, cut, source};
use crate::plan::Outcome;
use crate::toolchain::frontend::{self, Class, SearchPath};

/// For a smaller object, starting a second process costs about what LLVM does.
const HEAVY_OBJECT: usize = 16 << 10;

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    is_heavy: Option<bool>,
    /// Set if LLVM's work is stored: the preamble that its bitcode was made with, if any.
    cut_with: Option<Option<Key>>,
    /// With whether the plain run printed anything, so that it is known when the cause is gone.
    setback: Option<(Setback, bool)>,
    /// Whether `FATCC_VERIFY` has found a result wrong. The job then runs here, and plainly.
    was_wrong: bool,
}

/// Why a speed-up's outcome was thrown away.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Setback {
    Failed,
    Clock,
    Untracked,
    PreambleShows,
    AskedTooMuch,
    OtherHeader,
    Reordered,
    BackEndSpoke,
}

impl Setback {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Failed => "it failed",
            Self::Clock => "it reads the date or the time",
            Self::Untracked => "its files cannot be tracked",
            Self::PreambleShows => "a diagnostic names the preamble",
            Self::AskedTooMuch => "it may ask for a path or a pushed macro that the preamble loses",
            Self::OtherHeader => "clang found another header than the preamble was chosen by",
            Self::Reordered => "the preamble would reorder functions",
            Self::BackEndSpoke => "LLVM has a diagnostic",
        }
    }
}

impl History {
    pub fn learn(&mut self, way: &Way, setback: Option<Setback>, outcome: &Outcome) {
        let size = outcome.outputs.first().and_then(|object| Some(object.read().ok()?.len()));
        self.is_heavy = size.map(|size| size >= HEAVY_OBJECT);
        self.cut_with = way.is_cut.then(|| way.preamble.as_ref().map(|preamble| preamble.key));
        let has_printed = !outcome.stderr.is_empty();
        self.setback = match (setback, self.setback) {
            (Some(Setback::Failed | Setback::Untracked), _) => None,
            (Some(setback), _) => Some((setback, has_printed)),
            (None, Some((_, true))) if !has_printed => None,
            (None, earlier) => earlier,
        };
    }

    pub fn mark_wrong(&mut self) {
        self.was_wrong = true;
    }

    pub fn was_wrong(&self) -> bool {
        self.was_wrong
    }

    fn had(&self, setbacks: &[Setback]) -> Result<(), Reason> {
        let setback = self.setback.map(|(setback, _)| setback).filter(|it| setbacks.contains(it));
        setback.map_or(Ok(()), |setback| Err(format!("last time {}", setback.describe())))
    }
}

impl Job<'_> {
    pub fn choose_way(&self, history: &History) -> Result<Way> {
        let command = self.command;
        if !(command.value("-x").is_some_and(|language| language.is("hip"))
            && command.has("-emit-obj"))
        {
            return Ok(Way::default());
        }
        let search = SearchPath::of(&command.args);
        let aside =
            |what: &str, reason: Reason| self.launcher.explain(&format!("{what}: {reason}"));
        if history.was_wrong {
            aside("no speed-up", "FATCC_VERIFY found an earlier result wrong".into());
            return Ok(Way::default());
        }
        let is_worth_cutting = || {
            let is_heavy = history
                .is_heavy
                .unwrap_or_else(|| !source::looks_light(self.source(), &search, &self.cache.disk));
            let is_worth_it = is_heavy || self.has_workers();
            if is_worth_it { Ok(()) } else { Err("LLVM has little to do".to_owned()) }
        };
        let may_cut = || {
            cut::require_safe(command)
                .and(history.had(&[Setback::BackEndSpoke]))
                .and_then(|()| is_worth_cutting())
        };
        let is_cut = cut::is_device_pass(command)
            && may_cut().map_err(|reason| aside("no cut", reason)).is_ok();
        // Another preamble gives other bitcode, and would lose more in LLVM than it saves.
        let choice = match history.cut_with.filter(|_| is_cut && history.is_heavy == Some(true)) {
            Some(Some(key)) => Ok(Choice::Prefer(key)),
            Some(None) => Err("LLVM's stored work was done without one".to_owned()),
            None => Ok(Choice::Best),
        };
        let preamble = match history
            .had(&[
                Setback::PreambleShows,
                Setback::AskedTooMuch,
                Setback::OtherHeader,
                Setback::Reordered,
            ])
            .and(choice)
        {
            Ok(choice) => self.preamble(choice)?,
            Err(reason) => Err(reason),
        };
        Ok(Way { preamble: preamble.map_err(|reason| aside("no preamble", reason)).ok(), is_cut })
    }

    /// How this command differs from the last for the same source and pass.
    pub fn what_is_new(&self) -> Reason {
        let pass = ["-triple", "-target-cpu"]
            .map(|option| self.command.value(option))
            .into_iter()
            .flatten();
        let key = Key::of("last command")
            .text(self.cache.environment.cwd.join(self.source()))
            .list(pass)
            .finish();
        let items =
            frontend::items(&self.command.args).filter(|item| !item.is(Class::Presentation));
        let spelled = |words: &[crate::plan::Word]| {
            words.iter().map(|word| word.text()).collect::<Vec<_>>().join(" ".as_ref())
        };
        let options: Vec<Name> = items.map(|item| spelled(item.words).into()).collect();
        let last = self.cache.store.get::<(Key, Vec<Name>)>(key);
        self.cache.store.put(key, &(self.tool, &options));
        let Some((tool, old)) = last else { return "it is new".into() };
        // The unit id changes with the macros, which say more.
        let is_id = |option: &String| option.starts_with("-cuid=");
        let only_in = |these: &[Name], those: &[Name]| {
            let those: HashSet<_> = those.iter().collect();
            let only =
                these.iter().filter(|it| !those.contains(it)).map(|it| it.display().to_string());
            only.min_by_key(is_id)
        };
        match (only_in(&options, &old), only_in(&old, &options)) {
            _ if tool != self.tool => "the compiler or its variables changed".into(),
            (Some(added), removed) if !is_id(&added) || removed.as_ref().is_none_or(is_id) => {
                format!("the option {added} is new")
            }
            (_, Some(removed)) => format!("the option {removed} is gone"),
            _ => "no result is stored for this command".into(),
        }
    }
}
