//! A client of Bazel's Remote Execution API, version 2.
//!
//! This is the only module with async code. Its callers see calls that block, each for a bounded
//! time, and that any number of threads may make at once.

mod action;
mod batch;
mod blob;
mod capabilities;
mod connection;
mod execute;
mod failure;
mod results;
mod retry;
mod stream;

use std::sync::OnceLock;

use bazel_remote_apis::build::bazel::remote::execution::v2 as api;
use tokio::runtime::{Builder, Runtime};

use crate::invocation::RemoteSettings;
pub use action::{Input, Task};
pub use blob::{Blob, Digest};
pub use capabilities::Capabilities;
use connection::Connection;
pub use execute::Finished;
pub use failure::{Failure, Fault};
pub use retry::transfer_time;

type Result<T> = std::result::Result<T, Failure>;

/// Does nothing until its first call.
pub struct Client {
    pub settings: RemoteSettings,
    started: OnceLock<Result<(Runtime, Server)>>,
}

/// A server that has answered, and speaks our version.
struct Server {
    connection: Connection,
    capabilities: Capabilities,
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
        self.with(async |server| server.get(name).await)
    }

    pub fn put(&self, name: &str, value: Vec<u8>) -> Result<()> {
        self.with(async |server| server.put(name, value).await)
    }

    pub fn has_all(&self, blobs: &[Blob]) -> Result<bool> {
        self.with(async |server| Ok(server.missing(blobs).await?.is_empty()))
    }

    /// Sends those that the server lacks, and returns whether there were any.
    pub fn upload(&self, blobs: &[Blob]) -> Result<bool> {
        self.with(async |server| server.upload_missing(blobs).await)
    }

    /// Has a worker run the task. The tool's own failure is no error.
    pub fn execute(&self, task: &Task) -> Result<Finished> {
        self.with(async |server| server.execute(task, &self.settings).await)
    }

    /// Makes text from the server fit to show.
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
        let greet = async {
            let connection = Connection::open(&self.settings)?;
            Ok(Server { capabilities: Capabilities::ask(&connection).await?, connection })
        };
        match runtime.block_on(greet) {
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
