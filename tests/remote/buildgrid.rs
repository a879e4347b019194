//! The cache's scenarios against a second implementation: `make test-buildgrid`.

use std::fs;
use std::process::Command;

use super::server::{Server, installed};
use super::sharing::scenarios;
use super::team::{Team, jobs};

scenarios!(ignore = "needs BuildGrid", buildgrid(""));

#[test]
#[ignore = "needs BuildGrid"]
fn a_named_instance_without_workers_still_caches() {
    let server = buildgrid("gpu/main");
    let team = Team::new(server.url(), "exec");
    let build = |machine| team.build(machine).env("FATCC_REMOTE_INSTANCE", "gpu/main");
    let ran = team.survives(build("ann"));
    ran.says("it runs no jobs").says("FATCC_REMOTE_MODE=cache");
    assert_eq!(jobs(&ran, "uploaded"), 3, "{ran}");
    let ran = team.finishes(build("bob"));
    assert_eq!(jobs(&ran, "remote hit"), 3, "{ran}");
    team.survives(team.build("cy")).says("FATCC_REMOTE_INSTANCE");
}

/// Without a scheduler it needs no database.
fn buildgrid(instance: &str) -> Server {
    Server::start(|dir, port| {
        let store = dir.join("store");
        let config = format!(
            r#"
server:
  - !channel
    address: "127.0.0.1:{port}"
    insecure-mode: true
authorization:
  method: none
storages:
  - !disk-storage &cas
    path: {store:?}
caches:
  - !lru-action-cache &results
    storage: *cas
    max-cached-refs: 4096
    cache-failed-actions: false
instances:
  - name: {instance:?}
    services:
      - !action-cache
        cache: *results
      - !cas
        storage: *cas
      - !bytestream
        storage: *cas
thread-pool-size: 30
"#
        );
        fs::write(dir.join("config.yml"), config).unwrap();
        let mut command = Command::new(installed("bgd"));
        command.args(["server", "start"]).arg(dir.join("config.yml"));
        command
    })
}
