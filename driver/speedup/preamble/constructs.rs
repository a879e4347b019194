//! Finds the lambdas, types and fields whose names or warnings a preamble would change.

use std::ops::Range;

use super::code::{Code, Finding};
use crate::lexer::is_word;

/// Where a declaration stands.
#[derive(Clone, Copy, Default)]
struct Scope {
    is_class: bool,
    in_unnamed_namespace: bool,
}

/// A lambda or an unnamed class whose symbols take a number from a count that the source goes on
/// with. After a preamble that count is another, so two lambdas may get one symbol.
pub fn numbered(code: &Code) -> Option<Finding> {
    numbered_in(code, code.all(), Scope::default())
}

fn numbered_in(code: &Code, range: Range<usize>, scope: Scope) -> Option<Finding> {
    code.declarations(range).find_map(|declaration| {
        let whole: Vec<_> = code.bare_level(declaration.clone()).collect();
        let level = code.after_template_head(&whole);
        let words: Vec<_> = level.iter().map(|&at| code.token(at)).collect();
        let is_unnamed_class = |&&at: &&usize| code.is_unnamed_type(at) && code.token(at) != "enum";
        if let Some(&at) = level.iter().find(is_unnamed_class)
            && (!scope.is_class || scope.in_unnamed_namespace)
        {
            return Some((at, format!("an unnamed {} that has no linkage", code.token(at))));
        }
        let body = code.body(declaration.clone());
        let head_end = member_initialisers(code, level).or(body).unwrap_or(declaration.end);
        let head = declaration.start..head_end;
        let lambda_in = |mut range: Range<usize>| range.find(|&at| code.is_lambda(at));
        let lambda = match (lambda_in(head), body) {
            (Some(lambda), _) if is_initialiser(code, &whole, lambda, scope) => return None,
            (Some(lambda), _) => lambda,
            (None, Some(body)) if code.is_scope(level) => {
                let inner = Scope {
                    is_class: !words.contains(&"namespace") && !words.contains(&"extern"),
                    in_unnamed_namespace: scope.in_unnamed_namespace
                        || words.ends_with(&["namespace", "{"]),
                };
                return numbered_in(code, code.inside(body), inner);
            }
            (None, Some(body)) if !is_function_body(code, &words, body) => {
                lambda_in(code.inside(body))?
            }
            (None, _) => return None,
        };
        let names = words.iter().take_while(|word| !matches!(**word, "=" | "(" | "{"));
        let name = names.filter(|word| is_word(word)).last().unwrap_or(&"a declaration");
        Some((lambda, format!("a lambda outside any function, in '{name}'")))
    })
}

/// Whether the lambda is the value of an inline variable or a data member, which numbers its own.
fn is_initialiser(code: &Code, level: &[usize], lambda: usize, scope: Scope) -> bool {
    let has = |word| level.iter().any(|&at| code.token(at) == word);
    let is_member = scope.is_class && !has("template");
    level.contains(&lambda) && code.before(lambda) == "=" && (is_member || has("inline"))
}

/// The colon at which a constructor's body starts.
fn member_initialisers(code: &Code, level: &[usize]) -> Option<usize> {
    let mut pairs = level.windows(2).take_while(|pair| code.token(pair[0]) != "=");
    let starts = pairs.find(|pair| {
        let is_colon = code.token(pair[1]) == ":" && code.after(pair[1]) != ":";
        is_colon && matches!(code.token(pair[0]), "(" | "noexcept")
    });
    starts.map(|pair| pair[1])
}

/// `words` are the declaration's, up to and with the brace at `body`.
fn is_function_body(code: &Code, words: &[&str], body: usize) -> bool {
    let is_statement =
        |at| matches!(code.token(at), ";" | "if" | "for" | "while" | "switch" | "try");
    let has_parameters = match words {
        [.., "requires", "{"] | [.., "requires", "(", "{"] => false,
        // It follows a constructor's last initialiser, or a requirement, that ends in a brace.
        ["{"] => true,
        _ => words.contains(&"("),
    };
    has_parameters && code.level(code.inside(body)).any(is_statement)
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

    const NUMBERED: Search = numbered;
    const PRIVATE: Search = |code| private_field(code, |_| true);
    const BY_PLACE: Search = |code| named_by_place(code, |_| true);

    #[test]
    fn a_lambda_survives_only_in_a_function_a_data_member_or_an_inline_variable() {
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
                "__extension__ extern \"C++\" { auto f = [](int x) { return x; }; }",
                "bool (ok) = requires { [](int) {}; }; ",
                "template <class T> void f() requires requires(T t) { [] {}; } { g(); }",
                "struct S : B<void(int)> { int m; template <auto = [] {}> static int f() { g(); } };",
                "struct S { int m; auto f() -> decltype([] {}); };",
                "}",
            ],
            &[
                "inline auto f = [] { return 1; };",
                "void f() { if (a) { g([] {}); } }",
                "struct S { S() : a{1} { g([] {}); } template <class T> T f() { g([] {}); } };",
                "struct S { S(S&& s) noexcept : a([] { return 1; }()) { g(); } };",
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
            &[
                "typedef struct { int a; } A, *P;",
                "struct ::timespec now();",
                "struct A { union { int a; }; };",
                "enum { a };",
            ],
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
