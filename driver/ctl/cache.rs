//! `fatctl cache`: what the cache holds, and its upkeep.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use indicatif::HumanBytes;

use super::{cache_stats, progress};
use crate::invocation::{Environment, Settings, parse_size};
use crate::store::Store;

/// Show, check, trim or clear the cache
#[derive(clap::Args)]
pub struct Command {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the hit rate, the time saved, the reasons for misses, and the cache's size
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
                cache_stats::print(&store, json)?;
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
