//! The stock of constructs: each is a piece of a header, with its use in a source.
//!
//! The tables in `stock/` have one entry for each construct, with the fields of [`Construct`]. In
//! their text, `@` becomes a number that keeps names apart, and `${NAME}` becomes one of the
//! construct's `choices`, or of those in `words.toml`. A name is drawn once for the whole piece, so
//! the header and the source agree. A choice may be a list, whose parts are `${NAME.0}` and so on.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use fastrand::Rng;
use serde::Deserialize;

pub const PRELUDE: &str = include_str!("stock/prelude.h");

pub static HARMLESS: LazyLock<Shelf> =
    LazyLock::new(|| load(&[include_str!("stock/harmless.toml")]));
pub static HEAVY: LazyLock<Shelf> = LazyLock::new(|| load(&[include_str!("stock/heavy.toml")]));
pub static BALLAST: LazyLock<Shelf> = LazyLock::new(|| load(&[include_str!("stock/ballast.toml")]));
pub static KERNELS: LazyLock<Shelf> = LazyLock::new(|| load(&[include_str!("stock/kernels.toml")]));

/// What a precompiled header may get wrong.
pub static RISKY: LazyLock<Shelf> = LazyLock::new(|| {
    load(&[
        include_str!("stock/diagnostics.toml"),
        include_str!("stock/lambdas.toml"),
        include_str!("stock/language.toml"),
        include_str!("stock/places.toml"),
        include_str!("stock/pragmas.toml"),
        include_str!("stock/variables.toml"),
    ])
});

static WORDS: LazyLock<Choices> =
    LazyLock::new(|| toml::from_str(include_str!("stock/words.toml")).unwrap());

/// Constructs by name.
pub type Shelf = BTreeMap<String, Construct>;

type Choices = BTreeMap<String, Vec<Choice>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Construct {
    /// Lines of the source that come before its includes.
    lead: String,
    header: String,
    source: String,
    /// The options under which it shows.
    flags: String,
    /// The oldest C++ that has it, if that is later than 14.
    std: u32,
    pub limit: Option<Limit>,
    /// It may have a device variable that only host code uses. Clang's order of two such variables
    /// differs from run to run, so a case has one at most.
    pub has_unordered_variable: bool,
    choices: Choices,
}

/// Where a construct may be put, if not everywhere.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Limit {
    /// Not in one of the toolchain's own headers, where it is a known hole of preambles.
    NoToolchainHeader,
    /// Not in a user's own precompiled header, which must compile alone and lies one include deeper.
    NoPrecompiledHeader,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Choice {
    Whole(String),
    Parts(Vec<String>),
}

/// A construct with its choices made.
#[derive(Clone)]
pub struct Piece {
    pub name: &'static str,
    pub lead: String,
    pub header: String,
    pub source: String,
    pub flags: String,
    pub std: u32,
}

impl Piece {
    /// `number` must differ from that of every other piece in the same files.
    pub fn new(shelf: &'static Shelf, name: &'static str, number: usize, rng: &mut Rng) -> Self {
        let construct = &shelf[name];
        let mut drawn = BTreeMap::new();
        let mut fill = |text: &str| {
            let text = expand(text, &construct.choices, &mut drawn, rng);
            text.replace('@', &number.to_string())
        };
        Self {
            name,
            lead: as_lines(fill(&construct.lead)),
            header: as_lines(fill(&construct.header)),
            source: as_lines(fill(&construct.source)),
            flags: fill(&construct.flags),
            std: construct.std,
        }
    }
}

fn load(tables: &[&str]) -> Shelf {
    toml::from_str(&tables.concat()).unwrap()
}

/// Replaces each `${NAME}`, also within a choice. `drawn` remembers the choices that were made.
fn expand(
    text: &str,
    choices: &Choices,
    drawn: &mut BTreeMap<String, usize>,
    rng: &mut Rng,
) -> String {
    let mut text = text.to_owned();
    while let Some((before, rest)) = text.split_once("${") {
        let (blank, after) = rest.split_once('}').unwrap();
        let (name, part) = blank.split_once('.').unwrap_or((blank, "0"));
        let list = choices.get(name).or(WORDS.get(name));
        let list = list.unwrap_or_else(|| panic!("the stock has no choices for {name}"));
        let index = *drawn.entry(name.to_owned()).or_insert_with(|| rng.usize(..list.len()));
        let value = match &list[index] {
            Choice::Whole(value) => value,
            Choice::Parts(parts) => &parts[part.parse::<usize>().unwrap()],
        };
        text = format!("{before}{value}{after}");
    }
    text
}

fn as_lines(mut text: String) -> String {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text
}
