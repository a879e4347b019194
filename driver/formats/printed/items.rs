//! A module's top-level items, and which of them each one names.

use std::collections::{HashMap, HashSet};
use std::ops::{Index, Range};

use bstr::ByteSlice;

use super::tokens::{Token, TokenKind, tokens};
use crate::formats::{Error, Result};

/// After one of these, `%0` is a type and not a value. An excerpt renames its types, so one in which
/// this rule has gone wrong does not parse.
const BEFORE_TYPES: &[&str] = &["alloca", "load", "getelementptr", "inbounds", "nuw", "nusw", "x"];

/// Its place in the module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ItemId(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ItemKind {
    Type,
    Variable,
    Kernel,
    /// One that is defined, and is no kernel.
    Function,
    Declaration,
    Attributes,
    NamedMetadata,
    Metadata,
}

pub struct Item<'a> {
    pub kind: ItemKind,
    /// With its sigil.
    pub name: &'a str,
    pub text: &'a str,
    /// Each place in the text that names an item, its own name among them.
    pub links: Vec<(Range<usize>, ItemId)>,
}

pub struct PrintedModule<'a> {
    /// The lines with the data layout and the triple.
    pub target: Vec<&'a str>,
    items: Vec<Item<'a>>,
    by_name: HashMap<&'a str, ItemId>,
}

impl<'a> Item<'a> {
    /// The line that defines it, without a function's body.
    pub fn head(&self) -> &'a str {
        self.text.lines().next().unwrap_or_default()
    }

    pub fn has_body(&self) -> bool {
        matches!(self.kind, ItemKind::Kernel | ItemKind::Function)
    }

    /// Whether its head has this keyword.
    pub fn is(&self, word: &str) -> bool {
        tokens(self.head()).any(|token| token.text == word)
    }

    /// Its name in an object, unless it is private or has only a number.
    pub fn symbol(&self) -> &'a str {
        self.name.get(1..).unwrap_or_default().trim_matches('"')
    }

    pub fn is_unnamed(&self) -> bool {
        is_number(self.name)
    }

    /// A variable's address space.
    pub fn address_space(&self) -> &'a str {
        let own =
            tokens(self.text).take_while(|token| !matches!(token.text, "global" | "constant"));
        own.skip_while(|token| token.text != "addrspace").nth(2).map_or("0", |token| token.text)
    }

    /// Whether it is a variable in the memory that a work-group shares, which no object holds.
    pub fn is_shared(&self) -> bool {
        self.kind == ItemKind::Variable && self.address_space() == "3"
    }

    /// The text of its line ahead of `at`.
    pub fn line_before(&self, at: usize) -> &'a str {
        self.text[..at].rsplit('\n').next().unwrap_or_default()
    }
}

impl<'a> PrintedModule<'a> {
    /// The order of uses is kept inside each function, and dropped for the module's own values.
    pub fn parse(text: &'a [u8]) -> Result<Self> {
        let mut module = Self { target: Vec::new(), items: Vec::new(), by_name: HashMap::new() };
        let mut rest = text;
        while !rest.is_empty() {
            let end = match rest.starts_with(b"define ") {
                true => rest.find("\n}\n").ok_or(Error::CutShort("a function"))? + 2,
                false => rest.find_byte(b'\n').unwrap_or(rest.len()),
            };
            if !rest.starts_with(b";") {
                module.add(rest[..end].to_str().map_err(Error::in_part("the module"))?)?;
            }
            rest = rest.get(end + 1..).unwrap_or_default();
        }
        for index in 0..module.items.len() {
            module.items[index].links = module.links_of(&module.items[index])?;
        }
        Ok(module)
    }

