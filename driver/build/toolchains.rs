//! Checks the tables in `toolchains/`, and writes them as Rust.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;

use serde::Deserialize;
use toml::Spanned;

use super::table::{Table, camel_case, check_condition, declare};

#[derive(Deserialize)]
#[serde(untagged, expecting = "a list of strings, or a table of strings or of such lists")]
enum Constant {
    List(Vec<String>),
    Pairs(BTreeMap<String, String>),
    Lists(BTreeMap<String, Vec<String>>),
}

/// Each key becomes a static of the same name, so the compiler reports a missing or unused one.
pub fn constants(table: &Table) -> Result<String, String> {
    let constants: BTreeMap<String, Constant> = table.parse()?;
    let declared = constants.iter().map(|(key, constant)| {
        let name = key.to_uppercase().replace('-', "_");
        match constant {
            Constant::List(list) => {
                declare(&name, "&str", list.iter().map(|item| format!("{item:?}")))
            }
            Constant::Pairs(pairs) => {
                declare(&name, "(&str, &str)", pairs.iter().map(|pair| format!("{pair:?}")))
            }
            Constant::Lists(lists) => {
                let rows = lists.iter().map(|(key, list)| format!("({key:?}, &{list:?})"));
                declare(&name, "(&str, &[&str])", rows)
            }
        }
    });
    Ok(declared.collect())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Gpu {
    machine: u8,
    wavefront: u32,
    family: String,
    #[serde(default)]
    features: Vec<String>,
    #[serde(default)]
    fixed: Vec<String>,
    generic: Option<String>,
}

pub fn gpus(table: &Table) -> Result<String, String> {
    let families: BTreeMap<String, Family> = Table::read(FAMILIES)?.parse()?;
    let gpus: BTreeMap<Spanned<String>, Gpu> = table.parse()?;
    let mut machines = BTreeSet::new();
    let mut rows = Vec::new();
    for (name, Gpu { machine, wavefront, family, features, fixed, generic }) in &gpus {
        let fault = |fault: &str| Err(table.fault(name.span(), fault));
        if !machines.insert(machine) {
            return fault("another GPU has this machine number");
        }
        if !families.contains_key(family) {
            return fault("its family is not in families.toml");
        }
        if ![32, 64].contains(wavefront) {
            return fault("a wavefront has 32 or 64 lanes");
        }
        if generic.as_ref().is_some_and(|generic| !gpus.contains_key(generic.as_str())) {
            return fault("its generic target is not in the table");
        }
        rows.push(format!(
            "Gpu {{ name: {:?}, machine: {machine}, wavefront: {wavefront}, family: &{}, \
             features: &{features:?}, fixed: &{fixed:?}, generic: {generic:?} }}",
            name.get_ref(),
            family.to_uppercase()
        ));
    }
    Ok(declare("GPUS", "Gpu", rows) + &families.iter().map(declare_family).collect::<String>())
}

const FAMILIES: &str = "toolchains/families.toml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Family {
    waves: NonZeroU32,
    vgprs: u32,
    vgpr_granule: NonZeroU32,
    vgpr_block: NonZeroU32,
    #[serde(default)]
    sgprs: Vec<[u32; 2]>,
    #[serde(default)]
    trapped_sgprs: Vec<[u32; 2]>,
    lds: u32,
    #[serde(default)]
    pairs: bool,
}

