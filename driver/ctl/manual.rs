//! `fatctl manual`: the man pages, from the option table and from clap's definitions.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use roff::{Roff, bold, roman};

use super::completions::ProgramName;
use crate::invocation::{SETTING_KEYS, Settings};
use crate::options::{GROUPS, help};

/// The day of the release, which a man page must name.
const DATE: &str = "2026-12-25";

const DESCRIPTION: &str = "fatcc takes the command lines of clang and hipcc. It runs clang's front end, LLVM and lld \
    for all GPUs at once, keeps each job's result in a cache, and writes the fat binary itself. The code is what the \
    same clang would make. An option that is not listed here goes to clang, which judges it.";

/// Print the man page of fatctl or fatcc
#[derive(clap::Args)]
pub struct Command {
    program: ProgramName,
}

impl Command {
    pub fn run(self, cli: clap::Command) -> Result<ExitCode> {
        let page = match self.program {
            ProgramName::Fatcc => fatcc(),
            ProgramName::Fatctl => fatctl(cli),
        };
        io::stdout().write_all(page.render().as_bytes())?;
        Ok(ExitCode::SUCCESS)
    }
}

fn start(name: &str, summary: &str, synopsis: &str) -> Roff {
    let mut page = Roff::new();
    let release = concat!("fatcc ", env!("CARGO_PKG_VERSION"));
    page.control("TH", [&*name.to_uppercase(), "1", DATE, release]);
    page.control("SH", ["NAME"]).text([roman(format!("{name} - {summary}"))]);
    page.control("SH", ["SYNOPSIS"]).text([bold(name), roman(synopsis)]);
    page
}

fn item(page: &mut Roff, term: &str, meaning: &str) {
    page.control("TP", []).text([bold(term)]).text([roman(meaning)]);
}

fn fatcc() -> Roff {
    let mut page = start("fatcc", help::SUMMARY, " [OPTION | FILE | @FILE]...");
    page.control("br", []).text([bold("fatcc"), roman(help::LAUNCHER_USAGE)]);
    page.control("SH", ["DESCRIPTION"]).text([roman(DESCRIPTION)]);
    page.control("PP", []).text([roman(help::LAUNCHER)]).control("SH", ["OPTIONS"]);
    for group in GROUPS.iter().filter(|group| group.options().next().is_some()) {
        page.control("SS", [&*group.full_title()]);
        group.options().for_each(|spec| item(&mut page, &spec.usage(), &spec.description()));
    }
    page.control("SH", ["ENVIRONMENT"]);
    for (key, meaning) in SETTING_KEYS {
        item(&mut page, &Settings::variable(key), meaning);
    }
    page.control("SH", ["FILES"]);
    let settings = "The same settings, in small letters and without FATCC_. A variable wins.";
    item(&mut page, "~/.config/fatcc/fatcc.toml", settings);
    item(&mut page, "~/.cache/fatcc", "The cache");
    page.control("SH", ["SEE ALSO"]);
    page.text([bold("fatctl"), roman("(1), "), bold("clang"), roman("(1)")]);
    page
}

/// One page for all the subcommands.
fn fatctl(cli: clap::Command) -> Roff {
    let mut cli = cli.disable_help_subcommand(true);
    cli.build();
    let summary = cli.get_about().unwrap_or_default().to_string();
    let mut page = start("fatctl", &summary, " COMMAND [ARGUMENT]...");
    describe(&mut cli, page.control("SH", ["COMMANDS"]));
    page.control("SH", ["SEE ALSO"]).text([bold("fatcc"), roman("(1)")]);
    page
}

/// Written here, since `clap_mangen` makes a page for each subcommand, and fails mandoc's lint.
fn describe(command: &mut clap::Command, page: &mut Roff) {
    if command.has_subcommands() {
        return command.get_subcommands_mut().for_each(|inner| describe(inner, page));
    }
    let one_line = |text: String| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let usage = one_line(command.render_usage().to_string());
    page.control("SS", [usage.trim_start_matches("Usage: ")]);
    let about = command.get_long_about().or(command.get_about()).unwrap_or_default();
    page.text([roman(one_line(about.to_string()))]);
    for arg in command.get_arguments().filter(|arg| arg.get_id() != "help" && !arg.is_hide_set()) {
        let mut help = arg.get_long_help().or(arg.get_help()).unwrap_or_default().to_string();
        let values = arg.get_possible_values();
        if !values.is_empty() {
            let names: Vec<_> = values.iter().map(|value| value.get_name()).collect();
            help += &format!(" (one of {})", names.join(", "));
        }
        let term = match (arg.get_short(), arg.get_long()) {
            (Some(short), Some(_)) => format!("-{short}, {arg}"),
            _ => arg.to_string(),
        };
        item(page, &term, &one_line(help));
    }
}
