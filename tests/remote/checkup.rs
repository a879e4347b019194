//! `fatctl doctor`, and settings that cannot work.

use std::fs;

use bazel_remote_apis::build::bazel::remote::execution::v2 as api;

use super::proxy::{Proxy, Reply};
use super::server::Server;
use super::team::{Team, casd};

#[test]
fn the_doctor_tries_each_service() {
    let mut server = Server::casd(&[], "[ ! -e broken ] || { echo 'bwrap: no room' >&2; exit 1; }");
    let team = Team::new(server.url(), "exec");
    let doctor = || team.ctl("ann", "doctor");
    doctor().ok().prints(&team.url).prints("stored and read back").prints("one ran this clang");
    fs::write(server.path("broken"), "").unwrap();
    doctor().fails().prints("bwrap: no room");
    server.kill();
    doctor().fails().prints("Connection refused").omits("uploads");
    doctor().env("FATCC_CACHE", "off").fails().prints("needs the local cache");
}

#[test]
fn the_doctor_finds_out_a_server_that_drops_writes() {
    let server = casd();
    let mut team = Team::new(server.url(), "cache");
    team.ctl("ci", "doctor").ok().prints("stored and read back");
    let read_only = Proxy::new(&server, |call| match &*call.method {
        "UpdateActionResult" => Reply::of(&api::ActionResult::default()),
        _ => call.forward(),
    });
    team.url = read_only.url.clone();
    team.ctl("ann", "doctor").fails().prints("did not keep it").prints("FATCC_REMOTE_MODE=read");
}

#[test]
fn a_malformed_setting_is_an_error_that_names_it() {
    let team = Team::new("grpc://127.0.0.1:1".into(), "cache");
    for (name, value, complaint) in [
        ("FATCC_REMOTE", "127.0.0.1:1", "must be grpc://HOST:PORT"),
        ("FATCC_REMOTE", "grpc://127.0.0.1:port", "must be grpc://HOST:PORT"),
        ("FATCC_REMOTE", "grpc://", "must be grpc://HOST:PORT"),
        ("FATCC_REMOTE", "unix:relative", "unix:/ABSOLUTE/PATH"),
        ("FATCC_REMOTE_HEADERS", "a=b,c", "any comma in a value written twice"),
        ("FATCC_REMOTE_MODE", "all", "one of read, cache, exec"),
        ("FATCC_REMOTE_TIMEOUT", "0", "above 0"),
        ("FATCC_REMOTE_KEY", "key.pem", "go together"),
        ("FATCC_REMOTE_CA", "ca.pem", "start it with grpcs://"),
    ] {
        team.build("ann").env(name, value).fails().says(complaint);
    }
}
