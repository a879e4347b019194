//! LLVM IR in the text form that LLVM itself prints.

/// The text of each function definition, from after `define ` up to its closing brace.
pub fn definitions(ir: &str) -> impl Iterator<Item = &str> {
    let starts = ir.split("\ndefine ").skip(1);
    starts.map(|rest| rest.split_once("\n}").map_or(rest, |(definition, _)| definition))
}

/// The names after each `@` in `text`. In a definition or a declaration, the first is its own.
pub fn globals(text: &str) -> impl Iterator<Item = &str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.$-".contains(c);
    text.split('@').skip(1).filter_map(move |rest| match rest.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => rest.split(|c| !is_plain(c)).next(),
    })
}

/// The value that follows `key` in `line`.
pub fn field<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    line.split_once(key)?.1.split([',', ')', ' ']).next()
}

/// LLVM writes a byte outside printable ASCII as `\` and two hexadecimal digits.
pub fn unescaped(text: &str) -> String {
    let mut parts = text.split('\\');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        match part.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(part.bytes().skip(2))),
            None => bytes.extend(part.bytes()),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
