//! Finds code of one side that names something of the other. Clang notes such a use for the end of
//! the file, and saves no such note in a precompiled header.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::code::{Code, Finding};
use crate::lexer::is_word;

/// What a GPU cannot do, though clang lets a function for both sides say it until it is used there.
const HOST_ONLY_WORDS: &[&str] = &["throw", "try"];

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Host,
    Device,
    Both,
}

/// A member of a namespace or of a class.
struct Declaration {
    tokens: Range<usize>,
    /// The indices of the names that it declares.
    names: Vec<usize>,
    side: Side,
    is_function: bool,
    is_template: bool,
    is_const: bool,
    is_extern: bool,
    is_member: bool,
}

pub struct Crossings<'a> {
    code: &'a Code<'a>,
    declarations: Vec<Declaration>,
}

impl<'a> Crossings<'a> {
    pub fn new(code: &'a Code<'a>) -> Self {
        let mut crossings = Self { code, declarations: Vec::new() };
        crossings.add(code.all(), false, false);
        crossings
    }

    /// A device variable that anything but device code names. After a preamble it would be left
    /// out of the GPU's code, or not be registered.
    pub fn shared_variable(&self, is_own: impl Fn(usize) -> bool) -> Option<Finding> {
        let mut variables = HashMap::new();
        for declaration in &self.declarations {
            // An extern one matters only under -fgpu-rdc. The toolchain's type traits keep their
            // values in constants, and only ever read them.
            let Declaration { side, is_function, is_extern, is_const, tokens, names, .. } =
                declaration;
            let is_exempt = *is_extern || *is_const && is_own(tokens.start);
            if *side == Side::Device && !is_function && !is_exempt {
                variables.extend(names.iter().map(|&at| (self.code.token(at), at)));
            }
        }
        let host_code = self.declarations.iter().filter(|code| code.side != Side::Device);
        let mut uses = host_code.flat_map(|declaration| declaration.tokens.clone());
        let (name, at) = uses.find_map(|at| variables.get_key_value(self.code.token(at)))?;
        Some((*at, format!("the device variable '{name}', which host code may use")))
    }

    /// A function for both sides, among the tokens that `counts` picks, that uses what `side`
    /// lacks. Its error would come only once it is called there, and a preamble would lose it.
    ///
    /// A template is checked when the source instantiates it, and so keeps its errors.
    pub fn deferred_error(&self, side: Side, counts: impl Fn(usize) -> bool) -> Option<Finding> {
        let code = self.code;
        let (mut at_hand, mut functions, mut variables) =
            <(HashSet<_>, HashSet<_>, HashSet<_>)>::default();
        for declaration in &self.declarations {
            let names = declaration.names.iter().map(|&at| code.token(at));
            if declaration.side == side || declaration.side == Side::Both {
                at_hand.extend(names);
            } else if declaration.is_function {
                functions.extend(names);
            } else if declaration.is_const || declaration.is_member || side == Side::Host {
                at_hand.extend(names);
            } else if counts(declaration.tokens.start) {
                variables.extend(names);
            }
        }
        let is_lacking = |at: usize| {
            let word = code.token(at);
            let is_call = code.after(at) == "(" && functions.contains(word);
            (is_call || variables.contains(word)) && !at_hand.contains(word)
                || side == Side::Device && HOST_ONLY_WORDS.contains(&word)
        };
        let mut shared = self.declarations.iter().filter(|function| {
            let Declaration { is_function, is_template, side, tokens, .. } = function;
            *is_function && !is_template && *side == Side::Both && counts(tokens.start)
        });
        shared.find_map(|function| {
            let at = code.inside(code.body(function.tokens.clone())?).find(|&at| is_lacking(at))?;
            let name = function.names.first().map_or("an operator", |&name| code.token(name));
            Some((at, format!("'{name}', which is for both sides but uses '{}'", code.token(at))))
        })
    }

