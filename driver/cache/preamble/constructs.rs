//! Finds in preprocessed text the constructs that leave state which clang does not save.
//!
//! It reads brackets and a few words, and no grammar. Where that cannot tell, it refuses.

use std::collections::HashMap;
use std::ops::Range;

use crate::lexer::is_word;

/// After one of these words, `[` starts a lambda and no subscript.
const OPERATOR_WORDS: &[&str] = &[
    "__extension__",
    "__imag__",
    "__real__",
    "and",
    "bitand",
    "bitor",
    "case",
    "co_await",
    "co_return",
    "co_yield",
    "compl",
    "do",
    "else",
    "not",
    "not_eq",
    "or",
    "requires",
    "return",
    "sizeof",
    "throw",
    "xor",
];

/// What may follow a lambda's captures, other than a word.
const AFTER_CAPTURES: &[&str] = &["(", "{", "<", "-", "["];

/// Their parentheses hold no parameters.
const SPECIFIERS: &[&str] = &["__attribute__", "__attribute", "__declspec", "alignas", "decltype"];

/// The attributes that put a variable on the device.
const DEVICE_STORAGE: &[&str] = &["device", "constant", "managed"];

/// Nothing that people write comes near it.
const DEEPEST: usize = 200;

/// A construct that does not survive: the index of a token of it, and what it is.
pub type Finding = (usize, String);

struct Variable {
    /// The index of that token.
    name: usize,
    is_const: bool,
}

/// Tokens whose brackets pair up.
pub struct Code<'a> {
    tokens: &'a [&'a str],
    /// For each token, the index after it, or after the group that it opens.
    next: Vec<usize>,
}

