//! The environment variables and the working directory, read once.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

#[derive(Clone, Debug, Default)]
pub struct Environment {
    pub variables: BTreeMap<OsString, OsString>,
    /// The working directory as clang names it: `$PWD`, symbolic links and all, if that is right.
    pub cwd: PathBuf,
}

impl Environment {
    pub fn capture() -> Result<Self> {
        let real = std::env::current_dir().context("the working directory is gone")?;
        let identity = |path: &Path| path.metadata().map(|meta| (meta.dev(), meta.ino())).ok();
        let named = std::env::var_os("PWD").map(PathBuf::from);
        let named = named.filter(|pwd| pwd.is_absolute() && identity(pwd) == identity(&real));
        Ok(Self { variables: std::env::vars_os().collect(), cwd: named.unwrap_or(real) })
    }

    /// A variable's value; an empty one counts as unset.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        let value = self.variables.get(OsStr::new(name))?;
        (!value.is_empty()).then_some(value)
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from)
    }

    /// An XDG base directory: the absolute path in `variable`, or else `in_home` under `HOME`.
    pub fn user_dir(&self, variable: &str, in_home: &str) -> Option<PathBuf> {
        let named = self.path(variable).filter(|path| path.is_absolute());
        named.or_else(|| Some(self.path("HOME")?.join(in_home)))
    }

    /// A variable's value, split as a shell would split it.
    pub fn argv(&self, name: &str) -> Result<Vec<OsString>> {
        let argv = shlex::bytes::split(self.get(name).unwrap_or_default().as_encoded_bytes());
        let argv = argv.with_context(|| format!("{name} has an open quote; close it"))?;
        Ok(argv.into_iter().map(OsString::from_vec).collect())
    }

    /// The variables whose names start with one of `prefixes`.
    pub fn starting_with(&self, prefixes: &[&str]) -> Vec<(OsString, OsString)> {
        let wanted = |name: &OsString| {
            prefixes.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
        };
        let variables = self.variables.iter().filter(|(name, _)| wanted(name));
        variables.map(|(name, value)| (name.clone(), value.clone())).collect()
    }
}
