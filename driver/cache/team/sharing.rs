//! Finds a job's result on the server, and puts it there.
//!
//! A whole job has one entry. A compile has a list of manifests, and an entry for each. No
//! client can delete an entry, so one that is withdrawn is overwritten with `None`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Service;
use super::checkout::Checkout;
use super::entry::{self, Entry};
use super::manifest::Portable;
use crate::cache::job::{Job, Made, Stored};
use crate::cache::key::Key;
use crate::cache::manifest::Manifest;
use crate::cache::snapshot::FileState;
use crate::cache::{Counter, Reason};
use crate::invocation::RemoteMode;
use crate::toolchain::frontend;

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
        let files = frontend::files_read(&command.args).chain(command.source.as_deref());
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
    pub fn find_whole(&self) -> Result<Option<Made>> {
        self.find(self.key, &[])
    }

    pub fn find_compile(&mut self) -> Result<Option<Made>> {
        match self.matching_manifest() {
            Some(Ok((key, headers))) => self.find(key, &headers),
            Some(Err(why)) => self.miss(&why),
            None => Ok(None),
        }
    }

    /// The key of the result for the files as they are here, and its headers. `None` is for a
    /// server that fails.
    fn matching_manifest(&mut self) -> Option<Result<(Key, Vec<PathBuf>), Reason>> {
        self.manifests = self.get(self.key)?.unwrap_or_default();
        self.manifests.truncate(MOST_MANIFESTS);
        let mut why = None;
        for manifest in &self.manifests {
            match manifest.check(&self.checkout, &self.job.cache.disk) {
                Ok(headers) => return Some(Ok((self.result_key(manifest), headers))),
                Err(difference) => drop(why.get_or_insert(difference)),
            }
        }
        Some(Err(why.unwrap_or("it is new".into())))
    }

    pub fn withdraw_whole(&self) {
        self.withdraw(self.key);
    }

    pub fn withdraw_compile(mut self) {
        if let Some(Ok((key, _))) = self.matching_manifest() {
            self.withdraw(key);
        }
    }

    fn withdraw(&self, key: Key) {
        if self.may_upload() && self.put(key, &None::<Entry>) {
            self.job.launcher.explain("withdrawn from the server");
        }
    }

    pub fn share_whole(&self, stored: Stored) {
        if let Some(entry) = self.entry(stored)
            && self.put(self.key, &Some(entry))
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
        if self.put(key, &Some(entry)) && self.put(self.key, &self.manifests) {
            self.job.note(Counter::RemoteUpload, "uploaded");
        }
    }

    fn result_key(&self, manifest: &Portable) -> Key {
        Key::of("shared result").key(self.key).key(manifest.digest()).finish()
    }

    fn find(&self, key: Key, headers: &[PathBuf]) -> Result<Option<Made>> {
        let entry = match self.get::<Option<Entry>>(key).map(Option::flatten) {
            Some(Some(entry)) => entry,
            Some(None) => return self.miss("no result is stored"),
            None => return Ok(None),
        };
        if entry.pinned_to.as_ref().is_some_and(|pinned| *pinned != self.checkout) {
            return self.miss("its result is for another folder");
        }
        let Some(stored) = entry.stored(self.job.command, headers) else {
            self.job.report(Service::Download, &entry::unfit());
            return Ok(None);
        };
        let made = match self.job.restore(stored)? {
            Ok(made) => made,
            Err(why) => return self.miss(why),
        };
        self.job.note(Counter::RemoteHit, "remote hit");
        Ok(Some(made))
    }

    fn miss(&self, why: &str) -> Result<Option<Made>> {
        let why = self.job.cache.team.as_ref().map(|team| team.client.scrub(why));
        self.job.note(Counter::RemoteMiss, &format!("remote miss: {}", why.unwrap_or_default()));
        Ok(None)
    }

    fn may_upload(&self) -> bool {
        let cache = self.job.cache;
        let Some(team) = &cache.team else { return false };
        let takes_results =
            || self.job.ask(Service::Upload, |client| Ok(client.capabilities()?.takes_results));
        match team.mode() {
            RemoteMode::Read => false,
            _ if team.obstacle(&cache.store, Service::Upload).is_some() => false,
            RemoteMode::Cache => true,
            // Where only workers may store results, that is no fault.
            RemoteMode::Exec => takes_results() == Some(true),
        }
    }

    /// `None` if there is to be no upload.
    fn entry(&self, mut stored: Stored) -> Option<Entry> {
        if !self.may_upload() {
            return None;
        }
        let Job { command, launcher, .. } = self.job;
        let read = entry::take_files_read(command, &mut stored);
        let pin = self.checkout.pin(command, &stored, &read);
        let mut entry = Entry::new(command, stored)?;
        if let Some(reason) = pin {
            launcher.explain(&format!("not for other folders: {reason}"));
            entry.pinned_to = Some(self.checkout.clone());
        }
        Some(entry)
    }

    /// The outer `None` is for a server that fails.
    fn get<T: DeserializeOwned>(&self, key: Key) -> Option<Option<T>> {
        let (start, mut size) = (SystemTime::now(), 0);
        let value = self.job.ask(Service::Download, |client| {
            let packed = client.get(&key.to_string())?.inspect(|packed| size = packed.len());
            packed.map(|packed| entry::unpack(key, &packed)).transpose()
        })?;
        self.job.judge_pace(Service::Download, start, size);
        Some(value)
    }

    fn put(&self, key: Key, value: &impl Serialize) -> bool {
        let Some(packed) = entry::pack(key, value) else { return false };
        let (start, size) = (SystemTime::now(), packed.len());
        let sent = self.job.ask(Service::Upload, |client| client.put(&key.to_string(), packed));
        sent.inspect(|()| self.job.judge_pace(Service::Upload, start, size)).is_some()
    }
}
