//! A server in trouble never fails a build or changes its output, and costs one warning.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use tonic::Code;

use super::execution::{GATE, started};
use super::proxy::{Proxy, Reply};
use super::server::{Server, wait_until};
use super::team::{Team, WARNING, blobs, casd, jobs};

#[test]
fn a_server_that_is_down_costs_a_build_one_warning() {
    let mut server = casd();
    server.kill();
    let team = Team::new(server.url(), "exec");
    let ran = team.survives(team.build("ann").arg("-Werror"));
    ran.says(&team.url).says("refused").says("check FATCC_REMOTE");
    assert!(team.count("ann", "remote_failures") > 0);

    // The doctor's good news ends the pause.
    server.launch();
    team.edit(2);
    team.builds("ann").says("the server is left alone").omits("uploaded");
    team.ctl("ann", "doctor").env("FATCC_REMOTE_MODE", "read").ok();
    team.edit(3);
    team.finishes(team.build("ann").env("FATCC_REMOTE_MODE", "cache")).says("uploaded");
}

#[test]
fn a_server_that_never_answers_is_waited_for_once() {
    // The kernel accepts each connection, and nothing reads from it.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let team = Team::new(format!("grpc://{}", listener.local_addr().unwrap()), "exec");
    let builds = ["1", "2", "3"].map(|id| team.build("ann").arg(format!("-DID={id}")).spawn());
    let said = builds.map(|build| build.wait_with_output().unwrap()).map(|output| {
        assert!(output.status.success());
        String::from_utf8(output.stderr).unwrap()
    });
    assert_eq!(said.concat().matches(WARNING).count(), 1, "{said:?}");
    assert!(said.concat().contains("no answer in 3 s"), "{said:?}");

    listener.set_nonblocking(true).unwrap();
    let connections = || listener.incoming().map_while(Result::ok).count();
    assert!(connections() > 0);
    team.builds("ann");
    assert_eq!(connections(), 0);
}

#[test]
fn a_server_that_answers_just_in_time_is_treated_as_a_failed_one() {
    let server = casd();
    let proxy = Proxy::new(&server, |call| {
        if call.method == "GetActionResult" {
            std::thread::sleep(std::time::Duration::from_millis(2100));
        }
        call.forward()
    });
    let team = Team::new(proxy.url.clone(), "cache");
    team.survives(team.build("ann")).says("it is slow");
    let calls = proxy.calls("GetActionResult");
    team.edit(2);
    team.builds("ann").says("the server is left alone");
    assert_eq!(proxy.calls("GetActionResult"), calls);
}

#[test]
fn a_local_hit_never_calls_the_server() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let team = Team::new(format!("grpc://{}", listener.local_addr().unwrap()), "exec");
    team.build("ann").env("FATCC_REMOTE", "off").ok().omits("remote");
    assert_eq!(jobs(&team.builds("ann"), "hit"), 3);
    assert!(listener.accept().is_err());
}

#[test]
fn a_server_that_stalls_after_its_greeting_is_given_up() {
    let server = casd();
    let proxy = Proxy::new(&server, |call| {
        if call.method != "GetCapabilities" {
            std::thread::sleep(std::time::Duration::from_secs(30));
        }
        call.forward()
    });
    let team = Team::new(proxy.url.clone(), "cache");
    team.survives(team.build("ann")).says("no answer in 10 s");
    assert!(proxy.calls("GetActionResult") <= 2);
}

#[test]
fn a_full_server_still_serves() {
    let server = Server::casd(&["--quota-high=1M", "--protect-session-blobs"], ":");
    let mut team = Team::new(server.url(), "cache");
    team.builds("ann");
    let line = team.line.clone();
    team.add_noise(3 << 20);
    team.survives(team.build("bob")).says("cannot upload to").says("OutOfSpace");
    team.line = line;
    assert_eq!(jobs(&team.builds("cy"), "remote hit"), 3);
    team.edit(2);
    team.builds("bob").says("remote miss").omits("uploaded");
}

#[test]
fn a_passing_overload_loses_no_upload() {
    let server = casd();
    let overloaded = |calls| {
        Proxy::new(&server, move |call| match &*call.method {
            "BatchUpdateBlobs" if call.turn < calls => {
                Reply::error(Code::ResourceExhausted, "evicting")
            }
            _ => call.forward(),
        })
    };
    let (briefly, for_good) = (overloaded(2), overloaded(usize::MAX));
    let mut team = Team::new(briefly.url.clone(), "cache");
    assert_eq!(jobs(&team.builds("ann"), "uploaded"), 3);
    team.url = for_good.url.clone();
    assert_eq!(jobs(&team.builds("bob"), "remote hit"), 3);
    team.edit(2);
    team.survives(team.build("bob")).says("it is busy or full").omits("uploaded");
}

#[test]
fn refused_uploads_leave_the_downloads_alone() {
    let server = casd();
    let mut team = Team::new(server.url(), "cache");
    team.builds("ann");
    let proxy = Proxy::new(&server, |call| match &*call.method {
        "UpdateActionResult" => Reply::error(Code::PermissionDenied, "only CI writes"),
        _ => call.forward(),
    });
    team.url = proxy.url.clone();
    team.line += " --offload-arch=gfx1030";
    let ran = team.survives(team.build("bob"));
    assert_eq!(jobs(ran.says("only CI writes"), "remote hit"), 3, "{ran}");
    team.edit(2);
    team.builds("bob");
}

#[test]
fn damaged_and_evicted_blobs_are_misses() {
    let server = casd();
    let team = Team::new(server.url(), "cache");
    team.builds("ann");
    for blob in blobs(server.path("store")) {
        let mut bytes = fs::read(&blob).unwrap();
        bytes.iter_mut().last().into_iter().for_each(|byte| *byte ^= 1);
        fs::set_permissions(&blob, fs::Permissions::from_mode(0o644)).unwrap();
        fs::write(blob, bytes).unwrap();
    }
    team.survives(team.build("bob")).says("damaged data").omits("remote hit");

    blobs(server.path("store")).into_iter().for_each(|blob| fs::remove_file(blob).unwrap());
    team.builds("cy").omits("remote hit");
    assert_eq!(jobs(&team.builds("di"), "remote hit"), 3);
}

#[test]
fn a_job_outlives_a_slow_worker_a_restart_and_a_crash() {
    let mut server = Server::casd(&[], GATE);
    let team = Team::new(server.url(), "exec");
    team.builds("ann");
    fs::write(server.path("closed"), "").unwrap();

    team.edit(2);
    let slow = team.survives(team.build("bob").env("FATCC_REMOTE_TIMEOUT", "2"));
    slow.says("took more than 2 s").says("FATCC_REMOTE_TIMEOUT");

    for (machine, factor, comes_back) in [("ann", 3, true), ("cy", 4, false)] {
        team.edit(factor);
        fs::write(server.path("closed"), "").unwrap();
        let before = started(&server);
        let build = team.build(machine).spawn();
        wait_until("the job runs", || started(&server) > before);
        server.kill();
        fs::remove_file(server.path("closed")).unwrap();
        if comes_back {
            server.launch();
        }
        let output = build.wait_with_output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{said}");
        team.assert_as_local();
        // On a busy machine, the restart may take longer than fatcc waits.
        let ran_there = said.contains("ran on a worker");
        assert!(comes_back || !ran_there, "{said}");
        assert_eq!(said.matches(WARNING).count(), usize::from(!ran_there), "{said}");
    }
}
