//! Names a symbol as its source does.

/// The qualified name, without parameters. A symbol that is not C++'s stays as it is.
pub fn source_name(symbol: &str) -> String {
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let mangled = Some(symbol).filter(|symbol| symbol.starts_with("_Z"));
    let parsed = mangled.and_then(|symbol| cpp_demangle::Symbol::new(symbol).ok());
    let name = parsed.and_then(|parsed| parsed.demangle_with_options(&options).ok());
    name.unwrap_or_else(|| symbol.to_owned())
}