fn declare_family((name, family): (&String, &Family)) -> String {
    let Family { waves, vgprs, vgpr_granule, vgpr_block, sgprs, trapped_sgprs, lds, pairs } =
        family;
    format!(
        "const {}: Family = Family {{ waves: {waves}, vgprs: {vgprs}, vgpr_granule: {vgpr_granule}, \
         vgpr_block: {vgpr_block}, sgprs: &{sgprs:?}, trapped_sgprs: &{trapped_sgprs:?}, \
         lds: {lds}, pairs: {pairs} }};\n",
        name.to_uppercase()
    )
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Layouts {
    roots: Vec<String>,
    wheels: Vec<String>,
    llvm_dirs: Vec<String>,
    system_header_dirs: Vec<String>,
    system_library_dirs: Vec<String>,
    layout: Vec<Layout>,
    release: Vec<Spanned<Release>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Layout {
    name: String,
    markers: Vec<String>,
    clang: Vec<String>,
    runtime: Vec<String>,
    device_libraries: Vec<String>,
    install: String,
    packages: Packages,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Packages {
    clang: String,
    lld: String,
    hip: String,
    device_libraries: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Release {
    when: String,
    llvm: u32,
}

pub fn layouts(table: &Table) -> Result<String, String> {
    let all: Layouts = table.parse()?;
    let layouts = all.layout.iter().map(|layout| {
        let Layout { name, markers, clang, runtime, device_libraries, install, packages } = layout;
        format!(
            "Layout {{ name: {name:?}, markers: &{markers:?}, clang: &{clang:?}, \
             runtime: &{runtime:?}, device_libraries: &{device_libraries:?}, \
             install: {install:?}, packages: Packages {{ clang: {:?}, lld: {:?}, hip: {:?}, \
             device_libraries: {:?} }} }}",
            packages.clang, packages.lld, packages.hip, packages.device_libraries
        )
    });
    let releases = table.rows(&all.release, |Release { when, llvm }| {
        check_condition(when, &["hip"])?;
        Ok(format!("({when:?}, {llvm})"))
    })?;
    let paths =
        |name, list: &[String]| declare(name, "&str", list.iter().map(|path| format!("{path:?}")));
    Ok(paths("ROOTS", &all.roots)
        + &paths("WHEELS", &all.wheels)
        + &paths("LLVM_DIRS", &all.llvm_dirs)
        + &paths("SYSTEM_HEADER_DIRS", &all.system_header_dirs)
        + &paths("SYSTEM_LIBRARY_DIRS", &all.system_library_dirs)
        + &declare("LAYOUTS", "Layout", layouts)
        + &declare("RELEASES", "(&str, u32)", releases))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Quirks {
    quirk: Vec<Spanned<Quirk>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Quirk {
    when: String,
    unless: Option<String>,
    why: String,
    #[serde(default)]
    flags: Vec<String>,
    #[serde(default)]
    each_pass: Vec<String>,
}

pub fn quirks(table: &Table) -> Result<String, String> {
    let Quirks { quirk } = table.parse()?;
    let rows = table.rows(&quirk, |Quirk { when, unless, why, flags, each_pass }| {
        check_condition(when, &["clang", "hip", "headers", "libraries", "daz", "hcc"])?;
        Ok(format!(
            "Quirk {{ when: {when:?}, unless: {unless:?}, why: {why:?}, flags: &{flags:?}, \
             each_pass: &{each_pass:?} }}"
        ))
    })?;
    Ok(declare("QUIRKS", "Quirk", rows))
}

/// Each key is a class, and its list the options that are in it.
pub fn frontend(table: &Table) -> Result<String, String> {
    let lists: BTreeMap<String, Vec<Spanned<String>>> = table.parse()?;
    let mut forms: [BTreeMap<&str, u64>; 4] = Default::default();
    for (bit, list) in lists.values().enumerate() {
        for pattern in list {
            let text = pattern.get_ref();
            if !text.starts_with('-') {
                return Err(table.fault(pattern.span(), "an option starts with a dash"));
            }
            let (form, stem) = match (text.strip_suffix(" _"), text.strip_suffix('*')) {
                (None, None) => (0, text.as_str()),
                (Some(stem), _) => (1, stem),
                (_, Some(stem)) if stem.ends_with('=') => (2, stem),
                (_, Some(stem)) => (3, stem),
            };
            *forms[form].entry(stem).or_default() |= 1 << bit;
        }
    }
    // Nothing asks for `keyed`: it only makes an option known.
    let variant = |name: &String| match name.as_str() {
        "keyed" => "#[expect(dead_code)] Keyed,".to_owned(),
        _ => camel_case(name) + ",",
    };
    let classes: String = lists.keys().map(variant).collect();
    // A hit reads thousands of words, and a `match` finds one in a few steps.
    let lookup = |name: &str, stems: &BTreeMap<&str, u64>| {
        let arms: String =
            stems.iter().map(|(stem, bits)| format!("b{stem:?} => {bits},\n")).collect();
        format!("fn {name}(stem: &[u8]) -> u64 {{ match stem {{\n{arms}_ => 0 }} }}\n")
    };
    let [flags, separate, joined, families] = &forms;
    let tables = [
        lookup("flag_classes", flags),
        lookup("separate_classes", separate),
        lookup("joined_classes", joined),
        declare("FAMILIES", "(&str, u64)", families.iter().map(|row| format!("{row:?}"))),
    ];
    Ok(format!("#[derive(Clone, Copy, Debug, PartialEq, Eq)]\npub enum Class {{ {classes} }}\n")
        + &tables.concat())
}

/// Each key is a capability, and its value the first release of clang that has it.
pub fn releases(table: &Table) -> Result<String, String> {
    let capabilities: BTreeMap<Spanned<String>, u32> = table.parse()?;
    let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_lowercase());
    let (mut variants, mut arms) = (String::new(), String::new());
    for (name, release) in &capabilities {
        if !name.get_ref().split('-').all(is_word) {
            return Err(table.fault(name.span(), "a name is lower-case words, joined by dashes"));
        }
        let variant = camel_case(name.get_ref());
        variants += &format!("{variant},\n");
        arms += &format!("Self::{variant} => {release},\n");
    }
    Ok(format!(
        "#[derive(Clone, Copy, Debug)]\npub enum Capability {{\n{variants}}}\n\
         impl Capability {{ fn first_release(self) -> u32 {{ match self {{\n{arms}}} }} }}\n"
    ))
}
