//! How much memory new jobs can have, on the machine and in this process's cgroup.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::procfs::number_after;

/// The memory controller in one version of cgroups.
struct Controller {
    /// What stands between the colons of its line in `/proc/self/cgroup`.
    name: &'static str,
    mount: &'static str,
    limits: &'static [&'static str],
    usage: &'static str,
    /// The parts of the usage that the kernel drops before it kills.
    page_cache: [&'static str; 2],
}

const CONTROLLERS: [Controller; 2] = [
    Controller {
        name: "",
        mount: "sys/fs/cgroup",
        limits: &["memory.max", "memory.high"],
        usage: "memory.current",
        page_cache: ["active_file", "inactive_file"],
    },
    Controller {
        name: "memory",
        mount: "sys/fs/cgroup/memory",
        limits: &["memory.limit_in_bytes"],
        usage: "memory.usage_in_bytes",
        page_cache: ["total_active_file", "total_inactive_file"],
    },
];

/// The cgroup, of this process's and those above it, that has the least left.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cgroup {
    pub free: u64,
    /// The inode of its directory.
    pub id: u64,
}

/// `root` is the root of the file system.
pub fn on_machine(root: &Path) -> Option<u64> {
    let table = fs::read_to_string(root.join("proc/meminfo")).ok()?;
    Some(number_after(&table, "MemAvailable:")? << 10)
}

pub fn in_cgroup(root: &Path) -> Option<Cgroup> {
    let memberships = fs::read_to_string(root.join("proc/self/cgroup")).ok()?;
    let mut cgroups = Vec::new();
    for controller in &CONTROLLERS {
        let lines = memberships.lines().filter_map(|line| line.split_once(':')?.1.split_once(":/"));
        // In a container, the mount may start at the process's own cgroup, and lack those directories.
        for (_, path) in
            lines.filter(|(names, _)| names.split(',').any(|name| name == controller.name))
        {
            let dirs =
                Path::new(path).ancestors().map(|path| root.join(controller.mount).join(path));
            cgroups.extend(dirs.filter_map(|dir| controller.read(&dir)));
        }
    }
    cgroups.into_iter().min()
}

impl Controller {
    /// `None` if the cgroup has no limit.
    fn read(&self, dir: &Path) -> Option<Cgroup> {
        let text = |name: &str| fs::read_to_string(dir.join(name)).ok();
        let number = |name: &&str| text(name)?.trim().parse::<u64>().ok();
        // Version 1 writes no limit as nearly 2^63.
        let limit = self.limits.iter().filter_map(number).min().filter(|&limit| limit < 1 << 62)?;
        let table = text("memory.stat").unwrap_or_default();
        let page_cache =
            self.page_cache.iter().filter_map(|label| number_after(&table, label)).sum();
        let used = number(&self.usage)?.saturating_sub(page_cache);
        Some(Cgroup { free: limit.saturating_sub(used), id: dir.metadata().ok()?.ino() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn free(files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name.replace('~', "sys/fs/cgroup"));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        in_cgroup(root.path()).map(|cgroup| cgroup.free)
    }

    #[test]
    fn the_tightest_cgroup_counts_and_its_page_cache_is_free() {
        let version_2 = [
            ("proc/self/cgroup", "0::/ci/job\n"),
            ("~/ci/job/memory.max", "max\n"),
            ("~/ci/job/memory.high", "5000\n"),
            ("~/ci/job/memory.current", "100\n"),
            ("~/ci/memory.max", "1000\n"),
            ("~/ci/memory.current", "700\n"),
            ("~/ci/memory.stat", "anon 400\ninactive_file 200\nactive_file 100\n"),
        ];
        assert_eq!([7, 4, 2].map(|files| free(&version_2[..files])), [Some(600), Some(4900), None]);
        let container = |limit| {
            let cgroups = ("proc/self/cgroup", "4:cpu,memory:/docker/1\n0::/\n");
            free(&[
                cgroups,
                ("~/memory/memory.limit_in_bytes", limit),
                ("~/memory/memory.usage_in_bytes", "9"),
            ])
        };
        assert_eq!([container("10"), container("9223372036854771712")], [Some(1), None]);
    }
}
