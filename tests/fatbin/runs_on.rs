//! `fatctl inspect --runs-on`, held to the rules of comgr.

use super::comgr_lookup;
use super::samples::*;
use crate::support::Sandbox;

#[test]
fn agrees_with_comgr() {
    let sandbox = Sandbox::new();
    let mut ids = vec!["gfx1030".to_owned()];
    for sramecc in ["", ":sramecc+", ":sramecc-"] {
        ids.extend(["", ":xnack+", ":xnack-"].map(|xnack| format!("gfx906{sramecc}{xnack}")));
    }
    let mut matches = 0;
    for built in ["gfx1030", "gfx906", "gfx906:xnack-", "gfx906:sramecc+", "gfx906:sramecc-:xnack+"]
    {
        sandbox.write("bundle", fat_binary(&[built]));
        for gpu in &ids {
            let theirs = comgr_lookup(&sandbox, "bundle", gpu).is_some();
            let ran = sandbox.fatctl("inspect bundle --runs-on").arg(gpu).run();
            assert_eq!(ran.status.code(), Some(i32::from(!theirs)), "{built} on {gpu}\n{ran}");
            matches += usize::from(theirs);
        }
    }
    assert_eq!(matches, 1 + 9 + 3 + 3 + 1);
}

#[test]
fn says_why_not_and_what_to_build_with() {
    let sandbox = Sandbox::new();
    sandbox.write("bundle", fat_binary(&["gfx906:xnack-", "gfx1030"]));
    let ask = |gpu| sandbox.fatctl("inspect bundle --runs-on").arg(gpu).fails();
    ask("gfx1100").prints("only for gfx906:xnack-, gfx1030").prints("--offload-arch=gfx1100");
    ask("gfx906:xnack+").prints("needs xnack off").prints("--offload-arch=gfx906:xnack+");
    ask("gfx906").prints("may or may not run").prints("such as gfx906:xnack-");
    ask("gfx9o6").says("did you mean gfx906?");
}

#[test]
fn takes_the_name_that_rocminfo_prints() {
    let sandbox = Sandbox::new();
    sandbox.write("bundle", fat_binary(&["gfx906:xnack-", "gfx1030"]));
    let name = "amdgcn-amd-amdhsa--gfx906:sramecc+:xnack-";
    for gpu in [name, &id("gfx906:xnack-")] {
        sandbox.fatctl("inspect bundle --runs-on").arg(gpu).silent().prints("runs on gfx906:");
    }
    assert_eq!(targets(&sandbox, &format!("bundle --target {name}")), ["gfx906:xnack-"]);
}

#[test]
fn only_the_kinds_that_comgr_knows_count() {
    let sandbox = Sandbox::new();
    let entry = |kind| (format!("{kind}-amdgcn-amd-amdhsa--gfx906"), code_object("gfx906"));
    for kinds in ["hip", "hipv4", "hcc", "openmp", "openmp hip"] {
        sandbox.write("bundle", plain(&Vec::from_iter(kinds.split(' ').map(entry))));
        let ours = sandbox.fatctl("inspect bundle --runs-on gfx906").run().status.success();
        assert_eq!(ours, comgr_lookup(&sandbox, "bundle", "gfx906").is_some(), "{kinds}");
    }
}

#[test]
fn every_bundle_must_serve_the_gpu() {
    let sandbox = Sandbox::new();
    sandbox.write("row", [fat_binary(&["gfx906", "gfx1030"]), fat_binary(&["gfx906"])].concat());
    sandbox.fatctl("inspect row --runs-on gfx906").silent().prints("each of 2 bundles");
    let ran = sandbox.fatctl("inspect row --runs-on gfx1030").fails();
    ran.prints("row: does not run on gfx1030\n  bundle 2: it has code only for gfx906\n");
    let ran = sandbox.fatctl("inspect row --runs-on gfx1030 --json").fails();
    ran.prints(r#""runs":true,"target":"gfx1030""#).prints(r#""flag":"--offload-arch=gfx1030""#);
}

#[test]
fn generic_code_serves_its_family_and_yields_to_exact_code() {
    let sandbox = Sandbox::new();
    sandbox.write("bundle", fat_binary(&["gfx9-generic", "gfx906"]));
    let ask = |gpu| sandbox.fatctl("inspect bundle --runs-on").arg(gpu);
    ask("gfx900:xnack-").silent().prints("v6 code object for gfx9-generic");
    ask("gfx906").silent().prints("v4 code object for gfx906");
    ask("gfx90a").fails();
}

#[test]
fn an_id_that_misleads_the_runtime_is_no_match() {
    let sandbox = Sandbox::new();
    sandbox.write("mislabelled", plain(&[(id("gfx906"), code_object("gfx1030"))]));
    sandbox.fatctl("inspect mislabelled --runs-on gfx906").fails().prints("holds code for gfx1030");

    for id in ["hip-amdgcn-amd-amdhsa-gfx906", "hip-amdgcn-amd-amdhsa-unknown-gfx906"] {
        sandbox.write("misspelled", plain(&[(id.to_owned(), code_object("gfx906"))]));
        assert_eq!(comgr_lookup(&sandbox, "misspelled", "gfx906"), None);
        sandbox
            .fatctl("inspect misspelled --runs-on gfx906")
            .fails()
            .prints("does not know the id");
    }
}

/// `code` under the header that clang 23 writes for another GPU.
fn relabelled(code: &[u8], flags: u32) -> Vec<u8> {
    super::bad_input::with(code, 48, &flags.to_le_bytes())
}

#[test]
fn the_newest_gpus_have_names_and_generic_targets() {
    let (sandbox, code) = (Sandbox::new(), code_object("gfx11-generic"));
    for (flags, name, serves, stranger) in [
        (0x57, "gfx1154", "gfx1154", "gfx1153"),
        (0x50, "gfx1310", "gfx1310", "gfx1250"),
        (0x100_0054, "gfx11-generic", "gfx1154", "gfx1170"),
        (0x100_0062, "gfx11-7-generic", "gfx1170 gfx1171 gfx1172", "gfx1100"),
        (0x100_055b, "gfx12-5-generic", "gfx1250 gfx1251:sramecc+:xnack-", "gfx1200"),
        (0x100_0063, "gfx13-generic", "gfx1310", "gfx1251"),
    ] {
        sandbox.write("a.co", relabelled(&code, flags));
        assert_eq!(targets(&sandbox, "a.co"), [name]);
        let ask = |gpu| sandbox.fatctl("inspect a.co --runs-on").arg(gpu);
        serves.split(' ').for_each(|gpu| _ = ask(gpu).silent().prints(name));
        ask(stranger).fails().prints("does not run");
    }
}

#[test]
fn a_feature_that_is_always_on_is_no_switch() {
    let sandbox = sources();
    let ran = sandbox.fatcc("-nogpuinc -nogpulib --offload-arch=gfx1250:xnack- -c a.hip").fails();
    ran.says("gfx1250 always has xnack on; leave out :xnack-").omits("newer clang");
    sandbox.write("bundle", fat_binary(&["gfx1250"]));
    let ran = sandbox.fatctl("inspect bundle --runs-on gfx1250:sramecc+:xnack+").silent();
    ran.prints("code object for gfx1250");
}
