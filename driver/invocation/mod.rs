//! Arguments, the program's name and the environment become an [`Invocation`].

mod argv;
mod command;
mod dependencies;
mod environment;
pub mod input;
mod language;
mod program;
mod settings;
mod warnings;

pub use argv::{quietly, shell_line, word};
pub use command::{Invocation, Stage};
pub use dependencies::DepfileRequest;
pub use environment::Environment;
pub use input::{Input, Phase};
pub use language::Language;
pub use program::{Personality, Program, plain_name};
pub use settings::{
    KEYS as SETTING_KEYS, PreambleScope, RemoteMode, RemoteSettings, Settings, parse_size,
};
pub use warnings::UNUSED;

#[cfg(test)]
pub mod tests;
