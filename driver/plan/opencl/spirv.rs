//! SPIR-V, from LLVM's own back end or through the translator, with the kernels' argument types.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::Lowered;
use super::pass::Pass;
use super::review::Review;
use crate::formats::Payload;
use crate::invocation::{Input, Phase};
use crate::plan::steps::Destination;
use crate::plan::{Action, Artifact, FileId, Halt, Kind, Launcher, Outcome, Planner, Word};

const TRANSLATOR: &str = "llvm-spirv";

/// Without it, `const uint*` can no longer be told from `int*`.
const KEEP_TYPES: &str = "--preserve-ocl-kernel-arg-type-metadata-through-string";

impl Planner<'_> {
    pub(super) fn plan_spirv(
        &mut self,
        input: &Input,
        pass: &Pass,
        destination: &Destination,
    ) -> Result<Option<FileId>, Halt> {
        match self.lower_pass(input, pass, &[], destination) {
            Ok(lowered) => self.plan_back_end(input, lowered, destination),
            Err(Halt::Unplannable(reason)) if reason.contains(TRANSLATOR) => {
                self.plan_translator(input, pass, destination).map(Some)
            }
            Err(halt) => Err(halt),
        }
    }

    /// The back end drops the names and types of arguments, so fatcc takes them from bitcode.
    fn plan_back_end(
        &mut self,
        input: &Input,
        mut lowered: Lowered,
        destination: &Destination,
    ) -> Result<Option<FileId>, Halt> {
        let check = self.plan_nested_check(input, std::slice::from_ref(&lowered))?;
        let flags = ["-disable-llvm-passes", "-w"];
        let bitcode = match self.invocation.phase {
            Phase::Assembly => None,
            _ => self.plan_aside(input, &lowered, "-emit-llvm-bc", &flags, Review::Quiet)?,
        };
        let Some(bitcode) = bitcode else {
            return Ok(self.plan_passes(input, vec![lowered], destination, check)?.pop());
        };
        self.plan.units.push(input.path.display().to_string());
        lowered.divert("spv");
        let mut inputs = self.plan_passes(input, vec![lowered], destination, check)?;
        inputs.push(bitcode);
        let module = self.add_destination(destination);
        self.add_job(Action::OpenCl(Step::DescribeKernels), inputs, vec![module]);
        Ok(Some(module))
    }

    fn plan_translator(
        &mut self,
        input: &Input,
        pass: &Pass,
        destination: &Destination,
    ) -> Result<FileId, Halt> {
        let translator = self.find_translator(pass)?;
        let is_text = self.invocation.phase == Phase::Assembly;
        let mut lowered = self.lower_pass(input, pass, &["-emit-llvm"], destination)?;
        // The translator reads only bitcode, even where it writes text.
        for word in lowered.commands().flatten().filter(|word| *word == "-emit-llvm") {
            *word = "-emit-llvm-bc".into();
        }
        lowered.divert("bc");
        let check = self.plan_nested_check(input, std::slice::from_ref(&lowered))?;
        let bitcode = self.plan_passes(input, vec![lowered], destination, check)?;
        let mut words = vec![Word::Input(0), KEEP_TYPES.into()];
        words.extend(is_text.then(|| "--spirv-tools-dis".into()));
        words.extend(["-o".into(), Word::Output(0)]);
        let (command, module) =
            (self.command(Kind::Generate, translator, words), self.add_destination(destination));
        self.add_job(Action::Run(command), bitcode, vec![module]);
        Ok(module)
    }

    /// Looks in the folders of `-B`, beside clang and on `PATH`, first for this release's own.
    fn find_translator(&self, pass: &Pass) -> Result<PathBuf> {
        let (clang, environment) = (&self.toolchain.clang, &self.invocation.environment);
        let release = clang.version.0;
        let given = pass.options.iter().filter(|arg| arg.display().starts_with("-B"));
        let path = std::env::split_paths(environment.get("PATH").unwrap_or(OsStr::new("")));
        let folders: Vec<PathBuf> = given
            .map(|arg| environment.cwd.join(arg.value()))
            .chain(clang.home.clone())
            .chain(clang.path.parent().map(Path::to_owned))
            .chain(path.filter(|folder| folder.is_absolute()))
            .collect();
        let names = [format!("{TRANSLATOR}-{release}"), TRANSLATOR.into()];
        let mut paths = names.iter().flat_map(|name| folders.iter().map(move |it| it.join(name)));
        paths.find(|path| path.is_file()).with_context(|| {
            format!(
                "clang {release} needs {} to write SPIR-V, and it is neither beside clang nor on \
                 PATH; install it, or set FATCC_CLANG to clang 22 or later, which needs none",
                names[0]
            )
        })
    }
}

#[derive(Clone, Debug)]
pub enum Step {
    /// Adds to SPIR-V (input 0) what bitcode (input 1) says of the kernels' arguments.
    DescribeKernels,
}

impl Step {
    pub fn verb(&self) -> &'static str {
        "describe kernels"
    }

    pub fn run(&self, inputs: &[Artifact], launcher: &dyn Launcher) -> Result<Outcome> {
        let [spirv, bitcode] = inputs else {
            bail!("a job of fatcc's own has the wrong inputs; please report this")
        };
        let (code, bitcode) = (spirv.read()?, bitcode.read()?);
        // Under an option such as `-Xclang -ast-dump`, neither is what its name says.
        let described = match (Payload::identify(&code)?, Payload::module(&bitcode)?) {
            (Payload::SpirV, Some(module)) => launcher.keep(module.describe_in_spirv(&code)?)?,
            _ => spirv.clone(),
        };
        Ok(Outcome::success(vec![described]))
    }
}
