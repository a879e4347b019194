//! Tries each service that the settings ask for, for `fatctl doctor`.

use std::path::Path;
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result, anyhow};
use uuid::Uuid;

use super::outage::Service;
use super::server::Server;
use super::tool_inputs::ToolInputs;
use super::worker;
use crate::deps::Tracker;
use crate::invocation::RemoteMode;
use crate::reapi::{Client, Failure};

const ENTRY: &str = "fatctl-doctor";

/// Hands over each finding as it comes. A service that works is no longer paused.
pub fn check_health(
    server: &Server,
    tracker: &Tracker,
    clang: Option<&Path>,
    found: &mut dyn FnMut(&str, Result<String>),
) {
    let mut check = |what, service, result: Result<String>| {
        let works = result.is_ok();
        if works {
            server.outages().end(service);
        }
        found(what, result);
        works
    };
    if !check("server", Service::Download, check_downloads(&server.client)) {
        return;
    }
    if server.mode() >= RemoteMode::Cache {
        check("uploads", Service::Upload, check_uploads(&server.client));
    }
    if let (RemoteMode::Exec, Some(clang)) = (server.mode(), clang) {
        check("workers", Service::Execution, check_workers(server, tracker, clang));
    }
}

fn check_downloads(client: &Client) -> Result<String> {
    let url = &client.settings.url;
    let capabilities = client.capabilities().map_err(error).context(url.clone())?;
    let start = Instant::now();
    client.get(ENTRY).map_err(error).context(url.clone())?;
    let (major, minor) = capabilities.version;
    Ok(format!("{url} (API {major}.{minor}; a lookup takes {:.0?})", start.elapsed()))
}

fn check_uploads(client: &Client) -> Result<String> {
    let executes = client.settings.mode == RemoteMode::Exec;
    if executes && !client.capabilities().map_err(error)?.takes_results {
        return Ok("only workers store results".into());
    }
    // A server may drop a write and report success, and then an earlier check's entry must not count.
    let name = format!("{ENTRY}-{}", Uuid::new_v4());
    client.put(&name, name.clone().into()).map_err(error)?;
    match client.get(&name).map_err(error)? {
        Some(value) if value == name.as_bytes() => Ok("an entry was stored and read back".into()),
        _ => Err(anyhow!(
            "it took an entry and did not keep it; check that the key in FATCC_REMOTE_HEADERS may \
             write, or set FATCC_REMOTE_MODE=read"
        )),
    }
}

fn check_workers(server: &Server, tracker: &Tracker, clang: &Path) -> Result<String> {
    server.client.capabilities().map_err(error)?.require_execution().map_err(error)?;
    let tool = tracker.tool(clang).and_then(|tool| ToolInputs::new(&tool, &tracker.store));
    let tool = tool.context("clang cannot be sent; name the real one in FATCC_CLANG")?;
    server.client.upload(&tool.blobs()).map_err(error)?;
    let mut task = tool.task();
    task.arguments.extend(["-cc1", "-version"].map(str::to_owned));
    // Else the server would answer from its cache.
    task.environment.insert("FATCTL_DOCTOR".into(), format!("{:?}", SystemTime::now()));
    let start = Instant::now();
    match server.client.execute(&task, &|| false).map_err(error)? {
        finished if finished.exit_code != 0 => Err(error(worker::blame(server, &finished))),
        _ => Ok(format!("one ran this clang in {:.0?}", start.elapsed())),
    }
}

fn error(failure: Failure) -> anyhow::Error {
    anyhow!("{}; {}", failure.cause, failure.advice)
}
