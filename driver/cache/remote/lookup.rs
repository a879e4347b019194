//! Finds a job's result on the server, and puts it there.
//!
//! A hermetic job has one entry. A front end has a list of manifests, and an entry for each. No
//! client can delete an entry, so one that is withdrawn is overwritten with `None`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::entry::{self, RemoteEntry};
use crate::cache::action::Action;
use crate::cache::entry::Entry;
use crate::cache::portable::{Origin, Portable, PortableManifest, Roots};
use crate::cache::tiers::Cache;
use crate::deps::Manifest;
use crate::graph::Launcher;
use crate::invocation::RemoteMode;
use crate::reapi::Client;
use crate::reason::{Cause, Reason};
use crate::remote::{Server, Service};
use crate::store::{Counter, Key};
use crate::tools::Command;

/// How many states of its headers one source has results for.
const MOST_MANIFESTS: usize = 16;

/// One job's dealings with the server.
pub struct RemoteLookup {
    cache: Arc<Cache>,
    server: Arc<Server>,
    command: Arc<Command>,
    roots: Roots,
    key: Key,
    /// As the server listed them, the latest first.
    manifests: Vec<PortableManifest>,
}

/// Why the server gave no result.
enum Absence {
    Miss(Reason),
    /// It has failed, which is reported already.
    Outage,
}

impl RemoteLookup {
    /// `None` without a server.
    pub fn new(cache: &Arc<Cache>, action: &Action) -> Option<Self> {
        let (server, command) = (cache.server.clone()?, Arc::clone(&action.command));
        let Portable { roots, key } = Portable::new(cache, action)?;
        let key = Key::of("remote job").key(key).bytes(action.unit_id()).finish();
        Some(Self { cache: Arc::clone(cache), server, command, roots, key, manifests: Vec::new() })
    }

    pub fn find(
        &mut self,
        is_usable: &dyn Fn(&Entry) -> Result<(), Reason>,
        launcher: &dyn Launcher,
    ) -> Option<Entry> {
        let found = self.download(launcher);
        match found.and_then(|entry| is_usable(&entry).map(|()| entry).map_err(Absence::Miss)) {
            Ok(entry) => {
                self.cache.store.count(Counter::REMOTE_HIT);
                launcher.explain("remote hit");
                return Some(entry);
            }
            Err(Absence::Miss(why)) => {
                self.cache.store.count(Counter::REMOTE_MISS);
                let scrubbed = self.server.client.scrub(&why.to_string());
                launcher.explain_why("remote miss", &why.cause.because(scrubbed));
            }
            Err(Absence::Outage) => {}
        }
        None
    }

    /// Of two machines that add to one list at once, one loses its place, and so a later hit.
    pub fn upload(
        mut self,
        entry: Entry,
        (manifest, origin): (&Manifest, &Origin),
        launcher: &dyn Launcher,
    ) {
        if !self.may_upload(launcher) {
            return;
        }
        let Some(entry) = RemoteEntry::new(&self.command, entry, origin.pins()) else { return };
        let is_uploaded = if self.command.frontend().is_none() {
            self.put(self.key, &Some(entry), launcher)
        } else if let Some(manifest) = PortableManifest::of(manifest, origin, &self.cache.store) {
            let key = self.result_key(&manifest);
            self.manifests.retain(|other| *other != manifest);
            self.manifests.insert(0, manifest);
            self.manifests.truncate(MOST_MANIFESTS);
            self.put(key, &Some(entry), launcher) && self.put(self.key, &self.manifests, launcher)
        } else {
            false
        };
        if is_uploaded {
            self.cache.store.count(Counter::REMOTE_UPLOAD);
            launcher.explain("uploaded");
        }
    }

    pub fn withdraw(mut self, launcher: &dyn Launcher) {
        if let Ok((key, _)) = self.locate(launcher)
            && self.may_upload(launcher)
            && self.put(key, &None::<RemoteEntry>, launcher)
        {
            launcher.explain("withdrawn from the server");
        }
    }

    /// The key of the result for the files as they are here, and its headers.
    fn locate(&mut self, launcher: &dyn Launcher) -> Result<(Key, Vec<PathBuf>), Absence> {
        if self.command.frontend().is_none() {
            return Ok((self.key, Vec::new()));
        }
        self.manifests = self.get(self.key, launcher)?;
        self.manifests.truncate(MOST_MANIFESTS);
        let mut first_difference = None;
        for manifest in &self.manifests {
            match manifest.check(&self.roots, &self.cache.tracker.disk) {
                Ok(headers) => return Ok((self.result_key(manifest), headers)),
                Err(difference) => first_difference.get_or_insert(difference),
            };
        }
        Err(Absence::Miss(first_difference.unwrap_or(Cause::New.because("it is new"))))
    }

    fn download(&mut self, launcher: &dyn Launcher) -> Result<Entry, Absence> {
        let (key, headers) = self.locate(launcher)?;
        let entry: Option<RemoteEntry> = self.get(key, launcher)?;
        let entry = entry.ok_or(Absence::Miss(Cause::New.because("no result is stored")))?;
        entry.pins.require_unmoved(&self.roots).map_err(Absence::Miss)?;
        entry.into_local(&self.command, &headers).ok_or_else(|| {
            self.server.report(launcher, Service::Download, &entry::unfit());
            Absence::Outage
        })
    }

    fn result_key(&self, manifest: &PortableManifest) -> Key {
        Key::of("shared result").key(self.key).key(manifest.digest()).finish()
    }

    fn may_upload(&self, launcher: &dyn Launcher) -> bool {
        let takes_results = |client: &Client| Ok(client.capabilities()?.takes_results);
        match self.server.mode() {
            RemoteMode::Read => false,
            _ if self.server.obstacle(Service::Upload).is_some() => false,
            RemoteMode::Cache => true,
            // Where only workers may store results, that is no fault.
            RemoteMode::Exec => {
                self.server.call(launcher, Service::Upload, takes_results) == Some(true)
            }
        }
    }

    /// The value under `key`, or the default if the server has none.
    fn get<T: DeserializeOwned + Default>(
        &self,
        key: Key,
        launcher: &dyn Launcher,
    ) -> Result<T, Absence> {
        let start = SystemTime::now();
        let download = |client: &Client| match client.get(&key.to_string())? {
            Some(packed) => Ok((entry::unpack(key, &packed)?, packed.len())),
            None => Ok((T::default(), 0)),
        };
        let (value, size) =
            self.server.call(launcher, Service::Download, download).ok_or(Absence::Outage)?;
        self.server.judge_pace(launcher, Service::Download, start, size);
        Ok(value)
    }

    fn put(&self, key: Key, value: &impl Serialize, launcher: &dyn Launcher) -> bool {
        let Some(packed) = entry::pack(key, value) else { return false };
        let (start, size) = (SystemTime::now(), packed.len());
        let upload = |client: &Client| client.put(&key.to_string(), packed);
        let is_sent = self.server.call(launcher, Service::Upload, upload).is_some();
        if is_sent {
            self.server.judge_pace(launcher, Service::Upload, start, size);
        }
        is_sent
    }
}
