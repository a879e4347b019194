//! What a compile and the server say to each other: one request and one reply on each connection.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::socket::Socket;
use crate::store::Key;

/// Each side answers at once, unless it is stopped.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// The reply is a key for this run of the server.
    Hello,
    /// Asks for the last of these that is held. Its channel and its note come with the reply.
    Find(Vec<Key>),
    /// Its channel, its note and its lifeline come with the request.
    Keep(Label),
    /// A fork of this process has spared so much CPU time.
    Used(i32, Duration),
    /// This process is of no more use, for this reason.
    Drop(i32, String),
}

/// The reply to [`Request::Find`]: the index of the key, and the process's id.
pub type Found = Option<(usize, i32)>;

/// What the server knows of a warm compiler.
#[derive(Serialize, Deserialize)]
pub struct Label {
    pub key: Key,
    pub pid: i32,
    /// The one that it was forked from, and shares memory with.
    pub parent: Option<i32>,
    /// Its last header and its pass, for people.
    pub name: String,
    /// The CPU time and the memory that it has taken since that fork.
    pub cost: Duration,
    pub bytes: u64,
}

pub fn send(socket: &Socket, message: &impl Serialize, files: &[BorrowedFd]) -> io::Result<()> {
    // An empty message would look like the end of the connection.
    socket.send(&postcard::to_stdvec(&Some(message)).map_err(io::Error::other)?, files)
}

pub fn receive<T: DeserializeOwned>(socket: &Socket) -> io::Result<(T, Vec<OwnedFd>)> {
    let start = Instant::now();
    let (message, files) = socket.receive(&|| start.elapsed() > LONGEST_WAIT)?;
    let message: Option<T> = postcard::from_bytes(&message).map_err(io::Error::other)?;
    Ok((message.ok_or(io::ErrorKind::InvalidData)?, files))
}
