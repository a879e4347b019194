//! Finds a job's result on the server, and puts it there.
//!
//! A whole job has one entry. A compile has a list of manifests, and an entry for each.

use std::ffi::OsString;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Service;
use super::checkout::Checkout;
use super::entry::{self, Entry};
use super::manifest::Portable;
use crate::cache::Counter;
use crate::cache::job::{Job, Stored};
use crate::cache::key::Key;
use crate::cache::manifest::Manifest;
use crate::cache::snapshot::FileState;
use crate::invocation::RemoteMode;
use crate::plan::Outcome;
use crate::toolchain::frontend::{self, Trait};

/// How many states of its headers one source has results for.
const MOST_MANIFESTS: usize = 16;

/// The variables that differ between machines and change no result, by how their names start.
/// What the loader's do is in the tool's identity, and no job that reads the clock is stored.
const LOCAL_VARIABLES: &[&str] = &["LD_", "PWD", "TZ"];

/// One job's dealings with the server.
pub struct Sharing<'a> {
    job: &'a Job<'a>,
    checkout: Checkout,
    /// The same in each checkout and on each machine. It covers a compile's source.
    key: Key,
    /// As the server listed them, the latest first.
    manifests: Vec<Portable>,
}

impl<'a> Job<'a> {
    /// `None` without a server.
    pub fn sharing(&'a self) -> Option<Sharing<'a>> {
        self.cache.team.as_ref()?;
        let (command, checkout) = (self.command, Checkout::of(self.command));
        let named = frontend::values(&command.args, Trait::Reads).map(AsRef::as_ref);
        let files = named.chain(command.source.as_deref());
        let digests = files.map(|path| Some(FileState::of(path, &self.cache.disk).ok()?.digest));
        let hasher = Key::of("shared job")
            .key(self.cache.tool(&command.tool)?.identity())
            .variables(&self.portable_variables())
            .keys(&self.input_digests)
            .keys(&digests.collect::<Option<Vec<_>>>()?);
        let key = checkout.add_words(hasher, command).finish();
        Some(Sharing { job: self, checkout, key, manifests: Vec::new() })
    }

    pub(super) fn portable_variables(&self) -> Vec<(OsString, OsString)> {
        let mut variables = self.command.environment.clone().unwrap_or_default();
        variables.retain(|(name, _)| {
            !LOCAL_VARIABLES
                .iter()
                .any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
        });
        variables
    }
}

impl Sharing<'_> {
    pub fn find_whole(&self) -> Result<Option<Outcome>> {
        self.find(self.key)
    }

    pub fn find_compile(&mut self) -> Result<Option<Outcome>> {
        let Some(listed) = self.get(self.key) else { return Ok(None) };
        self.manifests = listed.unwrap_or_default();
        self.manifests.truncate(MOST_MANIFESTS);
        let mut why = None;
        for manifest in &self.manifests {
            match manifest.check(&self.checkout, &self.job.cache.disk) {
                Ok(()) => return self.find(self.result_key(manifest)),
                Err(difference) => drop(why.get_or_insert(difference)),
            }
        }
        self.miss(why.as_deref().unwrap_or("it is new"))
    }

    pub fn share_whole(&self, stored: Stored) {
        if let Some(entry) = self.entry(stored)
            && self.put(self.key, &entry)
        {
            self.job.note(Counter::RemoteUpload, "uploaded");
        }
    }

    /// Of two machines that add to one list at once, one loses its place, and so a later hit.
    pub fn share_compile(mut self, stored: Stored, manifest: &Manifest) {
        let Some(entry) = self.entry(stored) else { return };
        let portable = Portable::of(manifest, &self.checkout, &self.job.cache.store);
        let Some(mut portable) = portable else { return };
        portable.pinned_to.clone_from(&entry.pinned_to);
        let key = self.result_key(&portable);
        self.manifests.retain(|other| *other != portable);
        self.manifests.insert(0, portable);
        self.manifests.truncate(MOST_MANIFESTS);
        if self.put(key, &entry) && self.put(self.key, &self.manifests) {
            self.job.note(Counter::RemoteUpload, "uploaded");
        }
    }

    fn result_key(&self, manifest: &Portable) -> Key {
        Key::of("shared result").key(self.key).key(manifest.digest()).finish()
    }

    fn find(&self, key: Key) -> Result<Option<Outcome>> {
        let entry = match self.get::<Entry>(key) {
            Some(Some(entry)) => entry,
            Some(None) => return self.miss("no result is stored"),
            None => return Ok(None),
        };
        if entry.pinned_to.as_ref().is_some_and(|pinned| *pinned != self.checkout) {
            return self.miss("its result is for another folder");
        }
        let Some(stored) = entry.stored(self.job.command, &self.checkout) else {
            self.job.report(Service::Download, &entry::unfit());
            return Ok(None);
        };
        let Some(outcome) = self.job.restore(stored)? else {
            return self.miss("its diagnostics are in another style");
        };
        self.job.note(Counter::RemoteHit, "remote hit");
        self.job.verified(outcome).map(Some)
    }

    fn miss(&self, why: &str) -> Result<Option<Outcome>> {
        let why = self.job.cache.team.as_ref().map(|team| team.client.scrub(why));
        self.job.note(Counter::RemoteMiss, &format!("remote miss: {}", why.unwrap_or_default()));
        Ok(None)
    }

    /// `None` if there is to be no upload.
    fn entry(&self, mut stored: Stored) -> Option<Entry> {
        let Job { cache, command, launcher, .. } = self.job;
        let team = cache.team.as_ref().filter(|team| team.mode() != RemoteMode::Read)?;
        team.obstacle(&cache.store, Service::Upload).is_none().then_some(())?;
        // Where only workers may store results, that is no fault.
        if team.mode() == RemoteMode::Exec {
            self.job
                .ask(Service::Upload, |client| client.capabilities())?
                .takes_results
                .then_some(())?;
        }
        let read = entry::take_files_read(command, &mut stored);
        let pin = self.checkout.pin(command, &stored, &read);
        let places = read.iter().map(|path| self.checkout.place(path)).collect();
        let mut entry = Entry::new(command, stored, places)?;
        if let Some(reason) = pin {
            launcher.explain(&format!("not for other folders: {reason}"));
            entry.pinned_to = Some(self.checkout.clone());
        }
        Some(entry)
    }

    /// The outer `None` is for a server that fails.
    fn get<T: DeserializeOwned>(&self, key: Key) -> Option<Option<T>> {
        self.job.ask(Service::Download, |client| {
            client.get(&key.to_string())?.map(|packed| entry::unpack(key, &packed)).transpose()
        })
    }

    fn put(&self, key: Key, value: &impl Serialize) -> bool {
        let send = |packed| self.job.ask(Service::Upload, |it| it.put(&key.to_string(), packed));
        entry::pack(key, value).and_then(send).is_some()
    }
}
