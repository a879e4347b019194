//! The action cache, as a store of values by name: each is the one output of a nominal action.

use tonic::Code;

use super::action::Action;
use super::api::action_cache_client::ActionCacheClient;
use super::connection::LARGEST_MESSAGE;
use super::server::Server;
use super::{Blob, Digest, Failure, Result, Task, api, cas};

const OUTPUT: &str = "entry";

/// The nominal action for `name`. It has no platform and a fixed version, so that every client
/// gets the same digest.
fn action_for(name: &str) -> Action {
    let arguments = vec!["fatcc-cache-entry".into(), name.into()];
    Task { arguments, outputs: vec![OUTPUT.into()], ..Task::default() }.action(&[], (2, 1), None)
}

pub async fn get(server: &Server, name: &str) -> Result<Option<Vec<u8>>> {
    let request = api::GetActionResultRequest {
        instance_name: server.connection.instance.clone(),
        action_digest: Some(action_for(name).digest.message()),
        inline_output_files: vec![OUTPUT.into()],
        ..Default::default()
    };
    let call = server.connection.call(request, async |channel, request| {
        let client = ActionCacheClient::new(channel);
        client.max_decoding_message_size(LARGEST_MESSAGE).get_action_result(request).await
    });
    match call.await {
        Err(failure) if failure.code == Code::NotFound => Ok(None),
        result => output(server, &result?, OUTPUT).await,
    }
}

pub async fn put(server: &Server, name: &str, value: Vec<u8>) -> Result<()> {
    server.capabilities.require_uploads()?;
    let (action, value) = (action_for(name), Blob::bytes(value));
    // These are nearly always new, so asking first would only cost a round trip.
    cas::upload(server, action.blobs.iter().chain([&value]).collect()).await?;
    let digest = Some(value.digest.message());
    let output_files = vec![api::OutputFile { path: OUTPUT.into(), digest, ..Default::default() }];
    let request = api::UpdateActionResultRequest {
        instance_name: server.connection.instance.clone(),
        action_digest: Some(action.digest.message()),
        action_result: Some(api::ActionResult { output_files, ..Default::default() }),
        ..Default::default()
    };
    let call = server.connection.call(request, async |channel, request| {
        ActionCacheClient::new(channel).update_action_result(request).await
    });
    call.await.map(drop)
}

/// The output that was asked for under `path`, or `None` if it has been evicted.
pub async fn output(
    server: &Server,
    result: &api::ActionResult,
    path: &str,
) -> Result<Option<Vec<u8>>> {
    let file = result.output_files.iter().find(|file| file.path == path);
    let file = file.ok_or_else(|| Failure::damaged("it sent a result without its output"))?;
    content(server, &file.contents, &Digest::parse(file.digest.as_ref())?).await
}

/// The checked content of `digest`, from `inlined` if the server sent it along.
pub async fn content(server: &Server, inlined: &[u8], digest: &Digest) -> Result<Option<Vec<u8>>> {
    match inlined {
        [] => cas::download(server, digest).await,
        bytes => digest.check(bytes.to_vec()).map(Some),
    }
}
