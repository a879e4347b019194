//! Checks `options.td.toml`, and writes it as Rust.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Deserialize;
use toml::Spanned;

use super::condition::{Condition, Version};
use super::table::{Table, camel_case, check_condition, declare};

const LANGUAGES: &[&str] = &["hip", "opencl", "c", "cxx", "asm"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    group: BTreeMap<Spanned<String>, Group>,
    option: BTreeMap<Spanned<String>, Entry>,
    #[serde(default)]
    plain: Vec<Spanned<Entry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Group {
    title: String,
    parent: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Entry {
    #[serde(alias = "spellings")]
    spelling: Spellings,
    negation: Spellings,
    kind: Kind,
    count: Option<usize>,
    value: Option<String>,
    groups: Vec<String>,
    parse_if: Option<String>,
    quiet: bool,
    side: Option<Side>,
    harmless: bool,
    one_word: Option<String>,
    role: Option<Role>,
    file: Option<FileRole>,
    lowers_to: BTreeMap<String, String>,
    alias: Option<String>,
    alias_args: Vec<String>,
    help: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(untagged, expecting = "expected a spelling or a list of spellings")]
enum Spellings {
    #[default]
    None,
    One(String),
    Many(Vec<String>),
}

impl Spellings {
    fn all(&self) -> &[String] {
        match self {
            Self::None => &[],
            Self::One(spelling) => std::slice::from_ref(spelling),
            Self::Many(spellings) => spellings,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    #[default]
    Flag,
    Joined,
    Separate,
    JoinedOrSeparate,
    JoinedAndSeparate,
    CommaJoined,
    MultiArg,
    RemainingArgs,
    RemainingArgsJoined,
    FlagOrEq,
    SeparateOrEq,
    Input,
    Unknown,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Side {
    Host,
    Device,
    Both,
    Link,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Role {
    Forward,
    Driver,
    Passthrough,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum FileRole {
    Input,
    Output,
    Dir,
}

/// An entry with its name, in the file's order.
struct Row<'a> {
    name: String,
    span: Range<usize>,
    entry: &'a Entry,
}

pub fn generate(table: &Table) -> Result<String, String> {
    let file: File = table.parse()?;
    for (name, group) in &file.group {
        check_group(&file, group).map_err(|fault| table.fault(name.span(), fault))?;
    }
    let named = file.option.iter().map(|(name, entry)| (name.to_string(), name.span(), entry));
    let plain = file.plain.iter().enumerate();
    let plain =
        plain.map(|(index, entry)| (format!("plain{index}"), entry.span(), entry.get_ref()));
    let mut rows: Vec<_> =
        named.chain(plain).map(|(name, span, entry)| Row { name, span, entry }).collect();
    rows.sort_by_key(|row| row.span.start);

    let mut spellings = BTreeMap::new();
    for row in &rows {
        let fault = |fault| table.fault(row.span.clone(), format!("`{}`: {fault}", row.name));
        check_entry(&file, row.entry).map_err(fault)?;
        for (negated, list) in [(false, &row.entry.spelling), (true, &row.entry.negation)] {
            for spelling in list.all() {
                if let Some((other, _)) = spellings.insert(spelling, (&row.name, negated)) {
                    return Err(fault(format!("`{other}` is already spelled {spelling}")));
                }
            }
        }
    }

    let variants: String = rows.iter().map(|row| camel_case(&row.name) + ",\n").collect();
    let spellings = spellings.iter().map(|(spelling, (name, negated))| {
        format!("({spelling:?}, Opt::{}, {negated})", camel_case(name))
    });
    let mut groups: Vec<_> = file.group.iter().collect();
    groups.sort_by_key(|(name, _)| name.span().start);
    let groups = groups.iter().map(|(name, Group { title, parent })| {
        format!("Group {{ name: {:?}, title: {title:?}, parent: {parent:?} }}", name.get_ref())
    });
    Ok(format!("#[derive(Clone, Copy, Debug, PartialEq, Eq)]\npub enum Opt {{\n{variants}}}\n")
        + &declare("SPECS", "Spec", rows.iter().map(|row| spec(&file, row)))
        + &declare("SPELLINGS", "(&str, Opt, bool)", spellings)
        + &declare("GROUPS", "Group", groups))
}

fn check_group<'a>(file: &'a File, mut group: &'a Group) -> Result<(), String> {
    for _ in 0..file.group.len() {
        let Some(parent) = &group.parent else { return Ok(()) };
        group = file.group.get(parent.as_str()).ok_or(format!("there is no group `{parent}`"))?;
    }
    Err("this group lies inside itself".into())
}

fn check_entry(file: &File, entry: &Entry) -> Result<(), String> {
    let spellings = || entry.spelling.all().iter().chain(entry.negation.all());
    let is_spelled = !matches!(entry.kind, Kind::Input | Kind::Unknown);
    let is_flag = entry.kind == Kind::Flag;
    let is_alias = entry.alias.is_some();
    let is_listed = !entry.groups.is_empty();
    require(&[
        (is_spelled != entry.spelling.all().is_empty(), "it needs a spelling"),
        (spellings().all(|word| word.starts_with('-')), "a spelling starts with a dash"),
        (is_flag || entry.negation.all().is_empty(), "only a flag has a negation"),
        (entry.count.is_some() == (entry.kind == Kind::MultiArg), "`count` goes with multi-arg"),
        (is_alias || entry.alias_args.is_empty(), "`alias-args` needs `alias`"),
        (is_alias || is_listed == entry.help.is_some(), "`help` and `groups` go together"),
        (!is_listed || is_flag || entry.value.is_some(), "help needs a name for the `value`"),
        (!entry.harmless || matches!(entry.side, Some(Side::Host)), "`harmless` is for the host's"),
        (entry.one_word.is_none() || entry.kind == Kind::Separate, "`one-word` goes with separate"),
        (is_flag || entry.lowers_to.is_empty(), "only a flag has `lowers-to`"),
    ])?;
    if let Some(group) = entry.groups.iter().find(|name| !file.group.contains_key(name.as_str())) {
        return Err(format!("there is no group `{group}`"));
    }
    for condition in entry.parse_if.iter().chain(entry.lowers_to.keys()) {
        check_condition(condition, LANGUAGES)?;
    }
    let Some(name) = &entry.alias else { return Ok(()) };
    let target = file.option.get(name.as_str()).ok_or(format!("there is no option `{name}`"))?;
    let inherits = entry.side.is_none() && entry.role.is_none() && entry.file.is_none();
    require(&[
        (target.alias.is_none(), "an alias may not name another alias"),
        (inherits, "an alias takes its side, role and file from its target"),
        (is_flag || target.kind != Kind::Flag, "its target takes no value"),
        (
            entry.alias_args.is_empty() || (is_flag && target.kind != Kind::Flag),
            "`alias-args` is for a flag whose target takes a value",
        ),
        (
            entry.negation.all().is_empty() || !target.negation.all().is_empty(),
            "its target has no negation",
        ),
        (is_narrower(entry, target), "its condition must be no wider than its target's"),
    ])
}

fn require(rules: &[(bool, &str)]) -> Result<(), String> {
    rules.iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err((*rule).into()))
}

fn is_narrower(alias: &Entry, target: &Entry) -> bool {
    let (Some(alias), Some(target)) = (&alias.parse_if, &target.parse_if) else { return true };
    let (Ok(alias), Ok(target)) = (Condition::parse(alias), Condition::parse(target)) else {
        return true;
    };
    let versions = || (0..5).flat_map(|major| (0..4).map(move |minor| Version(major, minor)));
    LANGUAGES.iter().all(|language| {
        versions().all(|version| {
            let facts = |name: &str| (name == *language).then_some(version);
            !alias.holds(&facts) || target.holds(&facts)
        })
    })
}

/// An alias gets from its target whatever it does not set itself.
fn spec(file: &File, Row { name, entry, .. }: &Row) -> String {
    let target_name = entry.alias.as_ref().unwrap_or(name);
    let target = file.option.get(target_name.as_str()).unwrap_or(entry);
    let count = entry.count.map(|count| format!("({count})")).unwrap_or_default();
    format!(
        "Spec {{ id: Opt::{}, target: Opt::{}, spellings: &{:?}, negations: &{:?}, \
         kind: Kind::{:?}{count}, value: {:?}, groups: &{:?}, condition: {:?}, quiet: {}, \
         side: Side::{:?}, role: Role::{:?}, file: {}, lowers_to: &{:?}, alias_args: &{:?}, \
         harmless: {}, one_word: {:?}, help: {:?} }}",
        camel_case(name),
        camel_case(target_name),
        entry.spelling.all(),
        entry.negation.all(),
        entry.kind,
        entry.value.as_deref().unwrap_or("VALUE"),
        entry.groups,
        entry.parse_if.as_ref().or(target.parse_if.as_ref()),
        entry.quiet || target.quiet,
        target.side.unwrap_or(Side::Both),
        target.role.unwrap_or(Role::Forward),
        target.file.map_or("None".into(), |role| format!("Some(FileRole::{role:?})")),
        Vec::from_iter(&target.lowers_to),
        entry.alias_args,
        target.harmless,
        target.one_word,
        entry.help,
    )
}
