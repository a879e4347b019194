//! Runs compiles behind fatcc or behind ccache, each with an empty cache of its own at the start.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};

use crate::ccache;
use crate::options::Options;
use crate::times::Times;
use crate::unit::Unit;
use crate::warm_server::WarmServer;
use crate::work::Work;

/// The beginnings of the variables that reach a compile. ccache's own and make's are not here.
const INHERITED: [&str; 7] =
    ["PATH", "TMPDIR", "CPATH", "CPLUS_INCLUDE_PATH", "ROCM_", "HIP", "FATCC_"];

pub struct Rivals<'a> {
    fatcc: PathBuf,
    work: &'a Work,
    jobs: usize,
    is_profiled: bool,
    is_warm: bool,
}

impl<'a> Rivals<'a> {
    pub fn new(options: &Options, work: &'a Work) -> Result<Self> {
        let fatcc = match &options.programs {
            Some(dir) => std::path::absolute(dir.join("fatcc"))?,
            None => env!("CARGO_BIN_EXE_fatcc").into(),
        };
        ensure!(fatcc.is_file(), "there is no program '{}'", fatcc.display());
        let (is_profiled, is_warm) = (options.keep.is_some(), options.warm);
        Ok(Self { fatcc, work, jobs: options.jobs.get(), is_profiled, is_warm })
    }

    /// Builds with fatcc. `step` names the trace and the explanations, if they are kept.
    pub fn fatcc(&self, units: &[&mut Unit], step: &str) -> Result<Times> {
        let home = self.work.fatcc();
        fs::create_dir_all(&home)?;
        let mut commands = Vec::new();
        for unit in units {
            let mut command = launch(&self.fatcc, unit, &home);
            command.env("FATCC_CACHE_DIR", home.join("cache"));
            if self.is_profiled {
                command.env("FATCC_EXPLAIN", "1");
                command.env("FATCC_TRACE", home.join(format!("{step}.json")));
            }
            commands.push(command);
        }
        let (said, times) = Times::of(|| {
            let mut warm = Command::new(self.fatcc.with_file_name("fatctl"));
            warm.arg("warm").env("HOME", &home).env("FATCC_CACHE_DIR", home.join("cache"));
            let _server = self.is_warm.then(|| WarmServer::start(warm)).transpose()?;
            self.run_all(commands)
        });
        fs::write(home.join(format!("{step}.txt")), said?)?;
        Ok(times)
    }

    /// Builds with ccache, and returns its hits too.
    pub fn peer(&self, units: &[&mut Unit]) -> Result<(Times, usize)> {
        let home = self.work.ccache();
        let mut commands = Vec::new();
        for unit in units {
            let mut command = launch(Path::new("ccache"), unit, &home);
            // With its own file of settings named, ccache does not read the system's.
            command.env("CCACHE_DIR", &home).env("CCACHE_CONFIGPATH", home.join("ccache.conf"));
            commands.push(command);
        }
        let (said, times) = Times::of(|| self.run_all(commands));
        said?;
        Ok((times, ccache::take_hits(&home, units.len())?))
    }

    /// Runs the commands in their order, `jobs` at once, and returns what they printed.
    fn run_all(&self, commands: Vec<Command>) -> Result<String> {
        let queue = Mutex::new(commands.into_iter());
        let next = || queue.lock().unwrap().next();
        let work = || -> Result<String> {
            let mut said = String::new();
            while let Some(command) = next() {
                // After a failure the other workers start nothing more.
                said +=
                    &run(command).inspect_err(|_| *queue.lock().unwrap() = Default::default())?;
            }
            Ok(said)
        };
        std::thread::scope(|scope| {
            let workers: Vec<_> = (0..self.jobs).map(|_| scope.spawn(work)).collect();
            workers.into_iter().map(|worker| worker.join().unwrap()).collect()
        })
    }
}

/// The unit's command behind `launcher`, which sees none of the user's files of settings.
fn launch(launcher: &Path, unit: &Unit, home: &Path) -> Command {
    let mut command = Command::new(launcher);
    command.args(&unit.words).current_dir(&unit.directory).env_clear();
    for (name, value) in std::env::vars_os() {
        if INHERITED.iter().any(|start| name.to_string_lossy().starts_with(start)) {
            command.env(name, value);
        }
    }
    command.env("HOME", home).env("PWD", &unit.directory);
    command
}

/// Runs a command that must succeed, and returns its standard error.
fn run(mut command: Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run '{program}'"))?;
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    let args: Vec<_> = command.get_args().map(|arg| arg.to_string_lossy()).collect();
    ensure!(output.status.success(), "this failed: {program} {}\n{said}", args.join(" "));
    Ok(said)
}
