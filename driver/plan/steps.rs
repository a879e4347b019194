//! Turns the steps that clang would run one after another into a graph of jobs.

mod bundle;
mod placeholder;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::depfile::{self, DepfileAction};
use super::{Action, Command, File, FileId, Halt, Job, Kind, Planner, Word, opencl};
use crate::invocation::{Input, Language, Phase};
use crate::options::Opt;
use crate::toolchain::frontend::{self, Class, SearchPath};
use crate::toolchain::{Lowering, SCRATCH, Step, Tool};
pub use placeholder::PLACEHOLDER;

/// The variables that reach a compiler or lld, by how their names start. The rest cannot matter.
const TOOL_VARIABLES: &[&str] =
    &["AMD_", "CC_", "CLANG_", "LD_", "LLD_", "LLVM_", "PWD", "SOURCE_DATE_EPOCH", "TZ"];

/// Where a source's result goes.
pub struct Destination {
    /// The name that clang was given for it.
    pub name: Option<PathBuf>,
    /// Whether the user gets it; otherwise only later jobs do.
    pub is_kept: bool,
}

/// Each path that a step writes, with its file and the pass that made it.
pub type Written = HashMap<OsString, (FileId, Option<String>)>;

/// The unit in hand.
struct Unit<'a> {
    input: &'a Input,
    destination: &'a Destination,
    written: Written,
    stdin: Option<FileId>,
    /// Each pass's list of the files that it read.
    header_lists: Vec<FileId>,
    search: SearchPath,
}

