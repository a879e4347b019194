//! Reads the options of lld, LLVM and the lesser tools by the table in `toolchains/backend.toml`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::word::Word;

include!(concat!(env!("OUT_DIR"), "/backend.rs"));

/// Whether the table lists this option of LLVM's.
pub fn is_llvm_option(word: &OsStr) -> bool {
    let name = one_dash(word).split(|&byte| byte == b'=').next().unwrap_or_default();
    LLVM.iter().any(|known| known.as_bytes() == name)
}

/// The first word of lld's that the table lacks. The job's own files need no entry.
pub fn first_unknown(mut line: &[Word]) -> Option<&OsStr> {
    while let Some((word, after)) = line.split_first() {
        line = match (word.parts()[0].text(), take(LLD, line), take(LLD_FOR_LLVM, line)) {
            (None, ..) => after,
            (_, Some((_, rest)), _) => rest,
            (_, _, Some((option, rest))) if is_llvm_option(option) => rest,
            (_, _, Some((option, _))) => return Some(option),
            (unknown, ..) => return unknown,
        };
    }
    None
}

/// The same for the bundler, the packager or a tool on the way to SPIR-V. A word that holds one of
/// the job's own files needs no entry.
pub fn first_unknown_to_others(line: &[Word]) -> Option<&OsStr> {
    let is_known = |word: &&Word| take(OTHERS, std::slice::from_ref(word)).is_some();
    line.iter().filter(|word| !is_known(word)).find_map(Word::text)
}

/// Whether this triple is an AMD GPU's.
pub fn is_amd_gpu(triple: &str) -> bool {
    GPU_TRIPLES.iter().any(|start| triple.starts_with(start))
}

/// If `line` starts with one of `patterns`, that option's value and the words after it.
fn take<'a>(patterns: &[&str], line: &'a [Word]) -> Option<(&'a OsStr, &'a [Word])> {
    let (word, rest) = line.split_first()?;
    let word = one_dash(word.text()?);
    patterns.iter().find_map(|pattern| match pattern.as_bytes() {
        [stem @ .., b'*'] => Some((OsStr::from_bytes(word.strip_prefix(stem)?), rest)),
        [stem @ .., b' ', b'_'] if stem == word => {
            rest.split_first().map(|(value, rest)| (value.text().unwrap_or_default(), rest))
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
    use crate::testing::argv;

    #[test]
    fn an_option_or_a_file_that_the_table_lacks_is_named() {
        let line = |text: &str| argv(text).into_iter().map(Word::Text).collect::<Vec<_>>();
        let known = "-flavor gnu --shared -L x -plugin-opt=O3 --plugin-opt=--mattr=+a -mllvm -mattr=b -o ''";
        assert_eq!(first_unknown(&line(known)), None);
        for (more, unknown) in [
            ("-lm", "-lm"),
            ("script.ld", "script.ld"),
            ("-plugin-opt=dwo_dir=d", "dwo_dir=d"),
            ("-mllvm -mattributes", "-mattributes"),
            ("-m", "-m"),
        ] {
            assert_eq!(first_unknown(&line(&format!("{known} {more}"))), Some(unknown.as_ref()));
        }
    }
}
