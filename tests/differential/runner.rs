//! Runs a case's builds with fatcc and with clang, in a directory and with a cache of their own.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::{env, fs};

use super::case::{Build, Case, HERE};
use super::compare::{self, Difference, Outcome};
use crate::support::{self, Cmd, Ran, Sandbox, WarmServer};

/// What a case came to.
pub struct Verdict {
    /// Whether clang accepted the last build that ran.
    pub compiles: bool,
    /// Those of `fatctl cache stats`.
    pub counters: serde_json::Value,
    pub failure: Option<Failure>,
}

/// The first build in which fatcc did not do as clang did.
pub struct Failure {
    /// Its index among the case's builds.
    pub build: usize,
    pub difference: Difference,
    pub fatcc: Outcome,
    pub clang: Outcome,
    /// Shell commands that write the files and run the builds up to this one.
    pub script: String,
}

type Files = Vec<(&'static str, String)>;

struct Runner<'a> {
    case: &'a Case,
    sandbox: Sandbox,
    written: BTreeMap<&'static str, String>,
    /// Clang's outcomes by files and command, so that a repeated build costs only fatcc's time.
    known: HashMap<(Files, String), Outcome>,
    script: String,
}

/// Whether this is a control run, which shows that a failure is no fault of the test's.
pub fn is_cache_off() -> bool {
    env::var("FATCC_CACHE").is_ok_and(|value| value == "off")
}

pub fn run(case: &Case) -> Verdict {
    let mut runner = Runner {
        case,
        sandbox: Sandbox::new(),
        written: BTreeMap::new(),
        known: HashMap::new(),
        script: "cd \"$(mktemp -d)\"; export FATCC_CACHE_DIR=$(mktemp -d)\n".into(),
    };
    let fatctl = program("fatctl", support::FATCTL);
    let _server = case.is_warm.then(|| {
        runner.script += &format!("{} warm & sleep 1\n", fatctl.display());
        WarmServer::start(runner.sandbox.tool(&fatctl, ""))
    });
    let (mut compiles, mut failure) = (false, None);
    for (index, build) in case.builds.iter().enumerate() {
        let fatcc = runner.by_fatcc(build);
        let clang = runner.by_clang(build);
        compiles = clang.status == Some(0);
        if let Some(difference) = compare::difference(&fatcc, &clang) {
            let peer = format!("clang-{}", case.clang);
            let line = case.clang_line(build).replace("out.o", "clang.o");
            let script = format!("{}{peer} {line}\n", runner.script);
            failure = Some(Failure { build: index, difference, fatcc, clang, script });
            break;
        }
    }
    let stats = runner.sandbox.tool(&fatctl, "cache stats --json").ok();
    Verdict { compiles, counters: serde_json::from_str(&stats.stdout).unwrap(), failure }
}

/// The program under test: the one in the directory `DIFFERENTIAL_PROGRAMS`, or else this build's.
fn program(name: &str, built: &str) -> PathBuf {
    match env::var_os("DIFFERENTIAL_PROGRAMS") {
        Some(dir) => std::path::absolute(dir).unwrap().join(name),
        None => built.into(),
    }
}

impl Runner<'_> {
    /// Brings the files up to date, as an editor and a build system would, and compiles.
    fn by_fatcc(&mut self, build: &Build) -> Outcome {
        let mut has_new_header = false;
        for (path, text) in self.case.files(build) {
            if self.written.get(path) != Some(&text) {
                has_new_header |= path.ends_with(".h");
                self.write(path, text);
            }
        }
        if has_new_header && let Some(line) = self.case.precompile_line(build) {
            let ran = self.fatcc(build, &line).run();
            if !ran.status.success() {
                return self.outcome(ran);
            }
        }
        let ran = self.fatcc(build, &self.case.fatcc_line(build)).run();
        self.outcome(ran)
    }

    fn by_clang(&mut self, build: &Build) -> Outcome {
        let line = self.case.clang_line(build);
        let key = (self.case.files(build), line.clone());
        if let Some(outcome) = self.known.get(&key) {
            return outcome.clone();
        }
        let mut outcome = self.clang(&line);
        // Clang stops at the first pass that fails, and fatcc reports them all.
        let passes = build.passes();
        if outcome.status != Some(0) && passes.len() > 1 {
            outcome.stderr.clear();
            for pass in passes {
                // A pass on its own has no use for the options of the others.
                let line = self.case.clang_line(&pass) + " -Qunused-arguments";
                outcome.stderr += &self.clang(&line).stderr;
            }
        }
        self.known.insert(key, outcome.clone());
        outcome
    }

    fn write(&mut self, path: &'static str, text: String) {
        self.sandbox.write(path, &text);
        self.script += &format!("install -Dm644 /dev/stdin {path} <<'END'\n{text}END\n");
        self.written.insert(path, text);
    }

    fn fatcc(&mut self, build: &Build, line: &str) -> Cmd {
        let mut variables = vec![
            ("FATCC_CLANG", format!("clang-{}", self.case.clang)),
            ("FATCC_JOBS", self.case.jobs.to_string()),
        ];
        if let Some(scope) = build.scope {
            variables.push(("FATCC_PREAMBLE", scope.into()));
        }
        if is_cache_off() {
            variables.push(("FATCC_CACHE", "off".into()));
        }
        let fatcc = program("fatcc", support::FATCC);
        let mut command = self.sandbox.tool(&fatcc, &self.placed(line));
        for (name, value) in variables {
            self.script += &format!("{name}={value} ");
            command = command.env(name, value);
        }
        self.script += &format!("{} {line}\n", fatcc.display());
        command
    }

    fn clang(&self, line: &str) -> Outcome {
        self.outcome(self.sandbox.hip_clang(self.case.clang, &self.placed(line)).run())
    }

    fn placed(&self, line: &str) -> String {
        let dir = fs::canonicalize(self.sandbox.path("")).unwrap();
        line.replace(HERE, &shlex::try_quote(dir.to_str().unwrap()).unwrap())
    }

    /// Takes the object away, so that no later build is credited with it.
    fn outcome(&self, ran: Ran) -> Outcome {
        let path = self.sandbox.path("out.o");
        let object = fs::read(&path).ok();
        if object.is_some() {
            fs::remove_file(path).unwrap();
        }
        assert!(object.is_some() || !ran.status.success(), "no object was written\n{ran}");
        Outcome { status: ran.status.code(), object, stderr: ran.stderr }
    }
}
