//! A bad entry of `options.td.toml` fails the build and names its line.

// The build script's own modules, of which these tests call only a part.
#![allow(dead_code)]

#[path = "../../driver/options/condition.rs"]
mod condition;
#[path = "../../driver/build/options.rs"]
mod options;
#[path = "../../driver/build/table.rs"]
mod table;

const TABLE: &str = include_str!("../../options.td.toml");

fn with_entry(entry: &str) -> Result<String, String> {
    options::generate(&table::Table {
        path: "options.td.toml",
        text: format!("{TABLE}[option.new]\n{entry}\n"),
    })
}

#[test]
fn one_entry_adds_an_option() {
    let entry = "spelling = '-fnew'\nparse-if = 'hip || opencl >= 2.0'\ngroups = ['hip', 'opencl']\nhelp = 'New'";
    assert!(with_entry(entry).unwrap().contains("(\"-fnew\", Opt::New, false)"));
}

#[test]
fn each_kind_of_fault_is_named_with_its_line() {
    let line = TABLE.lines().count() + 1;
    for (entry, offset, fault) in [
        ("spelling = '-c'", 0, "-c"),
        ("spelling = '-fnew'\nkind = 'odd'", 2, "unknown variant"),
        ("spelling = '-fnew'\nsid = 'host'", 2, "unknown field"),
        ("spelling = '-fnew'\ngroups = ['none']\nhelp = 'New'", 0, "no group `none`"),
        ("spelling = '-fnew'\nalias = 'none'", 0, "none"),
        ("spelling = '-fnew'\nparse-if = 'hip &&'", 0, "`new`"),
        ("spelling = '-fnew'\nparse-if = 'fortran'", 0, "`fortran` is not one of"),
        ("spelling = '-fnew'\nkind = 'multi-arg'", 0, "count"),
        ("kind = 'flag'", 0, "spelling"),
    ] {
        let said = with_entry(entry).err().unwrap_or_else(|| panic!("{entry} passes"));
        assert!(
            said.starts_with(&format!("options.td.toml:{}: ", line + offset))
                && said.contains(fault),
            "{said}"
        );
    }
}
