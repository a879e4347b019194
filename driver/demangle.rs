//! Names a symbol as its source does. A symbol that is not C++'s stays as it is.

use std::fmt;

use cpp_demangle::{DemangleOptions, Symbol};

/// The qualified name, without parameters.
pub fn source_name(symbol: &str) -> String {
    demangle(symbol, DemangleOptions::new().no_params().no_return_type())
}

/// The qualified name, with parameters.
pub fn signature(symbol: &str) -> String {
    demangle(symbol, DemangleOptions::new())
}

/// Whether `name` is `symbol`, or how the source spells it, with or without the parameters.
pub fn is_name_of(symbol: &str, name: &str) -> bool {
    symbol == name || signature(symbol) == name || source_name(symbol) == name
}

/// A name with each list of template arguments cut down to `<>`. `None` if it has none.
pub fn template_of(name: &str) -> Option<String> {
    let (mut template, mut depth) = (String::new(), 0_usize);
    // An arrow closes nothing.
    for character in name.replace("->", "→").chars() {
        let is_operator = depth == 0 && template.trim_end_matches(['<', '>']).ends_with("operator");
        match character {
            '<' if !is_operator => {
                template.extend((depth == 0).then_some("<>"));
                depth += 1;
            }
            '>' if depth > 0 => depth -= 1,
            '→' if depth == 0 => template += "->",
            _ if depth == 0 => template.push(character),
            _ => {}
        }
    }
    template.contains("<>").then_some(template)
}

fn demangle(symbol: &str, options: DemangleOptions) -> String {
    let mut name = BoundedName(String::new());
    // Without the prefix test, a C function called `f` would be taken for the type `float`.
    let is_demangled = symbol.starts_with("_Z")
        && Symbol::new(symbol)
            .is_ok_and(|parsed| parsed.structured_demangle(&mut name, &options).is_ok());
    if is_demangled { name.0 } else { symbol.to_owned() }
}

/// Fails past 64 KiB, since back references let a short symbol stand for a name of any length.
struct BoundedName(String);

impl fmt::Write for BoundedName {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > 64 << 10 { Err(fmt::Error) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::template_of;

    #[test]
    fn a_template_keeps_its_scopes_and_loses_its_arguments() {
        assert_eq!(template_of("a::b<c<int>, decltype(p->q)>::d<1>").unwrap(), "a::b<>::d<>");
        assert_eq!(template_of("a<int>::operator<").unwrap(), "a<>::operator<");
        assert_eq!(template_of("a<int>::operator->").unwrap(), "a<>::operator->");
        assert_eq!(template_of("a::b"), None);
    }
}
