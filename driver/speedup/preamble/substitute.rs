//! A compile with a preamble, and the checks that its result stands for the plain compile's.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use bstr::ByteSlice;
use object::{Object, ObjectSymbol};

use super::candidate::{Candidate, Source};
use super::prefix::Prefix;
use super::stored::Built;
use super::{screen, setbacks};
use crate::deps::Stamp;
use crate::formats::depfile;
use crate::graph::{Artifact, Job, Launcher, Outcome};
use crate::invocation::PreambleScope;
use crate::reason::{Cause, Reason};
use crate::speedup::rewrite::{Follower, Guard, Offer, Rewrite, Site};
use crate::store::{Counter, Key};
use crate::tools::{Command, FileType};

pub const USED: Counter = Counter::new("preamble_uses", "Passes that used a preamble");

const REORDERS: &str = "the preamble would reorder functions";

/// The files that clang makes up for the macro options. One that it defines late has another line.
const PREDEFINED: &[&str] = &["<command line>", "<built-in>"];

/// A preamble that is ready for one source.
pub struct Preamble {
    prefix: Prefix,
    built: Built,
    command: Command,
    /// Whether some of the command's macros are defined only after the preamble.
    has_late_macros: bool,
}

impl Preamble {
    pub fn new(source: &Source, candidate: &Candidate, built: Built) -> Self {
        let (prefix, mut command) = (candidate.prefix.clone(), source.command.clone());
        if let Some(cc1) = command.cc1_mut() {
            cc1.add(built.options.iter().map(|option| option.as_os_str()));
            cc1.add([format!("-preamble-bytes={},1", prefix.skipped)]);
            // Only the plain run's errors are shown, so this one need not look for a second.
            cc1.add(["-Wfatal-errors"]);
        }
        let pass = &source.passes[0];
        let is_shared = built.key == candidate.key(&pass.shared);
        Self {
            prefix,
            built,
            command,
            has_late_macros: is_shared && !pass.omitted.macros.is_empty(),
        }
    }

    /// `longer` says why no preamble of more includes serves, if one was tried.
    pub fn offer(self, site: &Site, longer: Option<Reason>) -> Result<Offer, Reason> {
        let job = site.job;
        let is_for_lto = job.output(FileType::LtoInput).is_some();
        if is_for_lto && site.cache.store.get::<()>(self.reordering_key()).is_some() {
            return Err(Cause::UnsafeHeader.because(REORDERS));
        }
        let (key, store) = (self.built.key, Arc::clone(&site.cache.store));
        // What served this source before will do so again, whatever it did for others.
        if !site.history.made_with.iter().any(|mark| mark.state == Some(key)) {
            setbacks::require_rested(&store, key, site.is_preview)?;
        }
        let compile =
            Job::run(self.command.clone(), job.inputs.clone(), job.draft_outputs()).beside(job);
        let link = Vec::from_iter(device_link(site, &compile));
        let scope =
            if self.built.has_project_headers { PreambleScope::All } else { PreambleScope::System };
        let guard: Guard = Box::new(move |outcome, _, launcher| {
            if let Some(reason) = longer {
                launcher.explain_why("no preamble of more includes", &reason);
            }
            let mut verdict = self.check(outcome, launcher);
            if verdict.is_ok() && self.reorders(outcome).unwrap_or(true) {
                // Before LTO the headers' weak functions survive in every source, so no other need try.
                if is_for_lto {
                    store.put(self.reordering_key(), &());
                }
                verdict = Err(Cause::UnsafeHeader.because(REORDERS));
            }
            setbacks::learn(&store, key, &verdict);
            verdict?;
            store.count(USED);
            let saving = self.built.saving.unwrap_or_default();
            launcher.add_saving(super::NAME, saving);
            launcher.explain(&format!("used a preamble of {}", self.describe()));
            Ok(())
        });
        let rewrite = Rewrite::new(compile, link, guard);
        Ok(Offer::Rewrite(Rewrite { level: scope as u8, state: Some(key), ..rewrite }.into()))
    }

    /// Has an entry once this preamble has reordered the functions of bitcode for lld.
    fn reordering_key(&self) -> Key {
        Key::of("reorders").key(self.built.key).finish()
    }

