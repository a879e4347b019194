//! Explains the miss of a command that has no results, by how it differs from the last one.

use std::collections::HashSet;

use super::action::Action;
use super::tiers::Cache;
use crate::reason::{Cause, Reason};
use crate::store::Key;
use crate::tools::{Cc1, Cc1Option, Class};

/// Compares `cc1` with the last command for the same source and pass, whose place it takes.
pub fn what_is_new(cache: &Cache, action: &Action, cc1: &Cc1) -> Reason {
    let key = Key::of("last command")
        .text(cache.cwd.join(cc1.source().unwrap_or("".as_ref())))
        .list(["-triple", "-target-cpu"].map(|option| cc1.text(option).into_owned()))
        .finish();
    let spelled = |option: &Cc1Option| {
        let argv = option.argv().map(|word| word.text().unwrap_or_default().to_string_lossy());
        argv.collect::<Vec<_>>().join(" ")
    };
    let options = cc1.options.iter().filter(|option| !option.is(Class::Presentation));
    let options: Vec<_> = options.map(spelled).collect();
    let last = cache.store.get::<(Key, Vec<String>)>(key);
    cache.store.put(key, &(action.compiler, &options));
    let Some((compiler, old)) = last else { return Cause::New.because("it is new") };
    if compiler != action.compiler {
        return Cause::CompilerChanged.because("the compiler or its variables changed");
    }
    let added = only_in(&options, &old).map(|option| (option, "new"));
    let removed = only_in(&old, &options).map(|option| (option, "gone"));
    // The unit id changes with the macros, which say more.
    match added.chain(removed).min_by_key(|(option, _)| option.starts_with("-cuid=")) {
        Some((option, how)) => {
            Cause::OptionChanged.because(format!("the option {option} is {how}"))
        }
        None => Cause::Evicted.because("no result is stored for this command"),
    }
}

fn only_in<'a>(these: &'a [String], those: &'a [String]) -> impl Iterator<Item = &'a String> {
    let those: HashSet<_> = those.iter().collect();
    these.iter().filter(move |option| !those.contains(option))
}
