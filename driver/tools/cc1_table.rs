//! The compiled form of `toolchains/frontend.toml`: what each option of cc1 reads, writes or changes.

include!(concat!(env!("OUT_DIR"), "/frontend.rs"));

/// A set of [`Class`]es.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Classes(u64);

impl Classes {
    /// Those of `word` as an option whose value is the next word, if it is one.
    pub fn of_separate(word: &[u8]) -> Option<Self> {
        Some(Self(separate_classes(word))).filter(|classes| !classes.is_empty())
    }

    /// Those of every pattern that fits one word, and where the longest lets its value start.
    pub fn of_joined(word: &[u8]) -> (Self, usize) {
        let (mut classes, mut value_start) = (flag_classes(word), word.len());
        // The letter after the dash rules out nearly all families, and costs no call.
        let fits = |stem: &[u8]| stem.get(1) == word.get(1) && word.starts_with(stem);
        let families = FAMILIES.iter().filter(|(stem, _)| fits(stem.as_bytes()));
        let families = families.map(|(stem, classes)| (stem.len(), *classes));
        let signs = memchr::memchr_iter(b'=', word);
        let joined = signs.map(|at| (at + 1, joined_classes(&word[..=at])));
        for (stem_len, more) in families.chain(joined).filter(|&(_, more)| more != 0) {
            classes |= more;
            value_start = stem_len;
        }
        (Self(classes), value_start)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn contains(self, class: Class) -> bool {
        self.0 & 1 << class as u32 != 0
    }
}
