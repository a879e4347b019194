//! Large blobs, through the ByteStream service. A broken transfer goes on from where it stopped.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bazel_remote_apis::google::bytestream::byte_stream_client::ByteStreamClient;
use bazel_remote_apis::google::bytestream::{QueryWriteStatusRequest, ReadRequest, WriteRequest};
use tonic::Code;
use uuid::Uuid;

use super::connection::{Connection, LARGEST_MESSAGE};
use super::retry::{ANSWER_TIMEOUT, Retries, deadline_for, retrying, within};
use super::{Blob, Digest, Failure, Fault, Result};

const CHUNK: u64 = 256 << 10;

/// The longest wait for the next chunk of a download.
const CHUNK_TIMEOUT: Duration = Duration::from_secs(20);

/// In bytes a second. After the last chunk, a server may hash and move the whole blob.
const SLOWEST_COMMIT: u64 = 16 << 20;

/// The caller checks the bytes against the digest.
pub async fn read(connection: &Connection, digest: &Digest) -> Result<Vec<u8>> {
    let resource_name = connection.resource(&format!("blobs/{digest}"));
    let (mut bytes, deadline) = (Vec::new(), deadline_for(digest.size));
    let mut read_on = async || {
        let (resource_name, read_offset) = (resource_name.clone(), bytes.len() as i64);
        let request = ReadRequest { resource_name, read_offset, read_limit: 0 };
        let mut client = ByteStreamClient::new(connection.channel.clone())
            .max_decoding_message_size(LARGEST_MESSAGE);
        let call = client.read(connection.request(request, deadline));
        let mut chunks = within(ANSWER_TIMEOUT, call).await?.into_inner();
        while let Some(chunk) = within(CHUNK_TIMEOUT, chunks.message()).await? {
            bytes.extend_from_slice(&chunk.data);
            if bytes.len() as u64 > digest.size {
                return Err(digest.mismatch());
            }
        }
        Ok(())
    };
    within(deadline, retrying(&mut read_on)).await?;
    Ok(bytes)
}

pub async fn write(connection: &Connection, blob: &Blob) -> Result<()> {
    let new_name =
        || connection.resource(&format!("uploads/{}/blobs/{}", Uuid::new_v4(), blob.digest));
    let (mut name, mut offset, mut retries) = (new_name(), 0, Retries::default());
    while let Err(failure) = write_from(connection, blob, &name, offset).await {
        match failure.code {
            Code::AlreadyExists => break,
            // Not every server resumes what it says that it holds.
            Code::InvalidArgument | Code::OutOfRange | Code::Unimplemented if offset > 0 => {
                (name, offset) = (new_name(), 0);
                continue;
            }
            // A full disk may come back as an internal error, after the whole blob is sent.
            Code::Internal if failure.fault == Fault::Unable => return Err(failure),
            _ => retries.after(failure).await?,
        }
        let request = QueryWriteStatusRequest { resource_name: name.clone() };
        let send = async |channel, request| {
            ByteStreamClient::new(channel).query_write_status(request).await
        };
        match connection.call_once(request, 0, &send).await {
            Ok(status) if status.complete => break,
            Ok(status) if (1..blob.digest.size as i64).contains(&status.committed_size) => {
                offset = status.committed_size as u64;
            }
            _ => (name, offset) = (new_name(), 0),
        }
    }
    Ok(())
}

async fn write_from(connection: &Connection, blob: &Blob, name: &str, start: u64) -> Result<()> {
    let (content, size, mut name) = (blob.open()?, blob.digest.size, name.to_owned());
    let has_moved = Arc::new(AtomicBool::new(false));
    let moved = Arc::clone(&has_moved);
    let chunks = (start..size).step_by(CHUNK as usize).map(move |offset| {
        moved.store(true, Ordering::Relaxed);
        let end = size.min(offset + CHUNK);
        WriteRequest {
            resource_name: std::mem::take(&mut name),
            write_offset: offset as i64,
            finish_write: end == size,
            data: (*content).as_ref()[offset as usize..end as usize].to_vec(),
        }
    });
    let deadline = deadline_for(size);
    let request = connection.request(tokio_stream::iter(chunks), deadline);
    let mut client = ByteStreamClient::new(connection.channel.clone());
    let mut call = pin!(within(deadline, client.write(request)));
    // The deadline for a blob as large as clang is many minutes, so watch for a stall as well.
    let stall = ANSWER_TIMEOUT + Duration::from_secs(size / SLOWEST_COMMIT);
    let answer = loop {
        match tokio::time::timeout(stall, &mut call).await {
            Ok(answer) => break answer?.into_inner(),
            Err(_) if has_moved.swap(false, Ordering::Relaxed) => {}
            Err(_) => return Err(Failure::silent(stall)),
        }
    };
    if answer.committed_size != size as i64 {
        return Err(Failure::damaged(format!("it kept only a part of blob {}", blob.digest)));
    }
    Ok(())
}
