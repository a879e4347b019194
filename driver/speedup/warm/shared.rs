//! Warm compilers for all sources of a directory that start alike.
//!
//! They compile a stand-in: the source's leading directives, then `#line` with its real name, and its
//! other text, which ends where the buffer does. The stand-in's name and unit id are put right in the
//! output, and clang's memory is never touched.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use bstr::{ByteSlice, ByteVec};

use super::lead::Lead;
use super::lift::Lift;
use super::pass::{Made, Pass, failure};
use super::script::{self, Form, SIGN, Script, capacity, page};
use crate::formats::{self, depfile};
use crate::reason::{Cause, Reason};
use crate::tools::{Class, FileType};
use crate::warm::Slot;

/// No source's name is longer than its stand-in's, so that a symbol only ever shrinks.
const NAME_LENGTH: usize = 200;

/// A unit id of each length of hash down to this one is found in a few thousand tries.
const SHORTEST_HASH: usize = 13;

/// The symbol of a source's initialisers starts so, and ends with its name.
const INITIALISER: &str = "_GLOBAL__sub_I_";

/// The two macros that would tell the stand-in from the source.
const TELLTALES: [&str; 2] = ["__BASE_FILE__", "__INCLUDE_LEVEL__"];

/// Is in clang's error for a file that names one.
const POISONED: &str = "poisoned identifier";

pub struct Shared {
    script: Script,
    /// For each of the stand-in's leading lines, the source's line that it is.
    lines: Vec<Option<usize>>,
    lift: Option<Lift>,
    /// Whether the end of the file lies among the stand-in's own lines.
    ends_with_lead: bool,
    /// The hash of the stand-in's unit id, and that of the real one.
    hashes: Option<(String, String)>,
}

impl Shared {
    /// With the includes at the top of the source's first header ahead of that.
    pub fn lifted(pass: &Pass) -> Result<Option<Box<dyn Form>>, Reason> {
        let shared = Self::new(pass, true)?.filter(|shared| shared.lift.is_some());
        Ok(shared.map(|shared| Box::new(shared) as _))
    }

    pub fn as_written(pass: &Pass) -> Result<Option<Box<dyn Form>>, Reason> {
        Ok(Self::new(pass, false)?.map(|shared| Box::new(shared) as _))
    }

    /// `None` if the name or the unit id would reach more of the output than can be repaired.
    fn new(pass: &Pass, lifts: bool) -> Result<Option<Self>, Reason> {
        script::require_last_line_end(&pass.text)?;
        let (mut cc1, text) = (pass.cc1.clone(), &pass.text);
        let is_plain =
            |name: &&str| !name.contains(|c: char| "\"\\?".contains(c) || c.is_control());
        let real_hash = cc1.unit_id().map(formats::unit_hash);
        let tells = |it: &OsStr| TELLTALES.iter().any(|name| it.as_bytes().contains_str(name));
        let fits = !cc1.has_debug_info()
            && !cc1.values(Class::Macro).any(tells)
            && !cc1.has("-fdiagnostics-absolute-paths")
            && file_name(&pass.source).len() <= NAME_LENGTH
            && real_hash.as_ref().is_none_or(|hash| hash.len() >= SHORTEST_HASH)
            && !pass.has_lone_carriage_return();
        let Some(name) = pass.source.to_str().filter(is_plain).filter(|_| fits) else {
            return Ok(None);
        };

        let lead = Lead::of(pass, lifts, prologue());
        // Columns count a byte order mark.
        if lead.skipped == 0 && text.starts_with(b"\xef\xbb\xbf") {
            return Ok(None);
        }
        let line = text[..lead.skipped].find_iter("\n").count() + 1;
        let rest =
            [format!("#line {line} \"{name}\"\n").as_bytes(), &text[lead.skipped..]].concat();
        let mut buffer = lead.text;
        buffer.resize(page() + capacity(buffer.len() + rest.len()) + 1 - rest.len(), b' ');
        buffer.extend(rest);

        // Only an object's names can change their length.
        let length = real_hash.as_ref().filter(|_| pass.output != FileType::Object);
        let unit_id = unit_id(length.map_or(16, String::len));
        for option in cc1.options.iter_mut().filter(|option| option.is(Class::UnitId)) {
            if real_hash.is_some() {
                option.set_value(unit_id.as_ref());
            }
        }
        cc1.replace("-main-file-name", &["-main-file-name", &stand_in_name()]);
        cc1.input = with_file_name(&pass.source, stand_in_name().as_bytes()).into();
        let argv = script::argv(cc1)?;
        Ok(Some(Self {
            script: Script { argv, buffer, stops: lead.stops, is_hashed: false, checksums: None },
            lines: lead.lines,
            lift: lead.lift,
            ends_with_lead: lead.skipped == text.len(),
            hashes: real_hash.map(|real| (formats::unit_hash(unit_id.as_bytes()), real)),
        }))
    }

