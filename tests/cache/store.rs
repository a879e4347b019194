//! The cache's directory when it is damaged, full, read-only or not the user's.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use super::Project;
use crate::support::{BARE_KERNEL, FATCC, holds};

const STORE: &str = "../home/.cache/fatcc/store";

fn files(project: &Project) -> Vec<PathBuf> {
    project
        .tool("find", &format!("{STORE} -type f"))
        .silent()
        .stdout
        .lines()
        .map(|name| project.path(name))
        .collect()
}

fn stat(project: &Project, name: &str) -> u64 {
    serde_json::from_str::<serde_json::Value>(&project.stats()).unwrap()[name].as_u64().unwrap()
}

/// A project whose cache has each kind of entry.
fn filled() -> Project {
    let project = Project::new("");
    project.toolchain_header("h.h", "int h;");
    for _ in 0..2 {
        project.source("#include <bits/h.h>", "").command().silent();
    }
    project
}

#[test]
fn any_one_file_may_be_damaged_cut_short_or_gone() {
    let project = filled();
    let expected = project.read("a.o");
    for (index, path) in files(&project).iter().enumerate() {
        let mut bytes = fs::read(path).unwrap();
        let middle = bytes.len() / 2;
        match (index % 3, bytes.get_mut(middle)) {
            (0, Some(byte)) => *byte ^= 1,
            _ => bytes.truncate(middle),
        }
        if index % 3 == 2 { fs::remove_file(path) } else { fs::write(path, bytes) }.unwrap();
        project.command().silent();
        assert!(project.read("a.o") == expected, "{path:?}");
    }
}

#[test]
fn a_damaged_preamble_is_built_again_and_verify_finds_damage() {
    let project = filled();
    project.fatctl("cache verify").silent().prints(" 0 damaged");
    let damage =
        |paths: &[PathBuf]| paths.iter().for_each(|path| fs::write(path, "damaged").unwrap());
    let precompiled = || {
        files(&project)
            .into_iter()
            .filter(|path| path.extension().is_some_and(|suffix| suffix.len() == 64))
            .collect::<Vec<_>>()
    };
    damage(&precompiled());
    project.stats();
    project
        .source("#include <bits/h.h>", "")
        .build()
        .counts("preambles_built", 2)
        .counts("reruns", 0);
    damage(&precompiled());
    project.fatctl("cache verify").fails().prints("2 damaged, 2 removed");
    project.fatctl("cache verify").silent();
}

#[test]
fn changing_an_output_does_not_change_the_cache() {
    let project = Project::new("");
    project.command().silent();
    project.command().silent();
    fs::write(project.path("a.o"), "scribbled").unwrap();
    project.stats();
    project.build().hit();
}

#[test]
fn the_directory_is_private_and_stays_within_its_size() {
    let mut project = Project::new("");
    project.variables.push(("FATCC_CACHE_SIZE", "150K".into()));
    for edit in 0..10 {
        project.source("", &format!("__device__ int edit{edit};")).command().silent();
        assert!((1..=150 << 10).contains(&stat(&project, "size")));
    }
    project.build().hit();
    let store = project.path(STORE);
    let mode = || store.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(), 0o700);
    fs::set_permissions(project.path(STORE), Permissions::from_mode(0o777)).unwrap();
    project.variables.push(("FATCC_CACHE_SIZE", "0".into()));
    project.build().counts("hits", 0);
    assert_eq!(mode(), 0o700);
}

#[test]
fn trim_and_clear_remove_only_the_caches_own_files() {
    let project = filled();
    project.write("../home/.cache/fatcc/mine", "");
    project.fatctl("cache trim").silent().prints("0 entries removed");
    project.fatctl("cache trim --size 40K").silent();
    assert!((1..=40 << 10).contains(&stat(&project, "size")));
    project.build();
    project.fatctl("cache clear").silent().prints("0 B left");
    assert_eq!(
        (stat(&project, "entries"), project.list("../home/.cache/fatcc")),
        (0, vec!["mine".into(), "store".into()])
    );
}

