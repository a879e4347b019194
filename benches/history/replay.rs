//! Walks the commits, and after each has the rivals build what make would.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::options::Options;
use crate::record::{Object, PeerBuild, Record, Setup};
use crate::report::{Cost, Report};
use crate::rivals::Rivals;
use crate::scratch::Scratch;
use crate::unit::Unit;
use crate::work::Work;
use crate::{commands, git};

pub fn run(options: &Options, out: &mut dyn Write) -> Result<()> {
    let checkout = git::top_of(&options.checkout)?;
    let commits = git::commits(&checkout, &options.range)?;
    let compiles = commands::read(&options.commands, &options.files)?;
    let is_inside = |path: &Path| path.canonicalize().is_ok_and(|path| path.starts_with(&checkout));
    ensure!(
        compiles.iter().any(|compile| is_inside(&compile.source)),
        "no chosen source of '{}' is in '{}'",
        options.commands.display(),
        checkout.display()
    );

    let temporary = TempDir::with_prefix("fatcc-history-")?;
    let dir = options.keep.as_deref().unwrap_or(temporary.path());
    let work = if options.alone { Work::open(dir)? } else { Work::create(dir, &checkout)? };
    let setup =
        Setup { dir: work.dir.clone(), jobs: options.jobs.get(), compiles: compiles.clone() };
    let record = if options.alone { Record::load(&work, &setup)? } else { Record::new(setup) };
    let rivals = Rivals::new(options, &work)?;
    work.clear_fatccs_side()?;
    let scratch = Scratch::new(work.copy(), checkout, &compiles)?;
    let mut units = Vec::new();
    for compile in &compiles {
        units.push(Unit::new(compile, &scratch)?);
    }

    let mut replay = Replay { options, work: &work, scratch, rivals, record };
    let mut report = Report::start(out, options.alone)?;
    let mut differences = Vec::new();
    for (number, commit) in commits.iter().enumerate() {
        let id = commit.short_id();
        replay.scratch.check_out(commit)?;
        let mut due: Vec<_> = units.iter_mut().filter(|unit| unit.is_due()).collect();
        ensure!(number > 0 || !due.is_empty(), "the first commit has none of the chosen sources");
        let built = replay.build(&mut due, &format!("{number:03}-{id}"));
        if let Some((cost, unequal)) = built.with_context(|| format!("at commit {id}"))? {
            report.add(commit, cost)?;
            differences.extend(unequal.iter().map(|name| format!("\n'{name}' differs at {id}")));
        }
    }
    report.finish(commits.len() - 1, differences.len())?;
    ensure!(differences.is_empty(), "the rivals made different objects:{}", differences.concat());
    Ok(())
}

struct Replay<'a> {
    options: &'a Options,
    work: &'a Work,
    scratch: Scratch,
    rivals: Rivals<'a>,
    record: Record,
}

impl Replay<'_> {
    /// Returns the cost, and the sources whose objects differ; nothing if no unit is due.
    fn build(&mut self, due: &mut [&mut Unit], step: &str) -> Result<Option<(Cost, Vec<String>)>> {
        if self.options.alone {
            self.record.expect(step, due.iter().map(|unit| &unit.name))?;
        }
        if due.is_empty() {
            return Ok(None);
        }
        for unit in due.iter_mut() {
            unit.make_directories(&self.scratch)?;
            unit.forget_inputs();
        }
        std::thread::sleep(self.options.pause);

        let ours = self.rivals.fatcc(due, step)?;
        let our_objects = self.take_objects(due)?;
        if !self.options.alone {
            let (times, hits) = self.rivals.peer(due)?;
            let objects = self.take_objects(due)?;
            self.record.builds.insert(step.to_owned(), PeerBuild { times, hits, objects });
            self.record.save(self.work)?;
        }

        let peer = &self.record.builds[step];
        let pairs = our_objects.into_iter().zip(&peer.objects);
        let unequal = pairs.filter(|(ours, theirs)| ours.digest != theirs.digest);
        let cost = Cost { files: due.len(), ours, theirs: peer.times, their_hits: peer.hits };
        Ok(Some((cost, unequal.map(|(ours, _)| ours.source).collect())))
    }

    fn take_objects(&self, units: &mut [&mut Unit]) -> Result<Vec<Object>> {
        let mut objects = Vec::new();
        for unit in units {
            let digest = blake3::hash(&unit.take_object(&self.scratch)?).to_string();
            objects.push(Object { source: unit.name.clone(), digest });
        }
        Ok(objects)
    }
}
