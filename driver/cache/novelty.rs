//! Explains the miss of a command that has no results, by how it differs from the last one.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::action::{Action, keyed_options};
use super::entry::evicted;
use super::tiers::Cache;
use crate::reason::{Cause, Reason};
use crate::store::Key;
use crate::tools::{Cc1, Cc1Option, Class};

#[derive(Serialize, Deserialize)]
struct LastCommand {
    compiler: Key,
    inputs: Vec<Key>,
    /// As the user gave them, and as clang's driver lowered them.
    typed: Vec<String>,
    lowered: Vec<String>,
}

/// Compares `cc1` with the last command for the same source and pass, whose place it takes.
pub fn what_is_new(cache: &Cache, action: &Action, cc1: &Cc1, typed: &[String]) -> Reason {
    let key = Key::of("last command")
        .text(cache.cwd.join(cc1.source().unwrap_or("".as_ref())))
        .list(["-triple", "-target-cpu"].map(|option| cc1.text(option).into_owned()))
        .finish();
    let spelled = |option: &Cc1Option| {
        let argv = option.argv().map(|word| word.text().unwrap_or_default().to_string_lossy());
        argv.collect::<Vec<_>>().join(" ")
    };
    let new = LastCommand {
        compiler: action.compiler,
        inputs: action.input_digests.clone(),
        typed: typed.to_vec(),
        lowered: keyed_options(cc1).map(spelled).collect(),
    };
    let old = cache.store.get::<LastCommand>(key);
    cache.store.put(key, &new);
    let Some(old) = old else { return Cause::New.because("it is new") };
    if old.compiler != new.compiler {
        return Cause::CompilerChanged.because("the compiler or its variables changed");
    }
    let lowered = differences(&new.lowered, &old.lowered);
    let typed = differences(&new.typed, &old.typed);
    let is_dir = |option: &str| Cc1Option::parse_all([option]).iter().all(|it| it.is(Class::Dir));
    let why = match (&lowered[..], &typed[..]) {
        ([], _) if old.lowered != new.lowered => "the options are in another order".into(),
        ([], _) if old.inputs != new.inputs => {
            return Cause::FileChanged.because("the GPUs' code changed");
        }
        ([], _) => return evicted(),
        _ if lowered.iter().all(|(option, _)| is_dir(option)) => {
            "it runs in another directory, which its options record; -ffile-prefix-map would hide it"
                .into()
        }
        ([(option, how), ..], []) => format!(
            "clang's option {option} is {how}, by way of the environment or the toolchain"
        ),
        (_, [first, ..]) => {
            // Another change, such as to a linker's option, may not have reached this pass.
            let has_reached = |(option, _): &&(&str, _)| {
                let option = option.replace(' ', "");
                lowered.iter().any(|(other, _)| other.replace(' ', "") == option)
            };
            let (option, how) = typed.iter().find(has_reached).unwrap_or(first);
            format!("the option {option} is {how}")
        }
    };
    Cause::OptionChanged.because(why)
}

/// The options that are new, and then those that are gone.
fn differences<'a>(new: &'a [String], old: &'a [String]) -> Vec<(&'a str, &'static str)> {
    let only_in = |these: &'a [String], those: &'a [String], how| {
        let those: HashSet<_> = those.iter().collect();
        these.iter().filter(move |option| !those.contains(option)).map(move |it| (&**it, how))
    };
    only_in(new, old, "new").chain(only_in(old, new, "gone")).collect()
}
