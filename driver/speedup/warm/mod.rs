//! Under `fatctl warm`, a front end is a fork of one that has already read its leading includes.
//!
//! ```text
//! forced includes -+-> common.h -+-> a.h -> a.hip
//!                  |             +-> b.hip
//!                  +-> other.h ---> c.hip
//! ```
//!
//! Each header here is a *stop*, at which a warm compiler may be kept. Nothing is saved or restored, so
//! only what fatcc itself changes can differ: the source's padding, and between sources its name.

mod canary;
mod chain;
mod lead;
mod lift;
mod note;
mod own;
mod pass;
mod script;
mod shared;

pub use self::chain::NAME;
use self::own::Own;
use self::pass::Pass;
use self::script::Form;
use self::shared::Shared;
use super::rewrite::{Done, Offer, Site, Speedup};
use crate::graph::{Launcher, Outcome};
use crate::reason::{Cause, Reason};
use crate::store::{Counter, Key};
use crate::tools::{Cc1, Class, Command};
use crate::warm::Client;

/// `None` if that form is not for the pass.
type FormOf = fn(&Pass) -> Result<Option<Box<dyn Form>>, Reason>;

/// How a source may get its warm compilers, from the way that shares most to the one that changes least.
const FORMS: [FormOf; 3] = [Shared::lifted, Shared::as_written, Own::form];

pub struct Warm;

impl Speedup for Warm {
    fn name(&self) -> &'static str {
        NAME
    }

    fn counters(&self) -> &'static [Counter] {
        &[chain::FORKED, chain::KEPT]
    }

    fn rewrite(&self, site: &Site) -> Result<Offer, Reason> {
        if site.is_preview || server(site)?.is_none() {
            return Ok(Offer::None);
        }
        Ok(Offer::Begin(Vec::new(), Box::new(|site, _, launcher| compile(site, launcher))))
    }
}

/// Whether the job of `site` is to get a warm compiler, which other speed-ups go by.
pub fn serves(site: &Site) -> bool {
    server(site).is_ok_and(|server| server.is_some())
}

/// With the job's [`state`]. `None` if there is to be none, or for another kind of job.
fn server<'a>(site: &Site<'a>) -> Result<Option<(&'a Client, Key)>, Reason> {
    let is_hip = |cc1: &&Cc1| cc1.is_language("hip") && !cc1.has_class(Class::Preloaded);
    let command = site.job.command().filter(|it| it.frontend().filter(is_hip).is_some());
    let (Some(command), Some(plain)) = (command, pass::plain_line(site)) else { return Ok(None) };
    let Some(server) = site.cache.warm_server()? else { return Ok(None) };
    plain.require_ordinary()?;
    if plain.text("-fdiagnostics-format").eq_ignore_ascii_case("sarif") {
        return Err(Cause::UnlistedOption.because("SARIF diagnostics describe the source's buffer"));
    }
    let state = state(site, command)?;
    if site.cache.is_condemned(state) {
        return Err(Cause::Mismatch.because("FATCC_VERIFY found one of this clang's wrong"));
    }
    canary::verdict(site.cache, state).unwrap_or(Ok(())).map(|()| Some((server, state)))
}

/// Stands for this speed-up with one clang.
fn state(site: &Site, command: &Command) -> Result<Key, Reason> {
    let tool = site.cache.tracker.tool(&command.program).filter(|tool| tool.files.len() > 1);
    let is_static =
        || Cause::Unavailable.because("this clang is linked statically, or is a script");
    let compiler = tool.ok_or_else(is_static)?;
    let compiler = compiler.with_variables(command.variables.as_deref().unwrap_or_default());
    Ok(Key::of("warm compiler").key(compiler).bytes(crate::warm::SHIM).finish())
}

fn compile(site: &Site, launcher: &dyn Launcher) -> Result<Offer, Reason> {
    let (Some((server, state)), Some(command)) = (server(site)?, site.job.command()) else {
        return Ok(Offer::None);
    };
    let pass = Pass::new(site, command, state)?;
    canary::require_passed(&pass, launcher)?;
    match try_each_form(&pass, server, launcher)? {
        Some(outcome) => {
            Ok(Offer::Done(Done { outcome, level: 0, state: Some(pass.state) }.into()))
        }
        None => Ok(Offer::None),
    }
}

/// A form that has left a trace in this source's compile is not tried again under the same server.
fn try_each_form(
    pass: &Pass,
    server: &Client,
    launcher: &dyn Launcher,
) -> Result<Option<Outcome>, Reason> {
    let store = &pass.cache.store;
    let memory = Key::of("first form")
        .key(server.run)
        .text(pass.cache.cwd.join(&pass.source))
        .text(&pass.target)
        .finish();
    let mut refusal = None;
    for (index, form) in FORMS.iter().enumerate().skip(store.get(memory).unwrap_or(0)) {
        let form = match form(pass) {
            Ok(Some(form)) => form,
            other => {
                refusal = other.err();
                continue;
            }
        };
        let mut made = chain::run(pass, form.script(), Some(server), launcher)?;
        pass.require_no_offsets(&made)?;
        match form.repair(&mut made, pass) {
            Ok(()) => return pass.outcome(made, launcher).map(Some),
            // An error at the end of the file is soon mended, so it is not held against the last form.
            Err(trace) if index + 1 == FORMS.len() => return Err(trace),
            Err(trace) => {
                launcher.explain_why("a shared warm compiler did not fit", &trace);
                launcher.add_loss(made.cost);
                if trace.cause != Cause::Failure {
                    store.put(memory, &(index + 1));
                }
            }
        }
    }
    refusal.inspect(|reason| launcher.explain_why("no warm compiler", reason));
    Ok(None)
}
