//! Rules out a call to a kernel with `__local` variables from the text alone.
//!
//! It reads every branch of every `#if` and expands nothing. Where macros could hide a kernel's
//! name or an include, the answer is "maybe".

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::lexer::{self, is_word};

/// A logical line's tokens.
type Line = Vec<String>;

const KERNEL_WORDS: [&str; 4] = ["kernel", "__kernel", "kernel_exec", "__kernel_exec"];
const LOCAL_WORDS: [&str; 4] = ["local", "__local", "opencl_local", "__opencl_local__"];
const ATTRIBUTE_WORDS: [&str; 2] = ["__attribute__", "__attribute"];

/// All the text that a compilation could read.
#[derive(Default)]
pub struct Sources {
    include_dirs: Vec<PathBuf>,
    seen: HashSet<PathBuf>,
    /// The tokens outside directives.
    code: Vec<String>,
    /// For each macro, what follows its name in each definition.
    macros: HashMap<String, Vec<Line>>,
    /// Some text could not be followed.
    incomplete: bool,
}

impl Sources {
    pub fn new(include_dirs: Vec<PathBuf>) -> Self {
        Self { include_dirs, ..Self::default() }
    }

    /// Adds the value of a `-D`.
    pub fn define(&mut self, definition: &str) {
        let line = format!("#define {}", definition.replacen('=', " ", 1));
        self.add_text(line.as_bytes(), Path::new(""));
    }

    /// Adds a source and what it includes. A pipe is left for the compiler to read.
    pub fn add_file(&mut self, path: &Path) {
        let Some(real) = fs::canonicalize(path).ok().filter(|real| real.is_file()) else {
            self.incomplete = true;
            return;
        };
        if self.seen.insert(real) {
            match fs::read(path) {
                Ok(text) => self.add_text(&text, path.parent().unwrap_or(path)),
                Err(_) => self.incomplete = true,
            }
        }
    }

    /// Adds every file that `name` could stand for. One that is nowhere is either in a branch that
    /// the compiler skips or among the system's headers, which hold no kernels.
    pub fn include(&mut self, name: &Path, from: &Path) {
        let dirs = self.include_dirs.iter().map(PathBuf::as_path).chain([from]);
        let found: Vec<_> = dirs.map(|dir| dir.join(name)).filter(|path| path.is_file()).collect();
        for path in found {
            self.add_file(&path);
        }
    }

    fn add_text(&mut self, text: &[u8], dir: &Path) {
        let text = lexer::decode(text);
        let tokens: Vec<_> = lexer::tokens(&text).collect();
        let owned = |tokens: &[&str]| Line::from_iter(tokens.iter().map(|&token| token.into()));
        for line in tokens.split(|&token| token == "\n") {
            match *line {
                ["#", "define", name, ref body @ ..] => {
                    self.macros.entry(name.into()).or_default().push(owned(body));
                }
                ["#", directive, ref name @ ..] if directive.starts_with("include") => {
                    let name = name.concat();
                    if name.starts_with(['"', '<']) {
                        self.include(Path::new(name.trim_matches(['"', '<', '>'])), dir);
                    } else {
                        self.incomplete = true;
                    }
                }
                ["#", ..] => {}
                _ => self.code.extend(owned(line)),
            }
        }
    }

    /// False only if no kernel can call a kernel that has `__local` variables.
    pub fn may_nest(&self) -> bool {
        if self.incomplete {
            return true;
        }
        let mut mentions = HashMap::<&str, usize>::new();
        for token in self.streams().flatten() {
            *mentions.entry(token).or_default() += 1;
        }
        if !LOCAL_WORDS.iter().any(|word| mentions.contains_key(word)) {
            return false;
        }
        let Some(declarations) = self.kernel_declarations() else { return true };
        let can_be_pasted = |name: &str| {
            let parts = || mentions.keys().filter(|&&token| token != name);
            mentions.contains_key("##")
                && parts().any(|part| name.starts_with(part))
                && parts().any(|part| name.ends_with(part))
        };
        declarations.iter().any(|(&name, &count)| mentions[name] > count || can_be_pasted(name))
    }

    fn streams(&self) -> impl Iterator<Item = &Line> {
        self.macros.values().flatten().chain([&self.code])
    }

