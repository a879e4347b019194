//! Words become [`Args`]: response files, config files, matching and aliases.

mod args;
mod condition;
mod config;
pub mod help;
mod parse;
pub mod response;
mod table;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

pub use args::{Arg, Args};
pub use condition::{Condition, Version};
pub use config::follow as follow_config;
#[cfg(fuzzing)]
pub use config::split as split_config;
pub use parse::parse;
pub use table::{FileRole, GROUPS, Kind, Opt, Role, SPECS, Side, Spec};

/// Reads a whole command line, with its response files and config files.
///
/// `config_folder` tells where clang keeps config files; it is called only if a bare name needs it.
pub fn read(words: Vec<OsString>, config_folder: &dyn Fn() -> Option<PathBuf>) -> Result<Args> {
    config::load(parse(&response::expand(words)?)?, config_folder)
}

#[cfg(test)]
mod tests;
