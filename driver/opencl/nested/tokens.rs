//! Just enough of C's lexer to tell names from comments and strings.

/// A logical line: its identifiers, numbers, string literals and punctuation.
pub type Line = Vec<String>;

pub fn lines(source: &[u8]) -> Vec<Line> {
    let text = String::from_utf8_lossy(source).replace("\\\r\n", "").replace("\\\n", "");
    let mut rest = text.trim_start_matches('\u{feff}');
    let (mut lines, mut line) = (Vec::new(), Line::new());
    while let Some(first) = rest.chars().next() {
        let comment = comment_len(rest);
        let len = comment.unwrap_or_else(|| match first {
            '"' | '\'' => literal_len(rest, first),
            '#' if rest.starts_with("##") => 2,
            _ if is_word(rest) => rest.find(|c| !is_word_char(c)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        });
        if first == '\n' {
            lines.push(std::mem::take(&mut line));
        } else if comment.is_none() && !first.is_whitespace() {
            line.push(rest[..len].to_owned());
        }
        rest = &rest[len..];
    }
    lines.push(line);
    lines
}

pub fn is_word(token: &str) -> bool {
    token.starts_with(is_word_char)
}

fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '$')
}

fn comment_len(text: &str) -> Option<usize> {
    if let Some(body) = text.strip_prefix("/*") {
        return Some(body.find("*/").map_or(text.len(), |end| end + "/**/".len()));
    }
    text.starts_with("//").then(|| text.find('\n').unwrap_or(text.len()))
}

/// A quote that its line does not close, as in `#error don't`, is a token by itself.
fn literal_len(text: &str, quote: char) -> usize {
    let mut escaped = false;
    for (at, c) in text.char_indices().skip(1).take_while(|&(_, c)| c != '\n') {
        if c == quote && !escaped {
            return at + 1;
        }
        escaped = c == '\\' && !escaped;
    }
    1
}
