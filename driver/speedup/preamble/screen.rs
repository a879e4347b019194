//! Reads a prefix's headers before they are precompiled, and refuses what is not known to survive.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::code::{Code, Finding};
use super::crossings::{Crossings, Side};
use super::own::OwnHeaders;
use super::pragmas::{self, Printed};
use super::prefix::Prefix;
use super::{constructs, options};
use crate::lexer;
use crate::tools::{Cc1, Cc1Option, Class};

/// What these mean depends on the source, or is kept in a table that clang does not save.
const UNSAVED: &[&str] = &["__BASE_FILE__", "type_tag_for_datatype"];

/// These give the path of the file that they end up in, which a preamble may respell.
pub const PATH_BUILTINS: &[&str] = &["__builtin_FILE", "__builtin_source_location"];

/// A header that is taken out of a project header is nested less deeply.
const DEPTH_MACRO: &str = "__INCLUDE_LEVEL__";

/// One pass's view of a prefix.
pub struct Screen<'a> {
    pub cc1: &'a Cc1,
    pub prefix: &'a Prefix,
    /// The name under which clang read the prefix.
    pub prefix_file: &'a Path,
    pub headers: &'a [PathBuf],
    pub own: &'a OwnHeaders,
    pub takes_project_headers: bool,
}

/// What the screen learned of headers that passed it.
pub struct Screened {
    pub has_project_headers: bool,
    /// Whether code comes from a header whose path the preamble spells otherwise.
    pub has_respelled_code: bool,
    /// The macros that a header may push or deprecate. The audit shows whether it leaves one so.
    pub watched: BTreeSet<String>,
}

/// A file as the preprocessor's line markers name it.
#[derive(Clone, Copy, Default)]
struct Origin<'a> {
    header: &'a str,
    is_system: bool,
    is_own: bool,
}

impl Screen<'_> {
    /// The error says what cannot be precompiled.
    pub fn check(&self, preprocessed: &[u8]) -> Result<Screened, String> {
        let stranger = self.headers.iter().find(|header| !self.own.contains(header));
        if let Some(header) = stranger.filter(|_| !self.takes_project_headers) {
            return Err(format!(
                "'{}' is not one of the toolchain's own headers; FATCC_PREAMBLE=all allows that",
                header.display()
            ));
        }
        let has_respelled_code = self.check_code(&String::from_utf8_lossy(preprocessed))?;
        let watched = self.check_texts(has_respelled_code)?;
        Ok(Screened { has_project_headers: stranger.is_some(), has_respelled_code, watched })
    }

    /// Checks what the preprocessor left. Returns whether any of it has a respelled path.
    fn check_code(&self, preprocessed: &str) -> Result<bool, String> {
        let (tokens, origins) = without_directives(preprocessed, self.own)?;
        let has = |(at, what): Finding| format!("'{}' has {what}", origins[at].header);
        let code = Code::new(&tokens).map_err(has)?;
        let prefix_name = self.prefix_file.file_name().unwrap_or_default().to_string_lossy();
        let is_prefix_name = |token: &&str| token.starts_with('"') && token.contains(&*prefix_name);
        let side = if self.cc1.is_for_device() { Side::Device } else { Side::Host };
        let crossings = Crossings::new(&code);
        let finding = constructs::numbered(&code)
            .or_else(|| crossings.shared_variable(|at| origins[at].is_own))
            // The C++ library has such functions, and so would never have a preamble.
            .or_else(|| crossings.deferred_error(side, |at| !origins[at].is_own))
            .or_else(|| {
                Some((tokens.iter().position(is_prefix_name)?, "the name of the main file".into()))
            });
        if let Some(finding) = finding {
            return Err(has(finding));
        }
        if options::watches_private_fields(self.cc1)
            && let Some(finding) = constructs::private_field(&code, |at| !origins[at].is_system)
        {
            return Err(format!("{}, and -Wunused-private-field is on", has(finding)));
        }
        let has_other_path = |at: usize| is_respelled(origins[at].header);
        let Some(first) = (0..tokens.len()).find(|&at| has_other_path(at)) else {
            return Ok(false);
        };
        let mut names = self.cc1.options.iter().map(Cc1Option::name);
        let has_line_table = names.any(|name| name.starts_with("-debug-info-kind="));
        let line_table = has_line_table.then(|| (first, "lines for the debugger".into()));
        let asks_for_path = || {
            let at = tokens
                .iter()
                .position(|token| PATH_BUILTINS.iter().any(|name| token.starts_with(name)))?;
            Some((at, tokens[at].to_owned()))
        };
        match line_table
            .or_else(|| constructs::named_by_place(&code, has_other_path))
            .or_else(asks_for_path)
        {
            Some(finding) => {
                Err(format!("{}, and a path that would be spelled otherwise", has(finding)))
            }
            None => Ok(true),
        }
    }

    /// Checks the files as they are written. Returns the macros to watch.
    fn check_texts(&self, has_respelled_code: bool) -> Result<BTreeSet<String>, String> {
        let guards: Vec<_> = self.prefix.guards.iter().map(ToString::to_string).collect();
        let mut banned = UNSAVED.to_vec();
        banned.extend(guards.iter().map(String::as_str));
        banned.extend((!self.prefix.repeated.is_empty()).then_some(DEPTH_MACRO));

        let mut watched = BTreeSet::new();
        let mut check = |bytes: &[u8], is_own: bool| {
            let text = lexer::decode(bytes);
            // The toolchain's headers ask whether these exist, but put them into no macro.
            let builtins = PATH_BUILTINS.iter().filter(|_| has_respelled_code && !is_own);
            match banned.iter().chain(builtins).find(|word| text.contains(**word)) {
                Some(word) => Err((*word).to_owned()),
                None => pragmas::scan_text(&text, &mut watched),
            }
        };
        let macros = self.cc1.values(Class::Macro).map(|text| text.as_encoded_bytes());
        for text in macros.chain([&self.prefix.text[..]]) {
            check(text, false).map_err(|what| format!("a macro has {what}"))?;
        }
        for header in self.headers {
            let text = fs::read(header).unwrap_or_default();
            check(&text, self.own.contains(header))
                .map_err(|what| format!("'{}' has {what}", header.display()))?;
        }
        Ok(watched)
    }
}

/// A precompiled header keeps each path absolute, and without `.` or an empty name.
fn is_respelled(path: &str) -> bool {
    !path.starts_with('/') || path.contains("/./") || path.contains("//")
}

/// The tokens of the code and the origin of each, if all pragmas between them survive.
fn without_directives<'a>(
    preprocessed: &'a str,
    own: &OwnHeaders,
) -> Result<(Vec<&'a str>, Vec<Origin<'a>>), String> {
    let all: Vec<_> = lexer::tokens(preprocessed).collect();
    let (mut tokens, mut origins) = (Vec::new(), Vec::new());
    let (mut origin, mut pragmas) = (Origin::default(), Printed::default());
    for line in all.split(|token| *token == "\n") {
        match line {
            ["#", "pragma", words @ ..] => pragmas.add(words, origin.header)?,
            ["#", number, name, flags @ ..] if number.parse::<u32>().is_ok() => {
                let (header, is_system) = (name.trim_matches('"'), flags.contains(&"3"));
                origin = Origin { header, is_system, is_own: own.contains(header.as_ref()) };
            }
            ["#", ..] => return Err(format!("'{}' has {}", origin.header, line.concat())),
            _ => {
                tokens.extend(line);
                origins.resize(tokens.len(), origin);
            }
        }
    }
    pragmas.require_closed()?;
    Ok((tokens, origins))
}
