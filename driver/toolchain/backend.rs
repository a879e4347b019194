//! Reads the options of lld and of LLVM by the table in `toolchains/backend.toml`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

include!(concat!(env!("OUT_DIR"), "/backend.rs"));

/// Whether the table lists this option of LLVM's.
pub fn is_llvm_option(word: &OsStr) -> bool {
    let name = one_dash(word).split(|&byte| byte == b'=').next().unwrap_or_default();
    LLVM.iter().any(|known| known.as_bytes() == name)
}

/// The first word of lld's that the table lacks. An empty word stands for one of the job's files.
pub fn first_unknown_for_lld<W: AsRef<OsStr>>(mut line: &[W]) -> Option<&OsStr> {
    while let Some(word) = line.first().map(AsRef::as_ref) {
        line = if word.is_empty() {
            &line[1..]
        } else if let Some((_, rest)) = take(LLD, line) {
            rest
        } else {
            match take(LLD_FOR_LLVM, line) {
                Some((option, rest)) if is_llvm_option(option) => rest,
                Some((option, _)) => return Some(option),
                None => return Some(word),
            }
        };
    }
    None
}

/// If `line` starts with one of `patterns`, that option's value and the words after it.
fn take<'a, W: AsRef<OsStr>>(patterns: &[&str], line: &'a [W]) -> Option<(&'a OsStr, &'a [W])> {
    let (word, rest) = line.split_first()?;
    let word = one_dash(word.as_ref());
    patterns.iter().find_map(|pattern| match pattern.as_bytes() {
        [stem @ .., b'*'] => Some((OsStr::from_bytes(word.strip_prefix(stem)?), rest)),
        [stem @ .., b' ', b'_'] if stem == word => {
            rest.split_first().map(|(value, rest)| (value.as_ref(), rest))
        }
        flag => (flag == word).then_some((OsStr::new(""), rest)),
    })
}

fn one_dash(word: &OsStr) -> &[u8] {
    match word.as_bytes() {
        [b'-', rest @ ..] if rest.starts_with(b"-") => rest,
        word => word,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::words;

    #[test]
    fn an_option_or_a_file_that_the_table_lacks_is_named() {
        let known = "-flavor gnu --shared -L x -plugin-opt=O3 --plugin-opt=--mattr=+a -mllvm -mattr=b -o ''";
        assert_eq!(first_unknown_for_lld(&words(known)), None);
        for (more, unknown) in [
            ("-lm", "-lm"),
            ("script.ld", "script.ld"),
            ("-plugin-opt=dwo_dir=d", "dwo_dir=d"),
            ("-mllvm -mattributes", "-mattributes"),
            ("-m", "-m"),
        ] {
            let line = words(&format!("{known} {more}"));
            assert_eq!(first_unknown_for_lld(&line), Some(unknown.as_ref()));
        }
    }
}
