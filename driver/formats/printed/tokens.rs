//! The tokens of LLVM's text form. Any text has some; the parser and its users judge them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// A keyword, a type such as `i32`, or a label.
    Word,
    Number,
    /// With its quotes, and with the `!` of a string in metadata.
    String,
    /// With its sigil: `@global`, `%local`, `!node`, `#attributes` or `$comdat`.
    Name,
    /// Any other character but a space. The end of a line is one.
    Sign,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub fn is_integer_type(&self) -> bool {
        self.text.strip_prefix('i').is_some_and(|width| width.parse::<u32>().is_ok())
    }
}

/// Comments are left out.
pub fn tokens(text: &str) -> impl Iterator<Item = Token<'_>> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    let name_end = |from: usize| {
        let is_plain = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_.$-".contains(byte);
        from + bytes[from..].iter().take_while(is_plain).count()
    };
    // LLVM escapes a quote as `\22`, so the next one ends the string.
    let string_end = |quote: usize| {
        memchr::memchr(b'"', &bytes[quote + 1..]).map_or(bytes.len(), |end| quote + end + 2)
    };
    std::iter::from_fn(move || {
        loop {
            let start = at;
            let (kind, end) = match (*bytes.get(at)?, bytes.get(at + 1)) {
                (b' ', _) => {
                    at += 1;
                    continue;
                }
                (b';', _) => {
                    at = memchr::memchr(b'\n', &bytes[at..]).map_or(bytes.len(), |end| at + end);
                    continue;
                }
                (b'"', _) => (TokenKind::String, string_end(at)),
                (b'!', Some(b'"')) => (TokenKind::String, string_end(at + 1)),
                (b'!', Some(b'{')) => (TokenKind::Sign, at + 1),
                (b'@' | b'%' | b'$', Some(b'"')) => (TokenKind::Name, string_end(at + 1)),
                (b'@' | b'%' | b'$' | b'!' | b'#', _) => (TokenKind::Name, name_end(at + 1)),
                (b'0'..=b'9' | b'-', _) => (TokenKind::Number, name_end(at + 1)),
                (b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'.', _) => (TokenKind::Word, name_end(at + 1)),
                _ => (TokenKind::Sign, at + text[at..].chars().next()?.len_utf8()),
            };
            at = end;
            return Some(Token { kind, text: &text[start..end], start });
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_and_comments_hide_what_they_hold() {
        let line = r#"%1 = call i32 @"a b"(!{!"@x;"}, c"%2", -1.5e-3) #3 ; preds = @y"#;
        let texts: Vec<_> = tokens(line).map(|token| token.text).collect();
        assert_eq!(
            texts.join(" "),
            r#"%1 = call i32 @"a b" ( ! { !"@x;" } , c "%2" , -1.5e-3 ) #3"#
        );
    }
}
