//! Turns the steps that clang would run one after another into a graph of jobs.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::anyhow;

use super::depfile::{self, DepfileAction};
use super::{Action, BundleFormat, Command, File, FileId, Halt, Job, Kind, Planner, Word, opencl};
use crate::fatbin::{Compression, HeaderVersion};
use crate::invocation::{Input, Language, Stop};
use crate::options::Opt;
use crate::toolchain::frontend::{self, SearchPath, Trait};
use crate::toolchain::{BundleStep, Lowering, SCRATCH, Step, Tool};

/// The fat binary that the host compiles against, so that it need not wait for the real one.
pub const PLACEHOLDER: &[u8] = b"\x7ffatcc\x01placeholder\x02a41c07e95b3d62f8\xfe";

/// The hosts whose objects depend on the fat binary only in its own section.
const PLACEHOLDER_HOSTS: &[&str] = &["x86_64-", "aarch64-", "powerpc64le-"];

/// The variables that reach a compiler or lld, by how their names start. The rest cannot matter.
const TOOL_VARIABLES: &[&str] =
    &["AMD_", "CC_", "CLANG_", "LD_", "LLD_", "LLVM_", "PWD", "SOURCE_DATE_EPOCH", "TZ"];

/// The bundler's types of text files, each with how its comments start.
const TEXT_TYPES: &[(&str, &str)] = &[
    ("cui", "//"),
    ("hipi", "//"),
    ("ii", "//"),
    ("i", "//"),
    ("ll", ";"),
    ("s", "#"),
    ("d", "#"),
];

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
            let action = DepfileAction { request, source: input.path.clone(), search: unit.search };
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
            && can_use_placeholder(&command)
        {
            self.plan_host_and_embed(command, bundle, outputs, &name);
        } else {
            self.add_command(command, inputs, outputs, pass);
        }
        Ok(())
    }

    /// A command of the toolchain's, which sees only the variables that may matter to it.
    pub(super) fn command(&self, kind: Kind, tool: PathBuf, args: Vec<Word>) -> Command {
        Command { environment: self.variables_for(&args), ..Command::new(kind, tool, args) }
    }

    fn variables_for(&self, args: &[Word]) -> Option<Vec<(OsString, OsString)>> {
        // A plug-in may read any variable.
        let is_opaque = frontend::first_with(args, Trait::Opaque).is_some();
        (!is_opaque).then(|| self.invocation.environment.starting_with(TOOL_VARIABLES))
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
        command.environment = self.variables_for(&command.args);
        if self.invocation.stop == Stop::Dependencies {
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
        if self
            .invocation
            .depfile(unit.input)
            .is_ok_and(|request| request.is_some_and(|it| !it.system_headers))
        {
            unit.search = SearchPath::of(&command.args);
        }
    }

    fn plan_host_and_embed(
        &mut self,
        host: Command,
        bundle: FileId,
        mut outputs: Vec<FileId>,
        name: &str,
    ) {
        let placeholder = self.add_file(File::Constant("placeholder".into(), PLACEHOLDER.into()));
        let hollow = self.add_file(File::Temporary(format!("{name}.o")));
        let object = std::mem::replace(&mut outputs[0], hollow);
        self.add_command(host.clone(), vec![placeholder], outputs, Some("host".into()));
        self.add_job(Action::Embed { host }, vec![hollow, bundle], vec![object]);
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
            frontend::values(&command.args, Trait::Writes).map(OsStr::to_owned).collect()
        };
        let own = side_outputs(&command);
        let shares = |action: &Action| matches!(action, Action::Run(other) if side_outputs(other).iter().any(|path| own.contains(path)));
        let earlier = self.plan.jobs.iter().rposition(|job| !own.is_empty() && shares(&job.action));
        let job = self.add_job(Action::Run(command), inputs, outputs);
        job.after.extend(earlier);
        job.pass = pass;
    }

    fn plan_bundle(&mut self, unit: &mut Unit, step: BundleStep) -> Result<(), Halt> {
        let text_type = TEXT_TYPES.iter().find(|(name, _)| *name == step.file_type);
        let format = match (text_type, &*step.file_type, step.alignment) {
            (Some((_, comment)), ..) => BundleFormat::Text { comment },
            (_, "o", Some(alignment)) => {
                BundleFormat::Binary { alignment, compression: self.compression(step.compress)? }
            }
            (_, "o", None) => BundleFormat::Sections,
            (_, "bc", _) => BundleFormat::Binary { alignment: 1, compression: None },
            (_, other, _) => {
                return Err(Halt::Unplannable(format!("clang bundles files of type {other}")));
            }
        };
        let mut inputs = Vec::new();
        for path in &step.inputs {
            inputs.push(match unit.written.get(path) {
                Some((file, _)) => *file,
                None if path == "/dev/null" => {
                    self.add_file(File::Constant("empty".into(), Arc::default()))
                }
                None => {
                    return Err(Halt::Unplannable(
                        "clang bundles a file that no step writes".into(),
                    ));
                }
            });
        }
        if let BundleFormat::Sections = format
            && let Some(name) = super::unit_id::mapped(self.invocation, &unit.input.path)
        {
            for (file, _) in inputs.iter_mut().zip(&step.ids).filter(|it| it.1.starts_with("hip")) {
                *file = self.plan_source_name(*file, name.clone());
            }
        }
        let bundle = self.add_written(unit, &step.output, &stem(unit.input), None);
        self.add_job(Action::Bundle { format, ids: step.ids }, inputs, vec![bundle]);
        Ok(())
    }

    /// How to compress a fat binary, by the options and by the variables that the bundler reads.
    pub(super) fn compression(&self, clang_would: bool) -> anyhow::Result<Option<Compression>> {
        let (args, environment) = (&self.invocation.args, &self.invocation.environment);
        let by_variable =
            environment.get("OFFLOAD_BUNDLER_COMPRESS").is_some_and(|value| value == "1");
        if !(clang_would || by_variable || args.has(Opt::OffloadCompress)) {
            return Ok(None);
        }
        let level = args
            .value(Opt::OffloadCompressionLevel)
            .or(environment.get("OFFLOAD_BUNDLER_COMPRESSION_LEVEL"));
        let level = level.map(|level| {
            let number = level.to_str().and_then(|level| level.parse().ok());
            number.ok_or(anyhow!("the compression level '{}' is not a number", level.display()))
        });
        let version = match environment.get("COMPRESSED_BUNDLE_FORMAT_VERSION").map(OsStr::to_str) {
            None | Some(Some("2")) => HeaderVersion::V2,
            Some(Some("3")) => HeaderVersion::V3,
            _ => anyhow::bail!("COMPRESSED_BUNDLE_FORMAT_VERSION must be 2 or 3"),
        };
        Ok(Some(Compression { version, level: level.transpose()?, ..Compression::default() }))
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

fn can_use_placeholder(host: &Command) -> bool {
    let triple = host.value("-triple").and_then(|word| word.text().to_str()).unwrap_or_default();
    host.value("-fcuda-include-gpubinary") == Some(&Word::Input(0))
        && host.has("-emit-obj")
        && host.output_of("-o").is_some()
        && triple.contains("-linux")
        && PLACEHOLDER_HOSTS.iter().any(|start| triple.starts_with(start))
        && frontend::first_with(&host.args, Trait::Waits).is_none()
}
