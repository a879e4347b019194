//! The ids by which a server knows which calls belong together.
//!
//! A scheduler may share its workers evenly among ids, so all compiles of one build must send the
//! same. They have no leader to hand one out, so each derives it from the processes above it.

use std::fs;
use std::iter::successors;
use std::os::unix::fs::MetadataExt;

use rustix::process::{Pid, getpid};
use uuid::{Builder, Uuid};

use crate::procfs::{BOOT_ID, State};

/// The programs that run a build's commands, as the kernel names their processes.
const BUILD_TOOLS: &[&str] =
    &["make", "gmake", "ninja", "ninja-build", "samu", "cmake", "meson", "scons"];

/// The id of the outermost build tool in this session, or else of the process group, which a shell
/// makes for each command line.
pub fn invocation_id() -> String {
    let Some(own) = State::of(getpid()) else { return Uuid::new_v4().to_string() };
    let with_state = |pid: Option<Pid>| Some((pid?, State::of(pid?)?));
    let ancestors = successors(with_state(own.parent), |(_, state)| with_state(state.parent));
    let in_session = ancestors.take_while(|(_, state)| state.session == own.session);
    match in_session.filter(|(_, state)| BUILD_TOOLS.contains(&state.name.as_str())).last() {
        Some((tool, _)) => derive("build", Some(tool)),
        None => derive("group", own.group),
    }
}

/// The id of the session: a terminal, or a job of CI.
pub fn correlated_id() -> String {
    let own = State::of(getpid());
    own.map_or_else(|| Uuid::new_v4().to_string(), |own| derive("session", own.session))
}

/// A UUID for the process `leader`, which is `None` if it lies outside this container. Process ids
/// recur, so the machine's boot, the container and the time of the start count too.
fn derive(kind: &str, leader: Option<Pid>) -> String {
    let boot = fs::read_to_string(BOOT_ID).unwrap_or_default();
    let namespace = fs::metadata("/proc/self/ns/pid").map(|meta| meta.ino()).ok();
    let start = State::of(leader.unwrap_or(Pid::INIT)).map(|state| state.start);
    let hash = blake3::hash(format!("{kind} {boot} {namespace:?} {leader:?} {start:?}").as_bytes());
    let bytes = std::array::from_fn(|index| hash.as_bytes()[index]);
    Builder::from_custom_bytes(bytes).into_uuid().to_string()
}
