//! `fatctl setup`.

mod template;

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};

use super::terminal::{is_control, printable};
use crate::personality::rocm_shims::{HIP_LANG, write_if_changed};
use crate::session::Session;
use template::{TEMPLATES, Values};

include!(concat!(env!("OUT_DIR"), "/setup.rs"));

/// Marks a file as written by this command, which may therefore replace it.
const MARK: &str = "# Written by fatcc.";

/// Make a directory of names and toolchain files that point a build at fatcc
#[derive(clap::Args)]
pub struct Command {
    /// The directory to fill; it is made if it is missing
    #[arg(value_name = "DIR")]
    dir: PathBuf,
    /// Build the host code for another machine, such as aarch64-linux-gnu
    #[arg(long, value_name = "TRIPLE", value_parser = parse_target)]
    target: Option<Target>,
    /// Find the target's headers and libraries under this directory
    #[arg(long, value_name = "DIR")]
    sysroot: Option<PathBuf>,
    /// Also answer to clang and clang++
    #[arg(long)]
    clang_names: bool,
}

#[derive(Clone)]
struct Target {
    triple: String,
    processor: &'static str,
    family: &'static str,
}

fn parse_target(triple: &str) -> Result<Target> {
    let is_plain = triple.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    let is_linux = triple.contains("-linux");
    ensure!(is_plain && is_linux, "write a Linux triple, such as aarch64-linux-gnu");
    let first = triple.split('-').next().unwrap_or_default();
    let Some(&(processor, family)) = PROCESSORS.iter().find(|row| row.0 == first) else {
        let known: Vec<_> = PROCESSORS.iter().map(|row| row.0).collect();
        bail!("HIP has no host '{first}'; the hosts are {}", known.join(", "));
    };
    Ok(Target { triple: triple.to_owned(), processor, family })
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        let dir = usable(&self.dir)?;
        let fatcc = std::env::current_exe()?.with_file_name("fatcc");
        ensure!(fatcc.is_file(), "there is no {}; install it beside fatctl", printable(&fatcc));

        let values = self.values(&dir)?;
        // The directory works with any ROCm that is installed later.
        if let Err(error) =
            Session::new()?.default_toolchain().and_then(|found| found.rocm().map(drop))
        {
            anstream::eprintln!("fatctl: warning: {error:#}");
        }
        let root = Path::new(&dir);
        let files = TEMPLATES.iter().map(|file| (root.join(file.name), file.render(&values)));
        let mut files: Vec<_> = files.collect();
        files.push((root.join(HIP_LANG.path), HIP_LANG.text.to_owned()));
        let mut links = self.links(&root.join("bin"));
        // The directory may be the one that fatcc is installed in.
        links.retain(|link| link.is_symlink() || link.canonicalize().ok().as_ref() != Some(&fatcc));

        // Nothing is written until all of it can be.
        let strangers = links.iter().filter(|link| !is_own_link(link));
        let files_of_others = files.iter().map(|file| &file.0).filter(|path| !is_own_file(path));
        if let Some(path) = strangers.chain(files_of_others).next() {
            bail!("{} is not fatcc's; remove it, or choose another directory", printable(path));
        }
        for (path, text) in &files {
            write_if_changed(path, text)?;
        }
        for link in &links {
            point(link, &fatcc).with_context(|| format!("cannot make {}", printable(link)))?;
        }
        io::stdout().write_all(template::ADVICE.render(&values).as_bytes())?;
        Ok(ExitCode::SUCCESS)
    }

    /// The path of each name that fatcc answers to.
    fn links(&self, bin: &Path) -> Vec<PathBuf> {
        let plain = NAMES.iter().chain(CLANG_NAMES.iter().filter(|_| self.clang_names));
        let mut links: Vec<_> = plain.map(|name| bin.join(name)).collect();
        if let Some(Target { triple, .. }) = &self.target {
            links.extend(CROSS_NAMES.iter().map(|name| bin.join(format!("{triple}-{name}"))));
        }
        links
    }

    fn values(&self, dir: &str) -> Result<Values> {
        let prefix = self.target.as_ref().map_or(String::new(), |host| host.triple.clone() + "-");
        let mut values = Values::from([
            ("dir", dir.to_owned()),
            ("bin", format!("{dir}/bin")),
            ("hipconfig", format!("{dir}/bin/hipconfig")),
            ("machine", if self.target.is_some() { "cross" } else { "native" }.into()),
        ]);
        values.extend(CROSS_NAMES.iter().map(|name| (*name, format!("{dir}/bin/{prefix}{name}"))));
        values.insert("triple-", prefix);
        // make splits MAKEFILES at spaces, so there it must find the file by a search.
        if dir.contains(' ') {
            values.insert("escaped-dir", dir.replace(' ', r"\ "));
        }
        if let Some(Target { triple, processor, family }) = &self.target {
            let facts = [("target", &**triple), ("processor", processor), ("family", family)];
            values.extend(facts.map(|(name, value)| (name, value.to_owned())));
        }
        if let Some(sysroot) = &self.sysroot {
            ensure!(sysroot.is_dir(), "the sysroot {} is not a directory", printable(sysroot));
            values.insert("sysroot", usable(sysroot)?);
        }
        Ok(values)
    }
}

/// The absolute path, if every build system can read it.
fn usable(path: &Path) -> Result<String> {
    let name = printable(path);
    let mut absolute: PathBuf = std::path::absolute(path)?.components().collect();
    // CMake drops `..` without looking at links, and the paths must outlive the working directory.
    if let Some(last) = absolute.ancestors().find(|path| path.ends_with(Component::ParentDir)) {
        let real =
            last.canonicalize().with_context(|| format!("cannot find {}", printable(last)))?;
        absolute = real.join(absolute.strip_prefix(last)?).components().collect();
    }
    let advice = "choose another directory, or name a link to this one";
    let Some(text) = absolute.to_str().filter(|text| !text.contains(is_control)) else {
        bail!("build systems need a path of printable UTF-8, which {name} is not; {advice}");
    };
    if let Some((character, why)) = MISREAD.iter().find(|row| text.contains(row.0)) {
        bail!("{text} has a {character} in it, and {why}; {advice}");
    }
    Ok(text.to_owned())
}

fn is_own_link(path: &Path) -> bool {
    match fs::read_link(path) {
        Ok(target) => target.ends_with("fatcc"),
        Err(_) => !path.exists(),
    }
}

fn is_own_file(path: &Path) -> bool {
    let is_marked = |text: String| text.lines().take(2).any(|line| line.starts_with(MARK));
    !path.exists() || fs::read_to_string(path).is_ok_and(is_marked)
}

/// Points `link` at fatcc in one step, so that a running build never finds the name missing.
fn point(link: &Path, fatcc: &Path) -> io::Result<()> {
    let dir = link.parent().unwrap_or(link);
    fs::create_dir_all(dir)?;
    let staged = tempfile::Builder::new().make_in(dir, |path| symlink(fatcc, path))?;
    Ok(staged.persist(link).map(drop)?)
}
