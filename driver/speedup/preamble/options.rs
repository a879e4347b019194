//! The options under which a pass may take a preamble.

use super::table::{PRIVATE_FIELD_WARNINGS, WARNINGS};
use crate::reason::{Cause, Reason};
use crate::tools::{Cc1, Cc1Option, Class};

pub fn require_safe(cc1: &Cc1) -> Result<(), Reason> {
    if let Some(option) = cc1.options.iter().find(|option| !is_safe(cc1, option)) {
        return Err(option.unlisted());
    }
    // Unoptimised, the headers' functions would lie in another order.
    let level = cc1.options.iter().map(Cc1Option::name).rfind(|name| name.starts_with("-O"));
    if cc1.is_for_device() && level.is_none_or(|level| level == "-O0") {
        return Err(Cause::UnlistedOption.because("it has -O0"));
    }
    Ok(())
}

/// The command line that builds a pass's preamble, with no option that is particular to its source.
///
/// A pass with an unsafe option takes no preamble, but still vouches for the other side's.
pub fn general(cc1: &Cc1) -> Cc1 {
    let mut general = cc1.clone();
    general.options.retain(|option| is_safe(cc1, option));
    general.remove(&[Class::PerFile, Class::Listing, Class::Dir, Class::Presentation]);
    general
}

/// Whether clang looks for private fields that are never used.
pub fn watches_private_fields(cc1: &Cc1) -> bool {
    let mut is_on = false;
    for option in &cc1.options {
        match warning_name(&option.name()) {
            Some("no-unused-private-field") => is_on = false,
            Some(name) => is_on |= PRIVATE_FIELD_WARNINGS.contains(&name),
            None => {}
        }
    }
    is_on
}

fn is_safe(cc1: &Cc1, option: &Cc1Option) -> bool {
    match warning_name(&option.name()) {
        Some(name) => name.starts_with("no-") || WARNINGS.contains(&name),
        None => cc1.allows(option, Class::Preamble),
    }
}

fn warning_name(option: &str) -> Option<&str> {
    let name = option.strip_prefix("-W")?;
    // Alone, it is the old spelling of -Wextra.
    Some(if name.is_empty() { "extra" } else { name.strip_prefix("error=").unwrap_or(name) })
}