    fn describe(&self) -> String {
        match self.prefix.includes {
            0 => "the forced includes".into(),
            1 => "1 include".into(),
            many => format!("{many} includes"),
        }
    }

    /// Also gives it the list of headers that the plain compile has.
    fn check(&self, outcome: &mut Outcome, launcher: &dyn Launcher) -> Result<(), Reason> {
        let failed = |_| Cause::Failure.because("it failed");
        let refuse = |why: &str| Err(Cause::UnsafeHeader.because(why));
        // Clang's guesses at a misspelt name, and the errors that follow from them, go only by what
        // it has loaded of a preamble so far.
        if !outcome.succeeded() {
            return Err(Cause::Failure.because("it failed"));
        }
        let mut pch_only = self.built.pch_only_paths.iter();
        if pch_only.any(|path| outcome.stderr.contains_str(path.as_os_str().as_encoded_bytes())) {
            return Err(Cause::Diagnostic.because("a diagnostic names the preamble"));
        }
        if self.has_late_macros && PREDEFINED.iter().any(|name| outcome.stderr.contains_str(name)) {
            return Err(Cause::Diagnostic.because("a diagnostic names a macro option"));
        }
        let known = self.built.pch_only_paths.iter().chain(&self.built.headers);
        let known: HashSet<&OsStr> = known.map(|path| path.as_os_str()).collect();
        let mut read = outcome.files_read().map_err(failed)?;
        read.retain(|path| !known.contains(path.as_os_str()));
        if read.iter().any(|path| self.may_ask_too_much(path)) {
            return refuse("it may ask for a path or a pushed macro that the preamble loses");
        }
        read.extend(self.built.headers.iter().map(|path| path.to_path_buf()));
        if !self.has_its_origins_in(&read) {
            return refuse("clang found another header than the preamble was chosen by");
        }
        let list = launcher.keep(depfile::header_list(read.iter().map(PathBuf::as_path)));
        outcome.set(Artifact { kind: FileType::HeaderList, content: list.map_err(failed)? });
        Ok(())
    }

    /// Whether a file that was read after the preamble may ask for what that has lost: a path as it
    /// was spelled, or a macro that was pushed where no scan could see.
    fn may_ask_too_much(&self, path: &Path) -> bool {
        let text = std::fs::read(path).unwrap_or_default();
        let asks_for_path = screen::PATH_BUILTINS.iter().any(|name| text.contains_str(name));
        text.find_iter("pop_macro").count() > text.find_iter("push_macro").count()
            || self.built.has_respelled_code && asks_for_path
    }

    /// Whether the compile read the headers that includes were lifted from, and no namesakes.
    fn has_its_origins_in(&self, read: &[PathBuf]) -> bool {
        self.prefix.lifted_from.iter().all(|header| {
            let mut namesakes = read.iter().filter(|path| path.file_name() == header.file_name());
            namesakes.any(|path| Stamp::of(path) == Stamp::of(header))
        })
    }

    /// Whether the headers' functions that survive in the output would lie in another order.
    fn reorders(&self, outcome: &Outcome) -> Result<bool> {
        let Some(orders) = &self.built.orders else { return Ok(true) };
        let differ_among = |survives: &dyn Fn(&str) -> bool| {
            let [plain, ours] =
                orders.each_ref().map(|order| order.iter().filter(|name| survives(name)));
            !plain.eq(ours)
        };
        // The result serves any link, so all that lld could keep counts.
        if let Ok(bitcode) = outcome.read(FileType::LtoInput) {
            return Ok(differ_among(&|name| bitcode.contains_str(name)));
        }
        let bytes = outcome.read(FileType::Object)?;
        let object = object::File::parse(&*bytes)?;
        let symbols: HashSet<_> =
            object.symbols().filter_map(|symbol| symbol.name().ok()).collect();
        Ok(differ_among(&|name| symbols.contains(name)))
    }
}

/// The link of a GPU's object, as part of the rewrite. A preamble can lose an error that the front
/// end defers, which lld then meets as a missing symbol.
fn device_link(site: &Site, compile: &Job) -> Option<Follower> {
    let (id, link) = site.graph.device_link_of(site.job)?;
    let inputs = vec![compile.code()?.clone()];
    let job = Job::new(link.op.clone(), inputs, link.draft_outputs()).beside(link);
    Some(Follower { job, replaces: Some(id) })
}
