//! fatcc's own diagnostics, under the control of clang's warning options.

use super::forward::for_pass;
use super::{Invocation, Language, Phase};
use crate::options::{Arg, Opt};

/// Clang's name for the warning about an option or an input that has no effect.
pub const UNUSED: &str = "unused-command-line-argument";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Note,
    Warning,
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub level: Level,
    pub message: String,
}

impl Invocation {
    /// A warning that is on by default and is called `-W{name}`, unless the options turn it off.
    pub fn warning(&self, name: &str, message: &str) -> Option<Diagnostic> {
        let (mut enabled, mut fatal, mut all_fatal) = (true, None, false);
        for arg in self.args.all(Opt::Warning) {
            let value = arg.value().to_str().unwrap_or_default();
            match value.strip_suffix(name).unwrap_or(value) {
                "error" => all_fatal = true,
                "no-error" => all_fatal = false,
                "" if !value.is_empty() => enabled = true,
                "no-" | "no-everything" => enabled = false,
                "error=" => (enabled, fatal) = (true, Some(true)),
                "no-error=" => fatal = Some(false),
                _ => {}
            }
        }
        let (level, flags) = match fatal.unwrap_or(all_fatal) {
            true => (Level::Error, "-Werror,"),
            false => (Level::Warning, ""),
        };
        let message = format!("{message} [{flags}-W{name}]");
        (enabled && !self.args.has(Opt::NoWarnings)).then_some(Diagnostic { level, message })
    }

    /// One warning for each option that no input takes, and each input that nothing uses.
    pub fn unused(&self) -> Vec<Diagnostic> {
        if self.args.has(Opt::IgnoreUnused) || self.inputs.is_empty() {
            return Vec::new();
        }
        let options = self.args.iter().filter(|arg| !arg.quiet).filter_map(|arg| self.untaken(arg));
        let inputs = self.inputs.iter();
        let inputs = inputs
            .filter(|input| input.language == Language::LinkerInput && self.phase != Phase::Link)
            .map(|input| format!("{}: 'linker' input unused", input.path.display()));
        let unused = options.chain(inputs).filter_map(|message| self.warning(UNUSED, &message));
        // hipcc knows nothing of -Werror, so its own warning never stops a build.
        let obsolete = self.args.all(Opt::RuntimeLinkage).map(|arg| Diagnostic {
            level: Level::Warning,
            message: format!("'{}' no longer has an effect; leave it out", arg.display()),
        });
        unused.chain(obsolete).collect()
    }

    fn untaken(&self, arg: &Arg) -> Option<String> {
        let inner = for_pass(arg);
        let option = inner.as_ref().unwrap_or(arg);
        let is_taken = |spec: &crate::options::Spec| {
            self.inputs.iter().any(|input| spec.applies(&input.language.facts(&self.args)))
        };
        if option.spec.condition.is_none() || option.spec.quiet || is_taken(option.spec) {
            return None;
        }
        let working = option.spec.kin().filter(|spec| is_taken(spec));
        let working: Vec<_> = working
            .filter(|spec| !option.negated || !spec.negations.is_empty())
            .map(|spec| format!("'{}'", option.spell(spec).join(" ".as_ref()).display()))
            .collect();
        let advice = match &working[..] {
            [] => format!("it is only for {}", describe(option.spec.condition?)),
            _ => format!("for this input use {}", working.join(" or ")),
        };
        Some(format!("argument unused during compilation: '{}'; {advice}", arg.display()))
    }
}

/// A condition in words.
fn describe(condition: &str) -> String {
    const WORDS: &[(&str, &str)] = &[
        ("hip", "HIP"),
        ("opencl", "OpenCL"),
        ("cxx", "C++"),
        ("||", "or"),
        ("&&", "and"),
        ("!", "languages other than "),
    ];
    WORDS.iter().fold(condition.to_owned(), |text, (symbol, word)| text.replace(symbol, word))
}
