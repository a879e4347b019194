//! Puts kernels into a *frame*: the object of a module that has stubs in their place.
//!
//! LLVM has laid out all else in the frame, and the stubs show where it would have put the kernels'
//! sections, symbols, descriptors and metadata.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use bstr::{BString, ByteSlice};
use object::elf;

use super::kernel::{DESCRIPTOR_SIZE, ENTRY, KERNEL_ALIGNMENT, KernelCode, NOP, fingerprint};
use super::note::{self, Note};
use super::object::{Object, Place, Relocation, Section, Symbol};
use super::unexpected;
use crate::formats::Result;

/// How each name starts that the frame has and the result must not.
pub const OWN_PREFIX: &str = "__fatcc_";

/// The variable, in a section of its name after a dot, that points one byte into each variable of the
/// absent kernels. Its relocations show how LLVM refers to those.
pub const ANCHORS: &str = "__fatcc_anchors";

/// The ways in which LLVM ends `.text`, for the sake of prefetching: an alignment, then so many bytes.
const ENDINGS: [(usize, usize); 4] = [(4, 0), (64, 192), (128, 384), (64, 1024)];

/// Kernels that follow each other in the module, and are absent from the frame.
pub struct Gap<'a> {
    /// A kernel in a section of its own. It has a local label, whose name is its own and `.label`.
    pub stub: &'a str,
    /// A second kernel, in `.text`, if any of the gap's belong there.
    pub text_stub: Option<&'a str>,
    /// The function that the stub calls, as the first kernel does.
    pub callee: Option<&'a str>,
    pub kernels: Vec<Placed<'a>>,
}

pub struct Placed<'a> {
    pub name: &'a str,
    pub code: &'a KernelCode,
    pub is_in_text: bool,
    /// The names of what it reaches, in the order in which its code was taken out.
    pub reached: Vec<&'a str>,
}

/// The object of the whole module. `anchored` has the variables that [`ANCHORS`] points into.
pub fn merge(frame: &[u8], anchored: &[&str], gaps: &[Gap]) -> Result<Vec<u8>> {
    let object = Object::read(frame)?;
    let (sections, symbols) = (object.sections.len(), object.symbols.len());
    let mut frame = Frame::new(object, anchored)?;
    frame.require_same_callees(gaps)?;
    frame.require_uses_of_anchors(gaps)?;
    frame.add_metadata(gaps)?;
    // All moves come first, so that the kernels' relocations are to final places.
    let starts = gaps.iter().map(|gap| frame.make_room(gap)).collect::<Result<Vec<_>>>()?;
    let mut order = Order::default();
    for (gap, starts) in gaps.iter().zip(starts) {
        frame.fill(gap, starts, &mut order)?;
    }
    frame.finish(&order, sections, symbols)
}

struct Frame<'a> {
    object: Object,
    symbols: HashMap<BString, usize>,
    /// The place of each anchored variable among the anchors.
    anchors: HashMap<&'a str, usize>,
    text: usize,
    descriptors: usize,
}

/// Where a gap's code starts in `.text`, and its descriptors in theirs.
#[derive(Clone, Copy)]
struct Starts {
    code: usize,
    descriptor: usize,
}

/// What takes the place of each stub's section and symbols. LLVM lists each at its first mention.
#[derive(Default)]
struct Order {
    sections: HashMap<usize, Vec<usize>>,
    symbols: HashMap<usize, Vec<usize>>,
}

