//! A server that has answered, and what it says that it can do.

use std::time::Duration;

use super::api::capabilities_client::CapabilitiesClient;
use super::api::digest_function::Value::Sha256;
use super::compression::ZSTD;
use super::connection::Connection;
use super::retry::within;
use super::{Failure, Result, api};
use crate::invocation::RemoteSettings;

/// The longest wait for the connection and the first answer. A dead server costs this much.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// Well below gRPC's usual limit on a message, which a server need not mention.
const LARGEST_BATCH: u64 = 2 << 20;

#[derive(Clone)]
pub struct Capabilities {
    /// The newest version of the protocol that the server knows.
    pub version: (i32, i32),
    pub takes_results: bool,
    pub executes: bool,
    pub(super) largest_batch: u64,
    pub(super) largest_blob: u64,
    /// Whether streams may carry zstd, and whether a batch of uploads may.
    pub(super) compresses_streams: bool,
    pub(super) compresses_batches: bool,
}

pub struct Server {
    pub connection: Connection,
    pub capabilities: Capabilities,
}

impl Server {
    pub async fn connect(settings: &RemoteSettings) -> Result<Self> {
        let connection = Connection::open(settings)?;
        let answer = within(CONNECT_TIMEOUT, ask_capabilities(&connection)).await?;
        Ok(Self { connection, capabilities: Capabilities::of(answer)? })
    }
}

pub async fn ask_capabilities(connection: &Connection) -> Result<api::ServerCapabilities> {
    let request = api::GetCapabilitiesRequest { instance_name: connection.instance.clone() };
    let send =
        async |channel, request| CapabilitiesClient::new(channel).get_capabilities(request).await;
    connection.call(request, send).await
}

impl Capabilities {
    fn of(answer: api::ServerCapabilities) -> Result<Self> {
        let unfit = |cause| Failure::unable(cause, "name another server in FATCC_REMOTE");
        let oldest = answer.deprecated_api_version.or(answer.low_api_version);
        let version = answer.high_api_version.map_or((2, 0), |high| (high.major, high.minor));
        if version.0 < 2 || oldest.is_some_and(|oldest| oldest.major > 2) {
            return Err(unfit("it does not speak version 2 of the Remote Execution API"));
        }
        let cache = answer.cache_capabilities.ok_or_else(|| unfit("it has no cache"))?;
        if !cache.digest_functions.contains(&Sha256.into()) {
            return Err(unfit("it does not take SHA-256 digests"));
        }
        let executes = answer.execution_capabilities.is_some_and(|execution| {
            // An older server names its one digest function, and leaves the list empty.
            let only = [execution.digest_function];
            let listed = &execution.digest_functions[..];
            let functions = if listed.is_empty() { &only } else { listed };
            execution.exec_enabled && functions.contains(&Sha256.into())
        });
        let updates = cache.action_cache_update_capabilities;
        let limit =
            |size: i64| u64::try_from(size).ok().filter(|&size| size > 0).unwrap_or(u64::MAX);
        Ok(Self {
            version,
            takes_results: updates.is_some_and(|updates| updates.update_enabled),
            executes,
            largest_batch: limit(cache.max_batch_total_size_bytes).min(LARGEST_BATCH),
            largest_blob: limit(cache.max_cas_blob_size_bytes),
            compresses_streams: cache.supported_compressors.contains(&ZSTD),
            compresses_batches: cache.supported_batch_update_compressors.contains(&ZSTD),
        })
    }

    pub fn require_uploads(&self) -> Result<()> {
        let failure = || Failure::refused("it takes no results", "set FATCC_REMOTE_MODE=read");
        if self.takes_results { Ok(()) } else { Err(failure()) }
    }

    pub fn require_execution(&self) -> Result<()> {
        let failure = || Failure::unable("it runs no jobs", "set FATCC_REMOTE_MODE=cache");
        if self.executes { Ok(()) } else { Err(failure()) }
    }
}
