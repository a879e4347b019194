//! Calls to the server, which is left alone for a while when it fails or is slow.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use super::outage::{Outages, Service};
use super::tool_inputs::ToolInputs;
use crate::graph::Launcher;
use crate::invocation::{Environment, RemoteMode, RemoteSettings};
use crate::once_map::OnceMap;
use crate::reapi::{Client, Failure, Fault, transfer_time};
use crate::reason::Cause;
use crate::store::{Counter, Key, Store};
use crate::tools::{Command, Variables};

/// A lookup or an upload that takes longer, beside its transfer, is slow.
const SLOW_CALL: Duration = Duration::from_secs(2);

/// The variables that differ between machines and change no result, by how their names start.
/// What the loader's do is in the tool's identity, and no job that reads the clock is stored.
const LOCAL_VARIABLES: &[&str] = &["LD_", "PWD", "TZ"];

pub struct Server {
    pub client: Client,
    pub(super) store: Arc<Store>,
    /// Each tool that the server holds, by its identity.
    pub(super) tools: OnceMap<Key, Option<Arc<ToolInputs>>>,
    /// Whether `LD_PRELOAD` is set, which a worker would not obey.
    preloads: bool,
    /// What this process has given up on, and why.
    given_up: Mutex<HashMap<Service, String>>,
    warning: OnceLock<String>,
}

impl Server {
    pub fn new(settings: RemoteSettings, store: Arc<Store>, environment: &Environment) -> Self {
        let preloads = environment.get("LD_PRELOAD").is_some();
        let (tools, given_up, warning) = Default::default();
        Self { client: Client::new(settings), store, tools, preloads, given_up, warning }
    }

    pub fn mode(&self) -> RemoteMode {
        self.client.settings.mode
    }

    pub fn has_workers(&self) -> bool {
        self.mode() == RemoteMode::Exec
            && !self.preloads
            && self.obstacle(Service::Execution).is_none()
    }

    /// What the user should know of the server, once all jobs are done.
    pub fn warning(&self) -> Option<&str> {
        self.warning.get().map(String::as_str)
    }

    pub(super) fn outages(&self) -> Outages<'_> {
        Outages { store: &self.store, settings: &self.client.settings }
    }

    /// Why `service` is not to be tried now. A server that does not serve does nothing else.
    pub fn obstacle(&self, service: Service) -> Option<String> {
        let services = [Service::Download, service];
        let own = services.iter().find_map(|service| self.given_up.lock().get(service).cloned());
        own.or_else(|| services.iter().find_map(|&service| self.outages().cause(service)))
    }

    /// Waits for the server without holding a core. `None` if it fails, or has failed of late.
    pub fn call<T>(
        &self,
        launcher: &dyn Launcher,
        service: Service,
        call: impl FnOnce(&Client) -> Result<T, Failure>,
    ) -> Option<T> {
        if let Some(cause) = self.obstacle(service) {
            if service == Service::Download {
                launcher
                    .explain_why("the server is left alone", &Cause::Unavailable.because(cause));
            }
            return None;
        }
        launcher.yield_core();
        let result = call(&self.client);
        if let Err(failure) = &result
            && !launcher.is_cancelled()
        {
            self.report(launcher, service, failure);
        }
        result.ok()
    }

    /// Gives up on a server that keeps taking longer to move `bytes` than most compiles are worth.
    pub fn judge_pace(
        &self,
        launcher: &dyn Launcher,
        service: Service,
        start: SystemTime,
        bytes: usize,
    ) {
        let took = start.elapsed().unwrap_or_default();
        if took > SLOW_CALL + transfer_time(bytes as u64) && self.outages().record_slow_call(start)
        {
            self.report(launcher, service, &Failure::slow(took));
        }
    }

    pub fn report(&self, launcher: &dyn Launcher, service: Service, failure: &Failure) {
        let Failure { fault, cause, advice, .. } = failure;
        self.store.count(Counter::REMOTE_FAILURE);
        launcher.explain_why("the server failed", &Cause::Unavailable.because(cause));
        if *fault != Fault::Damaged {
            let lost = if *fault == Fault::Unreachable { Service::Download } else { service };
            self.given_up.lock().insert(lost, cause.clone());
        }
        if self.outages().record(service, failure) {
            let (doing, instead) = match service {
                Service::Download => ("read from", "compiling locally"),
                Service::Upload => ("upload to", "keeping results local"),
                Service::Execution => ("run jobs on", "compiling locally"),
            };
            let url = &self.client.settings.url;
            let _ = self.warning.set(format!("cannot {doing} {url}: {cause}; {instead}; {advice}"));
        }
    }
}

/// The command's variables that mean the same on another machine.
pub fn portable_variables(command: &Command) -> Variables {
    let mut variables = command.variables.clone().unwrap_or_default();
    variables.retain(|(name, _)| {
        !LOCAL_VARIABLES.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
    });
    variables
}
