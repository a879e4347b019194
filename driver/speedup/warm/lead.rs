//! The leading lines of a stand-in: the source's includes, each padded up to a stop.
//!
//! Clang 22 counts all lines of a file at its first directive that names a macro, and a compiler stops as
//! soon as it reads ahead. So such directives go into the stops' prologues, where they can.

use std::mem::take;

use bstr::ByteSlice;

use super::lift::Lift;
use super::pass::Pass;
use super::script::{self, Stop, page};
use crate::deps::scan::Lookup;
use crate::deps::{Found, locate};
use crate::speedup::leading::{self, Directive};
use crate::tools::SearchPath;

#[derive(Default)]
pub struct Lead {
    pub text: Vec<u8>,
    pub stops: Vec<Stop>,
    /// For each of its lines, the source's line that it is.
    pub lines: Vec<Option<usize>>,
    pub lift: Option<Lift>,
    /// How many bytes of the source they stand for.
    pub skipped: usize,
    /// Of the next stop.
    prologue: Vec<u8>,
}

impl Lead {
    /// Stops after the forced includes and the first `prologue`, and then after each include or group with one.
    pub fn of(pass: &Pass, mut lifts: bool, prologue: String) -> Self {
        let (source, search) = (&pass.text, SearchPath::of(&pass.cc1));
        let mut lead = Self { prologue: prologue.into(), ..Self::default() };
        lead.stop("the forced includes");
        // Only a source's own unused macros earn a warning, which a header may also turn on.
        let mut is_movable =
            !["-Wunused-macros", "-Werror=unused-macros", "-Weverything", "-Werror=everything"]
                .iter()
                .any(|option| pass.cc1.has(option));
        let (mut depth, mut header) = (0, None);
        for (directive, place) in leading::directives(source) {
            let own = &source[place.clone()];
            // Such a comment may document the declaration below it.
            if ["///", "//!", "/**", "/*!"].iter().any(|start| own.contains_str(start)) {
                break;
            }
            match directive {
                Directive::Include(mut lookup) => {
                    // A quoted name that is not near is the same as an angled one.
                    let found = locate(&lookup, &pass.source, &search);
                    lookup.is_quoted &= matches!(found, None | Some(Found::Near(_)));
                    if depth > 0 {
                        let open_group = take(&mut lead.prologue);
                        lead.add(&open_group, None);
                    } else if take(&mut lifts) {
                        // A later header may have been included by this one, and then includes nothing.
                        lead.add_lifted(Lift::of(&lookup, &pass.source, &search));
                    }
                    let line = source[..place.start].find_iter("\n").count() + 1;
                    lead.include(&lookup, Some(line).filter(|_| own.lines().count() == 1));
                    (header, is_movable) = (Some(lookup.name.to_string()), false);
                }
                Directive::Once => break,
                Directive::Else | Directive::EndIf if depth == 0 => break,
                other => {
                    depth += i32::from(matches!(other, Directive::If | Directive::Guard(_)));
                    depth -= i32::from(other == Directive::EndIf);
                    if is_movable { lead.prologue.extend(own) } else { lead.add(own, None) }
                }
            }
            if let Some(header) = header.take_if(|_| depth == 0) {
                lead.stop(&header);
                lead.skipped = place.end;
            }
        }
        lead.text.truncate(lead.stops.last().map_or(0, |stop| stop.end));
        lead
    }

    fn add_lifted(&mut self, lift: Option<Lift>) {
        let Some(lift) = lift else { return };
        self.add(script::marker_line().as_bytes(), None);
        for (checks, lookup) in &lift.steps {
            self.prologue.extend(checks);
            self.include(lookup, None);
            self.stop(&lookup.name.to_string());
        }
        self.prologue.extend(&lift.last_check);
        self.lift = Some(lift);
    }

    fn include(&mut self, lookup: &Lookup, line: Option<usize>) {
        if !self.prologue.is_empty() {
            self.add(script::prologue_line(self.stops.len()).as_bytes(), None);
        }
        self.add(&leading::include_line(lookup), line);
    }

    fn add(&mut self, text: &[u8], line: Option<usize>) {
        self.text.extend(text);
        self.lines.extend(text.find_iter("\n").map(|_| line));
    }

    fn stop(&mut self, header: &str) {
        self.text.resize((self.text.len() + 1).next_multiple_of(page()), b' ');
        let (end, prologue) = (self.text.len(), take(&mut self.prologue));
        self.stops.push(Stop { end, prologue, header: header.into() });
    }
}