#[test]
fn a_directory_that_cannot_be_written_never_fails_a_build() {
    let project = filled();
    let line = format!("{} -MD -c a.hip", project.flags);
    // Root may write anywhere, unless it gives up that right.
    let restricted = || {
        if rustix::process::geteuid().is_root() {
            project.tool("setpriv", "--bounding-set=-dac_override").arg(FATCC).line(&line)
        } else {
            project.fatcc(&line)
        }
    };
    project.tool("chmod", &format!("-R a-w {STORE}")).silent();
    let before = files(&project);
    restricted().on(19).env("FATCC_EXPLAIN", "1").ok().omits("missed");
    project.source("#define NEW\n#include <bits/h.h>", "");
    restricted().on(19).silent();
    assert_eq!(files(&project), before);
    project.tool("chmod", &format!("-R u+w {STORE}")).silent();

    for shard in 0..16 {
        fs::create_dir_all(project.path(format!("{STORE}/{shard:x}/incoming"))).unwrap();
    }
    project.stats();
    for _ in 0..2 {
        project.build().counts("preambles_built", 0);
    }
}

/// Requires a build with no cache and one warning that has `why`.
#[track_caller]
fn warns_once(project: &Project, dir: &str, why: &str) {
    let command = || project.command().env("FATCC_CACHE_DIR", dir);
    let ran = command().ok();
    ran.says("warning: building without a cache: ").says(why).says("set FATCC_CACHE_DIR");
    assert_eq!(ran.stderr.lines().count(), 1, "{ran}");
    assert!(holds(&project.read("a.o"), BARE_KERNEL));
    command().env("FATCC_EXPLAIN", "1").ok().says("ms: not cached: ");
    command().env("FATCC_CACHE", "off").silent();
}

#[test]
fn a_cache_that_cannot_be_opened_gets_one_warning() {
    let project = Project::new("");
    warns_once(&project, "/dev/null/cache", "cannot make '/dev/null/cache/store'");
    project.fatcc("--version").env("FATCC_CACHE_DIR", "/dev/null/cache").silent();
    // Only root can give a directory away.
    if rustix::process::geteuid().is_root() {
        project.write("theirs/store/file", "").tool("chown", "-R 12345 theirs").silent();
        warns_once(&project, "theirs", "belongs to another user");
    }
}

#[test]
fn a_link_in_place_of_the_store_is_not_followed() {
    let project = Project::new("");
    project.write("documents/a/letter", "dear").write("cache/readme", "");
    fs::set_permissions(project.path("documents"), Permissions::from_mode(0o755)).unwrap();
    symlink("../documents", project.path("cache/store")).unwrap();
    warns_once(&project, "cache", "is a symbolic link");
    project.fatctl("cache clear").env("FATCC_CACHE_DIR", "cache").run().says("symbolic link");
    assert_eq!(
        (project.list("documents"), project.text("documents/a/letter")),
        (vec!["a".into()], "dear".into())
    );
    assert_eq!(project.path("documents").metadata().unwrap().permissions().mode() & 0o777, 0o755);
}

#[test]
fn where_others_may_move_the_store_it_serves_results_but_no_preamble() {
    let project = filled();
    fs::set_permissions(project.path("../home/.cache"), Permissions::from_mode(0o777)).unwrap();
    project.stats();
    project.build().hit();
    project.toolchain_header("other.h", "");
    let built = project.second("#include <bits/other.h>", "").build();
    built.says("another user may change").counts("preamble_uses", 0);
}

#[test]
fn only_files_with_an_entrys_name_are_evicted() {
    let project = filled();
    project.write(format!("{STORE}/a/letter.txt"), "dear");
    project.fatctl("cache clear").silent().prints("0 B left");
    assert_eq!(project.text(format!("{STORE}/a/letter.txt")), "dear");
}
