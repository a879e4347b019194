//! Just enough of the lexer of C and C++ to tell names from comments and literals.
//!
//! As in clang, a line ends at LF, at CR, or at both.

use std::borrow::Cow;

/// The white space that ends no line.
pub const BLANKS: &[u8] = b" \t\x0b\x0c";

const RAW_STRING_PREFIXES: &[&str] = &["R", "LR", "uR", "UR", "u8R"];

enum Meaning {
    /// White space, or a comment.
    Blank,
    AsSpelled,
    /// Another spelling of this token: a digraph, or a line end with CR.
    Respelled(&'static str),
}

/// The text of a file, with its continued lines joined.
pub fn decode(source: &[u8]) -> String {
    String::from_utf8_lossy(&spliced(source)).into_owned()
}

/// A file's bytes without their byte order mark, and with its continued lines joined.
pub fn spliced(text: &[u8]) -> Cow<'_, [u8]> {
    let text = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text);
    let (mut joined, mut copied) = (Vec::new(), 0);
    for at in memchr::memchr_iter(b'\\', text) {
        let end = at + 1 + text[at + 1..].iter().take_while(|byte| BLANKS.contains(byte)).count();
        let line_end = match text[end..] {
            [b'\r', b'\n', ..] | [b'\n', b'\r', ..] => 2,
            [b'\r' | b'\n', ..] => 1,
            _ => continue,
        };
        joined.extend(&text[copied..at]);
        copied = end + line_end;
    }
    if copied == 0 {
        return text.into();
    }
    joined.extend(&text[copied..]);
    joined.into()
}

/// The identifiers, numbers, literals and line ends of `text`, and its punctuation, which but for
/// `##` comes one character at a time.
pub fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        loop {
            let (len, meaning) = match text.as_bytes() {
                [] => return None,
                [b' ' | b'\t' | b'\x0b' | b'\x0c', ..] | [b'\r', b'\n', ..] => (1, Meaning::Blank),
                [b'\r', ..] => (1, Meaning::Respelled("\n")),
                [b'/', b'*', ..] => {
                    (text[2..].find("*/").map_or(text.len(), |end| end + 4), Meaning::Blank)
                }
                [b'/', b'/', ..] => (text.find(['\n', '\r']).unwrap_or(text.len()), Meaning::Blank),
                // In `a<::b>`, the colons belong together.
                [b'<', b':', b':', next, ..] if !b":>".contains(next) => (1, Meaning::AsSpelled),
                [b'<', b':', ..] => (2, Meaning::Respelled("[")),
                [b':', b'>', ..] => (2, Meaning::Respelled("]")),
                [b'<', b'%', ..] => (2, Meaning::Respelled("{")),
                [b'%', b'>', ..] => (2, Meaning::Respelled("}")),
                [b'#', b'#', ..] => (2, Meaning::AsSpelled),
                [b'"' | b'\'', ..] => (literal_len(text.as_bytes()), Meaning::AsSpelled),
                [first, ..] if is_word_byte(*first) => (word_len(text), Meaning::AsSpelled),
                _ => (1, Meaning::AsSpelled),
            };
            let (spelling, rest) = text.split_at(len);
            text = rest;
            match meaning {
                Meaning::Blank => {}
                Meaning::AsSpelled => return Some(spelling),
                Meaning::Respelled(token) => return Some(token),
            }
        }
    })
}

pub fn is_word(token: &str) -> bool {
    token.bytes().next().is_some_and(is_word_byte)
}

fn is_word_byte(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | 0x80..)
}

/// The length of the word that starts `text`, or of the whole raw string if the word is its prefix.
fn word_len(text: &str) -> usize {
    let (bytes, mut len) = (text.as_bytes(), 1);
    // In a number, an apostrophe parts digits and starts no literal.
    let is_number = bytes[0].is_ascii_digit();
    while len < bytes.len() && (is_word_byte(bytes[len]) || is_number && bytes[len] == b'\'') {
        len += 1;
    }
    let (word, rest) = text.split_at(len);
    let raw_len = || {
        let body = rest.strip_prefix('"').filter(|_| RAW_STRING_PREFIXES.contains(&word))?;
        let end = format!("){}\"", body.split_once('(')?.0);
        Some(rest.find(&end)? + end.len())
    };
    len + raw_len().unwrap_or(0)
}

/// The length of the literal that starts `text`. A quote that its line does not close, as in
/// `#error don't`, is a token by itself.
fn literal_len(text: &[u8]) -> usize {
    let mut at = 1;
    loop {
        match text.get(at) {
            None | Some(b'\n' | b'\r') => return 1,
            Some(b'\\') => at += 2,
            Some(&byte) if byte == text[0] => return at + 1,
            Some(_) => at += 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_inside_a_comment_or_a_literal_is_a_token() {
        let text = "a/* b\n */1'0'0 '\"' R\"x(\n)\" c)x\" <:d:> <::e> // f\n\"\\\"g\"";
        let found: Vec<_> = tokens(text).collect();
        let expected = "a|1'0'0|'\"'|R\"x(\n)\" c)x\"|[|d|]|<|:|:|e|>|\n|\"\\\"g\"";
        assert_eq!(found.join("|"), expected);
    }

    #[test]
    fn each_kind_of_line_end_gives_the_same_tokens() {
        for end in ["\n", "\r\n", "\r"] {
            let text = decode("a // b\n#error don't\n'c' d\\ \ne\n".replace('\n', end).as_bytes());
            assert_eq!(
                Vec::from_iter(tokens(&text)).join("|"),
                "a|\n|#|error|don|'|t|\n|'c'|de|\n"
            );
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_text_comes_to_an_end(text in r#"(R"|/\*|\*/|//|<:|[ "'():>\\\r\né1x]){0,24}"#) {
            assert!(tokens(&text).count() <= text.len());
        }
    }
}
