//! Gives a source's steps what clang derives from the command as a whole: the names of side outputs,
//! and the command line that an object records.
//!
//! fatcc lowers each source on its own, in its own words. So it asks again with the user's command,
//! and takes those options from that answer.

use std::path::PathBuf;

use anyhow::Result;
use bstr::ByteSlice;

use super::{Halt, Planner, passthrough};
use crate::graph::Target;
use crate::invocation::Input;
use crate::toolchain::Step;
use crate::tools::{Cc1, Class, FileType};

pub fn adopt(planner: &Planner, steps: &mut [Step]) -> Result<(), Halt> {
    let mut own = Vec::from_iter(steps.iter_mut().filter_map(|step| match step {
        Step::Run(command) => command.cc1_mut(),
        Step::Bundle(_) => None,
    }));
    if !own.iter().any(|cc1| cc1.has_class(Class::Derived)) {
        return Ok(());
    }
    let unknown =
        || Halt::Unplannable("clang derives names in a way that fatcc does not know".into());
    let theirs = whole_command(planner)?.ok_or_else(unknown)?;
    for cc1 in &mut own {
        let is_same_stage = |other: &&Cc1| {
            (other.language(), other.output_type(), Target::of(other))
                == (cc1.language(), cc1.output_type(), Target::of(cc1))
        };
        // A later stage's input may be a temporary file, whose name differs.
        let stages = || theirs.iter().filter(is_same_stage);
        let is_same_source =
            |other: &&Cc1| other.text("-main-file-name") == cc1.text("-main-file-name");
        let twin = stages()
            .find(|other| other.input == cc1.input)
            .or_else(|| stages().find(is_same_source));
        let mut derived = twin.ok_or_else(unknown)?.options.clone();
        derived.retain(|option| option.is(Class::Derived));
        for option in derived.iter_mut().filter(|option| option.is(Class::RecordedArgv)) {
            let recorded = option.value().unwrap_or_default().as_encoded_bytes();
            let without_question = recorded.replacen(" -###", "", 1);
            option.set_value(without_question.to_os_str().map_err(|_| unknown())?);
        }
        // Each keeps its place, since an output may hold the command line.
        let mut derived = derived.into_iter();
        let options = std::mem::take(&mut cc1.options).into_iter();
        cc1.options = options
            .filter_map(|own| if own.is(Class::Derived) { derived.next() } else { Some(own) })
            .collect();
        cc1.options.extend(derived);
    }
    Ok(())
}

/// The name under which `-save-temps` keeps the object of a source that is linked at once.
pub fn saved_object(planner: &Planner, input: &Input) -> Result<Option<PathBuf>> {
    let name = input.path.file_name().unwrap_or_default().to_string_lossy();
    let is_last_stage = |cc1: &&Cc1| {
        cc1.output_type() == FileType::Object
            && Target::of(cc1) == Target::Host
            && cc1.text("-main-file-name") == name
    };
    let theirs = whole_command(planner)?.unwrap_or_default();
    Ok(theirs.iter().find(is_last_stage).and_then(|cc1| Some(cc1.value("-o")?.text()?.into())))
}

/// The runs of cc1 that clang would have for the user's command, if it takes that.
fn whole_command(planner: &Planner) -> Result<Option<Vec<Cc1>>> {
    let argv = passthrough::argv_for_clang(planner.invocation, planner.toolchain)?;
    let transcript = planner.toolchain.ask(planner.invocation, argv)?.accepted();
    let parse =
        |command: &Vec<_>| Cc1::parse(command).filter(|cc1| cc1.has("-cc1") || cc1.has("-cc1as"));
    Ok(transcript.map(|transcript| transcript.commands.iter().filter_map(parse).collect()))
}
