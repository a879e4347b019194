//! What all the work of one process shares.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use anyhow::{Result, ensure};
use bstr::ByteSlice;
use parking_lot::Mutex;

use crate::cache::{Cache, probe_cache};
use crate::exec::{Scratch, interrupt, process};
use crate::graph::escaped;
use crate::invocation::{Environment, Settings};
use crate::options::Args;
use crate::reason::{Cause, Reason};
use crate::toolchain::{
    Clang, DUMMY_SOURCE, DriverProbe, ProbeOutput, ProbeRequest, Question, SCRATCH, Toolchain,
};

/// Set for a program that is asked whether it is clang. If it is fatcc, it must not ask in turn.
pub const PROBING: &str = "FATCC_PROBING";

pub struct Session {
    pub environment: Environment,
    pub settings: Settings,
    /// `None` if it is turned off.
    pub cache: Option<Result<Arc<Cache>, Reason>>,
    pub scratch: Scratch,
    /// The one that the launcher form names. It outranks every setting.
    pub named_clang: Option<Clang>,
    /// The output of each probe request so far, by its clang and its words.
    probed: Mutex<HashMap<Vec<OsString>, ProbeOutput>>,
}

impl Session {
    pub fn new() -> Result<Self> {
        Self::with(Environment::capture()?)
    }

    pub fn with(environment: Environment) -> Result<Self> {
        let settings = Settings::load(&environment)?;
        let open = || match Cache::open(&settings, &environment) {
            Ok(cache) => Ok(Arc::new(cache)),
            Err(error) => Err(Cause::Unavailable.because(format!("{error:#}"))),
        };
        let (cache, scratch) = (settings.cache.then(open), Scratch::new(&environment));
        Ok(Self {
            environment,
            settings,
            cache,
            scratch,
            named_clang: None,
            probed: Mutex::default(),
        })
    }

    pub fn toolchain(&self, args: &Args) -> Result<Toolchain<'_>> {
        match &self.named_clang {
            Some(clang) => Ok(Toolchain::of(clang.clone(), args, &self.environment, self)),
            None => Toolchain::find(args, &self.environment, &self.settings, self),
        }
    }

    /// The toolchain of a command without options.
    pub fn default_toolchain(&self) -> Result<Toolchain<'_>> {
        self.toolchain(&Args::default())
    }

    fn run_probe(&self, request: &ProbeRequest) -> Result<ProbeOutput> {
        let dir = self.scratch.dir()?.as_os_str().as_bytes();
        let resolve = |word: &[u8]| OsString::from_vec(word.replace(SCRATCH, dir));
        {
            let _postponed = interrupt::postpone();
            std::fs::File::create(resolve(DUMMY_SOURCE.as_bytes()))?;
        }
        let run = |program: &Path, first: &[&str], argv: &[OsString]| {
            let argv = argv.iter().map(|word| resolve(word.as_bytes()));
            let argv = first.iter().map(OsString::from).chain(argv).collect();
            let mut call = process::tool(program, argv, None, &self.scratch)?;
            process::run(call.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()))
        };
        let (program, output) = match &request.question {
            Question::Driver => {
                (&request.clang.path, run(&request.clang.path, &["-###"], &request.argv)?)
            }
            Question::LinkerWrapper { program, packaging } => {
                let image = resolve(format!("{DUMMY_SOURCE}.bc").as_bytes());
                interrupt::uninterrupted(|| std::fs::write(image, b"BC\xc0\xde"))?;
                run(packaging[0].as_ref(), &[], &packaging[1..])?;
                (program, run(program, &["--dry-run"], &request.argv)?)
            }
        };
        ensure!(
            output.status.code().is_some_and(|code| code <= 1),
            "'{}' cannot plan a compile ({}); `fatctl doctor` checks it\n{}",
            program.display(),
            output.status,
            output.stderr.trim_ascii_end().as_bstr()
        );
        let text = output.stderr.replace(escaped(dir), SCRATCH).replace(dir, SCRATCH);
        Ok(ProbeOutput { succeeded: output.status.success(), text })
    }
}

impl DriverProbe for Session {
    /// Runs clang, unless this process or the cache has the output.
    fn ask(&self, request: &ProbeRequest) -> Result<ProbeOutput> {
        let clang = vec![request.clang.path.clone().into()];
        let key = [clang, request.question.argv(), request.argv.clone()].concat();
        let probed = || self.probed.lock();
        if let Some(output) = probed().get(&key) {
            return Ok(output.clone());
        }
        let output = match &self.cache {
            Some(Ok(cache)) => probe_cache::output(cache, &self.environment, request, |request| {
                self.run_probe(request)
            })?,
            _ => self.run_probe(request)?,
        };
        probed().insert(key, output.clone());
        Ok(output)
    }

    fn banner(&self, program: &Path) -> Option<String> {
        let mut call =
            process::tool(program, vec!["--version".into()], None, &self.scratch).ok()?;
        call.env(PROBING, "1").stdin(Stdio::null()).stderr(Stdio::null()).stdout(Stdio::piped());
        String::from_utf8(process::run(&mut call).ok()?.stdout).ok()
    }
}
