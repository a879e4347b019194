//! Reads the HIP compiles of a `compile_commands.json`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

/// One compile, as the project's build runs it.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct Compile {
    pub directory: PathBuf,
    pub source: PathBuf,
    pub compiler: String,
    pub args: Vec<String>,
}

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

/// The HIP compiles whose source ends with one of `files`, or all if `files` is empty.
pub fn read(path: &Path, files: &[PathBuf]) -> Result<Vec<Compile>> {
    let mut compiles = parse(path).with_context(|| format!("cannot read '{}'", path.display()))?;
    compiles.retain(Compile::is_hip);
    ensure!(!compiles.is_empty(), "'{}' has no HIP compile", path.display());
    for file in files {
        let is_known = compiles.iter().any(|compile| compile.source.ends_with(file));
        ensure!(is_known, "'{}' has no HIP compile of '{}'", path.display(), file.display());
    }
    if !files.is_empty() {
        compiles.retain(|compile| files.iter().any(|file| compile.source.ends_with(file)));
    }
    Ok(compiles)
}

fn parse(path: &Path) -> Result<Vec<Compile>> {
    let entries: Vec<Entry> = serde_json::from_slice(&fs::read(path)?)?;
    entries.into_iter().map(Compile::new).collect()
}

impl Compile {
    fn new(entry: Entry) -> Result<Self> {
        let name = entry.file.display();
        ensure!(entry.directory.is_absolute(), "the directory of '{name}' is not absolute");
        let words = entry.arguments.or_else(|| shlex::split(&entry.command?)).unwrap_or_default();
        // Each rival takes the place of the build's own launcher.
        let mut words = words.into_iter().skip_while(|word| is_launcher(word));
        let compiler = words.next().with_context(|| format!("'{name}' has no valid command"))?;
        let source = entry.directory.join(&entry.file);
        Ok(Self { directory: entry.directory, source, compiler, args: words.collect() })
    }

    fn is_hip(&self) -> bool {
        let names_hip = self.args.windows(2).any(|pair| pair == ["-x", "hip"])
            || self.args.iter().any(|arg| arg == "-xhip");
        let extension = self.source.extension().unwrap_or_default();
        let is_hipccs = Path::new(&self.compiler).ends_with("hipcc") && extension != "c";
        names_hip || is_hipccs || extension == "hip"
    }
}

fn is_launcher(word: &str) -> bool {
    ["ccache", "sccache"].iter().any(|name| Path::new(word).ends_with(name))
}
