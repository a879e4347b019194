//! The team's server: a second cache behind the local one, and workers for LLVM.
//!
//! No trouble with the server is ever an error. The job runs here, and the user gets one warning.

mod checkout;
mod checkup;
mod entry;
mod manifest;
mod outage;
mod sharing;
mod toolkit;
mod worker;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, SystemTime};

use super::job::Job;
use super::key::Key;
use super::memo::Memo;
use super::{Cache, Counter, Reason, Store};
use crate::invocation::{RemoteMode, RemoteSettings};
use crate::reapi::{Client, Failure, Fault, transfer_time};
use outage::Outages;
pub use sharing::Sharing;
use toolkit::Toolkit;

/// A lookup or an upload that takes longer, beside its transfer, is slow.
const SLOW_CALL: Duration = Duration::from_secs(2);

pub struct Team {
    client: Client,
    /// What this process has given up on.
    given_up: Mutex<HashMap<Service, Reason>>,
    warning: OnceLock<String>,
    /// Each tool that the server holds, by its identity.
    toolkits: Memo<Key, Option<Arc<Toolkit>>>,
}

/// They fail apart: a full server still serves, and one without workers still stores.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Service {
    Download,
    Upload,
    Execution,
}

impl Team {
    pub fn new(settings: RemoteSettings) -> Self {
        Self {
            client: Client::new(settings),
            given_up: Mutex::default(),
            warning: OnceLock::new(),
            toolkits: Memo::default(),
        }
    }

    fn mode(&self) -> RemoteMode {
        self.client.settings.mode
    }

    fn outages<'a>(&'a self, store: &'a Store) -> Outages<'a> {
        Outages { store, settings: &self.client.settings }
    }

    /// Why `service` is not to be tried now. A server that does not serve does nothing else.
    fn obstacle(&self, store: &Store, service: Service) -> Option<Reason> {
        let services = [Service::Download, service];
        let given_up = self.given_up.lock().unwrap_or_else(PoisonError::into_inner);
        let own = services.iter().find_map(|service| given_up.get(service).cloned());
        own.or_else(|| services.iter().find_map(|&service| self.outages(store).cause(service)))
    }
}

impl Cache {
    /// What the user should know of the server, once all jobs are done.
    pub fn warning(&self) -> Option<&str> {
        self.team.as_ref()?.warning.get().map(String::as_str)
    }
}

impl Job<'_> {
    /// Waits for the server without holding a core. `None` if it fails, or has failed of late.
    fn ask<T>(
        &self,
        service: Service,
        call: impl FnOnce(&Client) -> Result<T, Failure>,
    ) -> Option<T> {
        let team = self.cache.team.as_ref()?;
        if let Some(cause) = team.obstacle(&self.cache.store, service) {
            if service == Service::Download {
                self.launcher.explain(&format!("the server is left alone: {cause}"));
            }
            return None;
        }
        self.launcher.yield_core();
        call(&team.client).map_err(|failure| self.report(service, &failure)).ok()
    }

    /// Gives up on a server that keeps taking longer to move `bytes` than most compiles are worth.
    fn judge_pace(&self, service: Service, start: SystemTime, bytes: usize) {
        let Some(team) = &self.cache.team else { return };
        let took = start.elapsed().unwrap_or_default();
        if took > SLOW_CALL + transfer_time(bytes as u64)
            && team.outages(&self.cache.store).record_slow_call(start)
        {
            self.report(service, &Failure::slow(took));
        }
    }

    fn report(&self, service: Service, failure: &Failure) {
        let Some(team) = &self.cache.team else { return };
        let Failure { fault, cause, advice, .. } = failure;
        self.note(Counter::RemoteFailure, &format!("the server failed: {cause}"));
        if *fault != Fault::Damaged {
            let lost = if *fault == Fault::Unreachable { Service::Download } else { service };
            let mut given_up = team.given_up.lock().unwrap_or_else(PoisonError::into_inner);
            given_up.insert(lost, cause.clone());
        }
        if team.outages(&self.cache.store).record(service, failure) {
            let (doing, instead) = match service {
                Service::Download => ("read from", "compiling locally"),
                Service::Upload => ("upload to", "keeping results local"),
                Service::Execution => ("run jobs on", "compiling locally"),
            };
            let url = &team.client.settings.url;
            let _ = team.warning.set(format!("cannot {doing} {url}: {cause}; {instead}; {advice}"));
        }
    }
}
