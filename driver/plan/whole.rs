//! What fatcc does not plan goes to clang as one job, so that it still builds.

use std::ffi::OsString;

use anyhow::Result;

use super::{Action, Command, Kind, Plan, Planner, Word};
use crate::invocation::{Language, quietly};
use crate::options::{Arg, Opt, Side};
use crate::toolchain::chosen_gpus;

/// Options that clang has already had the effect of, or that only fatcc knows.
const SPENT: &[Opt] =
    &[Opt::Config, Opt::RspQuoting, Opt::OffloadJobs, Opt::DryRun, Opt::DriverMode];

impl Planner<'_> {
    pub(super) fn plan_whole(mut self, reason: String) -> Result<Plan> {
        let invocation = self.invocation;
        let args = &invocation.args;
        let mut words = Vec::new();
        if invocation.program.is_cxx(args) {
            words.push("--driver-mode=g++".into());
        }
        words.extend(args.last_of(&[Opt::DriverMode]).into_iter().flat_map(Arg::render));
        let is_hip =
            invocation.has(Language::Hip) || invocation.has(Language::Foreign("hip-cpp-output"));
        if is_hip {
            words.extend(self.toolchain.rocm_flags(
                invocation,
                Language::Hip,
                &chosen_gpus(args)?,
            )?);
        } else {
            // With `-v` clang then names the ROCm in use, which is how CMake finds it.
            words.extend(
                self.toolchain
                    .rocm_flags(invocation, Language::Hip, &[])
                    .unwrap_or_default()
                    .into_iter()
                    .filter(|word| !is_quirk(word)),
            );
        }
        for (position, arg) in args.iter().enumerate().filter(|(_, arg)| !SPENT.contains(&arg.id()))
        {
            let input = invocation.inputs.iter().find(|input| input.position == position);
            words.extend(match input {
                Some(input) => vec![input.path.clone().into()],
                None => self.whole_words(arg, is_hip),
            });
        }
        if is_hip && invocation.stop == crate::invocation::Stop::Link {
            words.extend(quietly(self.runtime_words(true, true)?));
        }
        self.plan.units.push(
            invocation
                .inputs
                .first()
                .map_or("command".into(), |input| input.path.display().to_string()),
        );
        let words = words.into_iter().map(Word::Text).collect();
        let command = Command::new(Kind::Whole, self.toolchain.clang.path.clone(), words);
        self.add_job(Action::Run(command), Vec::new(), Vec::new());
        self.plan.left_whole = Some(reason);
        Ok(self.plan)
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

/// Quirks are for compiling HIP, and would only disturb another language.
fn is_quirk(word: &OsString) -> bool {
    !word.as_encoded_bytes().starts_with(b"--")
}