    fn add(&mut self, range: Range<usize>, in_template: bool, is_member: bool) {
        let code = self.code;
        for tokens in code.declarations(range) {
            let whole: Vec<_> = code.bare_level(tokens.clone()).collect();
            let level = code.after_template_head(&whole);
            let is_template = in_template || level.len() < whole.len();
            let has = |word| level.iter().any(|&at| code.token(at) == word);
            let mut marks = level.iter().map(|&at| code.token(at)).enumerate();
            let first_mark = marks.find(|(_, word)| matches!(*word, "(" | "operator" | "=" | "{"));
            let mut names = Vec::new();
            match first_mark {
                Some((index, "{")) if code.is_scope(level) => {
                    let is_class = has("struct") || has("class") || has("union");
                    self.add(code.inside(level[index]), is_template, is_class);
                    continue;
                }
                Some((index, "(")) => names.extend(index.checked_sub(1).map(|index| level[index])),
                Some((_, "operator")) => {}
                _ if has("typedef") || has("using") || has("enum") => {}
                _ => names.extend(declarators(code, level)),
            }
            self.declarations.push(Declaration {
                side: side_of(code, tokens.clone(), has("constexpr") || has("consteval")),
                names,
                tokens,
                is_function: matches!(first_mark, Some((_, "(" | "operator"))),
                is_template,
                is_const: has("const") || has("constexpr"),
                is_extern: level
                    .iter()
                    .any(|&at| code.token(at) == "extern" && !code.after(at).starts_with('"')),
                is_member,
            });
        }
    }
}

/// The names that stand where a variable's would.
fn declarators<'l>(code: &'l Code, level: &'l [usize]) -> impl Iterator<Item = usize> {
    let pairs = level.windows(2).take_while(|pair| code.token(pair[0]) != "=");
    let is_name = |pair: &&[usize]| {
        is_word(code.token(pair[0])) && matches!(code.token(pair[1]), ";" | "," | "=" | "[" | "{")
    };
    pairs.filter(is_name).map(|pair| pair[0])
}

/// By the declaration's own GNU attributes, and not by those of a lambda in it.
fn side_of(code: &Code, declaration: Range<usize>, is_constexpr: bool) -> Side {
    let own = code.level(declaration).take_while(|&at| !code.is_lambda(at));
    let lists = own.filter(|&at| code.before(at).starts_with("__attribute"));
    let names = lists.flat_map(|at| &code.tokens[code.inside(at)]);
    let names: Vec<_> = names.map(|name| name.trim_matches('_')).collect();
    let is_device =
        ["device", "constant", "managed", "global"].iter().any(|name| names.contains(name));
    match (names.contains(&"host"), is_device) {
        (true, true) => Side::Both,
        (false, true) => Side::Device,
        (false, false) if is_constexpr => Side::Both,
        _ => Side::Host,
    }
}

#[cfg(test)]
mod tests {
    use super::super::code::testing::{NOISE, Search, check, find};
    use super::*;

    const SHARED: Search = |code| Crossings::new(code).shared_variable(|_| false);
    const ON_DEVICE: Search = |code| Crossings::new(code).deferred_error(Side::Device, |_| true);
    const ON_HOST: Search = |code| Crossings::new(code).deferred_error(Side::Host, |_| true);

    #[test]
    fn a_device_variable_survives_where_only_device_code_names_it() {
        check(
            SHARED,
            &[
                "inline DEVICE int n = 5; inline void* f() { return &n; }",
                "static float c[4] DEVICE; struct S { HOST DEVICE float f() { return c[0]; } };",
                "template <class T = int> DEVICE T n{}; void f() { if (a) { g(&n<int>); } }",
                "struct S { static inline DEVICE int a, n; }; void* p = &S::n;",
                "extern \"C\" { DEVICE struct S n; } void* all[] = {&n};",
            ],
            &[
                "static DEVICE int n[] = {1, 2}; DEVICE int f(int i) { return n[i]; }",
                "void f() { auto op = [] DEVICE (int a) { return a; }; g(op); }",
                "extern DEVICE int n; void* f() { return &n; }",
                "template <class T, int N = 1> DEVICE A<T, N> n(T) = delete; int f(T n);",
                "struct S { DEVICE S& operator=(S); }; int f(S);",
            ],
        );
    }

    #[test]
    fn a_function_for_both_sides_survives_if_it_uses_what_both_have() {
        let passed = [
            "int g(); DEVICE int g(); HOST DEVICE inline int f() { return g(); }",
            "int g(); template <class T> struct S { HOST DEVICE T f() { return g(); } };",
            "const int n = 1; struct S { int m; constexpr int f() { return n + m; } };",
        ];
        check(
            ON_DEVICE,
            &[
                "int g(); HOST DEVICE inline int f(int x) { return x ? g() : 0; }",
                "extern int n; struct S { constexpr int operator()() { return n; } };",
                "constexpr int f(int x) { if (x) throw 1; return 0; }",
            ],
            &passed,
        );
        check(ON_HOST, &["DEVICE int g(); HOST DEVICE inline void f() { g(); }"], &passed);
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_tokens_get_an_answer(text in NOISE) {
            for search in [SHARED, ON_DEVICE, ON_HOST] {
                assert!(find(search, &text).is_none_or(|what| !what.is_empty()));
            }
        }
    }
}
