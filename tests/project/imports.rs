//! Which source file imports which, with each name followed to the file that defines it.
//!
//! A re-export imports nothing, and neither does an item under `#[cfg(test)]`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Component, Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, ImplItem, Item, Lit, Meta, Type, UseTree, Visibility};

/// The segments of a Rust path.
type Segments = Vec<String>;

/// Files are named by their path from the sources' root.
#[derive(Default)]
pub struct Graph {
    /// For each file, the files that it imports, with the names that it takes from each.
    pub imports: BTreeMap<String, BTreeMap<String, BTreeSet<String>>>,
    /// For each type, as `Name in FILE`, the files that have an inherent `impl` block for it.
    pub impls: BTreeMap<String, BTreeSet<String>>,
}

impl Graph {
    /// Reads the crates that start at `crate_roots`, which lie under `root`.
    pub fn read(root: &Path, crate_roots: &[&str]) -> Self {
        let mut graph = Self::default();
        for crate_root in crate_roots {
            let mut tree = Tree { root, modules: Vec::new() };
            tree.add_file(Path::new(crate_root), None);
            for (index, module) in tree.modules.iter().enumerate() {
                let imports = graph.imports.entry(module.file.clone()).or_default();
                let items = module.paths.iter().filter_map(|path| tree.resolve(index, path));
                for (home, name) in items.filter(|(home, _)| home.file != module.file) {
                    imports.entry(home.file.clone()).or_default().insert(name.clone());
                }
                for path in &module.impls {
                    let (home, name) = tree.resolve(index, path).unwrap_or((module, &path[0]));
                    let files = graph.impls.entry(format!("{name} in {}", home.file));
                    files.or_default().insert(module.file.clone());
                }
            }
        }
        graph
    }

    /// Each largest set of files that all import each other, directly or not.
    pub fn circles(&self) -> BTreeSet<BTreeSet<&String>> {
        let reach: BTreeMap<_, _> =
            self.imports.keys().map(|file| (file, self.reach(file))).collect();
        let circles = reach.iter().map(|(file, reached)| {
            reached.iter().copied().filter(|other| reach[other].contains(file)).collect()
        });
        circles.filter(|circle: &BTreeSet<_>| !circle.is_empty()).collect()
    }

    fn reach<'a>(&'a self, file: &'a String) -> BTreeSet<&'a String> {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![file]);
        while let Some(next) = pending.pop() {
            pending.extend(self.imports[next].keys().filter(|&import| reached.insert(import)));
        }
        reached
    }
}

/// The modules of one crate. The first is its root.
struct Tree<'a> {
    root: &'a Path,
    modules: Vec<Module>,
}

#[derive(Default)]
struct Module {
    file: String,
    parent: Option<usize>,
    children: BTreeMap<String, usize>,
    /// What each name that a `use` brings in stands for.
    aliases: BTreeMap<String, Segments>,
    /// Every path that it mentions outside re-exports.
    paths: Vec<Segments>,
    /// The type of each inherent `impl` block.
    impls: Vec<Segments>,
}

impl Tree<'_> {
    fn add_file(&mut self, file: &Path, parent: Option<usize>) -> usize {
        let text = fs::read_to_string(self.root.join(file)).unwrap();
        let owns_dir = parent.is_none() || file.ends_with("mod.rs");
        let dir = if owns_dir { file.with_file_name("") } else { file.with_extension("") };
        self.add_module(file, &dir, &syn::parse_file(&text).unwrap().items, parent)
    }

    /// The files of the module's children lie in `dir`.
    fn add_module(
        &mut self,
        file: &Path,
        dir: &Path,
        items: &[Item],
        parent: Option<usize>,
    ) -> usize {
        let mut module = Module { file: file.display().to_string(), parent, ..Module::default() };
        items.iter().for_each(|item| module.visit_item(item));
        let index = self.modules.len();
        self.modules.push(module);
        for item in items {
            let Item::Mod(child) = item else { continue };
            if is_test_only(&child.attrs) {
                continue;
            }
            let (name, parent) = (child.ident.to_string(), Some(index));
            let (inner, flat) = (dir.join(&name), dir.join(format!("{name}.rs")));
            let child = match (&child.content, path_attribute(file, &child.attrs)) {
                (Some((_, items)), _) => self.add_module(file, &inner, items, parent),
                (_, Some(path)) => self.add_file(&path, parent),
                _ if self.root.join(&flat).exists() => self.add_file(&flat, parent),
                _ => self.add_file(&inner.join("mod.rs"), parent),
            };
            self.modules[index].children.insert(name, child);
        }
        index
    }

    /// The module that defines what `path` names in module `start`, and its name there.
    /// `None` for a local name, or one from another crate.
    fn resolve<'a>(&'a self, start: usize, path: &'a [String]) -> Option<(&'a Module, &'a String)> {
        let (mut index, mut rest) = (start, Vec::from_iter(path));
        let mut is_first = true;
        loop {
            let (module, name) = (&self.modules[index], rest.remove(0));
            let child = module.children.get(name).filter(|_| !rest.is_empty());
            // In `use which::which`, the first `which` is a crate.
            let alias =
                module.aliases.get(name).filter(|alias| alias[0] != *name || rest.is_empty());
            match (name.as_str(), child, alias) {
                ("crate" | "self" | "super", ..) if rest.is_empty() => return None,
                ("crate", ..) => index = 0,
                ("self", ..) => {}
                ("super", ..) => index = module.parent?,
                (_, Some(&child), _) => index = child,
                (_, _, Some(alias)) => {
                    rest.splice(..0, alias);
                    is_first = true;
                    continue;
                }
                _ if is_first => return None,
                _ => {
                    let home = module.children.get(name).map_or(module, |&at| &self.modules[at]);
                    return Some((home, name));
                }
            }
            is_first = false;
        }
    }
}

