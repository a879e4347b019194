//! Takes a compiler from the last stop that the server holds to the end of its script, and leaves the
//! server a fork at each stop that was costly to reach.

use std::io;
use std::ops::Range;
use std::time::Duration;

use super::note::{self, Note};
use super::pass::{Made, Pass, failure};
use super::script::Script;
use crate::formats::depfile;
use crate::graph::Launcher;
use crate::locks::LockFile;
use crate::reason::Reason;
use crate::store::{Counter, Key};
use crate::tools::{MALLOC_TUNABLES, Usage};
use crate::warm::{Client, Compiler, End, Files, Label, Order, Run};

pub const NAME: &str = "warm compiler";

pub const FORKED: Counter = Counter::new("warm_uses", "Front ends forked from a warm compiler");
pub const KEPT: Counter = Counter::new("warm_starts", "Warm compilers made");

/// Keeping a compiler costs up to this.
const COSTLY: Duration = Duration::from_millis(100);

/// Most stops are never reached again, so a cheaper one is kept only once it has been.
const VERY_COSTLY: Duration = Duration::from_millis(400);

/// The longest wait for another compile that is on its way to the same stop.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// Ends a compile at once, so that it only lists its headers. After a fatal error no template is instantiated.
const GIVE_UP: &str = "\n#pragma clang diagnostic fatal \"-W#warnings\"\n#warning\n#error\n";

struct Chain<'a> {
    pass: &'a Pass,
    script: &'a Script,
    /// Without one, the compiler forks at each stop, and none is kept.
    server: Option<&'a Client>,
    launcher: &'a dyn Launcher,
    keys: Vec<Key>,
    /// The compiler so far, with the index of its stop.
    at: Option<(usize, Compiler)>,
    /// The stops that other compiles are to wait for.
    claims: Vec<(usize, LockFile)>,
    /// The process of the last stop that was kept, and the CPU time up to there.
    last_kept: (Option<i32>, Duration),
    /// The CPU time up to the stop, wherever it was spent.
    cost: Duration,
    stderr: Vec<u8>,
    /// What this compile has taken.
    usage: Usage,
}

pub fn run(
    pass: &Pass,
    script: &Script,
    server: Option<&Client>,
    launcher: &dyn Launcher,
) -> Result<Made, Reason> {
    let (at, claims, last_kept, cost, stderr, usage) = Default::default();
    let keys = note::keys(pass, script);
    let mut chain =
        Chain { pass, script, server, launcher, keys, at, claims, last_kept, cost, stderr, usage };
    if let Some(server) = server {
        chain
            .find_and_claim(server)
            .map_err(|error| failure(format!("its server is gone: {error}")))?;
    }
    let mut made = Err(failure("it was cancelled"));
    let mut work = || {
        made = chain
            .go_to_the_end()
            .map_err(|error| failure(format!("the warm compiler is gone: {error}")));
        chain.usage
    };
    launcher.admit(&pass.command, &mut work).map_err(failure)?;
    made
}

