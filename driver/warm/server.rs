//! Answers the compiles' requests from a shelf.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;

use parking_lot::Mutex;

use super::client::Address;
use super::messages::{self, Found, Request};
use super::shelf::{Event, Shelf, Watcher};
use super::socket::Socket;
use crate::store::Key;

pub struct Server(Socket);

impl Server {
    pub fn listen(address: &Address) -> io::Result<Self> {
        Socket::listen(address.0.as_bytes()).map(Self)
    }

    /// Goes on for as long as the process does. A request that fails costs only its compile some time.
    pub fn serve(&self, shelf: &Mutex<Shelf>, mut watch: impl FnMut(Event, &Shelf)) -> ! {
        let run = Key::of_content(uuid::Uuid::new_v4().as_bytes());
        loop {
            let _ = self.0.accept().and_then(|client| answer(&client, run, shelf, &mut watch));
        }
    }
}

fn answer(client: &Socket, run: Key, shelf: &Mutex<Shelf>, watch: Watcher) -> io::Result<()> {
    let (request, files) = messages::receive(client)?;
    let mut shelf = shelf.lock();
    match request {
        Request::Hello => return messages::send(client, &run, &[]),
        Request::Find(keys) => {
            let found = shelf.find(&keys);
            let files = found.iter().flat_map(|(.., [channel, note, _])| [channel, note]);
            let reply: Found = found.map(|(index, pid, _)| (index, pid));
            return messages::send(client, &reply, &Vec::from_iter(files.map(AsFd::as_fd)));
        }
        Request::Keep(label) => {
            shelf.keep(label, files.try_into().map_err(|_| io::ErrorKind::InvalidData)?, watch);
        }
        Request::Used(pid, saved) => shelf.count_use(pid, saved, watch),
        Request::Drop(pid, why) => shelf.discard(pid, &why, watch),
    }
    messages::send(client, &(), &[])
}
