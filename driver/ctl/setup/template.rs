//! Fills in the files of `toolchains/templates/`, whose syntax `toolchains/setup.toml` explains.

use std::collections::BTreeMap;

use crate::invocation::shell_line;

pub type Values = BTreeMap<&'static str, String>;

pub struct Template {
    pub name: &'static str,
    text: &'static str,
}

macro_rules! template {
    ($name:literal) => {
        Template {
            name: $name,
            text: include_str!(concat!("../../../toolchains/templates/", $name)),
        }
    };
}

pub const TEMPLATES: &[Template] = &[
    template!("toolchain.cmake"),
    template!("toolchain.mk"),
    template!("compilers.mk"),
    template!("meson.ini"),
    template!("env.sh"),
];

/// What the user is told to do next.
pub const ADVICE: Template = template!("advice.txt");

impl Template {
    pub fn render(&self, values: &Values) -> String {
        let mut text = String::new();
        for mut line in self.text.lines().filter_map(|line| kept(line, values)) {
            while let Some((before, rest)) = line.split_once("{{")
                && let Some((name, after)) = rest.split_once("}}")
            {
                text.extend([before, &self.value(name, values)]);
                line = after;
            }
            text.extend([line, "\n"]);
        }
        text
    }

    fn value(&self, name: &str, values: &Values) -> String {
        let value = match name.strip_suffix(":word") {
            Some(name) => shell_line(&[values[name].as_str().into()]).display().to_string(),
            None => values[name].clone(),
        };
        // Make starts a comment even between quotes.
        if self.name.ends_with(".mk") { value.replace('#', r"\#") } else { value }
    }
}

/// The line without its condition, if that holds.
fn kept<'a>(line: &'a str, values: &Values) -> Option<&'a str> {
    let Some(conditional) = line.strip_prefix(['?', '!']) else { return Some(line) };
    let (name, rest) = conditional.split_once(' ').unwrap_or((conditional, ""));
    (values.contains_key(name) == line.starts_with('?')).then_some(rest)
}
