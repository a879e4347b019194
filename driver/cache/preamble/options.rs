//! The options under which a pass may take a preamble.

use super::table::{PRIVATE_FIELD_WARNINGS, WARNINGS};
use crate::cache::Reason;
use crate::plan::{Command, Word};
use crate::toolchain::frontend::{self, Class, Item};

pub fn require_safe(command: &Command) -> Result<(), Reason> {
    if let Some(item) = frontend::items(command.options()).find(|item| !is_safe(item)) {
        return Err(format!("it has {}", item.name()));
    }
    // Unoptimised, the headers' functions would lie in another order.
    let names = frontend::items(command.options()).map(|item| item.name());
    let level = names.filter(|name| name.starts_with("-O")).last();
    if command.is_for_device() && level.is_none_or(|level| level == "-O0") {
        return Err("it has -O0".into());
    }
    Ok(())
}

/// The options that build a pass's preamble: none that is particular to its source.
///
/// A pass with an unsafe option takes no preamble, but still vouches for the other side's.
pub fn general(command: &Command) -> Vec<Word> {
    let particular = [Class::PerFile, Class::Listing, Class::Folder, Class::Presentation];
    let items = frontend::items(command.options());
    let kept = items.filter(|item| is_safe(item) && !item.is_any(&particular));
    kept.flat_map(|item| item.words).cloned().collect()
}

/// Whether clang looks for private fields that are never used.
pub fn watches_private_fields(options: &[Word]) -> bool {
    let mut is_on = false;
    for item in frontend::items(options) {
        match warning_name(&item.name()) {
            Some("no-unused-private-field") => is_on = false,
            Some(name) => is_on |= PRIVATE_FIELD_WARNINGS.contains(&name),
            None => {}
        }
    }
    is_on
}

fn is_safe(item: &Item<Word>) -> bool {
    match warning_name(&item.name()) {
        Some(name) => name.starts_with("no-") || WARNINGS.contains(&name),
        None => item.allows(Class::Preamble),
    }
}

fn warning_name(option: &str) -> Option<&str> {
    let name = option.strip_prefix("-W")?;
    // Alone, it is the old spelling of -Wextra.
    Some(if name.is_empty() { "extra" } else { name.strip_prefix("error=").unwrap_or(name) })
}
