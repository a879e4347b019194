//! The little language of `parse-if` and of toolchain quirks.
//!
//! The build script includes this file too, so it uses nothing else of the crate.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

/// Deeper nesting than this is refused, so that no text can exhaust the stack.
const MAX_DEPTH: usize = 64;

/// A major and a minor number; `19` means 19.0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

impl FromStr for Version {
    type Err = String;

    /// Ignores a patch number.
    fn from_str(text: &str) -> Result<Self, String> {
        let mut numbers = text.split('.').map(str::parse);
        match (numbers.next(), numbers.next().unwrap_or(Ok(0))) {
            (Some(Ok(major)), Ok(minor)) => Ok(Self(major, minor)),
            _ => Err(format!("`{text}` is not a version")),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

#[derive(Debug, PartialEq)]
pub enum Condition<'a> {
    /// Holds when the name has a version at all.
    Present(&'a str),
    /// Holds when the name has a version, and it compares in one of these ways.
    Compare(&'a str, &'static [Ordering], Version),
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
}

/// Longer operators come first, so that `>=` is not read as `>`.
const COMPARISONS: &[(&str, &[Ordering])] = &[
    (">=", &[Ordering::Greater, Ordering::Equal]),
    ("<=", &[Ordering::Less, Ordering::Equal]),
    ("==", &[Ordering::Equal]),
    ("!=", &[Ordering::Less, Ordering::Greater]),
    (">", &[Ordering::Greater]),
    ("<", &[Ordering::Less]),
];

impl<'a> Condition<'a> {
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let mut parser = Parser { rest: text };
        let condition = parser.any(0)?;
        match parser.rest.trim() {
            "" => Ok(condition),
            rest => Err(format!("expected `&&` or `||` before `{rest}`")),
        }
    }

    /// Judges a condition from one of the tables, which the build script has checked.
    #[allow(dead_code, reason = "the build script has no use for it")]
    pub fn is_met(text: &'a str, facts: &impl Fn(&str) -> Option<Version>) -> bool {
        Self::parse(text).is_ok_and(|condition| condition.holds(facts))
    }

    /// Judges the condition. It asks `facts` about every name, whatever the answers are.
    pub fn holds(&self, facts: &impl Fn(&str) -> Option<Version>) -> bool {
        let count = |parts: &[Self]| parts.iter().filter(|part| part.holds(facts)).count();
        match self {
            Self::Present(name) => facts(name).is_some(),
            Self::Compare(name, ways, bound) => {
                facts(name).is_some_and(|version| ways.contains(&version.cmp(bound)))
            }
            Self::Not(inner) => !inner.holds(facts),
            Self::All(parts) => count(parts) == parts.len(),
            Self::Any(parts) => count(parts) > 0,
        }
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn any(&mut self, depth: usize) -> Result<Condition<'a>, String> {
        let mut parts = vec![self.all(depth)?];
        while self.eat("||") {
            parts.push(self.all(depth)?);
        }
        Ok(Condition::Any(parts))
    }

    fn all(&mut self, depth: usize) -> Result<Condition<'a>, String> {
        let mut parts = vec![self.term(depth)?];
        while self.eat("&&") {
            parts.push(self.term(depth)?);
        }
        Ok(Condition::All(parts))
    }

    fn term(&mut self, depth: usize) -> Result<Condition<'a>, String> {
        if depth > MAX_DEPTH {
            return Err(format!("nested more than {MAX_DEPTH} deep"));
        }
        if self.eat("!") {
            return Ok(Condition::Not(Box::new(self.term(depth + 1)?)));
        }
        if self.eat("(") {
            let inner = self.any(depth + 1)?;
            return if self.eat(")") { Ok(inner) } else { Err("a `(` is never closed".into()) };
        }
        let name = self.take(|c| c.is_ascii_lowercase());
        if name.is_empty() {
            return Err(format!("expected a name at `{}`", self.rest));
        }
        match COMPARISONS.iter().find(|(operator, _)| self.eat(operator)) {
            Some((_, ways)) => {
                let bound = self.take(|c| c.is_ascii_digit() || c == '.').parse()?;
                Ok(Condition::Compare(name, ways, bound))
            }
            None => Ok(Condition::Present(name)),
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        let rest = self.rest.trim_start().strip_prefix(token);
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn take(&mut self, wanted: fn(char) -> bool) -> &'a str {
        let text = self.rest.trim_start();
        let (taken, rest) = text.split_at(text.find(|c| !wanted(c)).unwrap_or(text.len()));
        self.rest = rest;
        taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds_for_opencl_2(text: &str) -> bool {
        Condition::parse(text).unwrap().holds(&|name| (name == "opencl").then_some(Version(2, 0)))
    }

    #[test]
    fn operators_bind_as_in_c() {
        for (text, expected) in [
            ("hip || opencl", true),
            ("opencl || hip && c", true),
            ("(opencl || hip) && c", false),
            ("!hip && !!opencl", true),
            ("opencl >= 2.0 && opencl < 3", true),
            ("opencl > 2 || opencl != 2.0 || opencl <= 1.2", false),
            ("hip < 9", false),
        ] {
            assert_eq!(holds_for_opencl_2(text), expected, "{text}");
        }
    }

    #[test]
    fn faults_are_named() {
        let deep = "(".repeat(100_000);
        for (text, fault) in [
            ("", "expected a name"),
            ("hip opencl", "expected `&&` or `||`"),
            ("(hip", "never closed"),
            ("opencl >= x", "not a version"),
            (&deep, "nested"),
        ] {
            assert!(Condition::parse(text).unwrap_err().contains(fault), "{text:.20}");
        }
    }
}