    /// How often each kernel is declared, or `None` if a macro hides a name.
    fn kernel_declarations(&self) -> Option<HashMap<&str, usize>> {
        let kernel_words = self.kernel_words()?;
        let mut declarations = HashMap::new();
        let mut tokens = self.code.iter().map(String::as_str);
        while let Some(word) = tokens.find(|token| kernel_words.contains(token)) {
            let head: Vec<_> =
                tokens.by_ref().take_while(|token| !matches!(*token, "{" | ";")).collect();
            let names = called_names(&head)?;
            let is_macro = |name: &str| self.macros.contains_key(name);
            // What follows a macro that has arguments could belong to the next declaration.
            if is_macro(names.last()?) || is_macro(word) && head.first() == Some(&"(") {
                return None;
            }
            for name in names.into_iter().filter(|name| !is_macro(name)) {
                *declarations.entry(name).or_default() += 1;
            }
        }
        Some(declarations)
    }

    /// `kernel` and the macros that stand for it, or `None` if a macro declares a kernel itself.
    fn kernel_words(&self) -> Option<HashSet<&str>> {
        let mut words = HashSet::from(KERNEL_WORDS);
        loop {
            let known = words.len();
            for (name, bodies) in &self.macros {
                for body in bodies {
                    let body: Vec<_> = body.iter().map(String::as_str).collect();
                    if let Some(at) = body.iter().position(|token| words.contains(token)) {
                        if !called_names(&body[at + 1..])?.is_empty() {
                            return None;
                        }
                        words.insert(name);
                    }
                }
            }
            if words.len() == known {
                return Some(words);
            }
        }
    }
}

/// The names that an outermost `(` follows, attributes aside. `None` if the brackets make no sense.
fn called_names<'a>(tokens: &[&'a str]) -> Option<Vec<&'a str>> {
    let mut names = Vec::new();
    let mut depth = 0_usize;
    for (at, &token) in tokens.iter().enumerate() {
        match token {
            "(" => {
                if depth == 0 && at > 0 {
                    names.push(Some(tokens[at - 1]).filter(|name| is_word(name))?);
                }
                depth += 1;
            }
            ")" => depth = depth.checked_sub(1)?,
            _ => {}
        }
    }
    names.retain(|name| !ATTRIBUTE_WORDS.contains(name));
    (depth == 0).then_some(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    const INNER: &str = "kernel void inner(global int* p) { local int t[4]; }\n";

    fn may_nest(text: &str) -> bool {
        let mut sources = Sources::default();
        sources.add_text(text.as_bytes(), Path::new("/nonexistent"));
        sources.may_nest()
    }

    #[test]
    fn ordinary_sources_are_ruled_out() {
        for more in [
            "kernel void outer() { helper(); }",
            "kernel void inner(global int*); // inner(p)\n/* inner(p) */ char* s = \"inner(p)\";",
            "#define K __kernel __attribute__((vec_type_hint(int)))\nK void outer() {}",
            "#define SIZE(n) __attribute__((reqd_work_group_size(n,1,1)))\nkernel SIZE(4) void f() {}",
            "#define CAT(a, b) a##b\nCAT(float, 4) v;",
            "#ifndef __OPENCL_VERSION__\n#include <stdint.h>\n#endif",
        ] {
            assert!(!may_nest(&format!("{INNER}{more}")), "{more}");
        }
        assert!(!may_nest("kernel void a() {} kernel void b() { a(); }"));
    }

    #[test]
    fn nothing_hides_a_call() {
        for more in [
            "kernel void outer() { inner(0); }",
            "kernel void outer() { in\\\nner(0); }",
            "#define GO inner\nkernel void outer() { GO(0); }",
            "#define CAT(a, b) a##b\nkernel void outer() { CAT(in, ner)(0); }",
            "#define MAKE(name) kernel void name() { local int t; }\nMAKE(a) void b() { a(); }",
            "#define NAME(x) x##_f\nkernel void NAME(a)() {} void b() { a_f(); }",
            "#define NAME a\nkernel void NAME() {} void b() { a(); }",
            "#define K(name) kernel void name\nK(a)() {} void b() { a(); }",
            "#define A kernel\n#define B A\nB void a() {} void b() { a(); }",
            "#include HEADER",
            "#error don't\nvoid kernel a() {} void b() { a(); }",
        ] {
            assert!(may_nest(&format!("{INNER}{more}")), "{more}");
        }
    }
}
