//! `fatctl`, the companion program: one file for each subcommand.

mod bundle;
mod cache;
mod cache_stats;
mod compile_commands;
mod completions;
mod diff;
mod doctor;
mod extract;
mod fatbin;
mod features;
mod inspect;
mod manual;
mod options;
mod progress;
mod report;
mod setup;
mod table;
mod terminal;
mod thin;
mod warm;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Look inside fat binaries, and set up and look after fatcc
#[derive(Parser)]
#[command(name = "fatctl", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Doctor(doctor::Command),
    Setup(setup::Command),
    CompileCommands(compile_commands::Command),
    Options(options::Command),
    Inspect(inspect::Command),
    Diff(diff::Command),
    Extract(extract::Command),
    Bundle(bundle::Command),
    Thin(thin::Command),
    Features(features::Command),
    Cache(cache::Command),
    Warm(warm::Command),
    Report(report::Command),
    Completions(completions::Command),
    Manual(manual::Command),
}

/// Runs `fatctl` on the process's command line.
pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    let failure = if matches!(command, Command::Diff(_)) { diff::TROUBLE } else { 1 };
    let outcome = match command {
        Command::Diff(command) => command.run(),
        Command::Report(command) => command.run(),
        Command::Doctor(command) => command.run(),
        Command::Options(command) => command.run(),
        Command::Cache(command) => command.run(),
        Command::Warm(command) => command.run(),
        Command::Completions(command) => command.run(Cli::command()),
        Command::Manual(command) => command.run(Cli::command()),
        Command::Setup(command) => command.run(),
        Command::CompileCommands(command) => command.run(),
        Command::Inspect(command) => command.run(),
        Command::Extract(command) => command.run(),
        Command::Bundle(command) => command.run(),
        Command::Thin(command) => command.run(),
        Command::Features(command) => command.run(),
    };
    match outcome {
        Ok(code) => code,
        Err(error) if terminal::is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            anstream::eprintln!("fatctl: error: {error:#}");
            failure.into()
        }
    }
}
