//! Depfiles. Clang's lack the headers that only a GPU's pass reads, so fatcc merges the passes'.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::formats::depfile::{as_listed, escape, parse, rule};
use crate::graph::{Artifact, Builtin, Content, Launcher};
use crate::invocation::DepfileRequest;
use crate::tools::{FileType, SearchPath};

/// Writes the depfile, and then puts in place the outputs that were held back for it.
pub struct WriteDepfile {
    pub request: DepfileRequest,
    pub source: PathBuf,
    pub search: SearchPath,
}

impl Builtin for WriteDepfile {
    fn verb(&self) -> &'static str {
        "depfile"
    }

    fn run(&self, inputs: &[Artifact], launcher: &dyn Launcher) -> Result<Vec<Content>> {
        let (mut headers, mut held) = (BTreeSet::new(), Vec::new());
        for Artifact { kind, content } in inputs {
            match kind {
                FileType::HeaderList => {
                    headers.extend(parse(&content.read()?).into_iter().map(PathBuf::into_os_string))
                }
                _ => held.push(content.clone()),
            }
        }
        Ok([launcher.keep(self.render(headers))?].into_iter().chain(held).collect())
    }
}

impl WriteDepfile {
    /// The rule: the source, then the headers by name, since a preamble changes their order.
    fn render(&self, mut headers: BTreeSet<OsString>) -> Vec<u8> {
        let source = as_listed(&self.source);
        headers.retain(|header| {
            let header = Path::new(header);
            header != source && (self.request.system_headers || !self.search.is_system(header))
        });
        let targets = self.request.targets.iter().map(|(target, needs_escape)| {
            if *needs_escape { escape(target) } else { target.as_os_str().as_bytes().to_vec() }
        });
        let source = (source != Path::new("-")).then_some(source);
        let files = source.into_iter().chain(headers.iter().map(Path::new));
        let mut text = rule(&targets.collect::<Vec<_>>().join(&b' '), files);
        for header in headers.iter().filter(|_| self.request.phony_headers) {
            text.extend(rule(&escape(header.as_ref()), []));
        }
        text
    }
}
