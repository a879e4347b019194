//! What is stored under a front end's key.

use bstr::BString;
use serde::{Deserialize, Serialize};

use super::action::Action;
use super::history::History;
use crate::deps::Manifest;
use crate::store::Key;

/// How many states of its files, or unit ids, one command has results for.
const MOST_VARIANTS: usize = 16;

#[derive(Default, Serialize, Deserialize)]
pub struct Record {
    /// The latest comes first.
    pub variants: Vec<Variant>,
    pub history: History,
}

/// What tells one result of a command from its others.
#[derive(Default, Serialize, Deserialize)]
pub struct Variant {
    pub manifest: Manifest,
    pub unit_id: BString,
}

impl Record {
    pub fn add(&mut self, variant: Variant, action: &Action) {
        let key = variant.result_key(action);
        self.variants.retain(|other| other.result_key(action) != key);
        self.variants.insert(0, variant);
        self.variants.truncate(MOST_VARIANTS);
    }
}

impl Variant {
    pub fn new(action: &Action, manifest: Manifest) -> Self {
        Self { manifest, unit_id: action.unit_id().into() }
    }

    pub fn result_key(&self, action: &Action) -> Key {
        Key::of("result").key(action.key).key(self.manifest.digest()).bytes(&self.unit_id).finish()
    }
}
