//! fatcc's own diagnostics, under the control of clang's warning options.

use anyhow::Result;

use super::{Input, Language, Phase};
use crate::diagnostics::{Diagnostic, Level};
use crate::options::{Arg, Args, Opt, Spec, inner_option, parse};

/// Clang's name for the warning about an option or an input that has no effect.
pub const UNUSED: &str = "unused-command-line-argument";

/// Clang's name for the warning that a GPU's pass goes without a sanitizer.
const IGNORED: &str = "option-ignored";

/// A diagnostic that ends with the flags that control it, as clang's do.
pub fn named(level: Level, name: &str, message: &str) -> Diagnostic {
    let werror = if level == Level::Error { "-Werror," } else { "" };
    Diagnostic { level, message: format!("{message} [{werror}-W{name}]") }
}

/// The level of the warning `-W{name}`, which is on by default; `None` if it is turned off.
pub fn level(args: &Args, name: &str) -> Option<Level> {
    let (mut enabled, mut fatal, mut all_fatal) = (true, None, false);
    for arg in args.all(Opt::Warning) {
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
    let level = if fatal.unwrap_or(all_fatal) { Level::Error } else { Level::Warning };
    (enabled && !args.has(Opt::NoWarnings)).then_some(level)
}

/// Keeps `-Werror` from failing on a sanitizer that a GPU lacks, unless an option names that warning.
///
/// Which GPU has which sanitizer changes with each clang, so clang still chooses. The added option
/// comes last, so that no input's position changes.
pub fn tolerate_ignored_sanitizers(args: Args) -> Result<Args> {
    let is_fatal = || level(&args, IGNORED) == Some(Level::Error);
    let names_it = |arg: &Arg| arg.value().as_encoded_bytes().ends_with(IGNORED.as_bytes());
    if !args.has(Opt::Sanitize) || !is_fatal() || args.all(Opt::Warning).any(names_it) {
        return Ok(args);
    }
    let added = parse(&[format!("-Wno-error={IGNORED}").into()])?;
    Ok(args.into_vec().into_iter().chain(added.into_quiet()).collect())
}

/// The warnings about unused options and inputs. `languages` are those of the inputs.
pub fn unused(
    args: &Args,
    inputs: &[Input],
    languages: &[Language],
    phase: Phase,
) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    if args.has(Opt::IgnoreUnused) || inputs.is_empty() {
        return found;
    }
    if let Some(level) = level(args, UNUSED) {
        let is_taken = |spec: &Spec| languages.iter().any(|each| spec.applies(&each.facts(args)));
        let options = args.options().filter_map(|arg| untaken(arg, is_taken));
        let inputs = inputs
            .iter()
            .filter(|input| input.language == Language::LinkerInput && phase != Phase::Link)
            .map(|input| format!("{}: 'linker' input unused", input.path.display()));
        found.extend(options.chain(inputs).map(|text| named(level, UNUSED, &text)));
    }
    // hipcc knows nothing of -Werror, so its own warning never stops a build.
    for arg in args.all(Opt::RuntimeLinkage) {
        let message = format!("'{}' no longer has an effect; leave it out", arg.display());
        found.push(Diagnostic { level: Level::Warning, message });
    }
    found
}

/// The message for an option that no input takes, with a spelling that one would take.
fn untaken(arg: &Arg, is_taken: impl Fn(&Spec) -> bool) -> Option<String> {
    let inner = inner_option(arg);
    let option = inner.as_ref().unwrap_or(arg);
    let condition = option.spec.condition?;
    if arg.quiet || option.spec.quiet || is_taken(option.spec) {
        return None;
    }
    let works = |spec: &&Spec| is_taken(spec) && (!option.negated || !spec.negations.is_empty());
    let quoted = |spec| format!("'{}'", option.spell(spec).join(" ".as_ref()).display());
    let working: Vec<_> = option.spec.synonyms().filter(works).map(quoted).collect();
    let advice = match &working[..] {
        [] => format!("it is only for {}", describe(condition)),
        _ => format!("for this input use {}", working.join(" or ")),
    };
    Some(format!("argument unused during compilation: '{}'; {advice}", arg.display()))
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
