//! Large blobs, through the ByteStream service. A broken transfer goes on from where it stopped.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bazel_remote_apis::google::bytestream::byte_stream_client::ByteStreamClient;
use bazel_remote_apis::google::bytestream::{QueryWriteStatusRequest, ReadRequest, WriteRequest};
use tonic::Code;
use uuid::Uuid;

use super::blob::Bytes;
use super::compression::{Unpacker, compress};
use super::connection::{Connection, LARGEST_MESSAGE};
use super::retry::{ANSWER_TIMEOUT, Retries, deadline_for, retrying, within};
use super::server::Server;
use super::{Blob, Digest, Failure, Fault, Result};

const CHUNK: u64 = 256 << 10;

/// The longest wait for the next chunk of a download.
const CHUNK_TIMEOUT: Duration = Duration::from_secs(20);

/// In bytes a second. After the last chunk, a server may hash and move the whole blob.
const SLOWEST_COMMIT: u64 = 16 << 20;

/// What a resource name has ahead of the digest, for plain bytes and for zstd.
const PLAIN: &str = "blobs";
const COMPRESSED: &str = "compressed-blobs/zstd";

/// The answer to a compressed upload that another client has finished first.
const ALREADY_HELD: i64 = -1;

/// The caller checks the bytes against the digest.
pub async fn read(server: &Server, digest: &Digest) -> Result<Vec<u8>> {
    let (connection, is_compressed) = (&server.connection, server.capabilities.compresses_streams);
    let form = if is_compressed { COMPRESSED } else { PLAIN };
    let resource_name = connection.resource(&format!("{form}/{digest}"));
    let (mut bytes, deadline) = (Vec::new(), deadline_for(digest.size));
    let mut read_on = async || {
        // The offset counts plain bytes, and each read starts a zstd frame of its own.
        let mut unpacker = is_compressed.then(|| Unpacker::new(digest)).transpose()?;
        let (resource_name, read_offset) = (resource_name.clone(), bytes.len() as i64);
        let request = ReadRequest { resource_name, read_offset, read_limit: 0 };
        let mut client = ByteStreamClient::new(connection.channel.clone())
            .max_decoding_message_size(LARGEST_MESSAGE);
        let call = client.read(connection.request(request, deadline));
        let mut chunks = within(ANSWER_TIMEOUT, call).await?.into_inner();
        while let Some(chunk) = within(CHUNK_TIMEOUT, chunks.message()).await? {
            match &mut unpacker {
                Some(unpacker) => unpacker.unpack(&chunk.data, &mut bytes)?,
                None => bytes.extend_from_slice(&chunk.data),
            }
            if bytes.len() as u64 > digest.size {
                return Err(digest.mismatch());
            }
        }
        Ok(())
    };
    within(deadline, retrying(&mut read_on)).await?;
    Ok(bytes)
}

pub async fn write(server: &Server, blob: &Blob) -> Result<()> {
    let (connection, content) = (&server.connection, blob.open()?);
    let name_for =
        |form| connection.resource(&format!("uploads/{}/{form}/{}", Uuid::new_v4(), blob.digest));
    let mut retries = Retries::default();
    if server.capabilities.compresses_streams
        && let Some(packed) = compress((*content).as_ref())
    {
        // Servers differ in which of these they answer.
        let complete = [packed.len() as i64, blob.digest.size as i64, ALREADY_HELD];
        match write_from(connection, Arc::new(packed), &name_for(COMPRESSED), 0).await {
            Ok(committed) if complete.contains(&committed) => return Ok(()),
            // Only plain bytes can be resumed, so the later tries send those.
            Ok(_) => {}
            Err(failure) => match failure.code {
                Code::AlreadyExists => return Ok(()),
                Code::InvalidArgument | Code::Unimplemented => {}
                _ => retries.after(failure).await?,
            },
        }
    }
    let new_name = || name_for(PLAIN);
    let (mut name, mut offset) = (new_name(), 0);
    loop {
        let failure = match write_from(connection, Arc::clone(&content), &name, offset).await {
            Ok(committed) if committed == blob.digest.size as i64 => break,
            Ok(_) => Failure::damaged(format!("it kept only a part of blob {}", blob.digest)),
            Err(failure) => failure,
        };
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

/// Sends `content` from `start` on, and returns how many bytes the server says that it holds.
async fn write_from(
    connection: &Connection,
    content: Bytes,
    name: &str,
    start: u64,
) -> Result<i64> {
    let (size, mut name) = ((*content).as_ref().len() as u64, name.to_owned());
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
    loop {
        match tokio::time::timeout(stall, &mut call).await {
            Ok(answer) => return Ok(answer?.into_inner().committed_size),
            Err(_) if has_moved.swap(false, Ordering::Relaxed) => {}
            Err(_) => return Err(Failure::silent(stall)),
        }
    }
}
