//! A compile's side of the server.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::compiler::{Compiler, in_memory, read};
use super::messages::{self, Found, Label, Request};
use super::socket::Socket;
use crate::invocation::Environment;
use crate::store::Key;

/// By this `fatctl warm` tells its command where it listens.
pub const ADDRESS_VARIABLE: &str = "FATCC_WARM_SOCKET";

#[derive(Clone)]
pub struct Address(pub OsString);

impl Address {
    /// That of the server whose command has started this process.
    pub fn given(environment: &Environment) -> Option<Self> {
        environment.get(ADDRESS_VARIABLE).map(|name| Self(name.into()))
    }

    /// That of the server for all of this user's compiles with one cache.
    pub fn of_user(cache: &Path) -> Self {
        let user = rustix::process::geteuid().as_raw().to_ne_bytes();
        let cache = cache.canonicalize().unwrap_or_else(|_| cache.into());
        Self(format!("fatcc-{}", Key::of("warm server").bytes(&user).text(cache).finish()).into())
    }

    pub fn unique() -> Self {
        Self(format!("fatcc-{}", uuid::Uuid::new_v4()).into())
    }
}

pub struct Client {
    address: Address,
    /// Tells this run of the server from all others.
    pub run: Key,
}

impl Client {
    pub fn connect(address: Address) -> io::Result<Self> {
        let run = ask(&address, &Request::Hello, &[])?.0;
        Ok(Self { address, run })
    }

    /// The last of `keys` that the server holds: its index, its process and its note.
    pub fn find(&self, keys: &[Key]) -> io::Result<Option<(usize, Compiler, Vec<u8>)>> {
        let (reply, files) = ask::<Found>(&self.address, &Request::Find(keys.into()), &[])?;
        let Some((index, pid)) = reply.filter(|found| found.0 < keys.len()) else {
            return Ok(None);
        };
        let [channel, note] = files.try_into().map_err(|_| io::ErrorKind::InvalidData)?;
        let (channel, cpu) = (Socket(channel), Duration::ZERO);
        let compiler = Compiler { channel, lifeline: None, pid, is_kept: true, cpu };
        Ok(Some((index, compiler, read(&File::from(note))?)))
    }

    /// Offers the server `compiler`, with a `note` for those who find it.
    pub fn keep(&self, compiler: &Compiler, label: Label, note: &[u8]) -> io::Result<()> {
        let lifeline = compiler.lifeline.as_ref().ok_or(io::ErrorKind::InvalidInput)?;
        let note = in_memory(note)?;
        let files = [compiler.channel.as_fd(), note.as_fd(), lifeline.as_fd()];
        ask::<()>(&self.address, &Request::Keep(label), &files).map(drop)
    }

    pub fn count_use(&self, compiler: &Compiler, saved: Duration) {
        let _ = ask::<()>(&self.address, &Request::Used(compiler.pid, saved), &[]);
    }

    pub fn discard(&self, compiler: &Compiler, why: &str) -> io::Result<()> {
        ask::<()>(&self.address, &Request::Drop(compiler.pid, format!("{why:.1000}")), &[])
            .map(drop)
    }
}

fn ask<T: DeserializeOwned>(
    address: &Address,
    request: &Request,
    files: &[BorrowedFd],
) -> io::Result<(T, Vec<OwnedFd>)> {
    let socket = Socket::connect(address.0.as_bytes())?;
    messages::send(&socket, request, files)?;
    messages::receive(&socket)
}
