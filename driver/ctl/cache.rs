//! `fatctl cache`: what the cache holds, and its upkeep.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use indicatif::HumanBytes;
use serde_json::json;

use super::progress;
use crate::invocation::{Environment, Settings, parse_size};
use crate::speedup;
use crate::store::{Counter, Store};

/// Show, check, trim or clear the cache
#[derive(clap::Args)]
pub struct Command {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the cache's size, and how often each speed-up has served
    Stats {
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// Set the counts back to zero afterwards
        #[arg(long)]
        zero: bool,
    },
    /// Check every entry and remove the damaged ones; exit with 1 if there were any
    Verify,
    /// Remove the entries that were used longest ago, until the cache fits
    Trim {
        /// The size to fit, such as 500M [default: FATCC_CACHE_SIZE]
        #[arg(long, value_parser = size)]
        size: Option<u64>,
    },
    /// Remove every entry, and set the counts back to zero
    Clear,
}

fn size(text: &str) -> Result<u64, &'static str> {
    parse_size(text).ok_or("give a size such as 500M or 5G")
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let environment = Environment::capture()?;
        let store = Store::open(&Settings::load(&environment)?, &environment)?;
        match self.action {
            Action::Stats { json, zero } => {
                stats(&store, json)?;
                if zero {
                    store.set_totals(&Default::default())?;
                }
            }
            Action::Verify => return verify(&store),
            Action::Trim { size } => trim(&store, size.unwrap_or(store.limit))?,
            Action::Clear => {
                trim(&store, 0)?;
                store.set_totals(&Default::default())?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn stats(store: &Store, as_json: bool) -> io::Result<()> {
    let (entries, counters) = (store.entries(), store.totals());
    let size: u64 = entries.iter().map(|entry| entry.size).sum();
    let count = |name: &str| counters.get(name).copied().unwrap_or(0);
    let dir = store.root.parent().unwrap_or(&store.root).to_string_lossy();
    let speedups = speedup::all();
    let all = Counter::GENERAL.iter().chain(speedups.iter().flat_map(|speedup| speedup.counters()));
    let mut out = io::stdout().lock();
    if as_json {
        let mut report =
            json!({"folder": dir, "entries": entries.len(), "size": size, "limit": store.limit});
        for Counter { name, .. } in all {
            report[name] = count(name).into();
        }
        return writeln!(out, "{report:#}");
    }
    let (size, limit) = (HumanBytes(size), HumanBytes(store.limit));
    writeln!(out, "{dir}: {} entries, {size} of {limit}", entries.len())?;
    for Counter { name, label } in all {
        writeln!(out, "{:>9}  {label}", count(name))?;
    }
    Ok(())
}

fn verify(store: &Store) -> Result<ExitCode> {
    let entries = store.entries();
    let bar = progress::bar(entries.len() as u64, "Checking");
    let damaged: Vec<_> =
        bar.wrap_iter(entries.iter()).filter(|entry| !entry.is_intact()).collect();
    let removed = damaged.iter().filter(|entry| entry.remove()).count();
    let (checked, damaged) = (entries.len(), damaged.len());
    writeln!(io::stdout(), "{checked} entries checked, {damaged} damaged, {removed} removed")?;
    Ok(if damaged == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn trim(store: &Store, size: u64) -> Result<()> {
    let used: u64 = store.entries().iter().map(|entry| entry.size).sum();
    let bar = progress::bar(used.saturating_sub(size), "Removing");
    let evicted = store.trim(size, &|freed| bar.inc(freed))?;
    drop(bar);
    let (freed, kept) = (HumanBytes(evicted.freed), HumanBytes(evicted.kept));
    Ok(writeln!(io::stdout(), "{} entries removed, {freed} freed, {kept} left", evicted.entries)?)
}
