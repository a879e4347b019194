//! Preprocessed text, read by its brackets and a few words, with no grammar.

use std::ops::Range;

use crate::lexer::is_word;

/// After one of these words, `[` starts a lambda and no subscript.
const OPERATOR_WORDS: &str = "__extension__ __imag__ __real__ and bitand bitor case co_await \
    co_return co_yield compl do else not not_eq or requires return sizeof throw xor";

/// Their parentheses hold no parameters.
const SPECIFIERS: &[&str] = &["__attribute__", "__attribute", "__declspec", "alignas", "decltype"];

/// Nothing that people write comes near it.
const DEEPEST: usize = 200;

/// A construct that does not survive in a preamble: the index of a token of it, and what it is.
pub type Finding = (usize, String);

/// Tokens whose brackets pair up.
pub struct Code<'a> {
    pub tokens: &'a [&'a str],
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

    pub fn all(&self) -> Range<usize> {
        0..self.tokens.len()
    }

    /// Empty past either end.
    pub fn token(&self, at: usize) -> &'a str {
        self.tokens.get(at).unwrap_or(&"")
    }

    pub fn before(&self, at: usize) -> &'a str {
        self.token(at.wrapping_sub(1))
    }

    /// The token after this one, or after the group that it opens.
    pub fn after(&self, at: usize) -> &'a str {
        self.token(self.next[at])
    }

    pub fn inside(&self, bracket: usize) -> Range<usize> {
        bracket + 1..(self.next[bracket] - 1).max(bracket + 1)
    }

    /// The tokens of `range` that are inside none of its brackets. A group is its opening bracket.
    pub fn level(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let all = std::iter::successors(Some(range.start), |&at| self.next.get(at).copied());
        all.take_while(move |&at| at < range.end)
    }

    /// The same without attributes and the like.
    pub fn bare_level(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        self.level(range).filter(|&at| {
            let is_attribute = self.tokens[at..].starts_with(&["[", "["]);
            let is_specifier = |word| SPECIFIERS.contains(&word);
            !is_attribute && !is_specifier(self.tokens[at]) && !is_specifier(self.before(at))
        })
    }

    /// Splits after each semicolon and each pair of braces.
    pub fn declarations(&self, mut range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || {
            let last = self.level(range.clone()).find(|&at| matches!(self.tokens[at], ";" | "{"));
            let declaration = range.start..last.map_or(range.end, |at| self.next[at]);
            range.start = declaration.end;
            (!declaration.is_empty()).then_some(declaration)
        })
    }

    /// The opening brace of the braces with which a declaration ends.
    pub fn body(&self, declaration: Range<usize>) -> Option<usize> {
        self.level(declaration).last().filter(|&at| self.tokens[at] == "{")
    }

    /// The rest of a declaration's level, after its `template <...>`.
    pub fn after_template_head<'l>(&self, level: &'l [usize]) -> &'l [usize] {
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
        &level[start + 1..]
    }

    /// Whether the braces that end this level may hold a namespace's or a class's members.
    pub fn is_scope(&self, level: &[usize]) -> bool {
        let words: Vec<_> = level.iter().map(|&at| self.tokens[at]).collect();
        let is_key = |word: &&str| matches!(*word, "namespace" | "struct" | "class" | "union");
        match words[..] {
            [.., "extern", _, "{"] => true,
            [.., "{"] => words.iter().any(is_key) && !words.contains(&"enum"),
            _ => false,
        }
    }

    pub fn is_lambda(&self, at: usize) -> bool {
        if self.tokens[at] != "[" {
            return false;
        }
        let before = self.before(at);
        let is_attribute = self.token(at + 1) == "[" || before == "[";
        let is_operand = is_word(before) && !OPERATOR_WORDS.split(' ').any(|word| word == before);
        let goes_on = match self.tokens[self.next[at]..] {
            ["(" | "{" | "<" | "-", ..] | ["[", "[", ..] => true,
            _ => is_word(self.after(at)),
        };
        !is_attribute && !is_operand && before != "]" && goes_on
    }

    /// Whether the `struct`, `class`, `union` or `enum` at `at` starts a type that gets no name,
    /// not even from a `typedef`.
    pub fn is_unnamed_type(&self, at: usize) -> bool {
        if !matches!(self.tokens[at], "struct" | "class" | "union" | "enum") {
            return false;
        }
        let mut rest = self.bare_level(at + 1..self.tokens.len());
        match rest.next().map(|next| self.tokens[next]) {
            Some("{") => {
                let declarator: Vec<_> = rest.take(2).map(|next| self.tokens[next]).collect();
                let is_plain = matches!(declarator[..], [name, ";" | ","] if is_word(name));
                !(self.before(at) == "typedef" && is_plain)
            }
            // A colon starts the bases, unless it is half of `::`.
            next => next == Some(":") && rest.next().is_some_and(|next| self.tokens[next] != ":"),
        }
    }
}

/// What the unit tests of the searches share.
#[cfg(test)]
pub mod testing {
    use super::*;

    pub type Search = fn(&Code) -> Option<Finding>;

    /// Any tokens that the searches act on, in any order.
    pub const NOISE: &str = r"(\(\)|\[\]|\{\}|[(\[{}\]);=<>,:]|DEVICE |HOST |class |namespace |template |typedef |constexpr |__attribute__ |a ){0,16}";

    pub fn find(search: Search, text: &str) -> Option<String> {
        let text = text.replace("DEVICE", "__attribute__((device))");
        let text = text.replace("HOST", "__attribute__((__host__))");
        let tokens: Vec<_> = crate::lexer::tokens(&text).collect();
        Code::new(&tokens).map_or_else(Some, |code| search(&code)).map(|(_, what)| what)
    }

    #[track_caller]
    pub fn check(search: Search, found: &[&str], passed: &[&str]) {
        for text in found {
            assert!(find(search, text).is_some(), "missed: {text}");
        }
        for text in passed {
            assert_eq!(find(search, text), None, "{text}");
        }
    }
}
