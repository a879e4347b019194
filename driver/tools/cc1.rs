//! A command line of clang's compiler proper (`-cc1`) or its assembler (`-cc1as`).

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::backend;
use super::cc1_table::{Class, Classes};
use super::spelling::typed_as;
use super::word::{FileType, Word};
use crate::reason::{Cause, Reason};

/// What every speed-up allows, beside the options in its own list.
const ALWAYS_ALLOWED: &[Class] = &[
    Class::Neutral,
    Class::Macro,
    Class::Warning,
    Class::Presentation,
    Class::Llvm,
    Class::PerFile,
    Class::Listing,
    Class::Dir,
    Class::DeviceLibrary,
    Class::Sysroot,
    Class::Resources,
    Class::SearchQuoted,
    Class::SearchUser,
    Class::SearchSystem,
    Class::SearchAfter,
];

/// The options that say what to make, each with the type of that.
const ACTIONS: &[(&str, FileType)] = &[
    ("-emit-obj", FileType::Object),
    ("-cc1as", FileType::Object),
    ("-emit-llvm-bc", FileType::Bitcode),
    ("-emit-llvm", FileType::Other),
    ("-S", FileType::Other),
    ("-E", FileType::Other),
    ("-fsyntax-only", FileType::Other),
];

pub const CLOCK_WARNING: &str = "-Wdate-time";

/// One option with its value, or one word that the table lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cc1Option {
    pub word: Word,
    /// Its value, if that is a word of its own.
    pub next: Option<Word>,
    /// Where a value inside `word` starts.
    value_start: usize,
    classes: Classes,
}

impl Cc1Option {
    pub fn parse_all(argv: impl IntoIterator<Item = impl Into<Word>>) -> Vec<Self> {
        let mut argv = argv.into_iter().map(Into::into).peekable();
        let mut options = Vec::with_capacity(argv.size_hint().0);
        while let Some(word) = argv.next() {
            let text = word.parts().first().and_then(Word::text).unwrap_or_default().as_bytes();
            let (classes, value_start, next) = match Classes::of_separate(text) {
                Some(classes) if argv.peek().is_some() => (classes, 0, argv.next()),
                _ => {
                    let (classes, value_start) = Classes::of_joined(text);
                    (classes, value_start, None)
                }
            };
            options.push(Self { word, next, value_start, classes });
        }
        options
    }

    pub fn argv(&self) -> impl Iterator<Item = &Word> {
        [&self.word].into_iter().chain(&self.next)
    }

    /// `None` if it holds a symbolic path.
    pub fn value(&self) -> Option<&OsStr> {
        let text = self.next.as_ref().unwrap_or(&self.word).text()?;
        text.as_bytes().get(self.value_start..).map(OsStr::from_bytes)
    }

    pub fn set_value(&mut self, value: &OsStr) {
        let word = self.next.as_mut().unwrap_or(&mut self.word);
        let stem = &word.text().unwrap_or_default().as_bytes()[..self.value_start];
        *word = OsStr::from_bytes(&[stem, value.as_bytes()].concat()).into();
    }

