//! Local sockets that carry whole messages, with open files beside them.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};

const MOST_FILES: usize = 9;
const LONGEST_MESSAGE: usize = 16 << 10;

/// How often a wait asks whether to give up.
const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 25_000_000 };

pub struct Socket(pub OwnedFd);

impl Socket {
    pub fn pair() -> io::Result<(Self, Self)> {
        let (family, kind) = (AddressFamily::UNIX, SocketType::SEQPACKET);
        let (one, other) = net::socketpair(family, kind, SocketFlags::CLOEXEC, None)?;
        Ok((Self(one), Self(other)))
    }

    /// The name lies in no directory, so nothing is left of it once the socket is closed.
    pub fn listen(name: &[u8]) -> io::Result<Self> {
        let socket = Self::new(SocketFlags::empty())?;
        net::bind(&socket.0, &SocketAddrUnix::new_abstract_name(name)?)?;
        net::listen(&socket.0, libc::SOMAXCONN)?;
        Ok(socket)
    }

    /// Fails at once if the listener has too many waiting, as a stopped one soon has.
    pub fn connect(name: &[u8]) -> io::Result<Self> {
        let socket = Self::new(SocketFlags::NONBLOCK)?;
        net::connect(&socket.0, &SocketAddrUnix::new_abstract_name(name)?)?;
        socket.with_own_user()
    }

    pub fn accept(&self) -> io::Result<Self> {
        Self(net::accept_with(&self.0, SocketFlags::CLOEXEC)?).with_own_user()
    }

    fn new(flags: SocketFlags) -> io::Result<Self> {
        let flags = flags | SocketFlags::CLOEXEC;
        Ok(Self(net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, flags, None)?))
    }

    /// Such a name has no permissions, so each side checks the other.
    fn with_own_user(self) -> io::Result<Self> {
        match net::sockopt::socket_peercred(&self.0)?.uid == rustix::process::geteuid() {
            true => Ok(self),
            false => Err(io::Error::other("it is another user's")),
        }
    }

    pub fn send(&self, message: &[u8], files: &[BorrowedFd]) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_FILES))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(files));
        let (data, flags) = ([IoSlice::new(message)], SendFlags::NOSIGNAL | SendFlags::DONTWAIT);
        Ok(net::sendmsg(&self.0, &data, &mut control, flags).map(drop)?)
    }

    /// Fails if the other side closes first, or once `gives_up`.
    pub fn receive(&self, gives_up: &dyn Fn() -> bool) -> io::Result<(Vec<u8>, Vec<OwnedFd>)> {
        let mut polled = [PollFd::new(&self.0, PollFlags::IN)];
        while retry_on_intr(|| poll(&mut polled, Some(&PATIENCE)))? == 0 {
            if gives_up() {
                return Err(io::ErrorKind::TimedOut.into());
            }
        }
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_FILES))];
        let (mut control, mut message) =
            (RecvAncillaryBuffer::new(&mut space), vec![0; LONGEST_MESSAGE]);
        let data = &mut [IoSliceMut::new(&mut message)];
        let length = net::recvmsg(&self.0, data, &mut control, RecvFlags::CMSG_CLOEXEC)?.bytes;
        let mut files = Vec::new();
        for part in control.drain() {
            if let RecvAncillaryMessage::ScmRights(rights) = part {
                files.extend(rights);
            }
        }
        message.truncate(length);
        if length == 0 { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok((message, files)) }
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