impl Planner<'_> {
    /// Returns the file at the destination, if a step writes it.
    pub(super) fn plan_steps(
        &mut self,
        input: &Input,
        lowering: Lowering,
        destination: &Destination,
    ) -> Result<Option<FileId>, Halt> {
        let written = self.plan_all_steps(input, lowering.steps, destination)?;
        let made = destination.name.as_ref().and_then(|name| written.get(name.as_os_str()));
        Ok(made.map(|(file, _)| *file))
    }

    /// Plans `steps` and the depfile of them all.
    pub(super) fn plan_all_steps(
        &mut self,
        input: &Input,
        steps: Vec<Step>,
        destination: &Destination,
    ) -> Result<Written, Halt> {
        let (mut unit, first) = (self.unit(input, destination), self.plan.jobs.len());
        for step in steps {
            self.plan_step(&mut unit, step)?;
        }
        if let Some(request) =
            self.invocation.depfile(input)?.filter(|_| !unit.header_lists.is_empty())
        {
            let depfile = self.add_file(File::Output(request.path.clone()));
            // What lies beside the source is the user's, wherever that is.
            unit.search.quoted.extend(input.path.parent().map(Path::to_owned));
            let action = DepfileAction {
                lists: unit.header_lists.len(),
                request,
                source: input.path.clone(),
                search: unit.search,
            };
            // A compile that fails at any stage leaves the old depfile, as it does the old object.
            let after = (first..self.plan.jobs.len()).collect();
            self.add_job(Action::Depfile(action), unit.header_lists, vec![depfile]).after = after;
        }
        Ok(unit.written)
    }

    /// Plans a step of which the user sees no output and no depfile.
    pub(super) fn plan_lone_step(&mut self, input: &Input, step: Step) -> Result<&mut Job, Halt> {
        let mut unit = self.unit(input, &Destination { name: None, is_kept: false });
        let first = self.plan.jobs.len();
        self.plan_step(&mut unit, step)?;
        Ok(&mut self.plan.jobs[first])
    }

    fn unit<'u>(&mut self, input: &'u Input, destination: &'u Destination) -> Unit<'u> {
        Unit {
            input,
            destination,
            written: HashMap::new(),
            stdin: input.is_stdin().then(|| self.add_file(File::Stdin)),
            header_lists: Vec::new(),
            search: SearchPath::default(),
        }
    }

    fn plan_step(&mut self, unit: &mut Unit, step: Step) -> Result<(), Halt> {
        match step {
            Step::Run { tool, program, args } => self.plan_run(unit, tool, program, args),
            Step::Bundle(step) => self.plan_bundle(unit, step),
        }
    }

    fn plan_run(
        &mut self,
        unit: &mut Unit,
        tool: Tool,
        program: PathBuf,
        args: Vec<OsString>,
    ) -> Result<(), Halt> {
        let reads_source = args.last().is_some_and(|last| last == unit.input.path.as_os_str());
        let kind = match tool {
            Tool::Frontend if reads_source => Kind::Compile,
            Tool::Frontend | Tool::Assembler => Kind::Generate,
            Tool::Lld => Kind::DeviceLink,
        };
        let (mut inputs, mut output, mut pass) = (Vec::new(), None, None);
        let mut words: Vec<Word> = Vec::with_capacity(args.len() + 8);
        for arg in args.into_iter().filter(|arg| !names_own_warning(arg)) {
            let word = if words.last().is_some_and(|last| last.is("-o")) && arg != "-" {
                output = Some(arg);
                Word::Output(0)
            } else if let Some((file, made_by)) = unit.written.get(&arg) {
                inputs.push(*file);
                pass = pass.or(made_by.clone());
                Word::Input(inputs.len() - 1)
            } else {
                Word::Text(arg)
            };
            words.push(word);
        }
        let mut command = self.command(kind, program, words);
        if unit.input.language == Language::Hip && tool != Tool::Lld {
            pass = Some(pass_of(&command));
        } else if unit.input.language.is_opencl() && kind == Kind::Compile {
            pass = Some(pass_of(&command)).filter(|pass| pass.starts_with("gfx"));
        }
        let name = format!(
            "{}{}",
            stem(unit.input),
            pass.as_ref().map_or(String::new(), |pass| format!("-{pass}"))
        );
        let mut outputs: Vec<_> =
            output.iter().map(|path| self.add_written(unit, path, &name, pass.clone())).collect();
        if reads_source && let Some(stdin) = unit.stdin {
            command.stdin = Some(inputs.len());
            inputs.push(stdin);
        }
        if kind == Kind::Compile {
            self.prepare_front_end(unit, &mut command, &mut outputs, &name);
        }
        if tool == Tool::Frontend && self.color {
            command.add_options(["-fcolor-diagnostics".into()]);
        }
        if let [bundle] = inputs[..]
            && placeholder::is_safe(&command)
        {
            self.plan_host_and_embed(command, bundle, outputs, &name);
        } else {
            self.add_command(command, inputs, outputs, pass);
        }
        Ok(())
    }

    /// A command of the toolchain's, which sees only the variables that may matter to it.
    pub(super) fn command(&self, kind: Kind, tool: PathBuf, args: Vec<Word>) -> Command {
        let command = Command::new(kind, tool, args);
        Command { environment: self.variables_for(&command), ..command }
    }

    fn variables_for(&self, command: &Command) -> Option<Vec<(OsString, OsString)>> {
        // A plug-in may read any variable.
        let is_known = command.hidden_effects().is_none();
        is_known.then(|| self.invocation.environment.starting_with(TOOL_VARIABLES))
    }

    /// Every pass lists the files that it reads, for the depfile and for the cache.
    fn prepare_front_end(
        &mut self,
        unit: &mut Unit,
        command: &mut Command,
        outputs: &mut Vec<FileId>,
        name: &str,
    ) {
        command.source = Some(unit.input.path.clone());
        super::precompiled::include_as_text(command, unit.input.language);
        command.environment = self.variables_for(command);
        if self.invocation.phase == Phase::Dependencies {
            command.replace("-fsyntax-only", &["-Eonly", "-w"]);
            command
                .add_options(self.invocation.args.has(Opt::DepfileGenerated).then(|| "-MG".into()));
        }
        if command.has("-dependency-file") {
            return;
        }
        let list = self.add_file(File::Temporary(format!("{name}.d")));
        command.add_options(["-dependency-file".into(), Word::Output(outputs.len())]);
        command.add_options(["-MT", depfile::TARGET, "-sys-header-deps"].map(Word::from));
        outputs.push(list);
        unit.header_lists.push(list);
        if let Ok(Some(request)) = self.invocation.depfile(unit.input)
            && !request.system_headers
        {
            unit.search = SearchPath::of(&command.args);
            // A forced include that is found as it is named is the user's, wherever it lies.
            let forced = frontend::values(&command.args, Class::ForcedInclude).map(PathBuf::from);
            unit.search.quoted.extend(forced.filter(|path| path.is_file()));
        }
    }

    /// Passes that write the same side output take turns, in clang's order.
    fn add_command(
        &mut self,
        command: Command,
        inputs: Vec<FileId>,
        outputs: Vec<FileId>,
        pass: Option<String>,
    ) {
        let side_outputs = |command: &Command| -> Vec<OsString> {
            frontend::values(&command.args, Class::Writes).map(OsStr::to_owned).collect()
        };
        let own = side_outputs(&command);
        let shares = |action: &Action| match action {
            Action::Run(other) => side_outputs(other).iter().any(|path| own.contains(path)),
            _ => false,
        };
        let earlier = self.plan.jobs.iter().rposition(|job| !own.is_empty() && shares(&job.action));
        let job = self.add_job(Action::Run(command), inputs, outputs);
        job.after.extend(earlier);
        job.pass = pass;
    }

    /// The file for a path that a step writes. A temporary one gets a name that people can read.
    fn add_written(
        &mut self,
        unit: &mut Unit,
        path: &OsStr,
        name: &str,
        pass: Option<String>,
    ) -> FileId {
        let is_destination = unit.destination.name.as_deref() == Some(path.as_ref());
        let is_temporary = path.as_encoded_bytes().starts_with(SCRATCH.as_bytes());
        let file = if is_temporary || (is_destination && !unit.destination.is_kept) {
            let name = if is_destination { &stem(unit.input) } else { name };
            File::Temporary(format!(
                "{name}.{}",
                Path::new(path).extension().unwrap_or_default().display()
            ))
        } else {
            File::Output(path.into())
        };
        let file = self.add_file(file);
        unit.written.insert(path.to_owned(), (file, pass));
        file
    }
}

fn stem(input: &Input) -> String {
    input.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// Whether `word` is a `-W` option for one of fatcc's warnings, of which clang would complain.
pub(super) fn names_own_warning(word: &OsStr) -> bool {
    let Some(name) = word.to_str().and_then(|word| word.strip_prefix("-W")) else { return false };
    let name = name.strip_prefix("no-").unwrap_or(name);
    opencl::WARNINGS.contains(&name.strip_prefix("error=").unwrap_or(name))
}

/// `host`, or the target id of a device pass.
fn pass_of(command: &Command) -> String {
    let text = |option| {
        command.value(option).map(|word| word.text().to_string_lossy()).unwrap_or_default()
    };
    if !text("-triple").starts_with("amdgcn") {
        return "host".into();
    }
    let mut id = text("-target-cpu").into_owned();
    for feature in ["sramecc", "xnack"] {
        let signs = ['+', '-'].into_iter().filter(|sign| command.has(&format!("{sign}{feature}")));
        id.extend(signs.map(|sign| format!(":{feature}{sign}")));
    }
    id
}
