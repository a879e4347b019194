//! A warm compiler for one source alone. It has the real name and unit id, and spaces after the text.

use bstr::ByteSlice;
use md5::{Digest, Md5};

use super::pass::{Made, Pass, failure};
use super::script::{self, Form, Script, Stop, capacity, page};
use crate::deps::scan::Line;
use crate::formats::{self, Checksum};
use crate::reason::{Cause, Reason};
use crate::tools::FileType;

pub struct Own(Script);

impl Own {
    pub fn form(pass: &Pass) -> Result<Option<Box<dyn Form>>, Reason> {
        script::require_last_line_end(&pass.text)?;
        let stop = last_leading_include(&pass.text);
        let stop = stop.ok_or_else(|| Cause::NotWorthIt.because("it starts with no include"))?;
        let is_hashed = pass.cc1.has_debug_info() && pass.cc1.has("-dwarf-version=5");
        let is_compressed = pass.cc1.has_prefix("--compress-debug-sections");
        if is_hashed
            && !pass.stops_before_llvm()
            && (pass.output != FileType::Object || is_compressed)
        {
            return Err(Cause::UnlistedOption.because("its checksum under -g cannot be put right"));
        }
        let mut buffer = pass.text.clone();
        buffer.resize(stop.end + capacity(pass.text.len() - stop.end), b' ');
        // LLVM maps no file that ends with a page.
        buffer.extend(if (buffer.len() + 1).is_multiple_of(page()) { " \n" } else { "\n" }.bytes());
        let argv = script::argv(pass.cc1.clone())?;
        let mut script = Script { argv, buffer, stops: vec![stop], is_hashed, checksums: None };
        // Clang hashes the source at the start and again later, and would list it as two files. A back
        // end reads those as one, once their checksums are the same. Only an object is past mending.
        if is_hashed && !pass.stops_before_llvm() {
            let hex = |text: &[u8]| formats::to_hex(&Md5::digest(text).into());
            script.checksums = Some([hex(&script.first_buffer()), hex(&script.buffer)]);
        }
        Ok(Some(Box::new(Self(script))))
    }
}

impl Form for Own {
    fn script(&self) -> &Script {
        &self.0
    }

    fn repair(&self, made: &mut Made, pass: &Pass) -> Result<(), Reason> {
        if may_name_the_padding(&made.stderr, pass) {
            return Err(Cause::Failure.because("a diagnostic may lie at the end of the source"));
        }
        made.read.retain(|path| !script::is_slot(path));
        if self.0.is_hashed && made.status == 0 {
            let pair = |text: &[u8]| -> (Checksum, Checksum) {
                (Md5::digest(text).into(), Md5::digest(&pass.text).into())
            };
            let pairs = [pair(&self.0.first_buffer()), pair(&self.0.buffer)];
            let has_two = self.0.checksums.as_ref().is_some_and(|[first, last]| first != last);
            if has_two && made.output.contains_str(pairs[0].0) {
                return Err(
                    Cause::Unavailable.because("the first checksum was not in clang's heap")
                );
            }
            formats::replace_checksums(&mut made.output, &pairs).map_err(failure)?;
        }
        Ok(())
    }
}

/// Any place would do as a stop, so this need not read the directives as clang does.
fn last_leading_include(text: &[u8]) -> Option<Stop> {
    let (mut line, mut last) = (Line(text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text)), None);
    loop {
        while line.eat_line_end() {}
        if !line.eat(b'#') {
            return last;
        }
        let header = (line.identifier() == b"include").then(|| line.header_name()).flatten();
        let lines = line.0.lines_with_terminator();
        let continued = lines.clone().take_while(|it| it.trim_ascii_end().ends_with(b"\\")).count();
        line.0 = &line.0[lines.take(continued + 1).map(<[u8]>::len).sum()..];
        if let Some(header) = header {
            let (end, header) = (text.len() - line.0.len(), header.name.to_string());
            last = Some(Stop { end, prologue: Vec::new(), header });
        }
    }
}

/// The padding is one more line, on which the end of the file now lies.
fn may_name_the_padding(stderr: &[u8], pass: &Pass) -> bool {
    let (text, name) = (&pass.text, pass.source.file_name().unwrap_or_default());
    let is_line_directive = |rest: &[u8]| {
        let rest = rest.trim_ascii_start();
        rest.starts_with(b"line") || rest.first().is_some_and(|it| b"/\\0123456789".contains(it))
    };
    let renumbers = text.split_str("#").skip(1).any(is_line_directive)
        || pass.cc1.has("-fdiagnostics-absolute-paths")
        || pass.has_lone_carriage_return();
    let padding = (text.find_iter("\n").count() + 1).to_string();
    // Each style of diagnostics puts other signs between a file and its line.
    let mut places = stderr.split_str(name.as_encoded_bytes()).skip(1);
    renumbers && !stderr.is_empty()
        || places.any(|rest| rest.trim_start_with(|c| ":( +".contains(c)).starts_with_str(&padding))
}
