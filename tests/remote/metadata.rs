//! How a server is reached, and what each call tells it.

use std::collections::BTreeSet;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};

use bazel_remote_apis::build::bazel::remote::execution::v2::RequestMetadata;
use prost::Message;
use tonic::metadata::MetadataMap;

use super::proxy::Proxy;
use super::server::{Server, wait_until};
use super::team::{Team, casd, jobs};
use crate::support::FATCC;

const MAKEFILE: &str = "
all: inner
\t$(COMPILE) -DOUTER=$$$$
inner:
\t$(MAKE) leaf
leaf:
\t$(COMPILE) -DLEAF=$$$$
";

#[test]
fn the_compiles_of_one_build_send_one_id() {
    let (server, seen) = (casd(), Arc::new(Mutex::new(BTreeSet::new())));
    let ids = Arc::clone(&seen);
    let proxy = Proxy::new(&server, move |call| {
        let headers = MetadataMap::from_headers(call.headers.clone());
        let header = headers.get_bin("build.bazel.remote.execution.v2.requestmetadata-bin");
        let sent = RequestMetadata::decode(header.unwrap().to_bytes().unwrap()).unwrap();
        ids.lock().unwrap().insert((sent.correlated_invocations_id, sent.tool_invocation_id));
        call.forward()
    });
    let team = Team::new(proxy.url.clone(), "read");
    team.write("Makefile", MAKEFILE);
    let compile = format!("{FATCC} -nogpuinc -nogpulib --cuda-host-only -c one/a.hip");
    // Each script is a session of its own, as a terminal is.
    let sent_by = |script: &str| {
        let session = team.tool("setsid", "--wait sh -ec").arg(script).env("COMPILE", &compile);
        session.on(15).env("FATCC_REMOTE", &team.url).env("FATCC_REMOTE_MODE", "read").silent();
        Vec::from_iter(std::mem::take(&mut *seen.lock().unwrap()))
    };

    let [first, second] = &sent_by("make; make; :")[..] else { panic!("expected two builds") };
    assert!(first.0 == second.0 && first.1 != second.1, "{first:?} {second:?}");
    assert!([&first.0, &first.1].iter().all(|id| uuid::Uuid::parse_str(id).is_ok()));
    let [script] = &sent_by("$COMPILE -DA; $COMPILE -DB")[..] else { panic!("expected one build") };
    assert!(script.0 != first.0 && script.1 != first.1);
    let named = sent_by("FATCC_REMOTE_CORRELATED_ID=ci FATCC_REMOTE_INVOCATION_ID=7 make");
    assert_eq!(named, [("ci".to_owned(), "7".to_owned())]);
}

#[test]
fn a_comma_written_twice_stays_in_a_header_s_value() {
    let (server, seen) = (casd(), Arc::new(Mutex::new(BTreeSet::new())));
    let values = Arc::clone(&seen);
    let proxy = Proxy::new(&server, move |call| {
        let value = |name| call.headers[name].to_str().unwrap().to_owned();
        values.lock().unwrap().insert(["x-list", "x-next", "x-last"].map(value).join(" | "));
        call.forward()
    });
    let team = Team::new(proxy.url.clone(), "read");
    let headers = r#"x-list=a=1,,b=2,,,x-next="c\,x-last=d""#;
    team.build("ann").arg("--cuda-host-only").env("FATCC_REMOTE_HEADERS", headers).ok();
    assert_eq!(*seen.lock().unwrap(), [r#"a=1,b=2, | "c\ | d""#.to_owned()].into());
}

#[test]
fn a_server_is_reached_through_a_unix_socket() {
    let dir = tempfile::tempdir().unwrap();
    let socket = dir.path().join("casd.sock").display().to_string();
    let mut server = Server::casd(&[&format!("--bind=unix:{socket}")], ":");
    wait_until("the socket listens", || UnixStream::connect(&socket).is_ok());
    let mut team = Team::new(format!("unix:{socket}"), "cache");
    assert_eq!(jobs(&team.builds("ann"), "uploaded"), 3);
    team.url = format!("unix://{socket}");
    assert_eq!(jobs(&team.builds("bob"), "remote hit"), 3);
    server.kill();
    team.survives(team.build("cy")).says(&socket).says("refused");
}
