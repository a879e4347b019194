//! Finds the commands that the new offload driver's linker wrapper would run for a fat binary.
//!
//! ```text
//! package -> wrapper      becomes      lld for each GPU -> bundler
//! ```
//!
//! Its flags, its ids and their order differ between releases and forks. So the wrapper gets a dry
//! run on a package of dummies, and clang then lowers each link that it names.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;

use super::{Clang, DUMMY_SOURCE, ProbeRequest, Probed, Question, SCRATCH, Toolchain};
use crate::formats::EntryId;
use crate::invocation::{Invocation, word};
use crate::tools::Cc1;

type Argv = Vec<OsString>;

/// The packager's names, old and new.
pub const PACKAGERS: &[&str] = &["clang-offload-packager", "llvm-offload-binary"];
pub const WRAPPER: &str = "clang-linker-wrapper";

const DUMMY_PACKAGE: &str = "\0/fatcc-package";
const DUMMY_FAT_BINARY: &str = "\0/fatcc-fat-binary";
const DUMMY_CODE_OBJECT: &str = "\0/fatcc-code-object";

/// The wrapper's options whose whole effect shows in the commands of its dry run.
const TRANSPARENT: &[&str] = &[
    "--compress",
    "--device-compiler=",
    "--device-linker=",
    "--emit-fatbin-only",
    "--host-triple=",
    "--linker-path=",
    "--should-extract=",
    "--verbose",
];

/// One `--image=file=PATH,triple=...,arch=GPU,...` of the packager's.
struct Image<'a> {
    file: &'a OsStr,
    /// All that follows the file.
    keys: &'a str,
}

impl<'a> Image<'a> {
    fn parse(word: &'a OsString) -> Option<Self> {
        let rest = word.as_bytes().strip_prefix(b"--image=file=")?;
        let (file, keys) = rest.split_at(rest.rfind(",triple=")?);
        Some(Self { file: OsStr::from_bytes(file), keys: keys.to_str().ok()? })
    }

    fn is_for(&self, target: &str) -> bool {
        self.keys.split(',').any(|key| key.strip_prefix("arch=") == Some(target))
    }
}

/// Whether `command` runs one of the programs in `names`, which may have a prefix or a version.
pub fn runs(command: &[OsString], names: &[&str]) -> bool {
    let name = command.first().and_then(|program| program.as_bytes().rsplit_str("/").next());
    name.is_some_and(|name| names.iter().any(|known| name.contains_str(known)))
}

/// Puts the wrapper's own commands in the place of it and its packager, if their shape is known.
pub fn expand(
    commands: &mut Vec<Argv>,
    toolchain: &Toolchain,
    invocation: &Invocation,
) -> Result<()> {
    let is_pair = |pair: &[Argv]| runs(&pair[0], PACKAGERS) && runs(&pair[1], &[WRAPPER]);
    let Some(at) = commands.windows(2).position(is_pair) else { return Ok(()) };
    let Some(call) = Call::parse(&commands[..at], &commands[at], &commands[at + 1]) else {
        return Ok(());
    };
    let inner = Probed::new(&toolchain.probe.ask(&call.dry_run(toolchain))?).accepted();
    let mut fault = None;
    let mut lower = |program: &Path, argv| {
        // The wrapper runs the clang beside it, and not a script that the user has put in front.
        let home = program.parent().map(Path::to_owned);
        let clang = Clang { path: program.into(), home, ..toolchain.clang.clone() };
        let inner = Toolchain { clang, rocm: Err(String::new()), probe: toolchain.probe };
        let probed = inner.ask(invocation, argv).map_err(|error| fault = Some(error));
        // What a link's driver has to say is the wrapper's to show.
        Some(probed.ok()?.accepted().filter(|lowered| lowered.messages.is_empty())?.commands)
    };
    let inner = inner.filter(|inner| inner.messages.is_empty());
    if let Some(expanded) =
        inner.and_then(|inner| call.with_real_names(&inner.commands, &mut lower))
    {
        commands.splice(at..at + 2, expanded);
    }
    fault.map_or(Ok(()), Err)
}

/// A packager and the wrapper that reads its package.
struct Call<'a> {
    packager: &'a OsString,
    images: Vec<Image<'a>>,
    wrapper: &'a OsString,
    options: Argv,
    fat_binary: &'a OsString,
}

