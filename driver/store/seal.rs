//! An entry's bytes: a flag, the value, compressed if it is large, and a checksum.

use std::cell::RefCell;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use zstd::bulk::Decompressor;

/// Smaller entries take one block of the disk either way.
const COMPRESS_FROM: usize = 4000;

/// `name` is the file's, so that an entry under another's name is damaged too.
pub fn seal(name: &str, value: &impl Serialize) -> Option<Vec<u8>> {
    // Sealing copies the value, and the copies of all GPUs' objects at once would add up.
    static SEALING: Mutex<()> = Mutex::new(());
    let _one_at_a_time = SEALING.lock();
    let mut body = postcard::to_extend(value, vec![0]).ok()?;
    if body.len() >= COMPRESS_FROM {
        body = [&[1], &zstd::bulk::compress(&body[1..], 1).ok()?[..]].concat();
    }
    body.extend(checksum(name, &body));
    Some(body)
}

pub fn open<T: DeserializeOwned>(name: &str, sealed: &[u8]) -> Option<T> {
    match intact_body(name, sealed)?.split_first()? {
        (0, plain) => postcard::from_bytes(plain).ok(),
        (_, compressed) => postcard::from_bytes(&decompress(compressed)?).ok(),
    }
}

pub fn intact_body<'a>(name: &str, sealed: &'a [u8]) -> Option<&'a [u8]> {
    let (body, stored) = sealed.split_last_chunk()?;
    (checksum(name, body) == *stored).then_some(body)
}

fn checksum(name: &str, body: &[u8]) -> [u8; 32] {
    blake3::Hasher::new().update(name.as_bytes()).update(body).finalize().into()
}

fn decompress(compressed: &[u8]) -> Option<Vec<u8>> {
    thread_local! {
        /// Making one costs more than decompressing a small entry.
        static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
    }
    let size = zstd::zstd_safe::get_frame_content_size(compressed).ok()??.try_into().ok()?;
    DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(compressed, size).ok())
}