impl Chain<'_> {
    /// Starts from the best compiler that is held, or that another compile is about to make.
    fn find_and_claim(&mut self, server: &Client) -> io::Result<()> {
        let store = &self.pass.cache.store;
        'search: loop {
            self.find(server)?;
            for index in self.next_stop()..self.keys.len() {
                let key = Key::of("claim").key(server.run).key(self.keys[index]).finish();
                if let Ok(claim) = store.lock(key, Duration::ZERO) {
                    self.claims.push((index, claim));
                    continue;
                }
                self.claims.clear();
                self.launcher.yield_core();
                let gives_up = |waited| waited > LONGEST_WAIT || self.launcher.is_cancelled();
                match store.lock_unless(key, &gives_up) {
                    Ok(_) => continue 'search,
                    Err(_) => break,
                }
            }
            return Ok(());
        }
    }

    fn find(&mut self, server: &Client) -> io::Result<()> {
        while let Some((index, compiler, note)) = server.find(&self.keys)? {
            let mut note: Note = postcard::from_bytes(&note).map_err(io::Error::other)?;
            match note.check(self.pass) {
                Ok(()) => {
                    (self.last_kept, self.cost) = ((Some(compiler.pid), note.cost), note.cost);
                    (self.at, self.stderr) = (Some((index, compiler)), note.stderr.into());
                    break;
                }
                Err(change) => {
                    self.launcher.explain_why("ended a warm compiler", &change);
                    server.discard(&compiler, &change.to_string())?;
                }
            }
        }
        Ok(())
    }

    fn next_stop(&self) -> usize {
        self.at.as_ref().map_or(0, |(index, _)| index + 1)
    }

    fn go_to_the_end(&mut self) -> io::Result<Made> {
        let mut step = self.first_step()?;
        loop {
            self.cost += step.usage.cpu;
            self.stderr.extend(step.stderr);
            let (index, mut compiler) = match (self.next_stop(), step.end) {
                (index, End::Stopped(compiler)) if index < self.keys.len() => (index, compiler),
                (index, End::Exited { code: status @ (0 | 1), output, header_list })
                    if index == self.keys.len() =>
                {
                    let (stderr, read) =
                        (std::mem::take(&mut self.stderr), depfile::parse(&header_list));
                    return Ok(Made { status, output, stderr, read, cost: self.usage.cpu });
                }
                _ => return Err(io::Error::other("it has ended out of turn")),
            };
            if self.is_worth_keeping(index) {
                compiler.is_kept = true;
                self.keep(index, &compiler)?;
                self.claims.retain(|(claimed, _)| *claimed > index);
            }
            if index + 1 == self.keys.len() {
                self.claims.clear();
            }
            step = self.order(&compiler, &self.script.buffer, self.script.after(index))?;
            self.at = Some((index, compiler));
        }
    }

    fn first_step(&mut self) -> io::Result<Run> {
        let (Some((index, compiler)), Some(server)) = (self.at.take(), self.server) else {
            return self.start();
        };
        let step = self.order(&compiler, &self.script.buffer, self.script.after(index));
        if step.is_ok() {
            let (store, header) = (&self.pass.cache.store, &self.script.stops[index].header);
            store.count(FORKED);
            self.launcher.add_saving(NAME, self.cost);
            server.count_use(&compiler, self.cost);
            self.launcher.explain(&format!("forked a warm compiler after {header}"));
        } else if !self.launcher.is_cancelled() {
            server.discard(&compiler, "it no longer works")?;
        }
        self.at = Some((index, compiler));
        step
    }

    fn start(&mut self) -> io::Result<Run> {
        let Self { pass, script, launcher, .. } = *self;
        let mut cc1 = std::process::Command::new(&pass.command.program);
        cc1.args(&script.argv).env_clear().envs(pass.command.variables.iter().flatten().cloned());
        cc1.envs([MALLOC_TUNABLES]);
        let order = Order {
            text: &script.first_buffer(),
            length: script.stops[0].end,
            files: self.files(script.stops[0].end),
            checksums: None,
        };
        let run = Compiler::start(cc1, &order, script.is_hashed, &|| launcher.is_cancelled())?;
        self.usage.add(run.usage);
        Ok(run)
    }

    /// Has `compiler` go on with a `part` of a `buffer`.
    fn order(&mut self, compiler: &Compiler, buffer: &[u8], part: Range<usize>) -> io::Result<Run> {
        let order = Order {
            length: part.end,
            files: self.files(part.end),
            text: &buffer[part],
            checksums: self.script.checksums.as_ref(),
        };
        let run = compiler.go_on(&order, &|| self.launcher.is_cancelled())?;
        self.usage.add(run.usage);
        Ok(run)
    }

    /// For the way to `end` in the buffer.
    fn files(&self, end: usize) -> Files<'_> {
        let stop = self.script.stops.iter().find(|stop| stop.end == end);
        Files { input: &self.pass.input, prologue: stop.map_or(&[], |stop| &stop.prologue) }
    }

    /// The first stop serves all sources. The last serves an edit loop, however little it spares.
    fn is_worth_keeping(&self, index: usize) -> bool {
        let is_last = index + 1 == self.keys.len();
        let cost = self.cost - self.last_kept.1;
        index == 0
            || cost >= VERY_COSTLY
            || (is_last || cost >= COSTLY) && self.is_reached_again(index)
    }

    /// Also notes that it has been reached.
    fn is_reached_again(&self, index: usize) -> bool {
        let (Some(server), store) = (self.server, &self.pass.cache.store) else { return false };
        let key = Key::of("reached").key(server.run).key(self.keys[index]).finish();
        let is_known = store.get::<()>(key).is_some();
        store.put(key, &());
        is_known
    }

    fn keep(&mut self, index: usize, compiler: &Compiler) -> io::Result<()> {
        let Some(server) = self.server else { return Ok(()) };
        let (pass, script, bytes) = (self.pass, self.script, compiler.memory());
        let (stop, mut buffer) = (&script.stops[index], script.first_buffer());
        buffer[stop.end..][..GIVE_UP.len()].copy_from_slice(GIVE_UP.as_bytes());
        let listing = self.order(compiler, &buffer, stop.end..script.guarded_end())?;
        self.launcher.add_loss(listing.usage.cpu);
        // Clang lists nothing if a header is missing.
        let (End::Exited { header_list, .. }, Some(bytes)) = (listing.end, bytes) else {
            return Ok(());
        };
        let Some(read) = Some(depfile::parse(&header_list)).filter(|read| !read.is_empty()) else {
            return Ok(());
        };
        let note = match Note::record((pass, script), (&read, index), &self.stderr, self.cost) {
            Ok(note) => postcard::to_stdvec(&note).map_err(io::Error::other)?,
            Err(reason) => {
                self.launcher.explain_why("kept no warm compiler", &reason);
                return Ok(());
            }
        };
        let (key, pid, name) =
            (self.keys[index], compiler.pid, format!("{:.200} for {}", stop.header, pass.target));
        let (parent, earlier) = std::mem::replace(&mut self.last_kept, (Some(pid), self.cost));
        let label = Label { key, pid, parent, name, cost: self.cost - earlier, bytes };
        // This compile has no need of the server any more.
        if server.keep(compiler, label, &note).is_ok() {
            pass.cache.store.count(KEPT);
            self.launcher.explain(&format!("kept a warm compiler after {}", stop.header));
        }
        Ok(())
    }
}
