//! Checks the OpenCL table, and turns it into the statics of `driver/opencl/table.rs`.

#[path = "../opencl/pattern.rs"]
mod pattern;

use std::collections::BTreeMap;

use serde::Deserialize;

const PATH: &str = "toolchains/opencl.toml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    unimplemented: Vec<String>,
    standard: Vec<Standard>,
    target: Vec<Target>,
    feature: BTreeMap<String, Capability>,
    extension: BTreeMap<String, Capability>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Standard {
    name: String,
    spellings: Vec<String>,
    version: String,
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

/// Returns the Rust source of `$OUT_DIR/opencl.rs`.
pub fn generate() -> Result<String, String> {
    let text = std::fs::read_to_string(PATH).map_err(|error| error.to_string());
    text.and_then(|text| toml::from_str(&text).map_err(|error| error.message().to_owned()))
        .and_then(|table: Table| table.source())
        .map_err(|fault| format!("{PATH}: {fault}"))
}

impl Table {
    fn source(&self) -> Result<String, String> {
        if self.target.last().is_none_or(|target| !target.architectures.is_empty()) {
            return Err("the last target must name no architecture, so that it fits all".into());
        }
        let capabilities = self.capabilities().map(|(name, entry)| {
            self.capability(name, entry).map_err(|fault| format!("{name}: {fault}"))
        });
        Ok([
            format!("pub(super) static UNIMPLEMENTED: &[&str] = &{:?};\n", self.unimplemented),
            array("STANDARDS", "Standard", self.standard.iter().map(|it| self.standard(it)))?,
            array("TARGETS", "TargetDefaults", self.target.iter().map(|it| self.target(it)))?,
            array("CAPABILITIES", "Capability", capabilities)?,
        ]
        .concat())
    }

    fn standard(&self, Standard { name, spellings, version }: &Standard) -> Result<String, String> {
        let version = self.version(version)?;
        Ok(format!("name: {name:?}, spellings: &{spellings:?}, version: {version}"))
    }

    fn target(&self, target: &Target) -> Result<String, String> {
        let Target { architectures, processors, on, off } = target;
        let names = || self.capabilities().map(|(name, _)| name);
        let is_idle = |pattern: &&String| !names().any(|name| pattern::fits(pattern, name));
        if let Some(idle) = on.iter().chain(off).find(is_idle) {
            return Err(format!("the pattern '{idle}' fits nothing"));
        }
        let listed = |list: &[String], name| list.iter().any(|it| pattern::fits(it, name));
        let on = self.ids(names().filter(|name| listed(on, name) && !listed(off, name)))?;
        Ok(format!("architectures: &{architectures:?}, processors: &{processors:?}, on: {on}"))
    }

    fn capability(&self, name: &String, entry: &Capability) -> Result<String, String> {
        let Capability { clang, define, gates, overloads, errors, .. } = entry;
        let kind = if self.feature.contains_key(name) { "Feature" } else { "Extension" };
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
        let core = optional(entry.core.as_ref().map(|it| self.version(it)))?;
        let optional_since = optional(entry.optional.as_ref().map(|it| self.version(it)))?;
        let feature = self.feature.iter().find(|(_, it)| it.equivalent.as_ref() == Some(name));
        let equivalent = entry.equivalent.as_ref().or(feature.map(|(name, _)| name));
        let equivalent = optional(equivalent.map(|it| self.id(it)))?;
        let (needs, part_of) = (self.ids(entry.needs.iter())?, self.ids(entry.part_of.iter())?);
        Ok(format!(
            "name: {name:?}, kind: Kind::{kind}, since: {since}, core: {core}, \
             optional: {optional_since}, equivalent: {equivalent}, needs: {needs}, \
             part_of: {part_of}, clang: {clang:?}, define: {define}, gates: &{gates:?}, \
             overloads: &{overloads:?}, errors: &{errors:?}"
        ))
    }

    fn capabilities(&self) -> impl Iterator<Item = (&String, &Capability)> {
        self.feature.iter().chain(&self.extension)
    }

    fn depends_on(&self, name: &str, goal: &str, depth: usize) -> bool {
        let Some((_, entry)) = self.capabilities().find(|(it, _)| *it == name) else {
            return false;
        };
        let leads = |next: &String| next == goal || self.depends_on(next, goal, depth + 1);
        depth < self.capabilities().count() && entry.needs.iter().chain(&entry.part_of).any(leads)
    }

    fn id(&self, name: &str) -> Result<String, String> {
        let index = self.capabilities().position(|(it, _)| it == name);
        index.map(|index| format!("Id({index})")).ok_or(format!("'{name}' is not in the table"))
    }

    fn ids<'a>(&self, names: impl Iterator<Item = &'a String>) -> Result<String, String> {
        let ids: Result<Vec<_>, _> = names.map(|name| self.id(name)).collect();
        Ok(format!("&[{}]", ids?.join(", ")))
    }

    fn version(&self, text: &str) -> Result<String, String> {
        let known = self.standard.iter().any(|standard| standard.version == text);
        match text.split_once('.').filter(|_| known) {
            Some((major, minor)) => Ok(format!("Version({major}, {minor})")),
            None => Err(format!("'{text}' is not the version of any standard")),
        }
    }
}

fn optional(value: Option<Result<String, String>>) -> Result<String, String> {
    Ok(value.transpose()?.map_or("None".into(), |value| format!("Some({value})")))
}

fn array(
    name: &str,
    kind: &str,
    rows: impl Iterator<Item = Result<String, String>>,
) -> Result<String, String> {
    let rows: Result<String, _> =
        rows.map(|fields| fields.map(|fields| format!("{kind} {{ {fields} }},\n"))).collect();
    Ok(format!("static {name}: &[{kind}] = &[\n{}];\n", rows?))
}
