//! Which options an input takes, and the words in which clang gets them.

use std::ffi::OsString;

use super::{Invocation, Language, Phase};
use crate::options::{self, Arg, Args, Condition, Opt, Role, Side};

/// What clang is asked to do with the words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Compile(Language),
    /// Link objects that are all plain host code by now.
    Link,
}

impl Invocation {
    /// The options that hold for an input of this language.
    pub fn options_for(&self, language: Language) -> Args {
        let facts = language.facts(&self.args);
        let is_taken = |arg: &&Arg| {
            arg.id() != Opt::Input && for_pass(arg).as_ref().unwrap_or(arg).spec.applies(&facts)
        };
        self.args.iter().filter(is_taken).cloned().collect()
    }

    /// The words that clang needs in order to compile an input, without names or a stop.
    pub fn compile_words(&self, language: Language) -> Vec<OsString> {
        let options = self.options_for(language);
        let stage = Stage::Compile(language);
        let mut words: Vec<_> =
            options.iter().flat_map(|arg| self.words(arg, stage, &options)).collect();
        // The link takes one file for each source, whatever the number of GPUs.
        if language == Language::Hip && self.links_device_code_alone() {
            words.push("--gpu-bundle-output".into());
        }
        words
    }

    /// The words in which clang gets one of `options`; none if it is not for this stage.
    pub fn words(&self, arg: &Arg, stage: Stage, options: &Args) -> Vec<OsString> {
        let words = match stage {
            _ if arg.spec.role != Role::Forward => return Vec::new(),
            Stage::Link if arg.spec.condition.is_some() && arg.id() != Opt::CxxStandard => {
                Vec::new()
            }
            Stage::Link => arg.render(),
            // When nothing is linked, clang gets it and warns that it is unused.
            Stage::Compile(_) if arg.spec.side == Side::Link && self.phase == Phase::Link => {
                Vec::new()
            }
            Stage::Compile(language) => self.lowered(arg, language, options),
        };
        if arg.quiet { quietly(words) } else { words }
    }

    /// Words that mean this command to plain `fatcc`, whatever name and files it came from.
    pub fn spelled_out(&self) -> Vec<OsString> {
        let mode = self.program.is_cxx(&self.args).then(|| "--driver-mode=g++".into());
        let words = self.args.iter().enumerate().flat_map(|(position, arg)| {
            match (self.input_at(position), arg.id()) {
                (Some(input), _) => vec![input.path.clone().into()],
                (None, Opt::Config) => Vec::new(),
                (None, _) if arg.quiet => quietly(arg.typed.clone()),
                (None, _) => arg.typed.clone(),
            }
        });
        mode.into_iter().chain(words).collect()
    }

    pub(crate) fn lowered(&self, arg: &Arg, language: Language, options: &Args) -> Vec<OsString> {
        let spelling = |arg: &Arg| {
            let facts = language.facts(&self.args);
            let mut spellings = arg.spec.lowers_to.iter();
            let found = spellings.find(|(condition, _)| Condition::is_met(condition, &facts));
            found.filter(|_| !arg.negated).map(|(_, spelling)| OsString::from(spelling))
        };
        if let Some(inner) = for_pass(arg).filter(|inner| !inner.spec.lowers_to.is_empty()) {
            return spelling(&inner).map_or(Vec::new(), |word| vec![arg.typed[0].clone(), word]);
        }
        if !arg.spec.lowers_to.is_empty() {
            // Not every language has a negation in clang, so a cancelled option is left out.
            return spelling(arg).filter(|_| options.has(arg.id())).into_iter().collect();
        }
        if arg.spec.side == Side::Host && language == Language::Hip {
            return quietly(
                [OsString::from("-Xarch_host")].into_iter().chain(arg.render()).collect(),
            );
        }
        arg.render()
    }
}

/// The option inside `-Xarch_PASS OPTION`.
pub(super) fn for_pass(arg: &Arg) -> Option<Arg> {
    let inner = arg.values.get(1..).filter(|_| arg.id() == Opt::ForPass)?;
    options::parse(inner).ok()?.0.pop()
}

/// The same words, of which clang will not say that they are unused.
pub fn quietly(mut words: Vec<OsString>) -> Vec<OsString> {
    if !words.is_empty() {
        words.insert(0, "--start-no-unused-arguments".into());
        words.push("--end-no-unused-arguments".into());
    }
    words
}
