//! What fatcc does not plan goes to clang as one job, so that it still builds.

use std::ffi::OsString;

use anyhow::Result;

use super::steps::names_own_warning;
use super::{Action, Command, Kind, Plan, Planner, Word};
use crate::invocation::{Invocation, Language, Stop, quietly};
use crate::options::{Arg, Opt, Side};
use crate::toolchain::{Toolchain, chosen_gpus};

/// Options that clang has already had the effect of, or that only fatcc knows.
const SPENT: &[Opt] = &[
    Opt::Config,
    Opt::RspQuoting,
    Opt::OffloadJobs,
    Opt::DryRun,
    Opt::DriverMode,
    Opt::ClExt,
    Opt::ClNoSubgroupIfp,
    Opt::HipccVerbose,
    Opt::RuntimeLinkage,
];

impl Plan {
    /// The arguments with which clang alone would do the command.
    pub fn words_for_clang(
        invocation: &Invocation,
        toolchain: &Toolchain,
    ) -> Result<Vec<OsString>> {
        Planner { invocation, toolchain, color: false, plan: Self::default() }.clang_words()
    }
}

impl Planner<'_> {
    pub(super) fn plan_whole(mut self, reason: String) -> Result<Plan> {
        self.check_whole_opencl(&reason)?;
        let first = self.invocation.inputs.first();
        self.plan.units.push(first.map_or("command".into(), |it| it.path.display().to_string()));
        let words = self.clang_words()?;
        if self.invocation.has(Language::Hip)
            && self.takes_default_gpu()
            && let Some(gpu) = self.clangs_gpu(&words)
        {
            self.note_default_gpu(&gpu);
        }
        let words = words.into_iter().map(Word::Text).collect();
        let command = Command::new(Kind::Whole, self.toolchain.clang.path.clone(), words);
        self.add_job(Action::Run(command), Vec::new(), Vec::new());
        self.plan.left_whole = Some(reason);
        Ok(self.plan)
    }

    fn clang_words(&self) -> Result<Vec<OsString>> {
        let invocation = self.invocation;
        let args = &invocation.args;
        // Clang knows -cc1 only as its first word.
        if let Some(tool) = args.last_of(&[Opt::ToolMode]) {
            return Ok(tool.typed.clone());
        }
        let mut words = match args.last_of(&[Opt::DriverMode]) {
            Some(mode) => mode.render(),
            None if invocation.program.is_cxx(args) => vec!["--driver-mode=g++".into()],
            None => Vec::new(),
        };
        words.extend(self.whole_opencl_words()?);
        let is_hip =
            invocation.has(Language::Hip) || invocation.has(Language::Foreign("hip-cpp-output"));
        words.extend(match is_hip {
            true => self.toolchain.rocm_flags(invocation, Language::Hip, &chosen_gpus(args)?)?,
            // With `-v` clang then names the ROCm in use, which is how CMake finds it.
            false => self.toolchain.rocm_location(invocation),
        });
        for (position, arg) in args.iter().enumerate().filter(|(_, arg)| !SPENT.contains(&arg.id()))
        {
            words.extend(match invocation.input_at(position) {
                Some(input) => vec![input.path.clone().into()],
                None => self.whole_words(arg, is_hip),
            });
        }
        // Without --hip-link, clang would link such objects and drop their device code.
        let has_rdc_objects = args.has(Opt::GpuRdc)
            && !invocation.inputs.is_empty()
            && !invocation.has(Language::Foreign("cuda"))
            && !args.has(Opt::Openmp);
        if invocation.stop == Stop::Link && (is_hip || has_rdc_objects || args.has(Opt::HipLink)) {
            if has_rdc_objects {
                words.extend(quietly(vec!["--hip-link".into()]));
            }
            words.extend(quietly(self.runtime_words(true, true)?));
        }
        words.retain(|word| !names_own_warning(word));
        Ok(words)
    }

    /// The GPU that clang would take for a HIP source if none is named.
    fn clangs_gpu(&self, words: &[OsString]) -> Option<String> {
        let transcript = self.toolchain.ask(self.invocation, words.to_vec()).ok()?.ok()?;
        let pairs = transcript.commands.iter().flat_map(|command| command.windows(2));
        let mut cpus =
            pairs.filter(|pair| pair[0] == "-target-cpu").filter_map(|it| it[1].to_str());
        cpus.find(|cpu| cpu.starts_with("gfx")).map(str::to_owned)
    }

    fn whole_words(&self, arg: &Arg, is_hip: bool) -> Vec<OsString> {
        let invocation = self.invocation;
        let is_translated =
            !arg.spec.lowers_to.is_empty() || (is_hip && arg.spec.side == Side::Host);
        let words = match invocation.sources().next() {
            Some(first) if is_translated => {
                let language = if is_hip { Language::Hip } else { first.language };
                invocation.lowered(arg, language, &invocation.options_for(language))
            }
            _ => arg.render(),
        };
        if arg.quiet { quietly(words) } else { words }
    }
}