impl<'a> Call<'a> {
    /// `earlier` are the commands that make the images.
    fn parse(earlier: &[Argv], packaging: &'a Argv, wrapping: &'a Argv) -> Option<Self> {
        let [packager, o, package, images @ ..] = &packaging[..] else { return None };
        let images: Vec<_> = images.iter().map(Image::parse).collect::<Option<_>>()?;
        let at = wrapping.iter().position(|word| word == o)?;
        let ([wrapper, before @ ..], [_, fat_binary, input, after @ ..]) = wrapping.split_at(at)
        else {
            return None;
        };
        let options = [before, after].concat();
        // A dry run does not quote its words.
        let is_known = |option: &OsString| {
            let text = option.as_bytes();
            TRANSPARENT.iter().any(|start| text.starts_with_str(start))
                && !text.iter().any(u8::is_ascii_whitespace)
        };
        let is_bitcode = |image: &Image| {
            let mut makers = earlier.iter().filter_map(Cc1::parse);
            makers
                .any(|cc1| cc1.has("-emit-llvm-bc") && cc1.value("-o") == Some(&image.file.into()))
        };
        let is_plannable = o == "-o"
            && input == package
            && fat_binary.as_bytes().starts_with_str(SCRATCH)
            && options.iter().all(is_known)
            && images.iter().all(is_bitcode)
            && [packager, wrapper].iter().all(|program| Path::new(program).is_absolute());
        is_plannable.then_some(Self { packager, images, wrapper, options, fat_binary })
    }

    fn dry_run<'t>(&self, toolchain: &'t Toolchain) -> ProbeRequest<'t> {
        let mut packaging = vec![self.packager.clone(), "-o".into(), DUMMY_PACKAGE.into()];
        let dummy = |image: &Image| word([&"--image=file=", &DUMMY_SOURCE, &".bc", &image.keys]);
        packaging.extend(self.images.iter().map(dummy));
        let mut argv = self.options.clone();
        argv.extend(["-o", DUMMY_FAT_BINARY, DUMMY_PACKAGE].map(OsString::from));
        ProbeRequest {
            clang: &toolchain.clang,
            question: Question::LinkerWrapper { program: self.wrapper.into(), packaging },
            argv,
            watched: vec![self.packager.into(), self.wrapper.into()],
        }
    }

    /// The commands of the dry run, with each of clang's lowered, and on the real files.
    fn with_real_names(
        &self,
        inner: &[Argv],
        lower: &mut dyn FnMut(&Path, Argv) -> Option<Vec<Argv>>,
    ) -> Option<Vec<Argv>> {
        let (bundler, links) = inner.split_last()?;
        let values = |name: &str| {
            let prefix = format!("-{name}=");
            Vec::from_iter(
                bundler.iter().filter_map(move |word| word.to_str()?.strip_prefix(&prefix)),
            )
        };
        let (ids, inputs) = (values("targets"), values("input"));
        let entries: Vec<_> = ids.first()?.split(',').zip(inputs).collect();
        let mut commands = Vec::new();
        for link in links.iter().filter(|_| links.len() == self.images.len()) {
            let output = link.iter().skip_while(|word| *word != "-o").nth(1)?;
            let (id, _) = entries.iter().find(|(_, input)| output == input)?;
            let target = EntryId(id).target()?;
            let image = self.images.iter().find(|image| image.is_for(target))?;
            for command in lower(link.first()?.as_ref(), with_dummies(link)?)? {
                commands.push(Vec::from_iter(command.into_iter().map(
                    |word| match word.to_str() {
                        Some(DUMMY_SOURCE) => image.file.into(),
                        Some(DUMMY_CODE_OBJECT) => output.clone(),
                        _ => word,
                    },
                )));
            }
        }
        let mut bundler = bundler.clone();
        *bundler.iter_mut().find(|word| word.as_bytes().starts_with(b"-output="))? =
            word([&"-output=", self.fat_binary]);
        (!commands.is_empty()).then(|| [commands, vec![bundler]].concat())
    }
}

/// The arguments of a link's clang, with fixed names for its files. `None` unless it has one input.
fn with_dummies(link: &Argv) -> Option<Argv> {
    let (mut argv, mut inputs) = (Vec::new(), 0);
    for pair in link.windows(2) {
        argv.push(match (pair[0].to_str(), &pair[1]) {
            (Some("-o"), _) => DUMMY_CODE_OBJECT.into(),
            (Some("-dumpdir"), dir) => dir.clone(),
            (_, path) if path.as_bytes().starts_with_str(SCRATCH) => {
                inputs += 1;
                DUMMY_SOURCE.into()
            }
            (_, other) => other.clone(),
        });
    }
    (inputs == 1).then_some(argv)
}
