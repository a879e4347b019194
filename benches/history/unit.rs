//! One object of the copy: the command that makes it, and when make would run that again.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};

use crate::commands::Compile;
use crate::scratch::Scratch;

pub struct Unit {
    /// The source, as the user knows it.
    pub name: String,
    pub directory: PathBuf,
    /// The compiler and its arguments.
    pub words: Vec<String>,
    source: PathBuf,
    object: PathBuf,
    depfile: PathBuf,
    /// The files that the last build read, each with its modification time.
    inputs: HashMap<PathBuf, Option<SystemTime>>,
}

impl Unit {
    /// Turns `compile` to the copy. It gets the options for a depfile that CMake's builds add, but
    /// leave out of their `compile_commands.json`.
    pub fn new(compile: &Compile, scratch: &Scratch) -> Result<Self> {
        let name = compile.source.display().to_string();
        let mut words = vec![compile.compiler.clone()];
        let mut output = None;
        let mut args = compile.args.iter();
        while let Some(arg) = args.next() {
            match arg.as_str() {
                "-o" => output = args.next(),
                "-MF" | "-MT" | "-MQ" => _ = args.next(),
                "-MD" | "-MMD" | "-MP" => {}
                _ => words.push(scratch.remap(arg)),
            }
        }
        let mut output = output.with_context(|| format!("'{name}' has no '-o FILE'"))?.clone();
        if output.starts_with('/') {
            output = scratch.path(Path::new(&output)).display().to_string();
        }
        let depfile = format!("{output}.d");
        let kind = if compile.args.iter().any(|arg| arg == "-MMD") { "-MMD" } else { "-MD" };
        words.extend([kind, "-MT", &output, "-MF", &depfile, "-o", &output].map(String::from));

        // An object holds its unit id, and each rival would choose another.
        if !words.iter().any(|word| word.starts_with("-cuid=")) {
            let id = blake3::hash(format!("{name} {output}").as_bytes());
            words.push(format!("-cuid={:.16}", id.to_hex()));
        }

        let directory = scratch.path(&compile.directory);
        let is_copied = compile.source.starts_with(&scratch.checkout)
            || compile.source.starts_with(&compile.directory);
        Ok(Self {
            name,
            words,
            source: if is_copied { scratch.path(&compile.source) } else { compile.source.clone() },
            object: directory.join(output),
            depfile: directory.join(depfile),
            directory,
            inputs: HashMap::new(),
        })
    }

    /// Whether make would build it now. A commit that lacks the source has no such object.
    pub fn is_due(&self) -> bool {
        let has_changed = self.inputs.iter().any(|(path, time)| modified(path) != *time);
        self.source.exists() && (self.inputs.is_empty() || has_changed)
    }

    /// Makes the directories that the command needs. Git removes those that a commit empties.
    pub fn make_directories(&self, scratch: &Scratch) -> Result<()> {
        for dir in [&self.directory, self.object.parent().context("'-o' names no file")?] {
            ensure!(scratch.holds(dir), "'{}' links out of the copy", dir.display());
            fs::create_dir_all(dir)?;
        }
        Ok(())
    }

    pub fn forget_inputs(&mut self) {
        self.inputs.clear();
    }

    /// Adds the depfile's files to the inputs and returns the object. Both are removed, so that no
    /// rival passes on what the other wrote.
    pub fn take_object(&mut self, scratch: &Scratch) -> Result<Vec<u8>> {
        let rule = String::from_utf8(take(&self.depfile)?)?;
        for listed in prerequisites(&rule).context("the depfile has no rule")? {
            let path = self.directory.join(listed);
            ensure!(
                scratch.holds(&path) || !path.canonicalize()?.starts_with(&scratch.checkout),
                "'{}' reads '{}' from the checkout itself, where no commit is replayed; \
                 a generated file or a link may lead there",
                self.name,
                path.display()
            );
            let time = modified(&path);
            self.inputs.insert(path, time);
        }
        take(&self.object)
    }
}

/// The files of a depfile's rule. Make escapes as a shell does, but for `$`, and has no quotes.
fn prerequisites(rule: &str) -> Option<Vec<String>> {
    let files = rule.split_once(": ")?.1.replace("\\\n", " ").replace("$$", "$");
    shlex::split(&files.replace('\'', "\\'").replace('"', "\\\""))
}

fn take(path: &Path) -> Result<Vec<u8>> {
    let bytes = fs::read(path).with_context(|| format!("cannot read '{}'", path.display()))?;
    fs::remove_file(path)?;
    Ok(bytes)
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|metadata| metadata.modified()).ok()
}
