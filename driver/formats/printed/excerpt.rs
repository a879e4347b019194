//! Writes some of a module's items as a module of their own.
//!
//! Types, attributes and metadata are numbered by first use, and what only describes them is left
//! out. So the text does not depend on the rest of the module.

use std::collections::{HashMap, VecDeque};

use super::items::{Item, ItemId, ItemKind, PrintedModule};
use super::tokens::{TokenKind, tokens};

/// The variables and functions that get other names, each without its sigil.
pub type Names = HashMap<ItemId, String>;

/// How each type's name starts.
pub const TYPE_PREFIX: &str = "%type.";

pub struct Excerpt<'m, 'a> {
    module: &'m PrintedModule<'a>,
    names: Names,
    /// LLVM must have read a type before an instruction uses it.
    types: String,
    body: String,
    numbers: HashMap<ItemId, usize>,
    counts: HashMap<ItemKind, usize>,
    /// The items that the text names, and that are yet to be written.
    needed: VecDeque<ItemId>,
    /// The number of each node that holds the place of some inline assembly in the source.
    offsets: HashMap<ItemId, usize>,
    /// The number of each mangled name in the metadata for type-based alias analysis.
    type_names: HashMap<&'a str, usize>,
}

impl<'m, 'a> Excerpt<'m, 'a> {
    pub fn new(module: &'m PrintedModule<'a>, names: Names) -> Self {
        let (types, body, numbers, counts, needed, offsets, type_names) = Default::default();
        Self { module, names, types, body, numbers, counts, needed, offsets, type_names }
    }

    /// Adds a variable, a function or named metadata. The caller adds each variable and function
    /// that it names; all else follows by itself.
    pub fn add(&mut self, id: ItemId) {
        let item = &self.module[id];
        if item.is("comdat") {
            let name = self.names.get(&id).map_or(&item.name[1..], String::as_str);
            self.types += &format!("${name} = comdat any\n");
        }
        self.write(id);
    }

    /// An item's head as the excerpt would have it, for lines of the caller's own.
    pub fn head(&mut self, id: ItemId) -> String {
        let item = &self.module[id];
        self.text_up_to(item, item.head().len())
    }

    /// Adds lines that name nothing but variables, functions, and what such a head does.
    pub fn add_text(&mut self, text: &str) {
        self.body += text;
    }

    /// `first` comes ahead of all variables and functions.
    pub fn finish(mut self, first: &str) -> String {
        while let Some(id) = self.needed.pop_front() {
            self.write(id);
        }
        [&self.module.target.join("\n"), "\n", &self.types, first, &self.body].concat()
    }

    fn write(&mut self, id: ItemId) {
        let item = &self.module[id];
        let text = self.text_up_to(item, item.text.len());
        let part = if item.kind == ItemKind::Type { &mut self.types } else { &mut self.body };
        part.extend([&text, "\n"]);
    }

    fn text_up_to(&mut self, item: &Item<'a>, end: usize) -> String {
        let (mut text, mut copied) = (String::with_capacity(end), 0);
        for (place, target) in item.links.iter().take_while(|(place, _)| place.end <= end) {
            let between = &item.text[copied..place.start];
            self.copy(item, between, &mut text);
            if between.ends_with("!srcloc ") {
                // Only a diagnostic uses the offset, and a back end that prints one is not believed.
                let next = self.offsets.len();
                text += &format!("!{{i64 {}}}", self.offsets.entry(*target).or_insert(next));
            } else {
                self.write_name(*target, &mut text);
            }
            copied = place.end;
        }
        self.copy(item, &item.text[copied..end], &mut text);
        text
    }

    /// Copies a `piece` of `item` that lies between two links.
    fn copy(&mut self, item: &Item, piece: &'a str, text: &mut String) {
        let string = || tokens(piece).find(|token| token.kind == TokenKind::String);
        let Some(string) = (item.kind == ItemKind::Metadata).then(string).flatten() else {
            return text.push_str(piece);
        };
        let (before, after) = (&piece[..string.start], &piece[string.end()..]);
        if before == ", " && after == "}" && item.is("distinct") {
            // An alias scope is known by its node. The string only tells which function it is from.
            *text += after;
        } else if before == " = !{" && after == ", " && string.text.contains("_ZTS") {
            let next = self.type_names.len();
            let number = self.type_names.entry(string.text).or_insert(next);
            *text += &format!("{before}!\"_ZTS{number}\"{after}");
        } else {
            *text += piece;
        }
    }

    fn write_name(&mut self, id: ItemId, text: &mut String) {
        let item = &self.module[id];
        if let Some(name) = self.names.get(&id) {
            return text.extend(["@", name]);
        }
        if matches!(item.kind, ItemKind::Variable | ItemKind::Kernel | ItemKind::Function) {
            return text.push_str(item.name);
        }
        let number = *self.numbers.entry(id).or_insert_with(|| {
            self.needed.push_back(id);
            let count = self.counts.entry(item.kind).or_default();
            std::mem::replace(count, *count + 1)
        });
        match item.kind {
            ItemKind::Type => text.extend([TYPE_PREFIX, &number.to_string()]),
            ItemKind::Declaration => text.push_str(item.name),
            _ => text.extend([&item.name[..1], &number.to_string()]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excerpt_of_last_kernel(text: &str) -> String {
        let module = PrintedModule::parse(text.as_bytes()).unwrap();
        let kernel = module.all(ItemKind::Kernel).last().unwrap();
        let items = [module.reached_from(kernel), vec![kernel]].concat();
        let names = items.iter().enumerate().map(|(index, &id)| (id, format!("g{index}")));
        let mut excerpt = Excerpt::new(&module, names.collect());
        items.into_iter().for_each(|id| excerpt.add(id));
        excerpt.finish("\n")
    }

    #[test]
    fn an_excerpt_has_no_trace_of_the_rest() {
        let module = r#"source_filename = "a.hip"
target triple = "t"
%0 = type { i8 }
%struct.S = type { %0 }
$k = comdat any
@other = global i8 0
@v = global %struct.S zeroinitializer
declare void @llvm.trap() #1
define amdgpu_kernel void @k(ptr %0) #7 comdat {
  %2 = getelementptr inbounds %0, ptr %0, i64 1 ; @other
  store ptr %0, ptr @v, !tbaa !8, !noalias !9
  call void asm "s_nop 1", ""(), !srcloc !4
  call void @llvm.trap()
  uselistorder ptr %0, { 1, 0 }
}
uselistorder ptr @v, { 1, 0 }
attributes #1 = { cold }
attributes #7 = { "a"="b" }
!4 = !{i64 12345}
!8 = !{!"_ZTS1S", !4, i64 0}
!9 = distinct !{!9, !"k: argument 0"}
"#;
        let expected = r#"target triple = "t"
$g1 = comdat any
%type.0 = type { %type.1 }
%type.1 = type { i8 }

@g0 = global %type.0 zeroinitializer
define amdgpu_kernel void @g1(ptr %0) #0 comdat {
  %2 = getelementptr inbounds %type.1, ptr %0, i64 1 ; @other
  store ptr %0, ptr @g0, !tbaa !0, !noalias !1
  call void asm "s_nop 1", ""(), !srcloc !{i64 0}
  call void @llvm.trap()
  uselistorder ptr %0, { 1, 0 }
}
attributes #0 = { "a"="b" }
!0 = !{!"_ZTS0", !2, i64 0}
!1 = distinct !{!1}
declare void @llvm.trap() #1
!2 = !{i64 12345}
attributes #1 = { cold }
"#;
        assert_eq!(excerpt_of_last_kernel(module), expected);
    }
}
