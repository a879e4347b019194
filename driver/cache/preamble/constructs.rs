//! Finds the lambdas, types and fields whose names or warnings a preamble would change.

use std::ops::Range;

use super::code::{Code, Finding};
use crate::lexer::is_word;

/// A lambda or an unnamed class whose symbols take a number from a count that the source goes on
/// with. After a preamble that count is another, so two lambdas may get one symbol.
pub fn numbered(code: &Code, range: Range<usize>) -> Option<Finding> {
    code.declarations(range).find_map(|declaration| {
        let level: Vec<_> = code.level(declaration.clone()).collect();
        let words: Vec<_> = level.iter().map(|&at| code.token(at)).collect();
        let is_unnamed_class = |&at: &usize| code.is_unnamed_type(at) && code.token(at) != "enum";
        let unnamed = |at| (at, format!("an unnamed {} that has no linkage", code.token(at)));
        let body = || code.inside(level[level.len() - 1]);
        match words[..] {
            [.., "namespace", "{"] => {
                body().find(is_unnamed_class).map(unnamed).or_else(|| numbered(code, body()))
            }
            ["extern", _, "{"] => numbered(code, body()),
            [.., "{"] if words.contains(&"namespace") => numbered(code, body()),
            _ => {
                let class = level.iter().copied().find(is_unnamed_class).map(unnamed);
                class.or_else(|| shared_lambda(code, declaration, &level))
            }
        }
    })
}

/// A lambda in one of a namespace's declarations, if the namespace numbers it.
fn shared_lambda(code: &Code, declaration: Range<usize>, level: &[usize]) -> Option<Finding> {
    let lambda = lambda_outside_statements(code, declaration)?;
    let before = level.iter().take_while(|&&at| at < lambda);
    let before: Vec<_> = before.map(|&at| code.token(at)).collect();
    // An inline variable numbers its own lambdas.
    if before.contains(&"inline") && before.last() == Some(&"=") && level.contains(&lambda) {
        return None;
    }
    let mut names = before.iter().rev().skip_while(|word| !matches!(**word, "=" | "(" | "{"));
    let name = names.find(|word| is_word(word)).unwrap_or(&"a declaration");
    Some((lambda, format!("a lambda outside any function or class, in '{name}'")))
}

/// Only the body of a function or a class holds statements, and no initialiser does.
fn lambda_outside_statements(code: &Code, range: Range<usize>) -> Option<usize> {
    let is_statement =
        |at| matches!(code.token(at), ";" | "if" | "for" | "while" | "switch" | "try");
    code.level(range).find_map(|at| match code.token(at) {
        _ if code.is_lambda(at) => Some(at),
        "{" if code.level(code.inside(at)).any(is_statement) => None,
        "(" | "[" | "{" => lambda_outside_statements(code, code.inside(at)),
        _ => None,
    })
}

/// A class that may have a private field, among the tokens that `counts` picks.
pub fn private_field(code: &Code, counts: impl Fn(usize) -> bool) -> Option<Finding> {
    // The word may also start a template's parameter.
    let has_body = |at: usize| {
        let mut words = code.bare_level(at + 1..code.all().end).map(|at| code.token(at));
        matches!(words.find(|word| !is_word(word)), Some("{" | ":" | "<"))
    };
    code.all().filter(|&at| counts(at)).find_map(|at| match code.tokens[at..] {
        ["private", ":", ..] => Some((at, "a private section".into())),
        ["class", name, ..] if code.before(at) != "enum" && has_body(at) => {
            Some((at, format!("the class '{name}'")))
        }
        _ => None,
    })
}

/// A lambda or a type whose printed name is its place, among the tokens that `counts` picks.
pub fn named_by_place(code: &Code, counts: impl Fn(usize) -> bool) -> Option<Finding> {
    let is_nameless = |at| code.is_lambda(at) || code.is_unnamed_type(at);
    let at = code.all().find(|&at| counts(at) && is_nameless(at))?;
    match code.token(at) {
        "[" => Some((at, "a lambda".into())),
        key => Some((at, format!("an unnamed {key}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::super::code::testing::{NOISE, Search, check, find};
    use super::*;

    const NUMBERED: Search = |code| numbered(code, code.all());
    const PRIVATE: Search = |code| private_field(code, |_| true);
    const BY_PLACE: Search = |code| named_by_place(code, |_| true);

    #[test]
    fn a_lambda_survives_only_in_a_function_a_class_or_an_inline_variable() {
        check(
            NUMBERED,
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
        let said = find(NUMBERED, "constexpr auto twice = [](int x) { return 2 * x; };");
        assert!(said.unwrap().ends_with("'twice'"));
    }

    #[test]
    fn an_unnamed_class_survives_only_where_it_has_linkage() {
        check(
            NUMBERED,
            &[
                "static struct { int a; } s;",
                "typedef union { int a; } *Pointer;",
                "namespace { struct A { struct : B {} member; }; }",
            ],
            &["typedef struct { int a; } A, *P;", "struct A { union { int a; }; };", "enum { a };"],
        );
    }

    #[test]
    fn private_fields_and_unnamed_types_are_found() {
        check(
            PRIVATE,
            &[
                "class A { int n; };",
                "class [[x]] A final : B {};",
                "struct A { private: int n; };",
            ],
            &["enum class E { a };", "template <class T, class U> struct A { class B; };"],
        );
        check(
            BY_PLACE,
            &["enum { a };", "struct __attribute__((packed)) {} s;", "void f() { g([&] {}); }"],
            &["typedef struct { int a[2]; } S;", "enum class E : int {};"],
        );
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_tokens_get_an_answer(text in NOISE) {
            for search in [NUMBERED, PRIVATE, BY_PLACE] {
                assert!(find(search, &text).is_none_or(|what| !what.is_empty()));
            }
        }
    }
}
