//! What the `-M` options ask for.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{Input, Phase};
use crate::options::{Args, Opt};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DepfileRequest {
    /// `-` is standard output.
    pub path: PathBuf,
    /// Each target, and whether it must still be escaped for Make.
    pub targets: Vec<(PathBuf, bool)>,
    pub system_headers: bool,
    pub phony_headers: bool,
}

impl DepfileRequest {
    /// Its name and its target have clang's defaults.
    pub(super) fn new(args: &Args, phase: Phase, input: &Input) -> Result<Option<Self>> {
        let only_lists = phase == Phase::Dependencies;
        let lists_generated = args.has(Opt::DepfileGenerated);
        ensure!(only_lists || !lists_generated, "option '-MG' requires '-M' or '-MM'");
        let is_asked = |options| args.last_of(options).is_some();
        if !only_lists && !is_asked(&[Opt::WriteHeaders, Opt::WriteUserHeaders]) {
            return Ok(None);
        }
        let output = args.value(Opt::Output).map(Path::new);
        let path = match (args.value(Opt::Depfile), output) {
            (Some(path), _) => path.into(),
            (None, output) if only_lists => output.unwrap_or("-".as_ref()).to_owned(),
            (None, Some(output)) => output.with_extension("d"),
            (None, None) => input.renamed("d"),
        };
        let named = args.options().filter_map(|arg| match arg.id() {
            Opt::DepfileTarget => Some((arg.value().into(), false)),
            Opt::DepfileQuotedTarget => Some((arg.value().into(), true)),
            _ => None,
        });
        let mut targets: Vec<_> = named.collect();
        if targets.is_empty() {
            let output = output.filter(|_| !only_lists);
            targets.push((output.map_or_else(|| input.renamed("o"), PathBuf::from), true));
        }
        Ok(Some(Self {
            path,
            targets,
            system_headers: !is_asked(&[Opt::ListUserHeaders, Opt::WriteUserHeaders]),
            phony_headers: args.has(Opt::DepfilePhony),
        }))
    }
}