impl<'a> Code<'a> {
    pub fn new(tokens: &'a [&'a str]) -> Result<Self, Finding> {
        let mut next: Vec<_> = (1..=tokens.len()).collect();
        let mut open = Vec::new();
        let odd = |at| (at, "brackets that fatcc cannot follow".to_owned());
        for (at, token) in tokens.iter().enumerate() {
            match *token {
                "(" | "[" | "{" if open.len() == DEEPEST => return Err(odd(at)),
                "(" | "[" | "{" => open.push(at),
                ")" | "]" | "}" => next[open.pop().ok_or_else(|| odd(at))?] = at + 1,
                _ => {}
            }
        }
        open.pop().map_or(Ok(Self { tokens, next }), |at| Err(odd(at)))
    }

    /// A lambda that takes its number from its namespace. After a preamble the count starts anew,
    /// so a lambda of the source's would get the same symbol.
    pub fn shared_lambda(&self) -> Option<Finding> {
        self.shared_lambda_in(0..self.tokens.len())
    }

    /// A device variable that anything but device code names. Clang forgets that the host uses it,
    /// and then leaves it out of the GPU's code or does not register it.
    ///
    /// The toolchain's type traits keep their values in such constants, and only ever read them.
    pub fn shared_device_variable(&self, is_own: impl Fn(usize) -> bool) -> Option<Finding> {
        let (mut declared, mut host_code) = (Vec::new(), Vec::new());
        self.sort_by_side(0..self.tokens.len(), &mut declared, &mut host_code);
        declared.retain(|variable| !(variable.is_const && is_own(variable.name)));
        let variables: HashMap<_, _> =
            declared.iter().map(|variable| (self.tokens[variable.name], variable.name)).collect();
        let (name, at) = host_code
            .into_iter()
            .flatten()
            .find_map(|at| variables.get_key_value(self.tokens[at]))?;
        Some((*at, format!("the device variable '{name}', which host code may use")))
    }

    /// A class that may have a private field, among the tokens that `counts` picks.
    pub fn private_field(&self, counts: impl Fn(usize) -> bool) -> Option<Finding> {
        (0..self.tokens.len()).filter(|&at| counts(at)).find_map(|at| match self.tokens[at..] {
            ["private", ":", ..] => Some((at, "a private section".into())),
            ["class", ..] if self.before(at) != "enum" && self.starts_definition(at) => {
                Some((at, format!("the class '{}'", self.token(at + 1))))
            }
            _ => None,
        })
    }

    /// A lambda or a type whose only name is its place, among the tokens that `counts` picks.
    pub fn named_by_place(&self, counts: impl Fn(usize) -> bool) -> Option<Finding> {
        (0..self.tokens.len()).filter(|&at| counts(at)).find_map(|at| match self.tokens[at] {
            "[" if self.is_lambda(at) => Some((at, "a lambda".into())),
            key @ ("struct" | "class" | "union" | "enum") => {
                let next = self.without_specifiers(at + 1..self.tokens.len()).next()?;
                let has_typedef =
                    self.before(at) == "typedef" && is_word(self.token(self.next[next]));
                let is_unnamed = matches!(self.tokens[next], "{" | ":") && !has_typedef;
                is_unnamed.then(|| (at, format!("an unnamed {key}")))
            }
            _ => None,
        })
    }

    fn shared_lambda_in(&self, range: Range<usize>) -> Option<Finding> {
        self.declarations(range).find_map(|declaration| {
            let level: Vec<_> = self.level(declaration.clone()).collect();
            let words: Vec<_> = level.iter().map(|&at| self.tokens[at]).collect();
            let is_namespace = match words[..] {
                ["extern", _, "{"] => true,
                [.., "{"] => words.contains(&"namespace"),
                _ => false,
            };
            if is_namespace {
                return self.shared_lambda_in(self.inside(level[level.len() - 1]));
            }
            let lambda = self.lambda_outside_statements(declaration)?;
            let before = &words[..level.partition_point(|&at| at < lambda)];
            // An inline variable numbers its own lambdas.
            if before.contains(&"inline") && before.last() == Some(&"=") && level.contains(&lambda)
            {
                return None;
            }
            let mut names =
                before.iter().rev().skip_while(|word| !matches!(**word, "=" | "(" | "{"));
            let name = names.find(|word| is_word(word)).unwrap_or(&"a declaration");
            Some((lambda, format!("a lambda outside any function or class, in '{name}'")))
        })
    }

    /// Only the body of a function or a class holds a semicolon, and no initialiser does.
    fn lambda_outside_statements(&self, range: Range<usize>) -> Option<usize> {
        self.level(range).find_map(|at| match self.tokens[at] {
            "[" if self.is_lambda(at) => Some(at),
            "{" if self.has_statements(at) => None,
            "(" | "[" | "{" => self.lambda_outside_statements(self.inside(at)),
            _ => None,
        })
    }

    fn is_lambda(&self, at: usize) -> bool {
        let (before, after) = (self.before(at), self.token(self.next[at]));
        let is_attribute = self.token(at + 1) == "[" || before == "[";
        let is_subscript = before == "]" || is_word(before) && !OPERATOR_WORDS.contains(&before);
        // In `int (*rows)[2][3]`, the second bracket starts no attribute.
        let goes_on = is_word(after)
            || AFTER_CAPTURES.contains(&after)
                && (after != "[" || self.token(self.next[at] + 1) == "[");
        self.tokens[at] == "[" && !is_attribute && !is_subscript && goes_on
    }

    /// Collects the device variables, and the tokens that the host may compile.
    fn sort_by_side(
        &self,
        range: Range<usize>,
        variables: &mut Vec<Variable>,
        host_code: &mut Vec<Range<usize>>,
    ) {
        for declaration in self.declarations(range) {
            let attributes = self.attributes(declaration.clone());
            let has = |names: &[&str]| attributes.iter().any(|name| names.contains(name));
            let level: Vec<_> = self.without_specifiers(declaration.clone()).collect();
            if has(&["host"]) || !has(DEVICE_STORAGE) && !has(&["global"]) {
                let body = level.last().copied().filter(|&at| self.tokens[at] == "{");
                host_code.push(declaration.start..body.unwrap_or(declaration.end));
                if let Some(body) = body {
                    self.sort_by_side(self.inside(body), variables, host_code);
                }
            } else if !self.is_function(&level) && !self.is_extern(&level) {
                let level = self.after_template_head(&level);
                let is_const =
                    level.iter().any(|&at| matches!(self.tokens[at], "const" | "constexpr"));
                let declarators = level.windows(2).take_while(|pair| self.tokens[pair[0]] != "=");
                for pair in declarators.filter(|pair| is_word(self.tokens[pair[0]])) {
                    if matches!(self.tokens[pair[1]], ";" | "," | "=" | "[" | "{") {
                        variables.push(Variable { name: pair[0], is_const });
                    }
                }
            }
        }
    }

    /// Whether parameters come before any initialiser.
    fn is_function(&self, level: &[usize]) -> bool {
        let mut words = self.after_template_head(level).iter().map(|&at| self.tokens[at]);
        let first = words.find(|word| matches!(*word, "(" | "operator" | "=" | "{"));
        matches!(first, Some("(" | "operator"))
    }

    /// Only under `-fgpu-rdc` does it matter that the host uses such a variable.
    fn is_extern(&self, level: &[usize]) -> bool {
        level.iter().any(|&at| self.tokens[at] == "extern" && !self.token(at + 1).starts_with('"'))
    }

    fn after_template_head<'l>(&self, level: &'l [usize]) -> &'l [usize] {
        let Some(start) = level.iter().position(|&at| self.tokens[at] == "template") else {
            return level;
        };
        let mut depth = 0;
        for (index, &at) in level.iter().enumerate().skip(start) {
            match self.tokens[at] {
                "<" => depth += 1,
                ">" if depth == 1 => return &level[index + 1..],
                ">" => depth -= 1,
                _ => {}
            }
        }
        level
    }

    /// The names in the declaration's own GNU attributes, and not in a lambda's.
    fn attributes(&self, declaration: Range<usize>) -> Vec<&'a str> {
        let own = self.level(declaration).take_while(|&at| !self.is_lambda(at));
        let lists = own.filter(|&at| self.before(at).starts_with("__attribute"));
        let names = lists.flat_map(|at| &self.tokens[self.inside(at)]);
        names.map(|name| name.trim_matches('_')).collect()
    }

    /// Whether a body follows the class key at `at`, which may also start a template's parameter.
    fn starts_definition(&self, at: usize) -> bool {
        let mut words =
            self.without_specifiers(at + 1..self.tokens.len()).map(|at| self.tokens[at]);
        matches!(words.find(|word| !is_word(word)), Some("{" | ":" | "<"))
    }

    fn has_statements(&self, brace: usize) -> bool {
        let is_statement = |word| matches!(word, ";" | "if" | "for" | "while" | "switch" | "try");
        self.level(self.inside(brace)).any(|at| is_statement(self.tokens[at]))
    }

    /// Splits after each semicolon and each pair of braces.
    fn declarations(&self, mut range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || {
            let last = self.level(range.clone()).find(|&at| matches!(self.tokens[at], ";" | "{"));
            let declaration = range.start..last.map_or(range.end, |at| self.next[at]);
            range.start = declaration.end;
            (!declaration.is_empty()).then_some(declaration)
        })
    }

    /// The tokens of `range` that are inside none of its brackets. A group is its opening bracket.
    fn level(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let all = std::iter::successors(Some(range.start), |&at| self.next.get(at).copied());
        all.take_while(move |&at| at < range.end)
    }

    fn without_specifiers(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        self.level(range).filter(|&at| {
            let is_attribute = self.tokens[at..].starts_with(&["[", "["]);
            !is_attribute
                && ![self.tokens[at], self.before(at)].iter().any(|word| SPECIFIERS.contains(word))
        })
    }

    fn inside(&self, bracket: usize) -> Range<usize> {
        bracket + 1..(self.next[bracket] - 1).max(bracket + 1)
    }

    fn token(&self, at: usize) -> &'a str {
        self.tokens.get(at).unwrap_or(&"")
    }

    fn before(&self, at: usize) -> &'a str {
        self.token(at.wrapping_sub(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lexer;

    type Search = fn(&Code) -> Option<Finding>;

    fn find(search: Search, text: &str) -> Option<String> {
        let text = text.replace("DEVICE", "__attribute__((device))");
        let text = text.replace("HOST", "__attribute__((__host__))");
        let tokens: Vec<_> = lexer::tokens(&text).collect();
        Code::new(&tokens).map_or_else(Some, |code| search(&code)).map(|(_, what)| what)
    }

    #[track_caller]
    fn check(search: Search, found: &[&str], passed: &[&str]) {
        found.iter().for_each(|text| assert!(find(search, text).is_some(), "missed: {text}"));
        passed.iter().for_each(|text| assert_eq!(find(search, text), None, "{text}"));
    }

    #[test]
    fn a_lambda_survives_only_in_a_function_a_class_or_an_inline_variable() {
        let search: Search = |code| code.shared_lambda();
        check(
            search,
            &[
                "namespace a { inline namespace b { extern \"C++\" { auto f = [] { return 1; }; } } }",
                "void (*f)(int){[](int) { g(); }};",
                "S s = (S){1, {+[] {}}};",
                "inline void f(int = [] { return 1; }());",
                "int n = sizeof <::> mutable {};",
                "int n = 1 > []<class T>(T) { return 1; }(0);",
                "using F = decltype([] [[nodiscard]] { return 1; });",
                "inline int a = 1, b = 2; auto f = [] DEVICE () {};",
                "}",
            ],
            &[
                "inline auto f = [] { return 1; };",
                "void f() { if (a) { g([] {}); } }",
                "struct S { int n = [] { return 1; }(); };",
                "[[nodiscard]] int a[2]{1, 2}, b[1][2]{}; void* operator new[](size_t);",
                "template <class T> struct A<T[]> {}; void f(int (*rows)[2][3]);",
            ],
        );
        let said = find(search, "constexpr auto twice = [](int x) { return 2 * x; };");
        assert!(said.unwrap().ends_with("'twice'"));
    }

    #[test]
    fn a_device_variable_survives_where_only_device_code_names_it() {
        check(
            |code| code.shared_device_variable(|_| false),
            &[
                "inline DEVICE int n = 5; inline void* f() { return &n; }",
                "static float c[4] DEVICE; struct S { HOST DEVICE float f() { return c[0]; } };",
                "template <class T = int> DEVICE T n{}; void f() { if (a) { g(&n<int>); } }",
                "struct S { static inline DEVICE int a, n; }; void* p = &S::n;",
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
    fn private_fields_and_unnamed_types_are_found() {
        check(
            |code| code.private_field(|_| true),
            &[
                "class A { int n; };",
                "class [[x]] A final : B {};",
                "struct A { private: int n; };",
            ],
            &["enum class E { a };", "template <class T, class U> struct A { class B; };"],
        );
        check(
            |code| code.named_by_place(|_| true),
            &["enum { a };", "struct __attribute__((packed)) {} s;", "void f() { g([&] {}); }"],
            &["typedef struct { int a[2]; } S;", "enum class E : int {};"],
        );
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_tokens_get_an_answer(text in r"(\(\)|\[\]|\{\}|[(\[{}\]);=<>,]|DEVICE |class |namespace |template |__attribute__ |a ){0,16}") {
            let all: Search = |code| {
                let found = [code.shared_lambda(), code.shared_device_variable(|_| false), code.private_field(|_| true), code.named_by_place(|_| true)];
                found.into_iter().flatten().next()
            };
            assert!(find(all, &text).is_none_or(|what| !what.is_empty()));
        }
    }
}