    /// Gives each include stack the source's name and line.
    fn repaired_diagnostics(&self, stderr: &[u8], pass: &Pass) -> Vec<u8> {
        let [start, real] = [self.script.source(), pass.source.clone()]
            .map(|path| format!("In file included from {}:", path.display()));
        let repaired = |line: &[u8]| {
            let number = line.strip_prefix(start.as_bytes())?.strip_suffix(b":\n")?;
            let index = number.to_str().ok()?.parse::<usize>().ok()?.checked_sub(1)?;
            Some(format!("{real}{}:\n", (*self.lines.get(index)?)?).into_bytes())
        };
        stderr.lines_with_terminator().flat_map(|it| repaired(it).unwrap_or(it.into())).collect()
    }

    fn repaired_output(&self, output: &[u8], pass: &Pass) -> formats::Result<Vec<u8>> {
        let name = file_name(&pass.source);
        let in_symbol =
            |&byte: &u8| if byte.is_ascii_alphanumeric() || byte == b'.' { byte } else { b'_' };
        let old = format!("{INITIALISER}{}", stand_in_name()).into_bytes();
        let new = Vec::from_iter(INITIALISER.bytes().chain(name.iter().map(in_symbol)));
        let (old_hash, new_hash) = self.hashes.clone().unwrap_or_default();
        if pass.output == FileType::PrintedIr {
            // Only the first lines name the source, and nothing reads those.
            let lines = output.lines_with_terminator().skip_while(|it| it.contains_str(SIGN));
            let text = lines.collect::<Vec<_>>().concat();
            return Ok(formats::with_hash_in_names(&text, &old_hash, &new_hash));
        }
        let output = formats::with_unit_hash(output, &old_hash, &new_hash)?;
        if pass.output == FileType::Object {
            return formats::with_names(&output, |it| {
                it.replace(&old, &new).replace(stand_in_name(), name)
            });
        }
        let output = match pass.stops_before_llvm() {
            true => formats::with_shorter_name(&output, &old, &new)?,
            false => output,
        };
        let unknown = formats::Error::Malformed("its bitcode has another form");
        formats::with_source_name(&output, pass.source.as_os_str().as_bytes()).ok_or(unknown)
    }

    fn has_trace(&self, output: &[u8]) -> formats::Result<bool> {
        let mut traces = [SIGN].into_iter().chain(self.hashes.as_ref().map(|it| it.0.as_str()));
        if formats::is_bitcode(output) {
            let traces = Vec::from_iter(traces.map(str::as_bytes));
            return Ok(
                formats::has_hashed_names(output) || formats::bitcode_holds(output, &traces)?
            );
        }
        Ok(traces.any(|trace| output.contains_str(trace)))
    }
}

impl Form for Shared {
    fn script(&self) -> &Script {
        &self.script
    }

    fn repair(&self, made: &mut Made, pass: &Pass) -> Result<(), Reason> {
        made.stderr = self.repaired_diagnostics(&made.stderr, pass);
        let hash = self.hashes.as_ref().map_or(SIGN, |hashes| &hashes.0);
        if [SIGN, hash, POISONED, &Slot::Prologue.path()]
            .iter()
            .any(|trace| made.stderr.contains_str(trace))
            || self.ends_with_lead && !made.stderr.is_empty()
        {
            return Err(Cause::Diagnostic.because("a diagnostic depends on the leading lines"));
        }
        if let Some(lift) = &self.lift {
            lift.restore_order(made, pass)?;
        }
        made.read.retain(|path| !script::is_slot(path));
        for path in made.read.iter_mut().filter(|path| path.ends_with(stand_in_name())) {
            *path = depfile::as_listed(&pass.source).into();
        }
        if made.status == 0 {
            made.output = self.repaired_output(&made.output, pass).map_err(failure)?;
            if self.has_trace(&made.output).map_err(failure)? {
                return Err(Cause::UnlistedCode.because("its code has its name or its unit id"));
            }
        }
        Ok(())
    }
}

/// Makes an error of each mention of a telltale, and of its use through a forced include's macro.
fn prologue() -> String {
    let mut text = "#pragma clang diagnostic push\n".to_owned();
    text += "#pragma clang diagnostic ignored \"-Weverything\"\n";
    for name in TELLTALES {
        text += &format!(
            "#undef {name}\n#define {name} _Pragma(\"GCC error \\\"{SIGN}\\\"\") {SIGN}\n"
        );
        text += &format!("#pragma GCC poison {name}\n");
    }
    text + "#pragma clang diagnostic pop\n"
}

fn stand_in_name() -> String {
    format!("{SIGN:_<NAME_LENGTH$}")
}

/// The first stand-in whose hash has this length.
fn unit_id(length: usize) -> String {
    let mut ids = (0..).map(|number| format!("{SIGN}{number}"));
    ids.find(|id| formats::unit_hash(id.as_bytes()).len() == length).unwrap_or_default()
}

fn file_name(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes().rsplit_str("/").next().unwrap_or_default()
}

/// Unlike `Path::with_file_name`, it leaves the directory's spelling alone.
fn with_file_name(path: &Path, name: &[u8]) -> OsString {
    let mut bytes = path.as_os_str().as_bytes().to_vec();
    bytes.truncate(bytes.len() - file_name(path).len());
    bytes.push_str(name);
    OsString::from_vec(bytes)
}