impl<'a> Frame<'a> {
    fn new(object: Object, anchored: &[&'a str]) -> Result<Self> {
        Ok(Self {
            symbols: object.symbols.iter().map(|symbol| symbol.name.clone()).zip(0..).collect(),
            anchors: anchored.iter().copied().zip(0..).collect(),
            text: object.section(".text")?,
            descriptors: object.section(".rodata")?,
            object,
        })
    }

    /// A private variable's name may have a prefix.
    fn symbol(&self, name: &str) -> Option<usize> {
        let find = |name: &str| self.symbols.get(name.as_bytes().as_bstr()).copied();
        find(name).or_else(|| find(&format!(".L{name}")))
    }

    fn stub(&self, name: &str) -> Result<usize> {
        self.symbol(name).ok_or_else(|| unexpected("a frame that lacks a stub"))
    }

    /// A kernel's registers and stack depend on its callees, so those must be the ones that it gets.
    fn require_same_callees(&self, gaps: &[Gap]) -> Result<()> {
        for (gap, callee) in gaps.iter().filter_map(|gap| Some((gap, gap.callee?))) {
            let calls = |it: &Placed| {
                it.code.references.iter().any(|to| it.reached.get(to.target) == Some(&callee))
            };
            if !gap.kernels.first().is_some_and(calls) {
                return Err(unexpected("a call that the code generator removes"));
            }
        }
        let functions = self.object.symbols.iter().filter(|symbol| symbol.is(elf::STT_FUNC));
        let own: HashSet<_> = functions.filter_map(|it| fingerprint(&self.object, it)).collect();
        let mut kernels = gaps.iter().flat_map(|gap| &gap.kernels);
        match kernels.all(|kernel| kernel.code.callees.iter().all(|copy| own.contains(copy))) {
            true => Ok(()),
            false => Err(unexpected("a function whose code depends on its callers")),
        }
    }

    /// An anchor makes a variable's address count, which a use that LLVM drops would not.
    fn require_uses_of_anchors(&self, gaps: &[Gap]) -> Result<()> {
        let kernels = gaps.iter().flat_map(|gap| &gap.kernels);
        let targets = kernels
            .flat_map(|it| it.code.references.iter().filter_map(|to| it.reached.get(to.target)));
        let targets: HashSet<_> = targets.collect();
        let significant = self.object.significant.as_deref().unwrap_or_default();
        let counts = |name: &&str| self.symbol(name).is_some_and(|it| significant.contains(&it));
        match self.anchors.keys().any(|name| !targets.contains(name) && counts(name)) {
            true => Err(unexpected("a use of a variable that the code generator removes")),
            false => Ok(()),
        }
    }

    fn add_metadata(&mut self, gaps: &[Gap]) -> Result<()> {
        let index = self.object.section(".note")?;
        let (note, mut kernels) = (Note::read(&self.object.sections[index].bytes)?, Vec::new());
        for &(name, map) in &note.kernels {
            if !name.starts_with(OWN_PREFIX) {
                kernels.push(map.to_vec());
            }
            for kernel in gaps.iter().filter(|gap| gap.stub == name).flat_map(|gap| &gap.kernels) {
                kernels.push(note::renamed(&kernel.code.metadata, kernel.name)?);
            }
        }
        self.object.sections[index].bytes = note.with_kernels(&kernels)?;
        Ok(())
    }

    /// Puts the bytes of a gap's descriptors, and of its code in `.text`, in the place of its stubs'.
    fn make_room(&mut self, gap: &Gap) -> Result<Starts> {
        let descriptor =
            self.object.symbols[self.stub(&format!("{}.kd", gap.stub))?].value as usize;
        let stubs = 1 + usize::from(gap.text_stub.is_some());
        let bytes: Vec<_> = gap.kernels.iter().flat_map(|it| it.code.descriptor.bytes()).collect();
        let growth = bytes.len().abs_diff(stubs * DESCRIPTOR_SIZE) as u64;
        if !growth.is_multiple_of(self.object.sections[self.descriptors].alignment) {
            return Err(unexpected("a constant with a large alignment"));
        }
        // All that is found from that section's start is a variable, and lies after all descriptors.
        let old = descriptor..descriptor.saturating_add(stubs * DESCRIPTOR_SIZE);
        self.splice(self.descriptors, old, bytes, i64::MIN)?;

        let Some(name) = gap.text_stub else { return Ok(Starts { code: 0, descriptor }) };
        let (old, bytes) = self.code_for(gap, self.stub(name)?)?;
        self.splice(self.text, old.clone(), bytes, old.end as i64)?;
        Ok(Starts { code: old.start, descriptor })
    }

    /// The bytes of a stub in `.text` with its padding, and those that replace them. What follows
    /// must keep its alignment, since the padding of a function's loops depends on it.
    fn code_for(&self, gap: &Gap, stub: usize) -> Result<(Range<usize>, Vec<u8>)> {
        let pad = |code: &mut Vec<u8>, size: usize, word: &[u8; 4]| {
            code.extend(word.iter().cycle().take(size - code.len()));
        };
        let mut code = Vec::new();
        for kernel in gap.kernels.iter().filter(|kernel| kernel.is_in_text) {
            let start = code.len().next_multiple_of(KERNEL_ALIGNMENT);
            pad(&mut code, start, &NOP);
            code.extend(kernel.code.code.iter());
        }
        let odd = || unexpected("another kind of padding");
        if self.object.sections[self.text].alignment > KERNEL_ALIGNMENT as u64 {
            return Err(unexpected("code with a large alignment"));
        }
        let (stub, text) = (&self.object.symbols[stub], &self.object.sections[self.text].bytes);
        let stub_size = self.object.bytes_of(stub).ok_or_else(odd)?.len();
        let start = Some(stub.value as usize).filter(|_| stub.place == Place::Section(self.text));
        let start = start.ok_or_else(odd)?;
        let later =
            self.object.symbols.iter().filter(|it| it.place == stub.place && it.value > stub.value);
        let (end, alignment, more, word) = match later.map(|next| next.value as usize).min() {
            Some(next) if next == start + KERNEL_ALIGNMENT => (next, KERNEL_ALIGNMENT, 0, &NOP),
            Some(_) => return Err(unexpected("a function that follows an absent kernel")),
            None => {
                let fits = |&(alignment, more): &(usize, usize)| {
                    start + stub_size.next_multiple_of(alignment) + more == text.len()
                };
                let (alignment, more) = ENDINGS.into_iter().find(fits).ok_or_else(odd)?;
                (text.len(), alignment, more, text.last_chunk().ok_or_else(odd)?)
            }
        };
        let size = code.len().next_multiple_of(alignment) + more;
        pad(&mut code, size, word);
        Ok((start..end, code))
    }

    /// Replaces some bytes of a section, and moves what lies after them. A relocation to the
    /// section's start moves if its addend is `least_addend` or more.
    fn splice(
        &mut self,
        index: usize,
        old: Range<usize>,
        new: Vec<u8>,
        least_addend: i64,
    ) -> Result<()> {
        let (start_symbol, section) =
            (self.object.symbol_of(index), &mut self.object.sections[index]);
        section.bytes.get(old.clone()).ok_or_else(|| unexpected("a stub out of range"))?;
        let growth = new.len() as i64 - old.len() as i64;
        let moved = |at: u64| if at < old.end as u64 { at } else { at.wrapping_add_signed(growth) };
        section.bytes.splice(old.clone(), new);
        section.relocations.retain(|it| !old.contains(&(it.offset as usize)));
        section.relocations.iter_mut().for_each(|it| it.offset = moved(it.offset));
        for symbol in self.object.symbols.iter_mut().filter(|it| it.place == Place::Section(index))
        {
            symbol.value = moved(symbol.value);
        }
        for relocation in self.object.sections.iter_mut().flat_map(|it| &mut it.relocations) {
            if Some(relocation.symbol) == start_symbol && relocation.addend >= least_addend {
                relocation.addend = relocation.addend.wrapping_add(growth);
            }
        }
        Ok(())
    }

    /// Adds the sections, symbols and relocations of a gap's kernels.
    fn fill(&mut self, gap: &Gap, mut at: Starts, order: &mut Order) -> Result<()> {
        let stub = self.stub(gap.stub)?;
        let Place::Section(stub_section) = self.object.symbols[stub].place else {
            return Err(unexpected("a stub without a section"));
        };
        let descriptors_start = self.object.symbol_of(self.descriptors);
        let (mut sections, mut mentions) = (Vec::new(), Vec::new());
        for kernel @ Placed { name, code, .. } in &gap.kernels {
            let (section, start) = self.home_of(kernel, &mut at.code)?;
            sections.extend([section, self.descriptors]);
            let symbol = self.add_symbol(
                name,
                code.symbols[0],
                Place::Section(section),
                start,
                code.code.len(),
            );
            mentions.push(symbol);
            self.object.sections[section].group = code.is_grouped.then_some(symbol);
            for reference in &code.references {
                let target = kernel.reached.get(reference.target).copied().unwrap_or_default();
                let (symbol, base) = self.way_to(target)?;
                let (offset, addend) = (
                    reference.offset.wrapping_add(start as u64),
                    reference.addend.wrapping_add(base),
                );
                let relocation = Relocation { offset, kind: reference.kind, symbol, addend };
                self.object.sections[section].relocations.push(relocation);
                mentions.extend(self.symbol(target));
            }

            let (name_of_descriptor, place) =
                (format!("{name}.kd"), Place::Section(self.descriptors));
            mentions.extend(descriptors_start);
            mentions.push(self.add_symbol(
                &name_of_descriptor,
                code.symbols[1],
                place,
                at.descriptor,
                DESCRIPTOR_SIZE,
            ));
            let (offset, addend) = (at.descriptor as u64 + ENTRY.1, ENTRY.1 as i64);
            let entry = Relocation { offset, kind: ENTRY.0, symbol, addend };
            self.object.sections[self.descriptors].relocations.push(entry);
            at.descriptor += DESCRIPTOR_SIZE;
            for (suffix, value) in &code.figures {
                let name = format!("{name}{suffix}");
                mentions.push(self.add_symbol(&name, (0, 0), Place::Absolute, *value as usize, 0));
            }
        }
        let (locals, globals) =
            mentions.iter().partition(|&&it| self.object.symbols[it].is_local());
        order
            .symbols
            .extend([(self.stub(&format!("{}.label", gap.stub))?, locals), (stub, globals)]);
        order.sections.insert(stub_section, sections);
        Ok(())
    }

    /// A kernel's section, and its offset there. `next` is where the next in `.text` starts.
    fn home_of(&mut self, kernel: &Placed, next: &mut usize) -> Result<(usize, usize)> {
        let KernelCode { code, section, is_grouped, .. } = kernel.code;
        if kernel.is_in_text {
            if section != ".text." || *is_grouped {
                return Err(unexpected("a cold kernel in a section that others may share"));
            }
            let start = *next;
            *next += code.len().next_multiple_of(KERNEL_ALIGNMENT);
            return Ok((self.text, start));
        }
        let flags =
            elf::SHF_ALLOC | elf::SHF_EXECINSTR | if *is_grouped { elf::SHF_GROUP } else { 0 };
        self.object.sections.push(Section {
            name: format!("{section}{}", kernel.name).into(),
            kind: elf::SHT_PROGBITS,
            flags: flags.into(),
            alignment: KERNEL_ALIGNMENT as u64,
            bytes: code.to_vec(),
            ..Section::default()
        });
        Ok((self.object.sections.len() - 1, 0))
    }

    fn add_symbol(
        &mut self,
        name: &str,
        (info, other): (u8, u8),
        place: Place,
        value: usize,
        size: usize,
    ) -> usize {
        let (value, size) = (value as u64, size as u64);
        self.object.symbols.push(Symbol { name: name.into(), info, other, place, value, size });
        self.object.symbols.len() - 1
    }

    /// The symbol and the addend by which a relocation refers to a variable or a local function.
    fn way_to(&self, name: &str) -> Result<(usize, i64)> {
        let to_variable = |&index: &usize| {
            let anchors =
                &self.object.sections[self.object.section(&format!(".{ANCHORS}")).ok()?];
            anchors
                .relocations
                .get(index)
                .map(|anchor| (anchor.symbol, anchor.addend.wrapping_sub(1)))
        };
        let to_function = || match &self.object.symbols[self.symbol(name)?] {
            function @ &Symbol { place: Place::Section(section), value, .. }
                if function.is_local() =>
            {
                Some((self.object.symbol_of(section)?, value as i64))
            }
            _ => None,
        };
        let way = self.anchors.get(name).map_or_else(to_function, to_variable);
        way.ok_or_else(|| unexpected("a reference to something that the frame lacks"))
    }

    /// The object without what only the frame had. That had so many `sections` and `symbols`.
    fn finish(mut self, order: &Order, sections: usize, symbols: usize) -> Result<Vec<u8>> {
        let object = &mut self.object;
        let mut sections = at_first_mention(sections, &order.sections);
        sections.retain(|&index| !object.sections[index].name.contains_str(OWN_PREFIX));
        let mut used: HashSet<_> = object.significant.iter().flatten().copied().collect();
        for &index in &sections {
            let relocations = &mut object.sections[index].relocations;
            relocations.sort_by_key(|relocation| relocation.offset);
            used.extend(relocations.iter().map(|relocation| relocation.symbol));
        }
        let mut symbols = at_first_mention(symbols, &order.symbols);
        symbols.retain(|index| {
            let symbol = &object.symbols[*index];
            let is_on_demand = symbol.is(elf::STT_SECTION) || symbol.name.starts_with(b".L");
            used.contains(index) || !is_on_demand && !symbol.name.starts_with_str(OWN_PREFIX)
        });
        object.write(&sections, &symbols)
    }
}

/// The first `count` indexes, with those that `replaced` has in the place of some, and each once.
fn at_first_mention(count: usize, replaced: &HashMap<usize, Vec<usize>>) -> Vec<usize> {
    let mentions =
        (0..count).flat_map(|index| replaced.get(&index).cloned().unwrap_or(vec![index]));
    let mut seen = HashSet::new();
    mentions.filter(|&index| seen.insert(index)).collect()
}
