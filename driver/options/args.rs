//! A parsed command line. Every occurrence is kept in order; "last wins" is a query.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use super::table::{Kind, Opt, Spec};

#[derive(Clone, Debug)]
pub struct Arg {
    /// The entry that was typed, which may be an alias.
    pub spec: &'static Spec,
    pub negated: bool,
    pub values: Vec<OsString>,
    pub typed: Vec<OsString>,
    /// Never warn that it is unused.
    pub quiet: bool,
    /// The words for the chosen clang, if it cannot take those typed.
    pub respelled: Option<Vec<OsString>>,
}

impl Arg {
    pub fn input(word: &OsStr) -> Self {
        Self::new(Opt::Input.spec(), vec![word.into()], vec![word.into()])
    }

    pub(super) fn new(spec: &'static Spec, values: Vec<OsString>, typed: Vec<OsString>) -> Self {
        Self { spec, negated: false, values, typed, quiet: false, respelled: None }
    }

    /// The option that this stands for, whatever alias was typed.
    #[expect(clippy::misnamed_getters, reason = "an alias's own id is not the one that counts")]
    pub fn id(&self) -> Opt {
        self.spec.target
    }

    /// The first value, or nothing.
    pub fn value(&self) -> &OsStr {
        self.values.first().map_or(OsStr::new(""), OsString::as_os_str)
    }

    /// The words as they were typed, for messages.
    pub fn display(&self) -> String {
        self.typed.join(OsStr::new(" ")).to_string_lossy().into_owned()
    }

    /// Whether it is an option that was typed with one of `starts`. This tells apart the options
    /// that share one entry of the table.
    pub fn starts_with_any(&self, starts: &[&str]) -> bool {
        let word = self.typed.first().map(|word| word.as_encoded_bytes()).unwrap_or_default();
        self.id() != Opt::Input && starts.iter().any(|start| word.starts_with(start.as_bytes()))
    }

    /// The words for clang: those typed, unless they are an alias, which clang may not know.
    pub fn render(&self) -> Vec<OsString> {
        match &self.respelled {
            Some(argv) => argv.clone(),
            None if self.spec.id == self.id() => self.typed.clone(),
            None => self.spell(self.id().spec()),
        }
    }

    /// The same values under another entry's first spelling.
    pub fn spell(&self, spec: &Spec) -> Vec<OsString> {
        let spellings = if self.negated { spec.negations } else { spec.spellings };
        let Some(spelling) = spellings.first() else { return self.typed.clone() };
        let joined = |glue: &str, value: &OsStr| [spelling.as_ref(), value].join(OsStr::new(glue));
        let rest = || self.values.iter().skip(1).cloned();
        match spec.kind {
            Kind::CommaJoined => vec![joined("", &self.values.join(OsStr::new(",")))],
            Kind::Joined | Kind::JoinedAndSeparate | Kind::RemainingArgsJoined => {
                [joined("", self.value())].into_iter().chain(rest()).collect()
            }
            Kind::FlagOrEq | Kind::SeparateOrEq if !self.values.is_empty() => {
                vec![joined("=", self.value())]
            }
            _ => [spelling.into()].into_iter().chain(self.values.iter().cloned()).collect(),
        }
    }
}

/// The arguments in order. They are indexed, so that no query takes longer for many inputs.
#[derive(Clone, Debug, Default)]
pub struct Args {
    list: Vec<Arg>,
    /// Where each option occurs in `list`, by the option's number.
    positions: BTreeMap<usize, Vec<usize>>,
    /// Where the arguments are that [`Self::options`] returns.
    options: Vec<usize>,
}

impl Args {
    pub fn iter(&self) -> std::slice::Iter<'_, Arg> {
        self.list.iter()
    }

    /// Every argument but the inputs and the `-x` options among them.
    pub fn options(&self) -> impl Iterator<Item = &Arg> {
        self.options.iter().map(|&position| &self.list[position])
    }

    pub fn all(&self, option: Opt) -> impl DoubleEndedIterator<Item = &Arg> {
        self.positions_of(option).iter().map(|&position| &self.list[position])
    }

    pub fn last_of(&self, options: &[Opt]) -> Option<&Arg> {
        let last = options.iter().filter_map(|&option| self.positions_of(option).last()).max();
        last.map(|&position| &self.list[position])
    }

    /// Whether the option is there, and no later negation cancels it.
    pub fn has(&self, option: Opt) -> bool {
        self.last_of(&[option]).is_some_and(|arg| !arg.negated)
    }

    /// The value of the last occurrence.
    pub fn value(&self, option: Opt) -> Option<&OsStr> {
        self.last_of(&[option]).map(Arg::value)
    }

    pub fn into_vec(self) -> Vec<Arg> {
        self.list
    }

    /// The arguments, each marked never to be reported as unused.
    pub fn into_quiet(self) -> Vec<Arg> {
        self.list.into_iter().map(|arg| Arg { quiet: true, ..arg }).collect()
    }

    fn positions_of(&self, option: Opt) -> &[usize] {
        self.positions.get(&(option as usize)).map_or(&[], Vec::as_slice)
    }
}

impl FromIterator<Arg> for Args {
    fn from_iter<I: IntoIterator<Item = Arg>>(list: I) -> Self {
        let mut args = Self { list: list.into_iter().collect(), ..Self::default() };
        for (position, arg) in args.list.iter().enumerate() {
            args.positions.entry(arg.id() as usize).or_default().push(position);
            if !matches!(arg.id(), Opt::Input | Opt::Language) {
                args.options.push(position);
            }
        }
        args
    }
}
