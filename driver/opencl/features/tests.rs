use proptest::prelude::*;

use super::*;

const SPIR: Target = Target { triple: "spir64", processor: None };

fn resolve(standard: &str, lists: &str) -> Result<Features, BrokenDependency> {
    Features::resolve(Standard::named(standard).unwrap(), SPIR, lists.split(' '))
}

fn is_on(standard: &str, lists: &str, name: &str) -> bool {
    resolve(standard, lists).unwrap().is_on(Id::named(name).unwrap())
}

fn warnings(standard: &str, lists: &str) -> Vec<String> {
    resolve(standard, lists).unwrap().warnings
}

#[test]
fn items_apply_from_left_to_right_across_flags() {
    for (lists, on) in [
        ("-all,+cl_khr_fp16", true),
        ("+cl_khr_fp16,-all", false),
        ("-cl_khr_fp16 cl_khr_fp16", true),
        ("-cl_khr_fp16 -cl_khr_fp64", false),
        ("-cl_khr_fp16,,+ all", true),
    ] {
        assert_eq!(is_on("CL3.0", lists, "cl_khr_fp16"), on, "{lists}");
    }
}

#[test]
fn minus_all_leaves_only_what_is_core() {
    let features = resolve("CL3.0", "-all").unwrap();
    let on: Vec<_> = Id::all().filter(|&id| features.is_on(id)).map(|id| id.name).collect();
    let core = [
        "__opencl_c_int64",
        "cl_khr_byte_addressable_store",
        "cl_khr_global_int32_base_atomics",
        "cl_khr_global_int32_extended_atomics",
        "cl_khr_local_int32_base_atomics",
        "cl_khr_local_int32_extended_atomics",
    ];
    assert_eq!(on, core);
}

#[test]
fn equivalents_move_together_and_the_feature_wins() {
    for (lists, on, warned) in [
        ("-cl_khr_fp64", false, 0),
        ("-__opencl_c_fp64", false, 0),
        ("-all,+cl_khr_fp64", true, 0),
        ("-__opencl_c_fp64,+cl_khr_fp64", false, 1),
        ("-cl_khr_fp64,+__opencl_c_fp64", true, 1),
        ("-__opencl_c_fp64,-all,+cl_khr_fp64", true, 0),
    ] {
        assert_eq!(is_on("CL3.0", lists, "cl_khr_fp64"), on, "{lists}");
        assert_eq!(is_on("CLC++2021", lists, "__opencl_c_fp64"), on, "{lists}");
        assert_eq!(warnings("CL3.0", lists).len(), warned, "{lists}");
    }
}

#[test]
fn features_are_fixed_before_3_0() {
    assert!(is_on("CL2.0", "-all,-__opencl_c_pipes", "__opencl_c_pipes"));
    assert!(!is_on("CL1.2", "+__opencl_c_pipes", "__opencl_c_pipes"));
    assert!(!is_on("CL2.0", "+all", "__opencl_c_fp64"));
    assert!(is_on("CL2.0", "-__opencl_c_fp64", "cl_khr_fp64"));
    assert_eq!(
        warnings("CL2.0", "-__opencl_c_fp64 -cl_khr_3d_image_writes -__opencl_c_fp64"),
        [
            "-cl-ext cannot change the feature '__opencl_c_fp64' in OpenCL C 2.0; \
             use -cl-ext=-cl_khr_fp64 or -cl-std=CL3.0",
            "'cl_khr_3d_image_writes' is core in OpenCL C 2.0, so it stays on",
        ]
    );
}

#[test]
fn the_two_kinds_of_subgroups_are_independent() {
    assert!(is_on("CL3.0", "-cl_khr_subgroups", "__opencl_c_subgroups"));
    assert!(is_on("CL3.0", "-__opencl_c_subgroups", "cl_khr_subgroups"));
    assert!(warnings("CL3.0", "-__opencl_c_subgroups,+cl_khr_subgroups").is_empty());
}

#[test]
fn parts_come_and_go_with_their_extensions() {
    let part = "__opencl_c_ext_fp64_local_atomic_add";
    assert!(is_on("CL3.0", "-all,+cl_ext_float_atomics,+cl_khr_fp64", part));
    assert!(!is_on("CL3.0", "-__opencl_c_fp64", part));
    assert!(resolve("CL3.0", &format!("-cl_khr_fp64,+{part}")).is_err());
}

#[test]
fn typos_find_their_name() {
    for (typo, name) in [
        ("cl_khr_pf64", "cl_khr_fp64"),
        ("CL_KHR_FP16", "cl_khr_fp16"),
        ("pipes", "__opencl_c_pipes"),
        ("opencl_c_image", "__opencl_c_images"),
    ] {
        assert_eq!(Id::nearest(typo).name, name);
    }
}

#[test]
fn the_remedy_undoes_the_name_that_was_turned_off() {
    let lists = "+__opencl_c_ext_fp64_global_atomic_add,-__opencl_c_fp64";
    let error = resolve("CL3.0", lists).unwrap_err().to_string();
    assert!(error.contains("add -cl-ext=+__opencl_c_fp64 or "), "{error}");
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn both_remedies_mend_a_broken_dependency(
        standard in prop::sample::select(vec!["CL1.2", "CL2.0", "CL3.0"]),
        all in prop::sample::select(vec!["", "-all"]),
        items in prop::collection::vec((any::<bool>(), prop::sample::select(Id::all().collect::<Vec<_>>())), 0..30),
    ) {
        let items = items.iter().map(|(on, id)| format!(",{}{id}", if *on { '+' } else { '-' }));
        let list = all.to_owned() + &items.collect::<String>();
        if let Err(error) = resolve(standard, &list) {
            let error = error.to_string();
            for remedy in error.split(' ').filter_map(|word| word.strip_prefix("-cl-ext=")) {
                let mended = resolve(standard, &format!("{list} {remedy}"));
                prop_assert!(mended.is_ok(), "{error}\n{mended:?}");
            }
        }
    }
}
