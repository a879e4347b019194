//! Compressed blobs. buildbox-casd offers none, so the proxy packs and unpacks for it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use bazel_remote_apis::build::bazel::remote::execution::v2 as api;
use bazel_remote_apis::google::bytestream::{
    ReadRequest, ReadResponse, WriteRequest, WriteResponse,
};
use prost::Message;
use tonic::Code;

use super::protocol::with_small_batches;
use super::proxy::{Call, Proxy, Reply};
use super::team::{Team, casd, jobs};

const ZSTD: i32 = api::compressor::Value::Zstd as i32;
const COMPRESSED: &str = "compressed-blobs/zstd";

fn pack(plain: &[u8]) -> Vec<u8> {
    zstd::encode_all(plain, 1).unwrap()
}

fn unpack(packed: &[u8]) -> Vec<u8> {
    zstd::decode_all(packed).unwrap()
}

fn offering_zstd(reply: Reply) -> Reply {
    reply.edit(|offer: &mut api::ServerCapabilities| {
        let cache = offer.cache_capabilities.as_mut().unwrap();
        cache.supported_compressors = vec![ZSTD];
        cache.supported_batch_update_compressors = vec![ZSTD];
    })
}

/// Both kinds of request start with the resource's name.
fn is_compressed(call: &Call) -> bool {
    call.request::<api::GetCapabilitiesRequest>().instance_name.contains(COMPRESSED)
}

/// What a compressed read asks for, before it is packed.
fn read_plain(call: &mut Call) -> Vec<u8> {
    let mut request: ReadRequest = call.request();
    request.resource_name = request.resource_name.replace(COMPRESSED, "blobs");
    call.messages = vec![request.encode_to_vec()];
    let chunks = call.forward().messages;
    chunks.iter().flat_map(|chunk| ReadResponse::decode(&**chunk).unwrap().data).collect()
}

fn chunked(data: &[u8]) -> Reply {
    let chunks = data.chunks(100).map(|data| ReadResponse { data: data.into() }.encode_to_vec());
    Reply { messages: chunks.collect(), ..Reply::error(Code::Ok, "") }
}

/// Hands a compressed write on as a plain one. Returns its sizes on the wire and unpacked.
fn write_plain(call: &mut Call) -> [usize; 2] {
    let (mut packed, first) = (Vec::new(), call.request::<WriteRequest>());
    for chunk in call.messages.iter().map(|chunk| WriteRequest::decode(&**chunk).unwrap()) {
        assert_eq!(chunk.write_offset as usize, packed.len());
        packed.extend(chunk.data);
    }
    let (plain, name) = (unpack(&packed), first.resource_name.replace(COMPRESSED, "blobs"));
    let chunks = (0..).step_by(1 << 20).zip(plain.chunks(1 << 20)).map(|(offset, data)| {
        let (resource_name, finish_write) = (name.clone(), offset + data.len() == plain.len());
        WriteRequest { resource_name, write_offset: offset as i64, finish_write, data: data.into() }
    });
    call.messages = chunks.map(|chunk| chunk.encode_to_vec()).collect();
    assert_eq!(call.forward().status.code(), Code::Ok);
    [packed.len(), plain.len()]
}

#[test]
fn the_compiler_and_its_jobs_travel_compressed() {
    let server = casd();
    let (writes, batched) = (Arc::new(Mutex::new(Vec::new())), Arc::new(AtomicUsize::new(0)));
    let (written, packed) = (Arc::clone(&writes), Arc::clone(&batched));
    let proxy = Proxy::new(&server, move |mut call| match &*call.method {
        "GetCapabilities" => offering_zstd(call.forward()),
        // One upload is refused and one breaks, and each goes again as plain bytes.
        "Write" if is_compressed(&call) && call.turn == 0 => {
            Reply::error(Code::InvalidArgument, "")
        }
        "Write" if is_compressed(&call) && call.turn == 2 => Reply::error(Code::Unavailable, "cut"),
        "Write" if is_compressed(&call) => {
            let sizes = write_plain(&mut call);
            written.lock().unwrap().push(sizes);
            Reply::of(&WriteResponse { committed_size: [sizes[0] as i64, -1][call.turn % 2] })
        }
        "BatchUpdateBlobs" => {
            let mut batch: api::BatchUpdateBlobsRequest = call.request();
            for blob in batch.requests.iter_mut().filter(|blob| blob.compressor == ZSTD) {
                (blob.data, blob.compressor) = (unpack(&blob.data), 0);
                packed.fetch_add(1, Relaxed);
            }
            call.messages = vec![batch.encode_to_vec()];
            call.forward()
        }
        "BatchReadBlobs" => {
            assert_eq!(call.request::<api::BatchReadBlobsRequest>().acceptable_compressors, [ZSTD]);
            call.forward().edit(|batch: &mut api::BatchReadBlobsResponse| {
                let blob = &mut batch.responses[0];
                (blob.data, blob.compressor) = (pack(&blob.data), ZSTD);
            })
        }
        _ => call.forward(),
    });
    let team = Team::new(proxy.url.clone(), "exec");
    team.builds("ann").says("uploaded the compiler").says("ran on a worker");
    let writes = writes.lock().unwrap().clone();
    assert!(
        writes.len() >= 2 && writes.iter().all(|[packed, plain]| packed * 2 < *plain),
        "{writes:?}"
    );
    assert_eq!(proxy.calls("Write"), writes.len() + 4);
    assert!(batched.load(Relaxed) > 0 && proxy.calls("BatchReadBlobs") > 0);
}

#[test]
fn a_compressed_download_is_resumed_and_checked() {
    const FIRST: usize = 200;
    let server = casd();
    let mut team = Team::new(server.url(), "cache");
    team.builds("ann");
    let serving = |answer: fn(&[u8], i64) -> Reply| {
        Proxy::new(&server, move |mut call| match &*call.method {
            "GetCapabilities" => offering_zstd(with_small_batches(&call)),
            "Read" if is_compressed(&call) => {
                answer(&read_plain(&mut call), call.request::<ReadRequest>().read_offset)
            }
            "Read" => Reply::error(Code::InvalidArgument, "not compressed"),
            _ => call.forward(),
        })
    };
    let broken = serving(|plain, offset| match offset {
        // The stream breaks inside its second frame.
        0 => {
            chunked(&[pack(&plain[..FIRST]), pack(&plain[FIRST..])[..20].into()].concat()).broken()
        }
        _ => chunked(&pack(plain)),
    });
    (team.url, team.mode) = (broken.url.clone(), "read");
    assert_eq!(jobs(&team.builds("bob"), "remote hit"), 3);
    assert!(broken.calls("Read") >= 6);

    let not_zstd = serving(|plain, _| chunked(&plain[1..]));
    let too_long = serving(|plain, _| chunked(&pack(&plain.repeat(1000))));
    for (machine, proxy) in [("cy", not_zstd), ("di", too_long)] {
        team.url = proxy.url.clone();
        team.survives(team.build(machine)).says("damaged data").omits("remote hit");
    }
}
