//! Has a worker do LLVM's part: a back end, or the link of `-fgpu-rdc`'s bitcode.

use std::sync::Arc;

use anyhow::Result;
use bstr::ByteSlice;

use super::outage::Service;
use super::server::{Server, portable_variables};
use super::tool_inputs::ToolInputs;
use crate::deps::ToolFiles;
use crate::graph::{Artifact, Launcher, Outcome};
use crate::reapi::{Blob, Failure, Finished, Input, Task};
use crate::store::Counter;
use crate::tools::{Command, CommandLine, FileType, Slot, Tool};

/// Whether sending the job may pay, and it needs no file but its inputs.
pub fn suits(command: &Command, inputs: &[Artifact]) -> bool {
    let runs_llvm = match &command.line {
        CommandLine::Backend(_) => {
            let outputs = command.output_types();
            matches!(outputs[..], [FileType::Object | FileType::LtoInput | FileType::PrintedIr])
        }
        // Linking finished objects takes less time than sending them.
        CommandLine::Tool(Tool::Lld, _) => {
            inputs.iter().any(|input| input.kind != FileType::Object)
        }
        _ => false,
    };
    runs_llvm && command.files_read().chain(command.side_outputs()).next().is_none()
}

/// The command's outcome: a worker's if that is a silent success, and otherwise a local run's.
///
/// A sandbox's fault looks just like the tool's, and messages would name the worker's files.
pub fn run(
    server: &Server,
    tool: &ToolFiles,
    command: &Command,
    inputs: &[Artifact],
    launcher: &dyn Launcher,
) -> Result<Outcome> {
    launcher.yield_core();
    let task = upload(server, tool, launcher).and_then(|tool| task(tool.task(), command, inputs));
    let execute = |task| {
        server.call(launcher, Service::Execution, |client| {
            client.execute(&task, &|| launcher.is_cancelled())
        })
    };
    let Some(finished) = task.and_then(execute) else { return launcher.launch(command, inputs) };
    if finished.exit_code == 0 && finished.printed.is_empty() {
        let (counter, what) = if finished.was_cached {
            (Counter::REMOTE_HIT, "remote hit")
        } else {
            (Counter::REMOTE_JOB, "ran on a worker")
        };
        server.store.count(counter);
        launcher.explain(what);
        let keep = |(kind, bytes)| Ok(Artifact { kind, content: launcher.keep(bytes)? });
        let outputs = command.output_types().into_iter().zip(finished.outputs).map(keep);
        return Ok(Outcome::success(outputs.collect::<Result<_>>()?));
    }
    launcher.explain("a worker has a diagnostic, so it ran here too");
    let outcome = launcher.launch(command, inputs)?;
    if outcome.is_clean() {
        server.report(launcher, Service::Execution, &blame(server, &finished));
    }
    Ok(outcome)
}

/// The failure of a worker at a job that succeeds here.
pub fn blame(server: &Server, finished: &Finished) -> Failure {
    let (code, said) = (finished.exit_code, server.client.scrub(&finished.printed.to_str_lossy()));
    let cause = format!("a worker failed at what works here (exit status {code}: {said})");
    Failure::unable(cause, "check the worker's sandbox and memory, and FATCC_REMOTE_PLATFORM")
}

/// The tool, once the server holds it.
fn upload(server: &Server, tool: &ToolFiles, launcher: &dyn Launcher) -> Option<Arc<ToolInputs>> {
    let service = Service::Execution;
    server.tools.get(tool.identity, || {
        server.call(launcher, service, |client| client.capabilities()?.require_execution())?;
        let inputs = ToolInputs::new(tool, &server.store)?;
        let blobs = inputs.blobs();
        if !server.call(launcher, service, |client| client.has_all(&blobs))? {
            let _lock = inputs.lock(&server.store);
            if server.call(launcher, service, |client| client.upload(&blobs))? {
                launcher.explain("uploaded the compiler");
            }
        }
        Some(Arc::new(inputs))
    })
}

/// `None` if a word is not UTF-8, as the protocol demands, or names a file on this machine.
fn task(mut task: Task, command: &Command, inputs: &[Artifact]) -> Option<Task> {
    let input = |index| format!("input{index}");
    let output = |kind| format!("output{}", kind as u8);
    let path_of = |slot| match slot {
        Slot::Input(index) => Ok(input(index).into()),
        Slot::Output(kind) => Ok(output(kind).into()),
        Slot::ScratchDir => Err(()),
    };
    for word in command.argv() {
        task.arguments.push(word.resolve(&path_of).ok()?.into_string().ok()?);
    }
    for (index, artifact) in inputs.iter().enumerate() {
        let blob = Blob::new(artifact.content.clone()).ok()?;
        task.inputs.insert(input(index), Input { blob, is_executable: false });
    }
    for (name, value) in portable_variables(command) {
        task.environment.insert(name.into_string().ok()?, value.into_string().ok()?);
    }
    task.outputs = command.output_types().into_iter().map(output).collect();
    Some(task)
}
