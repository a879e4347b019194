//! Tries each service that the settings ask for, for `fatctl doctor`.

use std::path::Path;
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result, anyhow};

use super::toolkit::Toolkit;
use super::{Service, Team};
use crate::cache::Cache;
use crate::invocation::RemoteMode;
use crate::reapi::Failure;

const ENTRY: &str = "fatctl-doctor";

impl Cache {
    /// Hands over each finding as it comes. A service that works is no longer paused.
    pub fn check_server(&self, clang: Option<&Path>, found: &mut dyn FnMut(&str, Result<String>)) {
        let Some(team) = &self.team else { return };
        let mut check = |what, service, result: Result<String>| {
            let works = result.is_ok();
            if works {
                team.outages(&self.store).end(service);
            }
            found(what, result);
            works
        };
        if !check("server", Service::Download, team.check_downloads()) {
            return;
        }
        if team.mode() >= RemoteMode::Cache {
            check("uploads", Service::Upload, team.check_uploads());
        }
        if let (RemoteMode::Exec, Some(clang)) = (team.mode(), clang) {
            check("workers", Service::Execution, self.check_workers(team, clang));
        }
    }

    fn check_workers(&self, team: &Team, clang: &Path) -> Result<String> {
        team.client.capabilities().and_then(|it| it.require_execution()).map_err(error)?;
        let toolkit = self.tool(clang).and_then(|tool| Toolkit::new(&tool, &self.store));
        let toolkit = toolkit.context("clang cannot be sent; name the real one in FATCC_CLANG")?;
        team.client.upload(&toolkit.blobs()).map_err(error)?;
        let mut task = toolkit.task();
        task.arguments.extend(["-cc1", "-version"].map(str::to_owned));
        // Else the server would answer from its cache.
        task.environment.insert("FATCTL_DOCTOR".into(), format!("{:?}", SystemTime::now()));
        let start = Instant::now();
        match team.client.execute(&task).map_err(error)? {
            finished if finished.exit_code != 0 => Err(error(team.blame_worker(&finished))),
            _ => Ok(format!("one ran this clang in {:.0?}", start.elapsed())),
        }
    }
}

impl Team {
    fn check_downloads(&self) -> Result<String> {
        let url = &self.client.settings.url;
        let capabilities = self.client.capabilities().map_err(error).context(url.clone())?;
        let start = Instant::now();
        self.client.get(ENTRY).map_err(error).context(url.clone())?;
        let (major, minor) = capabilities.version;
        Ok(format!("{url} (API {major}.{minor}; a lookup takes {:.0?})", start.elapsed()))
    }

    fn check_uploads(&self) -> Result<String> {
        if self.mode() == RemoteMode::Exec
            && !self.client.capabilities().map_err(error)?.takes_results
        {
            return Ok("only workers store results".into());
        }
        self.client.put(ENTRY, ENTRY.into()).map_err(error)?;
        match self.client.get(ENTRY).map_err(error)? {
            Some(value) if value == ENTRY.as_bytes() => {
                Ok("an entry was stored and read back".into())
            }
            _ => Err(anyhow!("it took an entry and did not keep it; see the server's log")),
        }
    }
}

fn error(failure: Failure) -> anyhow::Error {
    anyhow!("{}; {}", failure.cause, failure.advice)
}