    fn add(&mut self, text: &'a str) -> Result<()> {
        let Some(first) = tokens(text).next() else { return Ok(()) };
        let head = text.lines().next().unwrap_or_default();
        let (kind, sigil) = match (first.text, first.text.as_bytes()[0]) {
            ("source_filename" | "uselistorder", _) => return Ok(()),
            (_, b'$') if text.ends_with(" = comdat any") => return Ok(()),
            ("target", _) => {
                self.target.push(text);
                return Ok(());
            }
            ("define", _) if tokens(head).any(|token| token.text == "amdgpu_kernel") => {
                (ItemKind::Kernel, '@')
            }
            ("define", _) => (ItemKind::Function, '@'),
            ("declare", _) => (ItemKind::Declaration, '@'),
            ("attributes", _) => (ItemKind::Attributes, '#'),
            (_, b'%') => (ItemKind::Type, '%'),
            (_, b'@') => (ItemKind::Variable, '@'),
            (name, b'!') if is_number(name) => (ItemKind::Metadata, '!'),
            (_, b'!') => (ItemKind::NamedMetadata, '!'),
            ("module", _) => return Err(Error::Unexpected("assembly outside a function".into())),
            _ => return Err(Error::Unexpected(format!("the line `{head:.40}`"))),
        };
        let name = tokens(head).find(|token| token.text.starts_with(sigil));
        let name = name.ok_or(Error::Malformed("an item has no name"))?.text;
        if self.by_name.insert(name, ItemId(self.items.len())).is_some() {
            return Err(Error::Malformed("two items have one name"));
        }
        self.items.push(Item { kind, name, text, links: Vec::new() });
        Ok(())
    }

    fn links_of(&self, item: &Item) -> Result<Vec<(Range<usize>, ItemId)>> {
        let has_values = item.has_body();
        let (mut links, mut before) = (Vec::new(), "");
        for token @ Token { kind, text, start } in tokens(item.text) {
            let before = std::mem::replace(&mut before, text);
            let must_exist = match text.as_bytes()[0] {
                _ if kind != TokenKind::Name => continue,
                b'%' if has_values && is_number(text) && !BEFORE_TYPES.contains(&before) => {
                    continue;
                }
                b'!' if !is_number(text) => continue,
                b'%' => false,
                _ => true,
            };
            match self.by_name.get(text) {
                Some(&target) => links.push((start..token.end(), target)),
                None if must_exist => {
                    return Err(Error::Unexpected(format!("the name {text:.60}")));
                }
                None => {}
            }
        }
        Ok(links)
    }

    /// In the module's order.
    pub fn ids(&self) -> impl Iterator<Item = ItemId> + use<> {
        (0..self.items.len()).map(ItemId)
    }

    pub fn all(&self, kind: ItemKind) -> impl Iterator<Item = ItemId> {
        self.ids().filter(move |&id| self[id].kind == kind)
    }

    /// The other items of a kind that `id` names, as often as it does.
    pub fn named_by(&self, id: ItemId, kind: ItemKind) -> impl Iterator<Item = ItemId> {
        let targets = self[id].links.iter().map(|(_, target)| *target);
        targets.filter(move |&target| target != id && self[target].kind == kind)
    }

    /// The variables and functions that `root` names, and those that they name, in the module's order.
    pub fn reached_from(&self, root: ItemId) -> Vec<ItemId> {
        let (mut reached, mut waiting) = (HashSet::new(), vec![root]);
        while let Some(id) = waiting.pop() {
            for kind in [ItemKind::Variable, ItemKind::Function] {
                waiting.extend(self.named_by(id, kind).filter(|&target| reached.insert(target)));
            }
        }
        let mut reached = Vec::from_iter(reached);
        reached.sort_unstable();
        reached
    }

    /// The functions among those.
    pub fn callees_of(&self, root: ItemId) -> Vec<ItemId> {
        self.reached_from(root)
            .into_iter()
            .filter(|&id| self[id].kind == ItemKind::Function)
            .collect()
    }

    /// Each string attribute of a function as `"key"` or `"key"="value"`.
    pub fn attributes_of(&self, function: ItemId) -> impl Iterator<Item = &'a str> {
        let (item, head_end) = (&self[function], self[function].head().len());
        let in_head = item.links.iter().take_while(move |(place, _)| place.start < head_end);
        let groups = in_head.map(|(_, id)| &self[*id]).filter(|it| it.kind == ItemKind::Attributes);
        groups.flat_map(|group| group.text.split(' ').filter(|word| word.starts_with('"')))
    }
}

impl<'a> Index<ItemId> for PrintedModule<'a> {
    type Output = Item<'a>;

    fn index(&self, ItemId(index): ItemId) -> &Item<'a> {
        &self.items[index]
    }
}

fn is_number(name: &str) -> bool {
    name.len() > 1 && name.bytes().skip(1).all(|byte| byte.is_ascii_digit())
}
