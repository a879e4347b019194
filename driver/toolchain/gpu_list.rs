//! The set of GPUs that a command builds for.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::TargetId;
use crate::options::{Arg, Args, Opt};

/// Where the kernel's driver describes each GPU.
const TOPOLOGY: &str = "/sys/class/kfd/kfd/topology/nodes";

/// Applies `--offload-arch` and `--no-offload-arch` in order. Empty means that none is named.
pub fn chosen_gpus(args: &Args) -> Result<Vec<TargetId>> {
    let mut chosen = BTreeSet::new();
    let is_edit = |arg: &&Arg| matches!(arg.id(), Opt::OffloadArch | Opt::NoOffloadArch);
    for arg in args.options().filter(is_edit) {
        let (adds, typed) = (arg.id() == Opt::OffloadArch, arg.display());
        ensure!(!arg.values.is_empty(), "'{typed}' names no GPU; add one, such as gfx90a");
        for name in arg.values.iter().map(|value| value.to_string_lossy()) {
            let ids = match &*name {
                "all" if !adds => chosen.iter().cloned().collect(),
                "native" => present_gpus(),
                name => vec![name.parse().with_context(|| format!("in '{typed}'"))?],
            };
            if name == "native" && ids.is_empty() {
                bail!(
                    "there is no AMD GPU here for --offload-arch=native; name one, such as gfx90a"
                );
            } else if adds {
                chosen.extend(ids);
            } else {
                chosen.retain(|id| !ids.contains(id));
            }
        }
    }
    let chosen: Vec<TargetId> = chosen.into_iter().collect();
    // Sorting has put the ids of one processor side by side.
    for (one, next) in chosen.iter().zip(chosen.iter().skip(1)) {
        ensure!(
            one.processor != next.processor || one.features.keys().eq(next.features.keys()),
            "'{one}' and '{next}' conflict, since one GPU could match both; \
             give a feature's sign in every id of a processor, or in none"
        );
    }
    Ok(chosen)
}

/// The GPUs in this machine.
pub fn present_gpus() -> Vec<TargetId> {
    gpus_in(Path::new(TOPOLOGY))
}

fn gpus_in(topology: &Path) -> Vec<TargetId> {
    let gpu_of = |node: fs::DirEntry| {
        let properties = fs::read_to_string(node.path().join("properties")).ok()?;
        let number =
            properties.lines().find_map(|line| line.strip_prefix("gfx_target_version "))?;
        // A CPU's node says 0.
        let number = number.trim().parse::<u32>().ok().filter(|&number| number > 0)?;
        format!("gfx{}{:x}{:x}", number / 10_000, number / 100 % 100, number % 100).parse().ok()
    };
    let nodes = fs::read_dir(topology).into_iter().flatten().flatten();
    nodes.filter_map(gpu_of).collect::<BTreeSet<_>>().into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::options::parse;
    use crate::testing::argv;

    fn chosen(line: &str) -> Result<String, String> {
        let ids =
            chosen_gpus(&parse(&argv(line)).unwrap()).map_err(|error| format!("{error:#}"))?;
        Ok(ids.iter().map(TargetId::to_string).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn the_list_is_a_set_that_options_edit_in_order() {
        for (line, expected) in [
            ("--offload-arch=gfx908,gfx906 --cuda-gpu-arch=gfx906", "gfx906 gfx908"),
            ("--offload-arch=gfx906,gfx908 --no-offload-arch=gfx906", "gfx908"),
            ("--no-offload-arch=gfx906 --amdgpu-target=gfx906", "gfx906"),
            ("--offload-arch=gfx906 --no-cuda-gpu-arch=all --offload-arch=gfx9999", "gfx9999"),
            ("--offload-arch=gfx90a:xnack-:sramecc+", "gfx90a:sramecc+:xnack-"),
            ("--offload-arch=gfx90a:xnack-,gfx90a:xnack+", "gfx90a:xnack- gfx90a:xnack+"),
        ] {
            assert_eq!(chosen(line).unwrap(), expected);
        }
    }

    #[test]
    fn bad_ids_are_explained() {
        for (ids, cause) in [
            ("gfx906,gfx906:xnack+", "conflict"),
            ("gfx1030:xnack+", "gfx1030 has no feature 'xnack'"),
            ("gfx906:xnak+", "only sramecc and xnack"),
            ("gfx906:xnack", "a name and a sign"),
            ("gfx906:xnack+:xnack-", "twice"),
            ("", "names no GPU"),
        ] {
            let error = chosen(&format!("--offload-arch={ids}")).unwrap_err();
            assert!(error.contains(cause), "{ids}: {error}");
        }
    }

    #[test]
    fn the_kernels_numbers_become_names() {
        let topology = tempfile::tempdir().unwrap();
        for (node, number) in [0, 90010, 100300, 90010].iter().enumerate() {
            let node = topology.path().join(node.to_string());
            fs::create_dir(&node).unwrap();
            fs::write(node.join("properties"), format!("a 1\ngfx_target_version {number}\n"))
                .unwrap();
        }
        let names: Vec<_> = gpus_in(topology.path()).iter().map(TargetId::to_string).collect();
        assert_eq!(names, ["gfx1030", "gfx90a"]);
    }
}
