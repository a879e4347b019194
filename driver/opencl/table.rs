//! `toolchains/opencl.toml`, compiled in. Its head explains the fields.

use std::fmt;
use std::ops::Deref;

use crate::options::Version;

include!(concat!(env!("OUT_DIR"), "/opencl.rs"));

/// A value of `-cl-std=`.
#[derive(Debug)]
pub struct Standard {
    pub name: &'static str,
    pub spellings: &'static [&'static str],
    /// For C++, the version of OpenCL C that it builds on.
    pub version: Version,
    /// The first release of clang that has it, if some lack it.
    pub clang: Option<u32>,
}

impl Standard {
    /// The standard of a `.cl` file without `-cl-std=`.
    pub const DEFAULT_C: &str = "CL1.2";
    /// That of a `.clcpp` file.
    pub const DEFAULT_CXX: &str = "CLC++1.0";

    pub fn named(spelling: &str) -> anyhow::Result<&'static Self> {
        let is_spelling = |known: &&str| *known == spelling || known.to_lowercase() == spelling;
        STANDARDS.iter().find(|standard| standard.spellings.iter().any(is_spelling)).ok_or_else(
            || {
                let known: Vec<_> =
                    STANDARDS.iter().map(|standard| standard.spellings[0]).collect();
                anyhow::anyhow!(
                    "'{spelling}' is no version of OpenCL; use one of {}",
                    known.join(", ")
                )
            },
        )
    }

    /// Whether a device chooses its features. In earlier versions the language fixes them.
    pub fn has_optional_features(&self) -> bool {
        self.version >= Version(3, 0)
    }
}

/// What the code is for.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    pub triple: &'a str,
    /// A GPU or a target id, such as `gfx90a:xnack+`.
    pub processor: Option<&'a str>,
}

impl Target<'_> {
    pub fn architecture(&self) -> &str {
        self.triple.split('-').next().unwrap_or_default()
    }

    pub(super) fn defaults(&self) -> &'static [Id] {
        let processor = self.processor.and_then(|id| id.split(':').next()).unwrap_or_default();
        let admits = |list: &[&str], name| list.is_empty() || list.contains(&name);
        let fits = |entry: &&TargetDefaults| {
            admits(entry.architectures, self.architecture()) && admits(entry.processors, processor)
        };
        TARGETS.iter().find(fits).map_or(&[], |entry| entry.on)
    }
}

pub struct TargetDefaults {
    architectures: &'static [&'static str],
    processors: &'static [&'static str],
    on: &'static [Id],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Feature,
    Extension,
}

/// A feature or an extension.
pub struct Capability {
    pub name: &'static str,
    pub kind: Kind,
    pub since: Version,
    core: Option<Version>,
    optional: Option<Version>,
    pub equivalent: Option<Id>,
    pub needs: &'static [Id],
    pub part_of: &'static [Id],
    pub clang: Option<u32>,
    pub define: bool,
    pub gates: &'static [&'static str],
    pub overloads: &'static [&'static str],
    pub errors: &'static [&'static str],
}

impl Capability {
    pub fn is_core_in(&self, version: Version) -> bool {
        self.core.is_some_and(|core| core <= version)
            && self.optional.is_none_or(|optional| version < optional)
    }

    /// What must be on for this to be on.
    pub fn prerequisites(&self) -> impl Iterator<Item = Id> + use<> {
        self.needs.iter().chain(self.part_of).copied()
    }
}

/// The place of a [`Capability`] in the table.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id(usize);

impl Id {
    /// The features and then the extensions, each by name.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..CAPABILITIES.len()).map(Self)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|id| id.name == name)
    }

    /// The name that `typo` most likely meant, be it with its prefix or without.
    pub(super) fn nearest(typo: &str) -> Self {
        let typo = typo.trim().to_lowercase();
        let distance = |id: &Self| {
            let stem =
                ["__opencl_c_", "cl_khr_"].iter().find_map(|prefix| id.name.strip_prefix(prefix));
            let to = |name| strsim::damerau_levenshtein(&typo, name);
            // An extension wins a tie, because it works in every version.
            (to(id.name).min(to(stem.unwrap_or(id.name))), id.kind == Kind::Feature)
        };
        Self::all().min_by_key(distance).unwrap_or(Self(0))
    }
}

impl Deref for Id {
    type Target = Capability;

    fn deref(&self) -> &Capability {
        &CAPABILITIES[self.0]
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
