//! `--offload-arch`: a code object for each GPU, and one bundle of them all.

use anyhow::anyhow;

use super::pass::{self, AMD_TRIPLE, Pass};
use crate::formats::{FATBIN_ALIGNMENT, HOST_ID, code_object_kind};
use crate::invocation::{Input, Phase, Stage};
use crate::options::{Opt, Side};
use crate::plan::steps::Destination;
use crate::plan::{Action, BundleFormat, File, FileId, Halt, Kind, Planner, Word};

/// The code object version to assume if no option gives one. Every clang's default is this or later.
const OLDEST_DEFAULT_VERSION: u32 = 4;

impl Planner<'_> {
    pub(super) fn plan_for_gpus(&mut self, input: &Input) -> Result<(), Halt> {
        let invocation = self.invocation;
        if invocation.phase == Phase::Link {
            return self.plan_linked_bundle(input);
        }
        let passes = pass::all(invocation, input.language)?;
        let destination = Destination { name: self.output_name(input), is_kept: true };
        let text = |comment| BundleFormat::Text { comment };
        let (extension, format) = match (invocation.phase, invocation.args.has(Opt::EmitLlvm)) {
            (Phase::Object | Phase::Link, false) => {
                let objects = self.plan_gpu_passes(input, &passes, &destination, Some("o"))?;
                return self.plan_code_objects(&passes, &[objects], &destination);
            }
            (Phase::Dependencies | Phase::Syntax, _) => (None, None),
            _ if passes.len() == 1 => (None, None),
            (Phase::Preprocess, _) => (Some("i"), Some(text("//"))),
            (Phase::Assembly, false) => (Some("s"), Some(text("#"))),
            (Phase::Assembly, true) => (Some("ll"), Some(text(";"))),
            (_, true) => {
                (Some("bc"), Some(BundleFormat::Binary { alignment: 1, compression: None }))
            }
        };
        let parts = self.plan_gpu_passes(input, &passes, &destination, extension)?;
        if let Some(format) = format {
            let (ids, bundle) =
                (self.entry_ids("hip", &passes), self.add_destination(&destination));
            self.add_job(Action::Bundle { format, ids }, parts, vec![bundle]);
        }
        Ok(())
    }

    /// Without `-c`, all sources make one bundle, which the first of them plans.
    fn plan_linked_bundle(&mut self, input: &Input) -> Result<(), Halt> {
        let invocation = self.invocation;
        if let Some(other) = invocation.inputs.iter().find(|it| !it.language.is_opencl()) {
            return Err(Halt::Error(anyhow!(
                "'{}' becomes a bundle of GPU code, which cannot be linked with '{}'; \
                 compile it with -c, and have the program load the result",
                input.path.display(),
                other.path.display()
            )));
        }
        if invocation.inputs[0].position != input.position {
            return Ok(());
        }
        let (mut objects, mut passes) = (Vec::new(), Vec::new());
        for source in &invocation.inputs {
            self.plan.units.push(source.path.display().to_string());
            passes = pass::all(invocation, source.language)?;
            let destination = Destination { name: self.output_name(source), is_kept: false };
            objects.push(self.plan_gpu_passes(source, &passes, &destination, Some("o"))?);
        }
        let program = self.program().to_owned();
        self.plan.units.push(program.display().to_string());
        self.plan_code_objects(
            &passes,
            &objects,
            &Destination { name: Some(program), is_kept: true },
        )
    }

    /// With an `extension`, each pass leaves a temporary file of that kind.
    fn plan_gpu_passes(
        &mut self,
        input: &Input,
        passes: &[Pass],
        destination: &Destination,
        extension: Option<&str>,
    ) -> Result<Vec<FileId>, Halt> {
        let mut all = Vec::new();
        for pass in passes {
            let mut lowered = self.lower_pass(input, pass, &[], destination)?;
            if let Some(extension) = extension {
                lowered.name_side_files();
                lowered.divert(extension);
            }
            all.push(lowered);
        }
        let check = self.plan_nested_check(input, &all)?;
        self.plan_passes(input, all, destination, check)
    }

    /// Links each GPU's objects, of which `objects` has a row for each source, and bundles them.
    fn plan_code_objects(
        &mut self,
        passes: &[Pass],
        objects: &[Vec<FileId>],
        destination: &Destination,
    ) -> Result<(), Halt> {
        let invocation = self.invocation;
        let lld = self.toolchain.clang.lld(&invocation.environment)?;
        let mut parts = vec![self.add_file(File::Constant("empty".into(), Default::default()))];
        for (index, pass) in passes.iter().enumerate() {
            let inputs: Vec<_> = objects.iter().filter_map(|row| row.get(index).copied()).collect();
            let mut words: Vec<_> =
                ["-flavor", "gnu", "--no-undefined", "-shared"].map(Word::from).into();
            words.extend((0..inputs.len()).map(Word::Input));
            words.extend(self.linker_words(pass));
            words.extend(["-o".into(), Word::Output(0)]);
            let gpu = pass.processor.clone().unwrap_or_default();
            let code = self.add_file(File::Temporary(format!("{gpu}.co")));
            let link = Action::Run(self.command(Kind::DeviceLink, lld.clone(), words));
            self.add_job(link, inputs, vec![code]).pass = Some(gpu);
            parts.push(code);
        }
        let given = invocation.args.value(Opt::CodeObjectVersion);
        let version = given.and_then(|text| text.to_str()?.parse().ok());
        let kind = code_object_kind(version.unwrap_or(OLDEST_DEFAULT_VERSION));
        let ids = [HOST_ID.into()].into_iter().chain(self.entry_ids(kind, passes)).collect();
        let compression = self.compression(false)?;
        let format = BundleFormat::Binary { alignment: FATBIN_ALIGNMENT, compression };
        let bundle = self.add_destination(destination);
        self.add_job(Action::Bundle { format, ids }, parts, vec![bundle]);
        Ok(())
    }

    /// What the user has to say to lld. Under `-c`, clang warns that such options are unused.
    fn linker_words(&self, pass: &Pass) -> Vec<Word> {
        let invocation = self.invocation;
        let given = pass.options.iter().filter(|_| invocation.phase == Phase::Link);
        let words =
            given.filter(|arg| arg.spec.side == Side::Link).flat_map(|arg| match arg.id() {
                Opt::LinkerWords | Opt::LinkerWord => arg.values.clone(),
                Opt::Library | Opt::LibraryFolder => {
                    invocation.words(arg, Stage::Link, &pass.options)
                }
                _ => Vec::new(),
            });
        words.map(Word::Text).collect()
    }

    fn entry_ids(&self, kind: &str, passes: &[Pass]) -> Vec<String> {
        let gpus = passes.iter().filter_map(|pass| pass.gpu.as_ref());
        gpus.map(|gpu| format!("{kind}-{AMD_TRIPLE}--{gpu}")).collect()
    }
}
