//! A command with its inputs, and the key under which the cache knows them.

use std::sync::Arc;

use super::tiers::Cache;
use crate::deps::{FileState, ToolFiles};
use crate::formats;
use crate::graph::Artifact;
use crate::reason::{Cause, Reason};
use crate::store::Key;
use crate::tools::{Cc1, Cc1Option, Class, Command, CommandLine, FileType, Tool};

pub struct Action {
    pub command: Arc<Command>,
    pub tool: Arc<ToolFiles>,
    /// Of the tool and its variables.
    pub compiler: Key,
    pub input_digests: Vec<Key>,
    /// Of all that the result depends on, less a front end's manifest and unit id.
    pub key: Key,
}

impl Action {
    pub fn new(cache: &Cache, command: Arc<Command>, inputs: &[Artifact]) -> Result<Self, Reason> {
        let untrackable = |why: &str| Cause::Untrackable.because(why);
        command.require_known_effects()?;
        let variables = command.variables.as_deref().unwrap_or_default();
        let reproduces =
            variables.iter().any(|(name, value)| name == "LLD_REPRODUCE" && !value.is_empty());
        match &command.line {
            _ if command.stdin.is_some() => return Err(untrackable("it reads standard input")),
            CommandLine::Tool(Tool::Lld, _) if reproduces => {
                return Err(untrackable("LLD_REPRODUCE makes it write an archive"));
            }
            CommandLine::Backend(cc1) if !cc1.is_language("ir") => {
                return Err(untrackable("it does not start from the source or from bitcode"));
            }
            _ => {}
        }
        let tool = cache.tracker.tool(&command.program);
        let tool = tool.ok_or_else(|| untrackable("its tool is a script"))?;
        let compiler = tool.with_variables(variables);
        let input_digests = inputs.iter().map(digest).collect::<anyhow::Result<Vec<_>>>();
        let input_digests = input_digests.map_err(|error| untrackable(&error.to_string()))?;

        let mut key = Key::of("job").key(compiler).keys(&input_digests);
        key = match command.cc1() {
            Some(cc1) => key
                .argv(keyed_options(cc1).flat_map(Cc1Option::argv).chain([&cc1.input]))
                .text(cc1.language().unwrap_or_default()),
            None => key.argv(command.argv()),
        };
        // A front end's manifest has these files, and spares a hit their hashing.
        if command.frontend().is_none() {
            for path in command.files_read() {
                key = key.key(FileState::of(path, &cache.tracker.disk)?.digest);
            }
        }
        Ok(Self { command, tool, compiler, input_digests, key: key.finish() })
    }

    /// Empty if there is none.
    pub fn unit_id(&self) -> &[u8] {
        self.command.cc1().and_then(Cc1::unit_id).unwrap_or_default()
    }

    /// The key of the options that shape the diagnostics and nothing else.
    pub fn presentation(&self, cache: &Cache) -> Key {
        let options = self.command.cc1().into_iter().flat_map(|cc1| &cc1.options);
        let argv =
            options.filter(|option| option.is(Class::Presentation)).flat_map(Cc1Option::argv);
        let names_cwd =
            self.command.cc1().is_some_and(|cc1| cc1.has("-fdiagnostics-absolute-paths"));
        Key::of("presentation").argv(argv).list(names_cwd.then_some(&cache.cwd)).finish()
    }
}

/// The options that are part of the key. An ordinary compile records its directory only under `-g`.
pub fn keyed_options(cc1: &Cc1) -> impl Iterator<Item = &Cc1Option> {
    let records_dir = cc1.has_debug_info() || cc1.require_ordinary().is_err();
    cc1.options.iter().filter(move |option| {
        !option.is_any(&[Class::Presentation, Class::UnitId])
            && (records_dir || !option.is(Class::Dir))
    })
}

fn digest(input: &Artifact) -> anyhow::Result<Key> {
    let bytes = input.content.read()?;
    Ok(match input.kind {
        FileType::CodeInput => Key(formats::hash_without_source_offsets(&bytes)?.into()),
        _ => Key::of_content(&bytes),
    })
}
