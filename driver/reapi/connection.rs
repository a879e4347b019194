//! The channel to a server, and what goes with each call on it.

use std::path::Path;
use std::time::Duration;

use prost::Message;
use tonic::metadata::{AsciiMetadataKey, AsciiMetadataValue, MetadataMap, MetadataValue};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};
use tonic::{Request, Response, Status};

use super::failure::root_cause;
use super::retry::{deadline_for, retrying, within};
use super::{Failure, Result, api, build_id};
use crate::invocation::RemoteSettings;

/// Servers may inline outputs, and so pass gRPC's usual 4 MiB.
pub const LARGEST_MESSAGE: usize = 64 << 20;

const METADATA_HEADER: &str = "build.bazel.remote.execution.v2.requestmetadata-bin";

type Answer<A> = std::result::Result<Response<A>, Status>;

pub struct Connection {
    pub channel: Channel,
    pub instance: String,
    headers: MetadataMap,
}

impl Connection {
    /// The channel connects on its first call, and again after a break.
    pub fn open(settings: &RemoteSettings) -> Result<Self> {
        let mut endpoint = Endpoint::from_shared(settings.endpoint())
            .and_then(|endpoint| endpoint.user_agent(concat!("fatcc/", env!("CARGO_PKG_VERSION"))))
            .map_err(|_| Failure::refused("that is no address", "correct FATCC_REMOTE"))?
            .initial_stream_window_size(4 << 20)
            .initial_connection_window_size(16 << 20);
        if settings.is_secure() {
            endpoint = endpoint.tls_config(tls(settings)?).map_err(|error| {
                let cause = format!("TLS cannot be set up ({})", root_cause(&error));
                let advice =
                    "FATCC_REMOTE_CA, FATCC_REMOTE_CERT and FATCC_REMOTE_KEY take PEM files";
                Failure::refused(cause, advice)
            })?;
        }
        let (instance, headers) = (settings.instance.clone(), headers(settings)?);
        Ok(Self { channel: endpoint.connect_lazy(), instance, headers })
    }

    /// The server's deadline is a little later than ours, so that ours names the cause.
    pub fn request<T>(&self, message: T, deadline: Duration) -> Request<T> {
        let mut request = Request::from_parts(self.headers.clone(), Default::default(), message);
        request.set_timeout(deadline + Duration::from_secs(1));
        request
    }

    /// A call with one answer, tried again if that may help.
    pub async fn call<Q: Clone, A>(
        &self,
        message: Q,
        send: impl AsyncFn(Channel, Request<Q>) -> Answer<A>,
    ) -> Result<A> {
        retrying(async || self.call_once(message.clone(), 0, &send).await).await
    }

    /// One try at a call in which some `bytes` travel, either way.
    pub async fn call_once<Q, A>(
        &self,
        message: Q,
        bytes: u64,
        send: &impl AsyncFn(Channel, Request<Q>) -> Answer<A>,
    ) -> Result<A> {
        let deadline = deadline_for(bytes);
        let call = send(self.channel.clone(), self.request(message, deadline));
        Ok(within(deadline, call).await?.into_inner())
    }

    /// A resource of the ByteStream service.
    pub fn resource(&self, path: &str) -> String {
        if self.instance.is_empty() { path.into() } else { format!("{}/{path}", self.instance) }
    }
}

fn tls(settings: &RemoteSettings) -> Result<ClientTlsConfig> {
    // The path is left out, since people paste the key itself in its place.
    let read = |path: &Path, variable: &str| {
        std::fs::read(path).map_err(|error| {
            let cause = format!("the file in {variable} cannot be read: {error}");
            Failure::refused(cause, "name a PEM file there")
        })
    };
    let config = match &settings.ca {
        Some(ca) => ClientTlsConfig::new()
            .ca_certificate(Certificate::from_pem(read(ca, "FATCC_REMOTE_CA")?)),
        None => ClientTlsConfig::new().with_native_roots(),
    };
    let (Some(cert), Some(key)) = (&settings.cert, &settings.key) else { return Ok(config) };
    let (cert, key) = (read(cert, "FATCC_REMOTE_CERT")?, read(key, "FATCC_REMOTE_KEY")?);
    Ok(config.identity(Identity::from_pem(cert, key)))
}

fn headers(settings: &RemoteSettings) -> Result<MetadataMap> {
    let mut headers = MetadataMap::new();
    for (place, (name, value)) in (1..).zip(&settings.headers) {
        let name = AsciiMetadataKey::from_bytes(name.to_lowercase().as_bytes());
        let (Ok(name), Ok(mut value)) = (name, AsciiMetadataValue::try_from(value)) else {
            let cause = format!("entry {place} of FATCC_REMOTE_HEADERS is no valid header");
            return Err(Failure::refused(cause, "write it as NAME=VALUE, on one line"));
        };
        value.set_sensitive(true);
        headers.append(name, value);
    }
    let (tool_name, tool_version) = ("fatcc".into(), env!("CARGO_PKG_VERSION").into());
    let metadata = api::RequestMetadata {
        tool_details: Some(api::ToolDetails { tool_name, tool_version }),
        tool_invocation_id: settings.invocation_id.clone().unwrap_or_else(build_id::invocation_id),
        correlated_invocations_id: settings
            .correlated_id
            .clone()
            .unwrap_or_else(build_id::correlated_id),
        ..Default::default()
    };
    headers.insert_bin(METADATA_HEADER, MetadataValue::from_bytes(&metadata.encode_to_vec()));
    Ok(headers)
}
