//! Words become [`Args`]: response files, config files, matching and aliases.

mod args;
mod condition;
mod config;
pub mod for_pass;
pub mod help;
mod parse;
pub mod response;
mod table;

pub use args::{Arg, Args};
pub use condition::{Condition, Version};
#[cfg(fuzzing)]
pub use config::split as split_config;
pub use config::{follow as follow_config, read};
pub use parse::{inner_option, parse};
pub use table::{FileRole, GROUPS, Kind, Opt, Role, SPECS, Side, Spec};

#[cfg(test)]
mod tests;
