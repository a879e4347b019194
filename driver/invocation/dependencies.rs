//! What the `-M` options ask for.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::{Input, Invocation, Phase};
use crate::options::Opt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DepfileRequest {
    /// `-` is standard output.
    pub path: PathBuf,
    /// Each target, and whether it must still be escaped for Make.
    pub targets: Vec<(PathBuf, bool)>,
    pub system_headers: bool,
    pub phony_headers: bool,
}

impl Invocation {
    /// The depfile of one source, with clang's defaults for its name and its target.
    pub fn depfile(&self, input: &Input) -> Result<Option<DepfileRequest>> {
        let args = &self.args;
        let only_lists = self.phase == Phase::Dependencies;
        ensure!(
            only_lists || !args.has(Opt::DepfileGenerated),
            "option '-MG' requires '-M' or '-MM'"
        );
        let is_asked = |options| args.last_of(options).is_some();
        if !only_lists && !is_asked(&[Opt::WriteHeaders, Opt::WriteUserHeaders]) {
            return Ok(None);
        }
        let path = match (args.value(Opt::Depfile), self.output()) {
            (Some(path), _) => path.into(),
            (None, output) if only_lists => output.unwrap_or("-".as_ref()).to_owned(),
            (None, Some(output)) => output.with_extension("d"),
            (None, None) => input.renamed("d"),
        };
        let named = args.iter().filter_map(|arg| match arg.id() {
            Opt::DepfileTarget => Some((arg.value().into(), false)),
            Opt::DepfileQuotedTarget => Some((arg.value().into(), true)),
            _ => None,
        });
        let mut targets: Vec<_> = named.collect();
        if targets.is_empty() {
            let output = self.output().filter(|_| !only_lists);
            targets.push((output.map_or_else(|| input.renamed("o"), PathBuf::from), true));
        }
        Ok(Some(DepfileRequest {
            path,
            targets,
            system_headers: !is_asked(&[Opt::ListUserHeaders, Opt::WriteUserHeaders]),
            phony_headers: args.has(Opt::DepfilePhony),
        }))
    }
}
