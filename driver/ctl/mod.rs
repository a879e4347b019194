//! `fatctl`, the companion program: one file for each subcommand.

mod bundle;
mod extract;
mod features;
mod inspect;
mod progress;
mod setup;
mod thin;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Look inside fat binaries, and set up and look after fatcc
#[derive(Parser)]
#[command(name = "fatctl", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Setup(setup::Command),
    Inspect(inspect::Command),
    Extract(extract::Command),
    Bundle(bundle::Command),
    Thin(thin::Command),
    Features(features::Command),
}

/// Runs `fatctl` on the process's command line.
pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Setup(command) => command.run(),
        Command::Inspect(command) => command.run(),
        Command::Extract(command) => command.run(),
        Command::Bundle(command) => command.run(),
        Command::Thin(command) => command.run(),
        Command::Features(command) => command.run(),
    };
    match outcome {
        Ok(code) => code,
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            anstream::eprintln!("fatctl: error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// A reader such as `head` may leave early, and that is no fault.
fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error
        .chain()
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
