//! A job's key in every directory.

use super::roots::Roots;
use crate::cache::action::Action;
use crate::cache::tiers::Cache;
use crate::deps::FileState;
use crate::remote::portable_variables;
use crate::store::Key;
use crate::tools::Cc1;

#[derive(Clone)]
pub struct Portable {
    pub roots: Roots,
    /// The same in each checkout and on each machine. It covers a front end's source, and leaves
    /// out its unit id.
    pub key: Key,
}

impl Portable {
    /// `None` if a file that the command names cannot be read.
    pub fn new(cache: &Cache, action: &Action) -> Option<Self> {
        let command = &action.command;
        let roots = Roots::of(command, cache.base_dir.is_some());
        let files = command.files_read().chain(command.frontend().and_then(Cc1::source));
        let digests = files.map(|path| Some(FileState::of(path, &cache.tracker.disk).ok()?.digest));
        let hasher = Key::of("shared job")
            .key(action.tool.identity)
            .variables(&portable_variables(command))
            .keys(&action.input_digests)
            .keys(&digests.collect::<Option<Vec<_>>>()?);
        Some(Self { key: roots.add_words(hasher, command).finish(), roots })
    }
}
