//! The note on an error that comes from a feature being off.

use super::with_source;
use crate::support::CLANGS;

const NOTHING_ON: &str = "--target=spir64 -cl-std=CL3.0 -cl-ext=-all -fsyntax-only k.cl";

/// A line of source, and the feature that it needs.
const USES: &[(&str, &str)] = &[
    ("void a(int* p) { to_global(p); }", "__opencl_c_generic_address_space"),
    ("void b(read_only pipe int p, int* v) { read_pipe(p, v); }", "__opencl_c_pipes"),
    (
        "void c() { enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{}); }",
        "__opencl_c_device_enqueue",
    ),
    ("int d() { return work_group_reduce_add(1); }", "__opencl_c_work_group_collective_functions"),
    ("void e() { double x; }", "__opencl_c_fp64"),
    ("void f(image2d_t image) {}", "__opencl_c_images"),
    ("void g(read_write image2d_t image) {}", "__opencl_c_read_write_images"),
    ("void h(write_only image3d_t image) {}", "__opencl_c_3d_image_writes"),
    ("global int counter;", "__opencl_c_program_scope_global_variables"),
    ("uint i() { return get_sub_group_id(); }", "__opencl_c_subgroups"),
    ("int j() { return memory_order_seq_cst; }", "__opencl_c_atomic_order_seq_cst"),
    ("int k() { return memory_scope_all_devices; }", "__opencl_c_atomic_scope_all_devices"),
    ("uint l() { return bit_reverse(1u); }", "cl_khr_extended_bit_ops"),
];

#[test]
fn each_note_names_the_feature_and_its_flags_mend_the_source() {
    let source = USES.iter().map(|(line, _)| format!("{line}\n")).collect::<String>();
    let sandbox = with_source(&source);
    for clang in CLANGS {
        let ran = sandbox.fatcc(NOTHING_ON).line("-ferror-limit=0").on(clang).fails();
        for (number, (_, feature)) in (1..).zip(USES) {
            let place = format!("k.cl:{number}:");
            let mut notes = ran
                .stderr
                .lines()
                .filter(|line| line.starts_with(&place) && line.contains(" note: "));
            let names_it =
                |note: &str| note.contains(&format!("'{feature}'")) && note.contains("-cl-ext=+");
            assert!(notes.any(names_it), "clang {clang} has no note on {feature}\n{ran}");
        }
        let flags = ran.stderr.split_whitespace().filter(|word| word.starts_with("-cl-ext="));
        sandbox
            .fatcc(NOTHING_ON)
            .line("-w")
            .line(&Vec::from_iter(flags).join(" "))
            .on(clang)
            .silent();
    }
}

#[test]
fn before_3_0_the_note_names_the_extension_or_the_standard() {
    let sandbox = with_source("void a() { double x; }\nint b() { return work_group_all(1); }");
    for clang in CLANGS {
        let line = "--offload-arch=gfx906,gfx1030 -nogpulib -cl-ext=-cl_khr_fp64 -c k.cl";
        let ran = sandbox.fatcc(line).on(clang).fails();
        ran.says("add -cl-ext=+cl_khr_fp64").says("which OpenCL C 1.2 lacks; use -cl-std=CL2.0");
        assert_eq!(ran.stderr.matches(" note: ").count(), 2, "{ran}");
    }
}

#[test]
fn with_the_feature_off_the_name_is_the_users() {
    let names = ["to_global", "read_pipe", "enqueue_kernel", "work_group_reduce_add"];
    let own = names.map(|name| {
        format!(
            "float {name}(void) {{ return 1; }}\nfloat use_{name}(void) {{ return {name}(); }}\n"
        )
    });
    let sandbox = with_source(&own.concat());
    for clang in CLANGS {
        sandbox.fatcc(NOTHING_ON).on(clang).silent();
        sandbox.fatcc(NOTHING_ON).line("-cl-ext=+all").on(clang).fails();
    }
}

#[test]
fn another_error_gets_no_note() {
    with_source("int f() { return to_globe(1); }").fatcc(NOTHING_ON).fails().omits("-cl-ext");
}
