//! The action cache, as a store of values by name: each is the one output of a nominal action.

use tonic::Code;

use super::action::Action;
use super::api::action_cache_client::ActionCacheClient;
use super::connection::LARGEST_MESSAGE;
use super::{Blob, Digest, Failure, Result, Server, Task, api};

const OUTPUT: &str = "entry";

/// It has no platform, and is the same for each version, so that a whole team means the same one.
fn action_for(name: &str) -> Action {
    let arguments = vec!["fatcc-cache-entry".into(), name.into()];
    Task { arguments, outputs: vec![OUTPUT.into()], ..Task::default() }.action(&[], (2, 1))
}

impl Server {
    pub(super) async fn get(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let request = api::GetActionResultRequest {
            instance_name: self.connection.instance.clone(),
            action_digest: Some(action_for(name).digest.message()),
            inline_output_files: vec![OUTPUT.into()],
            ..Default::default()
        };
        let call = self.connection.call(request, async |channel, request| {
            let client = ActionCacheClient::new(channel);
            client.max_decoding_message_size(LARGEST_MESSAGE).get_action_result(request).await
        });
        match call.await {
            Err(failure) if failure.code == Code::NotFound => Ok(None),
            result => self.output(&result?, OUTPUT).await,
        }
    }

    pub(super) async fn put(&self, name: &str, value: Vec<u8>) -> Result<()> {
        self.capabilities.require_uploads()?;
        let (action, value) = (action_for(name), Blob::bytes(value));
        // These are nearly always new, so asking first would only cost a round trip.
        self.upload(action.blobs.iter().chain([&value]).collect()).await?;
        let digest = Some(value.digest.message());
        let output_files =
            vec![api::OutputFile { path: OUTPUT.into(), digest, ..Default::default() }];
        let request = api::UpdateActionResultRequest {
            instance_name: self.connection.instance.clone(),
            action_digest: Some(action.digest.message()),
            action_result: Some(api::ActionResult { output_files, ..Default::default() }),
            ..Default::default()
        };
        let call = self.connection.call(request, async |channel, request| {
            ActionCacheClient::new(channel).update_action_result(request).await
        });
        call.await.map(drop)
    }

    /// The output that was asked for under `path`, or `None` if it has been evicted.
    pub(super) async fn output(
        &self,
        result: &api::ActionResult,
        path: &str,
    ) -> Result<Option<Vec<u8>>> {
        let file = result.output_files.iter().find(|file| file.path == path);
        let file = file.ok_or_else(|| Failure::damaged("it sent a result without its output"))?;
        self.content(&file.contents, &Digest::parse(file.digest.as_ref())?).await
    }

    /// Inlined bytes are checked like any others.
    pub(super) async fn content(&self, inlined: &[u8], digest: &Digest) -> Result<Option<Vec<u8>>> {
        match inlined {
            [] => self.download(digest).await,
            bytes => digest.check(bytes.to_vec()).map(Some),
        }
    }
}
