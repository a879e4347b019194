//! What a server says that it can do.

use std::time::Duration;

use super::api::capabilities_client::CapabilitiesClient;
use super::api::digest_function::Value::Sha256;
use super::connection::Connection;
use super::retry::within;
use super::{Failure, Result, api};

/// For connecting and the first answer. This is what a dead server costs.
const GREETING: Duration = Duration::from_secs(3);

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
}

impl Capabilities {
    pub(super) async fn ask(connection: &Connection) -> Result<Self> {
        Self::of(within(GREETING, Self::fetch(connection)).await?)
    }

    pub(super) async fn fetch(connection: &Connection) -> Result<api::ServerCapabilities> {
        let request = api::GetCapabilitiesRequest { instance_name: connection.instance.clone() };
        let call = connection.call(request, async |channel, request| {
            CapabilitiesClient::new(channel).get_capabilities(request).await
        });
        call.await
    }

    fn of(answer: api::ServerCapabilities) -> Result<Self> {
        let unfit = |cause| Failure::unable(cause, "name another server in FATCC_REMOTE");
        let oldest = answer.deprecated_api_version.or(answer.low_api_version);
        let version = answer.high_api_version.map_or((2, 0), |it| (it.major, it.minor));
        if version.0 < 2 || oldest.is_some_and(|it| it.major > 2) {
            return Err(unfit("it does not speak version 2 of the Remote Execution API"));
        }
        let cache = answer.cache_capabilities.ok_or_else(|| unfit("it has no cache"))?;
        if !cache.digest_functions.contains(&Sha256.into()) {
            return Err(unfit("it does not take SHA-256 digests"));
        }
        let executes = answer.execution_capabilities.is_some_and(|it| {
            let takes_ours = match it.digest_functions.is_empty() {
                true => it.digest_function == i32::from(Sha256),
                false => it.digest_functions.contains(&Sha256.into()),
            };
            it.exec_enabled && takes_ours
        });
        let limit = |size: i64| u64::try_from(size).ok().filter(|&it| it > 0).unwrap_or(u64::MAX);
        Ok(Self {
            version,
            takes_results: cache
                .action_cache_update_capabilities
                .is_some_and(|it| it.update_enabled),
            executes,
            largest_batch: limit(cache.max_batch_total_size_bytes).min(LARGEST_BATCH),
            largest_blob: limit(cache.max_cas_blob_size_bytes),
        })
    }

    pub fn require_uploads(&self) -> Result<()> {
        let failure = || Failure::refused("it takes no results", "set FATCC_REMOTE_MODE=read");
        self.takes_results.then_some(()).ok_or_else(failure)
    }

    pub fn require_execution(&self) -> Result<()> {
        let failure = || Failure::unable("it runs no jobs", "set FATCC_REMOTE_MODE=cache");
        self.executes.then_some(()).ok_or_else(failure)
    }
}
