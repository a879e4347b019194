//! Rests a preamble whose results keep being thrown away, since each such source runs twice.

use serde::{Deserialize, Serialize};

use crate::reason::{Cause, Reason};
use crate::store::{Key, Store};

/// One fallback may be its source's own fault. So many in a row point to a header that all include.
const TOO_MANY: u32 = 2;

/// How many compiles go without the preamble before one tries it again.
const REST: u32 = 16;

/// The fallbacks since a preamble last served. A lost update costs only time, so it has no lock.
#[derive(Serialize, Deserialize)]
struct Setbacks {
    in_a_row: u32,
    rest_left: u32,
    last: Reason,
}

fn key_of(preamble: Key) -> Key {
    Key::of("setbacks").key(preamble).finish()
}

/// Fails while the preamble rests. Counts the compile towards that, unless it `only_looks`.
pub fn require_rested(store: &Store, preamble: Key, only_looks: bool) -> Result<(), Reason> {
    let setbacks = store.get::<Setbacks>(key_of(preamble));
    let Some(mut setbacks) = setbacks.filter(|setbacks| setbacks.rest_left > 0) else {
        return Ok(());
    };
    if !only_looks {
        setbacks.rest_left -= 1;
        store.put(key_of(preamble), &setbacks);
    }
    Err(setbacks.last.cause.because(format!("for other sources {}", setbacks.last)))
}

/// Takes note of what the guard made of a use.
pub fn learn(store: &Store, preamble: Key, verdict: &Result<(), Reason>) {
    let key = key_of(preamble);
    match (verdict, store.get::<Setbacks>(key)) {
        (Ok(()), None) => {}
        (Ok(()), Some(_)) => store.remove(key),
        // An error is the source's own.
        (Err(reason), _) if reason.cause == Cause::Failure => {}
        (Err(reason), earlier) => {
            let in_a_row = earlier.map_or(1, |earlier| earlier.in_a_row.saturating_add(1));
            let rest_left = if in_a_row >= TOO_MANY { REST } else { 0 };
            store.put(key, &Setbacks { in_a_row, rest_left, last: reason.clone() });
        }
    }
}
