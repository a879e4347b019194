//! Turns the steps that clang would run one after another into a graph of jobs.

mod bundle;
mod files;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::depfile::WriteDepfile;
use super::lower::Compile;
use super::{Halt, Planner, precompiled, time_trace, tool, warnings};
use crate::formats::depfile;
use crate::graph::{File, Job, Target};
use crate::invocation::{Input, Language, Phase};
use crate::options::Opt;
use crate::toolchain::{SCRATCH, Step};
use crate::tools::{Cc1, Class, Command, CommandLine, FileType, SearchPath, Tool, Word};
use files::{SourceFiles, Written};

/// Plans `steps` and the depfile of them all.
pub fn plan(planner: &mut Planner, compile: &Compile, steps: Vec<Step>) -> Result<Written, Halt> {
    let (mut files, first) = (SourceFiles::new(compile), planner.next_id());
    let links = steps.iter().filter_map(|step| match step {
        Step::Run(command) if command.tool() == Some(&Tool::Lld) => Some(command.argv()),
        _ => None,
    });
    let linked = links.flatten().filter_map(Word::text);
    files.linked =
        linked.filter(|path| path.as_bytes().starts_with_str(SCRATCH)).map(Into::into).collect();
    for step in steps {
        match step {
            Step::Run(command) => plan_run(planner, &mut files, command),
            Step::Bundle(step) => bundle::plan(planner, &mut files, step)?,
        }
    }
    let SourceFiles { written, header_lists, mut search, .. } = files;
    if let Some(request) = planner.invocation.depfile(compile.input)?
        && !header_lists.is_empty()
    {
        let depfile = File::output(FileType::Depfile, &request.path);
        let source = compile.input.path.clone();
        // A header beside the source is no system header, even in a system directory.
        search.quoted.extend(source.parent().map(Path::to_owned));
        let write = WriteDepfile { request, source, search };
        // A compile that fails at any stage leaves the old depfile, as it does the old object.
        let after = planner.ids_from(first);
        planner.add(Job::builtin(write, header_lists, vec![depfile])).after = after;
    }
    Ok(written)
}

/// Plans a run of the front end, of which the user sees no output and no depfile.
pub fn plan_hidden(planner: &mut Planner, input: &Input, command: Command) {
    let compile = Compile { input, output: None, is_kept: false };
    plan_run(planner, &mut SourceFiles::new(&compile), command);
}

fn plan_run(planner: &mut Planner, files: &mut SourceFiles, mut command: Command) {
    let language = files.compile.input.language;
    if let Some(cc1) = command.cc1_mut() {
        cc1.options.retain(|option| !warnings::is_own_option(&option.word));
    }
    let output = command.cc1().and_then(|cc1| cc1.value("-o")?.text());
    let is_linked = output.is_some_and(|path| files.linked.contains(path));
    let kind = match (command.cc1().map(Cc1::output_type), command.tool()) {
        (Some(FileType::Bitcode), _) if is_linked => FileType::LtoInput,
        (Some(kind), _) => kind,
        (_, Some(Tool::Spirv)) => FileType::SpirV,
        (_, Some(Tool::Bundler | Tool::Packager | Tool::LinkerWrapper)) => FileType::Bundle,
        _ => FileType::CodeObject,
    };
    planner.has_packages |=
        command.tool() == Some(&Tool::Packager) && planner.invocation.args.has(Opt::GpuRdc);
    let (mut inputs, output, made_for) = files.bind(&mut command, kind);
    let target = match command.cc1().map(Target::of) {
        Some(own) if language == Language::Hip => Some(own),
        Some(gpu @ Target::Gpu(_)) if language.is_opencl() && !gpu.to_string().is_empty() => {
            Some(gpu)
        }
        _ => made_for.filter(|_| kind != FileType::Bundle),
    };
    let mut outputs = Vec::from_iter(output.map(|path| files.add(kind, path, target.clone())));
    if let CommandLine::Frontend(cc1) = &mut command.line {
        if let Some(stdin) = &files.stdin {
            command.stdin = Some(inputs.len());
            inputs.push(stdin.clone());
        }
        planner.unit().precompiles_includes |= precompiled::include_as_text(cc1, language);
    }
    if command.frontend().is_some() && !outputs.is_empty() {
        time_trace::add(planner, files.compile, &mut command, target.as_ref());
    }
    command.variables = tool::variables(&planner.invocation.environment, &command);
    if command.frontend().is_some_and(|cc1| cc1.has_class(Class::EmbedsArgv)) {
        plan_header_scan(planner, files, &command, &inputs, target.clone());
    } else if let CommandLine::Frontend(cc1) = &mut command.line {
        outputs.extend(list_headers(planner, files, cc1, target.as_ref()));
    }
    if let Some(cc1) = command.cc1_mut().filter(|cc1| planner.color && cc1.has("-cc1")) {
        cc1.add(["-fcolor-diagnostics"]);
    }
    planner.add(Job::run(command, inputs, outputs)).target = target;
}

/// Lists the headers of a front end that cannot do so itself, if the user's depfile needs them.
fn plan_header_scan(
    planner: &mut Planner,
    files: &mut SourceFiles,
    command: &Command,
    inputs: &[File],
    target: Option<Target>,
) {
    let mut scan = command.clone();
    let (Some(cc1), Ok(Some(_))) =
        (scan.cc1_mut(), planner.invocation.depfile(files.compile.input))
    else {
        return;
    };
    cc1.set_action(&["-Eonly", "-w"]);
    cc1.replace("-o", &[""; 0]);
    cc1.remove(&[Class::Writes]);
    let list = list_headers(planner, files, cc1, target.as_ref());
    planner.add(Job::run(scan, inputs.to_vec(), Vec::from_iter(list))).target = target;
}

/// Makes a front end list the files that it reads, for the depfile and for the cache.
fn list_headers(
    planner: &Planner,
    files: &mut SourceFiles,
    cc1: &mut Cc1,
    target: Option<&Target>,
) -> Option<File> {
    let invocation = planner.invocation;
    if invocation.phase == Phase::Dependencies {
        cc1.replace("-fsyntax-only", &["-Eonly", "-w"]);
        cc1.add(invocation.args.has(Opt::DepfileGenerated).then_some("-MG"));
    }
    if cc1.has("-dependency-file") {
        return None;
    }
    cc1.list_headers(depfile::TARGET);
    let list = files.temporary(FileType::HeaderList, target, OsStr::new("d"));
    files.header_lists.push(list.clone());
    if let Ok(Some(request)) = invocation.depfile(files.compile.input)
        && !request.system_headers
    {
        files.search = SearchPath::of(cc1);
        // A forced include that is found without a search is no system header.
        let forced = cc1.values(Class::ForcedInclude).map(PathBuf::from);
        files.search.quoted.extend(forced.filter(|path| path.is_file()));
    }
    Some(list)
}