    /// The word that tells which option it is, for messages.
    pub fn name(&self) -> Cow<'_, str> {
        let word = if self.is(Class::Llvm) { self.value() } else { self.word.parts()[0].text() };
        word.unwrap_or_default().to_string_lossy()
    }

    /// The refusal of a list that lacks it, which names the option as users type it.
    pub fn unlisted(&self) -> Reason {
        Cause::UnlistedOption.because(format!("it has {}", typed_as(&self.name())))
    }

    pub fn is(&self, class: Class) -> bool {
        self.classes.contains(class)
    }

    pub fn is_any(&self, classes: &[Class]) -> bool {
        classes.iter().any(|&class| self.is(class))
    }

    pub fn is_action(&self) -> bool {
        ACTIONS.iter().any(|(name, _)| self.word.is(name))
    }

    /// Whether the tables say what it reads, writes or changes.
    pub fn is_known(&self) -> bool {
        let is_for_llvm = self.is(Class::Llvm);
        !self.classes.is_empty()
            && (!is_for_llvm || self.value().is_some_and(backend::is_llvm_option))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cc1 {
    pub options: Vec<Cc1Option>,
    /// `-x LANGUAGE`, which the assembler lacks.
    language: Option<Cc1Option>,
    pub input: Word,
}

impl Cc1 {
    /// Takes the words as clang's driver gives them, which end with the input.
    pub fn parse(argv: impl IntoIterator<Item = impl Into<Word>>) -> Option<Self> {
        let mut argv: Vec<Word> = argv.into_iter().map(Into::into).collect();
        let input = argv.pop()?;
        let mut options = Cc1Option::parse_all(argv);
        let language = options.pop_if(|option| option.word.is("-x"));
        Some(Self { options, language, input })
    }

    pub fn argv(&self) -> impl Iterator<Item = &Word> {
        self.options.iter().chain(&self.language).flat_map(Cc1Option::argv).chain([&self.input])
    }

    pub fn argv_mut(&mut self) -> impl Iterator<Item = &mut Word> {
        let options = self.options.iter_mut().chain(&mut self.language);
        let argv =
            options.flat_map(|option| [&mut option.word].into_iter().chain(&mut option.next));
        argv.chain([&mut self.input])
    }

    pub fn language(&self) -> Option<&OsStr> {
        self.language.as_ref()?.value()
    }

    pub fn is_language(&self, name: &str) -> bool {
        self.language().is_some_and(|own| own == name)
    }

    pub fn set_input(&mut self, language: &str, input: Word) {
        self.language = Cc1Option::parse_all(["-x", language]).pop();
        self.input = input;
    }

    /// The input, unless another job makes it.
    pub fn source(&self) -> Option<&Path> {
        self.input.text().map(Path::new)
    }

    pub fn is_for_device(&self) -> bool {
        self.has("-fcuda-is-device")
    }

    /// Clang's major version, after which its resource directory is named.
    pub fn release(&self) -> Option<u32> {
        let dir = self.values(Class::Resources).next_back()?;
        Path::new(dir).file_name()?.to_str()?.split('.').next()?.parse().ok()
    }

    /// Whether the date and the time are fixed, and no longer the clock's.
    pub fn has_fixed_clock(&self) -> bool {
        self.has("-source-date-epoch")
    }

    /// Makes it warn of each use of the clock, unless that is fixed.
    pub fn watch_clock(&mut self) {
        self.add((!self.has_fixed_clock()).then_some(CLOCK_WARNING));
    }

    pub fn is_optimised(&self) -> bool {
        let mut words = self.options.iter().filter_map(|option| option.word.text());
        words.rfind(|word| word.as_bytes().starts_with(b"-O")).is_some_and(|level| level != "-O0")
    }

    /// Line tables count too.
    pub fn has_debug_info(&self) -> bool {
        self.has_prefix("-debug-info-kind=")
    }

    pub fn unit_id(&self) -> Option<&[u8]> {
        self.values(Class::UnitId).next_back().map(OsStr::as_bytes).filter(|id| !id.is_empty())
    }

    /// The type of the file after `-o`.
    pub fn output_type(&self) -> FileType {
        let made_by = |option: &Cc1Option| ACTIONS.iter().find(|(name, _)| option.word.is(name));
        self.options.iter().rev().find_map(made_by).map_or(FileType::Other, |action| action.1)
    }

    /// The type of its output, if it compiles HIP to code that is one of the job's outputs, and that
    /// is final or needs only lld.
    pub fn hip_code_type(&self) -> Option<FileType> {
        self.code_type().filter(|&kind| kind != FileType::Bitcode && self.is_language("hip"))
    }

    /// The type of its output, if that is one of the job's, and is an object or a GPU's bitcode
    /// for a link.
    pub fn code_type(&self) -> Option<FileType> {
        let is_output = |kind: &FileType| self.value("-o") == Some(&Word::output(*kind));
        let kind =
            [FileType::Object, FileType::LtoInput, FileType::Bitcode].into_iter().find(is_output);
        kind.filter(|&kind| {
            kind != FileType::Bitcode || self.is_for_device() && self.has("-fgpu-rdc")
        })
    }

    /// Fails unless it is an *ordinary* compile: one that makes code, under options that a split
    /// allows. None of those reads a comment, or hashes a path or the unit id.
    pub fn require_ordinary(&self) -> Result<(), Reason> {
        let is_listed = |it: &&Cc1Option| self.allows(it, Class::Split) || it.is(Class::SplitAsKey);
        if let Some(option) = self.options.iter().find(|option| !is_listed(option)) {
            return Err(option.unlisted());
        }
        let is_listed = ["hip", "c", "c++"].iter().any(|language| self.is_language(language));
        if !is_listed || self.code_type().is_none() {
            return Err(Cause::UnlistedOption.because("it does not compile HIP, C or C++ to code"));
        }
        Ok(())
    }

    /// Whether the speed-up whose list is `speedup` is exact under one of its options.
    pub fn allows(&self, option: &Cc1Option, speedup: Class) -> bool {
        option.is_known() && (option.is(speedup) || option.is_any(ALWAYS_ALLOWED))
            || option.is(Class::LtoInput) && self.hip_code_type() == Some(FileType::LtoInput)
    }

    /// Has it do `action` in place of what it does.
    pub fn set_action(&mut self, action: &[&str]) {
        let at = self.options.iter().position(Cc1Option::is_action).unwrap_or(self.options.len());
        self.options.retain(|option| !option.is_action());
        self.options.splice(at..at, Cc1Option::parse_all(action.iter().copied()));
    }

    pub fn has(&self, name: &str) -> bool {
        self.options.iter().any(|option| option.word.is(name))
    }

    pub fn has_prefix(&self, start: &str) -> bool {
        let texts = self.options.iter().filter_map(|option| option.word.text());
        texts.map(OsStr::as_bytes).any(|text| text.starts_with(start.as_bytes()))
    }

    /// The word after the last `name`.
    pub fn value(&self, name: &str) -> Option<&Word> {
        self.options.iter().rfind(|option| option.word.is(name))?.next.as_ref()
    }

    /// The same as text, which is empty if there is none.
    pub fn text(&self, name: &str) -> Cow<'_, str> {
        self.value(name).and_then(Word::text).unwrap_or_default().to_string_lossy()
    }

    /// The values of the options in a class, less the job's own files.
    pub fn values(&self, class: Class) -> impl DoubleEndedIterator<Item = &OsStr> {
        self.options.iter().filter(move |option| option.is(class)).filter_map(Cc1Option::value)
    }

    pub fn has_class(&self, class: Class) -> bool {
        self.options.iter().any(|option| option.is(class))
    }

    pub fn add(&mut self, argv: impl IntoIterator<Item = impl Into<Word>>) {
        self.options.extend(Cc1Option::parse_all(argv));
    }

    /// Makes it write a [`FileType::HeaderList`], as a rule for `target`.
    pub fn list_headers(&mut self, target: &str) {
        self.add(["-dependency-file".into(), Word::output(FileType::HeaderList)]);
        self.add(["-MT", target, "-sys-header-deps"]);
    }

    pub fn remove(&mut self, classes: &[Class]) {
        self.options.retain(|option| !option.is_any(classes));
    }

    /// Puts `argv` in the place of each option `name` and its value.
    pub fn replace(&mut self, name: &str, argv: &[impl Into<Word> + Clone]) {
        for option in std::mem::take(&mut self.options) {
            if option.word.is(name) {
                self.add(argv.iter().cloned());
            } else {
                self.options.push(option);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::cc1;

    #[test]
    fn a_word_has_the_classes_of_every_pattern_that_fits() {
        let line = cc1("-Werror=x -mystery -mllvm -mystery -fbasic-block-sections=list=a=b a.c");
        let [fatal, unknown, unknown_to_llvm, list] = &line.options[..] else { panic!() };
        assert!(fatal.is(Class::Warning) && fatal.is(Class::Fatal) && fatal.is_known());
        assert!(!unknown.is_known() && !unknown_to_llvm.is_known());
        assert!(list.is(Class::Reads) && list.value().unwrap() == "a=b");
    }

    #[test]
    fn a_value_is_never_taken_for_an_option() {
        let line = cc1("-emit-llvm-bc -D -emit-obj -MT -o -x hip a.hip");
        assert!(line.output_type() == FileType::Bitcode && line.is_language("hip"));
        assert_eq!((line.value("-o"), line.source()), (None, Some("a.hip".as_ref())));
    }
}
