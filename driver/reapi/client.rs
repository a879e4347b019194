//! The blocking calls, and the runtime behind them.

use std::sync::OnceLock;

use tokio::runtime::{Builder, Runtime};

use super::server::Server;
use super::{Blob, Capabilities, Failure, Finished, Result, Task, cas, execute, failure, results};
use crate::invocation::RemoteSettings;

/// Does nothing until its first call.
pub struct Client {
    pub settings: RemoteSettings,
    started: OnceLock<Result<(Runtime, Server)>>,
}

impl Client {
    pub fn new(settings: RemoteSettings) -> Self {
        Self { settings, started: OnceLock::new() }
    }

    pub fn capabilities(&self) -> Result<Capabilities> {
        self.with(async |server| Ok(server.capabilities.clone()))
    }

    /// What was [`put`](Self::put) under `name`, if the server still has it.
    pub fn get(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.with(async |server| results::get(server, name).await)
    }

    pub fn put(&self, name: &str, value: Vec<u8>) -> Result<()> {
        self.with(async |server| results::put(server, name, value).await)
    }

    pub fn has_all(&self, blobs: &[Blob]) -> Result<bool> {
        self.with(async |server| Ok(cas::missing(server, blobs).await?.is_empty()))
    }

    /// Sends those that the server lacks, and returns whether there were any.
    pub fn upload(&self, blobs: &[Blob]) -> Result<bool> {
        self.with(async |server| cas::upload_missing(server, blobs).await)
    }

    /// Has a worker run the task. The tool's own failure is no error.
    pub fn execute(&self, task: &Task, is_cancelled: &dyn Fn() -> bool) -> Result<Finished> {
        self.with(async |server| execute::run(server, task, &self.settings, is_cancelled).await)
    }

    /// Text from the server as one short line, without secrets.
    pub fn scrub(&self, text: &str) -> String {
        failure::scrub(text, &self.settings.headers)
    }

    fn with<T>(&self, call: impl AsyncFnOnce(&Server) -> Result<T>) -> Result<T> {
        let started = self.started.get_or_init(|| self.start()).as_ref().map_err(Failure::clone);
        let result = started.and_then(|(runtime, server)| runtime.block_on(call(server)));
        result.map_err(|failure| Failure { cause: self.scrub(&failure.cause), ..failure })
    }

    fn start(&self) -> Result<(Runtime, Server)> {
        // The one worker only moves bytes. Callers hash and encode on their own threads.
        let build = || Builder::new_multi_thread().worker_threads(1).enable_all().build();
        // Tokio panics where it cannot start a thread.
        let runtime = std::panic::catch_unwind(build).ok().and_then(|built| built.ok());
        let runtime = runtime.ok_or_else(|| {
            Failure::refused("fatcc is out of threads or files", "raise the limits of `ulimit`")
        })?;
        match runtime.block_on(Server::connect(&self.settings)) {
            Ok(server) => Ok((runtime, server)),
            Err(failure) => {
                runtime.shutdown_background();
                Err(failure)
            }
        }
    }
}

impl Drop for Client {
    /// A runtime that is merely dropped waits for a name lookup that hangs.
    fn drop(&mut self) {
        if let Some(Ok((runtime, _))) = self.started.take() {
            runtime.shutdown_background();
        }
    }
}
