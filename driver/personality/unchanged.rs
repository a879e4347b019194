//! A command that the launcher form hands to the named compiler as it stands.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use crate::diagnostics::{DiagnosticPrinter, Level};
use crate::invocation::{Environment, Settings};
use crate::toolchain::is_script;

/// The scripts that fatcc has run on the way to this process. One that runs `fatcc NAME`, where
/// NAME is its own, would otherwise never end.
const SCRIPTS: &str = "FATCC_RUNNING_SCRIPTS";

pub struct Unchanged {
    pub path: PathBuf,
    /// What the program is told that it is called.
    pub name: OsString,
    pub argv: Vec<OsString>,
}

impl Unchanged {
    /// Replaces this process, and so returns only an error. `why` is for `FATCC_EXPLAIN`.
    pub fn exec(&self, why: &str, environment: &Environment) -> anyhow::Error {
        let path = self.path.display();
        if Settings::load(environment).is_ok_and(|settings| settings.explain) {
            let printer = DiagnosticPrinter { name: "fatcc".into(), color: false };
            printer.say(Level::Note, &format!("{path} runs unchanged: {why}"));
        }
        let mut call = Command::new(&self.path);
        call.arg0(&self.name).args(&self.argv);
        if is_script(&self.path) {
            let scripts = running_scripts(environment).into_iter().chain(self.path.canonicalize());
            call.envs(std::env::join_paths(scripts).map(|scripts| (SCRIPTS, scripts)));
        }
        let error = call.exec();
        anyhow::anyhow!("cannot run '{path}': {error}; check that it runs without fatcc")
    }
}

pub fn running_scripts(environment: &Environment) -> Vec<PathBuf> {
    environment.get(SCRIPTS).map_or(Vec::new(), |list| std::env::split_paths(list).collect())
}
