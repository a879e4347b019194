//! Checks the OpenCL table, and turns it into the statics of `driver/opencl/table.rs`.

#[path = "../opencl/pattern.rs"]
mod pattern;

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

use super::table::{Table, declare};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    unimplemented: Vec<String>,
    standard: Vec<Spanned<Standard>>,
    target: Vec<Spanned<Target>>,
    feature: BTreeMap<Spanned<String>, Capability>,
    extension: BTreeMap<Spanned<String>, Capability>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Standard {
    name: String,
    spellings: Vec<String>,
    version: String,
    clang: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Target {
    architectures: Vec<String>,
    processors: Vec<String>,
    on: Vec<String>,
    off: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Capability {
    since: String,
    core: Option<String>,
    optional: Option<String>,
    equivalent: Option<String>,
    needs: Vec<String>,
    part_of: Vec<String>,
    clang: Option<u32>,
    define: bool,
    gates: Vec<String>,
    overloads: Vec<String>,
    errors: Vec<String>,
}

pub fn generate(table: &Table) -> Result<String, String> {
    let file: File = table.parse()?;
    let last = file.target.last();
    if last.is_none_or(|target| !target.get_ref().architectures.is_empty()) {
        let fault = "the last target must name no architecture, so that it fits all";
        return Err(table.fault(last.map_or(0..0, Spanned::span), fault));
    }
    let standards = table.rows(&file.standard, |standard| file.standard(standard))?;
    let targets = table.rows(&file.target, |target| file.target(target))?;
    let capabilities = file.feature.iter().chain(&file.extension).map(|(name, entry)| {
        let row = file.capability(name.get_ref(), entry);
        row.map_err(|fault| table.fault(name.span(), format!("{name}: {fault}")))
    });
    Ok(format!("pub static UNIMPLEMENTED: &[&str] = &{:?};\n", file.unimplemented)
        + &declare("STANDARDS", "Standard", standards)
        + &declare("TARGETS", "TargetDefaults", targets)
        + &declare("CAPABILITIES", "Capability", capabilities.collect::<Result<Vec<_>, _>>()?))
}

impl File {
    fn standard(
        &self,
        Standard { name, spellings, version, clang }: &Standard,
    ) -> Result<String, String> {
        let version = self.version(version)?;
        Ok(format!(
            "Standard {{ name: {name:?}, spellings: &{spellings:?}, version: {version}, \
             clang: {clang:?} }}"
        ))
    }

    fn target(&self, target: &Target) -> Result<String, String> {
        let Target { architectures, processors, on, off } = target;
        let names = || self.capabilities().map(|(name, _)| name);
        let is_idle = |pattern: &&String| !names().any(|name| pattern::fits(pattern, name));
        if let Some(idle) = on.iter().chain(off).find(is_idle) {
            return Err(format!("the pattern '{idle}' fits nothing"));
        }
        let listed = |list: &[String], name| list.iter().any(|listed| pattern::fits(listed, name));
        let on = self.ids(names().filter(|name| listed(on, name) && !listed(off, name)))?;
        Ok(format!(
            "TargetDefaults {{ architectures: &{architectures:?}, processors: &{processors:?}, \
             on: {on} }}"
        ))
    }

    fn capability(&self, name: &String, entry: &Capability) -> Result<String, String> {
        let Capability { clang, define, gates, overloads, errors, .. } = entry;
        let kind = if self.feature.contains_key(name.as_str()) { "Feature" } else { "Extension" };
        if name.starts_with("__opencl_c_") != (kind == "Feature") {
            return Err("the names of features, and no others, start with __opencl_c_".into());
        }
        if entry.core.as_ref().is_some_and(|core| *core < entry.since)
            || entry.optional.is_some() && entry.core.is_none()
            || entry.optional.is_some() && entry.optional <= entry.core
        {
            return Err("the versions must come in the order since, core, optional".into());
        }
        if self.depends_on(name, name, 0) {
            return Err("it depends on itself".into());
        }
        let since = self.version(&entry.since)?;
        let core = optional(entry.core.as_ref().map(|text| self.version(text)))?;
        let optional_since = optional(entry.optional.as_ref().map(|text| self.version(text)))?;
        let feature =
            self.feature.iter().find(|(_, other)| other.equivalent.as_ref() == Some(name));
        let equivalent = entry.equivalent.as_ref().or(feature.map(|(name, _)| name.get_ref()));
        let equivalent = optional(equivalent.map(|other| self.id(other)))?;
        let (needs, part_of) = (self.ids(entry.needs.iter())?, self.ids(entry.part_of.iter())?);
        Ok(format!(
            "Capability {{ name: {name:?}, kind: Kind::{kind}, since: {since}, core: {core}, \
             optional: {optional_since}, equivalent: {equivalent}, needs: {needs}, \
             part_of: {part_of}, clang: {clang:?}, define: {define}, gates: &{gates:?}, \
             overloads: &{overloads:?}, errors: &{errors:?} }}"
        ))
    }

    fn capabilities(&self) -> impl Iterator<Item = (&String, &Capability)> {
        self.feature.iter().chain(&self.extension).map(|(name, entry)| (name.get_ref(), entry))
    }

    fn depends_on(&self, name: &str, goal: &str, depth: usize) -> bool {
        let Some((_, entry)) = self.capabilities().find(|(known, _)| *known == name) else {
            return false;
        };
        let leads = |next: &String| next == goal || self.depends_on(next, goal, depth + 1);
        depth < self.capabilities().count() && entry.needs.iter().chain(&entry.part_of).any(leads)
    }

    fn id(&self, name: &str) -> Result<String, String> {
        let index = self.capabilities().position(|(known, _)| known == name);
        index.map(|index| format!("Id({index})")).ok_or(format!("'{name}' is not in the table"))
    }

    fn ids<'a>(&self, names: impl Iterator<Item = &'a String>) -> Result<String, String> {
        let ids: Result<Vec<_>, _> = names.map(|name| self.id(name)).collect();
        Ok(format!("&[{}]", ids?.join(", ")))
    }

    fn version(&self, text: &str) -> Result<String, String> {
        let known = self.standard.iter().any(|standard| standard.get_ref().version == text);
        match text.split_once('.').filter(|_| known) {
            Some((major, minor)) => Ok(format!("Version({major}, {minor})")),
            None => Err(format!("'{text}' is not the version of any standard")),
        }
    }
}

fn optional(value: Option<Result<String, String>>) -> Result<String, String> {
    Ok(value.transpose()?.map_or("None".into(), |value| format!("Some({value})")))
}
