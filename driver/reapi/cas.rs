//! The content-addressable store. Small blobs go in batches, and the rest as streams.

use std::collections::HashSet;

use tonic::Code;

use super::api::content_addressable_storage_client::ContentAddressableStorageClient as Cas;
use super::compression::{Unpacker, ZSTD, compress};
use super::retry::retrying;
use super::server::Server;
use super::{Blob, Digest, Failure, Result, api, stream};

/// An upper bound on the bytes that its digest and framing add to each blob in a batch.
const OVERHEAD: u64 = 128;

/// Each blob that the server lacks, once. Asking also renews the others' lease.
pub async fn missing<'a>(server: &Server, blobs: &'a [Blob]) -> Result<Vec<&'a Blob>> {
    let mut seen = HashSet::new();
    let blobs: Vec<_> =
        blobs.iter().filter(|blob| blob.digest.size > 0 && seen.insert(&blob.digest)).collect();
    let mut missing = Vec::new();
    for part in blobs.chunks((server.capabilities.largest_batch / OVERHEAD).max(1) as usize) {
        let request = api::FindMissingBlobsRequest {
            instance_name: server.connection.instance.clone(),
            blob_digests: part.iter().map(|blob| blob.digest.message()).collect(),
            ..Default::default()
        };
        let call = server.connection.call(request, async |channel, request| {
            Cas::new(channel).find_missing_blobs(request).await
        });
        let lacked: HashSet<_> = call.await?.missing_blob_digests.into_iter().collect();
        missing.extend(part.iter().filter(|blob| lacked.contains(&blob.digest.message())));
    }
    Ok(missing)
}

/// Returns whether the server lacked any.
pub async fn upload_missing(server: &Server, blobs: &[Blob]) -> Result<bool> {
    let missing = missing(server, blobs).await?;
    let lacks_any = !missing.is_empty();
    upload(server, missing).await.map(|()| lacks_any)
}

pub async fn upload(server: &Server, blobs: Vec<&Blob>) -> Result<()> {
    let largest = server.capabilities.largest_blob;
    if let Some(blob) = blobs.iter().find(|blob| blob.digest.size > largest) {
        let cause = format!("it takes {largest} bytes in a blob, not {}", blob.digest.size);
        return Err(Failure::refused(cause, "raise the server's limit"));
    }
    let (mut batch, mut size) = (Vec::new(), 0);
    for blob in blobs.into_iter().filter(|blob| blob.digest.size > 0) {
        if !fits_a_batch(server, blob.digest.size) {
            stream::write(server, blob).await?;
            continue;
        }
        if !fits_a_batch(server, size + blob.digest.size) {
            send_batch(server, std::mem::take(&mut batch), std::mem::take(&mut size)).await?;
        }
        size += blob.digest.size + OVERHEAD;
        let content = blob.open()?;
        let (digest, plain) = (Some(blob.digest.message()), (*content).as_ref());
        let packed = server.capabilities.compresses_batches.then(|| compress(plain)).flatten();
        let (data, compressor) = packed.map_or_else(|| (plain.to_vec(), 0), |data| (data, ZSTD));
        batch.push(api::batch_update_blobs_request::Request { digest, data, compressor });
    }
    if batch.is_empty() { Ok(()) } else { send_batch(server, batch, size).await }
}

/// The checked content, or `None` if it has been evicted.
pub async fn download(server: &Server, digest: &Digest) -> Result<Option<Vec<u8>>> {
    let bytes = match digest.size {
        0 => Ok(Vec::new()),
        size if fits_a_batch(server, size) => {
            retrying(async || read_small(server, digest).await).await
        }
        _ => stream::read(server, digest).await,
    };
    match bytes {
        Err(failure) if failure.code == Code::NotFound => Ok(None),
        Err(failure) if failure.code == Code::DataLoss => Err(digest.mismatch()),
        bytes => digest.check(bytes?).map(Some),
    }
}

fn fits_a_batch(server: &Server, size: u64) -> bool {
    size + OVERHEAD <= server.capabilities.largest_batch
}

async fn send_batch(
    server: &Server,
    requests: Vec<api::batch_update_blobs_request::Request>,
    size: u64,
) -> Result<()> {
    let (instance_name, count) = (server.connection.instance.clone(), requests.len());
    let request = api::BatchUpdateBlobsRequest { instance_name, requests, digest_function: 0 };
    let send = async |channel, request| Cas::new(channel).batch_update_blobs(request).await;
    // Each blob has a status of its own, and sending the others twice does no harm.
    retrying(async || {
        let answers = server.connection.call_once(request.clone(), size, &send).await?.responses;
        if answers.len() != count {
            return Err(Failure::damaged("it did not answer for each blob of a batch"));
        }
        answers.into_iter().try_for_each(|answer| Failure::check(answer.status))
    })
    .await
}

async fn read_small(server: &Server, digest: &Digest) -> Result<Vec<u8>> {
    let request = api::BatchReadBlobsRequest {
        instance_name: server.connection.instance.clone(),
        digests: vec![digest.message()],
        acceptable_compressors: Vec::from_iter(
            server.capabilities.compresses_streams.then_some(ZSTD),
        ),
        ..Default::default()
    };
    let send = async |channel, request| Cas::new(channel).batch_read_blobs(request).await;
    let mut answers = server.connection.call_once(request, digest.size, &send).await?.responses;
    let answer = answers.pop().ok_or_else(|| digest.mismatch())?;
    Failure::check(answer.status)?;
    if answer.compressor != ZSTD {
        return Ok(answer.data);
    }
    let mut plain = Vec::new();
    Unpacker::new(digest)?.unpack(&answer.data, &mut plain).map(|()| plain)
}
