//! `make bench-history`: replays a project's commits with fatcc, and with clang behind ccache.

#[path = "../ccache.rs"]
mod ccache;
mod commands;
mod git;
mod options;
mod record;
mod replay;
mod report;
mod rivals;
mod scratch;
#[path = "../times.rs"]
mod times;
mod unit;
#[path = "../warm_server.rs"]
mod warm_server;
mod work;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    match replay::run(&options::Options::parse(), &mut std::io::stdout()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