impl Module {
    fn add_use(&mut self, tree: &UseTree, mut path: Segments, is_reexport: bool) {
        let (ident, rename) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(&step.tree, path, is_reexport);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.add_use(tree, path.clone(), is_reexport);
                }
                return;
            }
            UseTree::Glob(_) => {
                assert!(!is_reexport, "{}: name what is re-exported, in place of `*`", self.file);
                return self.paths.push([path, vec!["*".into()]].concat());
            }
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        if ident != "self" {
            path.push(ident.to_string());
        }
        let name = rename.unwrap_or_else(|| path[path.len() - 1].clone());
        if !is_reexport {
            self.paths.push(path.clone());
        }
        // `use anyhow::{self}` gives a crate the name that it has.
        if path != [name.clone()] {
            self.aliases.insert(name, path);
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        let attributes: &[Attribute] = match item {
            Item::Mod(_) => return,
            Item::Const(item) => &item.attrs,
            Item::Enum(item) => &item.attrs,
            Item::Fn(item) => &item.attrs,
            Item::Impl(item) => &item.attrs,
            Item::Static(item) => &item.attrs,
            Item::Struct(item) => &item.attrs,
            Item::Use(item) => &item.attrs,
            _ => &[],
        };
        if is_test_only(attributes) {
            return;
        }
        if let Item::Use(item) = item {
            let is_reexport = !matches!(item.vis, Visibility::Inherited);
            return self.add_use(&item.tree, Vec::new(), is_reexport);
        }
        if let Item::Impl(item) = item
            && let (None, Type::Path(of_type)) = (&item.trait_, &*item.self_ty)
        {
            self.impls.push(segments(&of_type.path));
        }
        visit::visit_item(self, item);
    }

    fn visit_impl_item(&mut self, item: &ImplItem) {
        if !matches!(item, ImplItem::Fn(function) if is_test_only(&function.attrs)) {
            visit::visit_impl_item(self, item);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(segments(path));
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.paths.extend(paths_in(call.tokens.clone()));
    }
}

fn segments(path: &syn::Path) -> Segments {
    path.segments.iter().map(|segment| segment.ident.to_string()).collect()
}

/// The paths among a macro's arguments, which need not parse as anything.
fn paths_in(tokens: TokenStream) -> Vec<Segments> {
    let (mut paths, mut punctuation) = (Vec::<Segments>::new(), String::new());
    for token in tokens {
        match (token, paths.last_mut()) {
            (TokenTree::Punct(mark), _) => {
                punctuation.push(mark.as_char());
                continue;
            }
            (TokenTree::Ident(name), Some(path)) if punctuation == "::" => {
                path.push(name.to_string())
            }
            (TokenTree::Ident(name), _) if punctuation != "." => paths.push(vec![name.to_string()]),
            (TokenTree::Group(group), _) => paths.extend(paths_in(group.stream())),
            _ => {}
        }
        punctuation.clear();
    }
    paths
}

fn is_test_only(attributes: &[Attribute]) -> bool {
    let mut lists = attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    lists.any(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test")
}

/// The file that a `#[path]` in `file` names.
fn path_attribute(file: &Path, attributes: &[Attribute]) -> Option<PathBuf> {
    let attribute = attributes.iter().find(|attribute| attribute.path().is_ident("path"))?;
    let Meta::NameValue(pair) = &attribute.meta else { return None };
    let Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) = &pair.value else { return None };
    let mut path = file.with_file_name("");
    for component in Path::new(&text.value()).components() {
        if component == Component::ParentDir {
            path.pop();
        } else {
            path.push(component);
        }
    }
    Some(path)
}

#[test]
fn names_are_followed_to_their_definitions() {
    let root = tempfile::tempdir().unwrap();
    for (file, text) in [
        ("lib.rs", "mod a; mod b; mod c; pub use a::A as Renamed; pub use b::b;"),
        ("a.rs", "pub struct A; impl A { fn f() { assert!(super::b()) } }"),
        ("b.rs", "use crate::Renamed; impl Renamed {} pub fn b() { crate::c::c() }"),
        ("c.rs", "use which::which; pub fn c() { which() } #[cfg(test)] use super::a::A;"),
    ] {
        fs::write(root.path().join(file), text).unwrap();
    }
    let graph = Graph::read(root.path(), &["lib.rs"]);
    assert_eq!(format!("{:?}", graph.circles()), r#"{{"a.rs", "b.rs"}}"#);
    assert_eq!(format!("{:?}", graph.impls), r#"{"A in a.rs": {"a.rs", "b.rs"}}"#);
    assert!(graph.imports["b.rs"].contains_key("c.rs") && graph.imports["lib.rs"].is_empty());
}
