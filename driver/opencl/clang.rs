//! The flags that make any release of clang agree with the model.

use std::fmt::Display;

use anyhow::{Result, ensure};

use super::features::Features;
use super::table::{Id, Target};
use crate::options::Version;

/// The header that clang includes before every OpenCL source.
const BASE_HEADER: &str = "opencl-c-base.h";

/// On an architecture with this prefix, an older base header sees this macro and turns on some
/// forty features and extensions, whatever `-cl-ext` says.
const HEADER_TRIGGERS: [(&str, &str); 2] = [("spirv", "__SPIRV__"), ("spir", "__SPIR__")];

/// The compilation that the flags are for.
pub struct Compilation<'a> {
    pub target: Target<'a>,
    /// The major version of clang.
    pub clang: u32,
    /// Whether this clang's base header leaves all macros to `-cl-ext`.
    pub base_header_obeys: bool,
    /// False under `-cl-no-stdinc`.
    pub includes_base_header: bool,
    /// The macros that the user gives to `-D` or `-U`. They stay the user's.
    pub user_macros: &'a [&'a str],
}

impl Compilation<'_> {
    /// Flags for clang's driver, which take the place of the user's `-cl-ext`.
    pub fn clang_flags(&self, features: &Features) -> Result<Vec<String>> {
        let on: Vec<_> = Id::all().filter(|&id| features.is_on(id)).collect();
        self.require(features.standard.name, features.standard.clang)?;
        on.iter().try_for_each(|id| self.require(format_args!("'{id}'"), id.clang))?;

        // clang's driver would pass on only the first item of its own -cl-ext.
        let items: String = on.iter().map(|id| format!(",+{id}")).collect();
        let mut flags = vec!["-Xclang".into(), format!("-cl-ext=-all{items}")];

        let Version(major, minor) = features.standard.version;
        let defined = on.iter().filter(|id| id.define).map(|id| (id.name, Some(1)));
        // The specification has the runtime define these two, and here there is none.
        let macros = defined.chain([
            ("__IMAGE_SUPPORT__", features.has_images().then_some(1)),
            ("__OPENCL_VERSION__", Some(major * 100 + minor * 10)),
        ]);
        let macros = macros.filter(|(name, _)| !self.user_macros.contains(name));
        flags.extend(macros.map(|(name, value)| match value {
            Some(value) => format!("-D{name}={value}"),
            None => format!("-U{name}"),
        }));

        if let Some(trigger) = self.header_trigger(features) {
            flags.extend(hide_from_base_header(trigger));
        }
        Ok(flags)
    }

    /// Refuses `what` if this clang is older than the `first` that has it.
    fn require(&self, what: impl Display, first: Option<u32>) -> Result<()> {
        let (first, clang) = (first.unwrap_or(0), self.clang);
        ensure!(
            first <= clang,
            "{what} needs clang {first} or later, and this is clang {clang}; \
             set FATCC_CLANG to a newer one"
        );
        Ok(())
    }

    fn header_trigger(&self, features: &Features) -> Option<&'static str> {
        let architecture = self.target.architecture();
        let (_, trigger) =
            HEADER_TRIGGERS.iter().find(|(prefix, _)| architecture.starts_with(prefix))?;
        let applies = !self.base_header_obeys
            && self.includes_base_header
            && features.standard.version >= Version(2, 0);
        applies.then_some(trigger)
    }
}

/// Undefines `name` while clang reads its base header, and defines it again for the source.
///
/// Only a forced include runs after that header, but a file of ours would show in every dependency
/// list and have to outlive the build. These releases paste the value of `-include` between
/// `#include "` and `"`, so the definition travels in the value, between two idle includes.
fn hide_from_base_header(name: &str) -> [String; 3] {
    let text = format!("{BASE_HEADER}\"\n#define {name} 1\n#include \"{BASE_HEADER}");
    [format!("-U{name}"), "-include".into(), text]
}
