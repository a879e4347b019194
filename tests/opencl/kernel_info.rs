//! `fatctl inspect` on each of OpenCL's formats.

use serde_json::json;

use super::{argument_rows, entries, with_source};
use crate::support::{CLANGS, Sandbox};

const SOURCE: &str = "
typedef struct { int a; float b; } pair;
float helper(float x) { return x + 1; }
__attribute__((reqd_work_group_size(8, 4, 1), work_group_size_hint(2, 1, 1), vec_type_hint(uint4)))
kernel void every(global const unsigned int* restrict in, local int* const shared, constant float4* table,
                  const int entry, global volatile float* out, pair both, read_only image2d_t picture,
                  sampler_t sampler, write_only image2d_t copy) {
  *out = helper(*in + *shared + table->x + entry + both.b);
}
kernel void none() {}";

const ROWS: [&str; 9] = [
    "0 global none uint* const restrict in",
    "1 local none int* none shared",
    "2 constant none float4* const table",
    "3 private none int none entry",
    "4 global none float* volatile out",
    "5 private none pair none both",
    "6 global read_only image2d_t none picture",
    "7 private none sampler_t none sampler",
    "8 global write_only image2d_t none copy",
];

const AMD: &str = "--offload-arch=gfx906";
const SPIR: &str = "--target=spir64";
const SPIRV: &str = "--target=spirv64";
const PTX: &str = "--target=nvptx64-nvidia-nvcl -nogpulib";

/// Each format that keeps all facts, with each clang that writes it on Debian 12.
fn full_formats() -> impl Iterator<Item = (&'static str, u32)> {
    let all = [AMD, SPIR].into_iter().flat_map(|target| CLANGS.map(|clang| (target, clang)));
    all.chain([(SPIRV, 15), (SPIRV, 22)])
}

fn rows(sandbox: &Sandbox, kernel: &str) -> Vec<String> {
    argument_rows(&sandbox.fatctl("inspect k.o --kernel").arg(kernel).silent().stdout)
}

#[test]
fn every_format_and_clang_gives_the_same_arguments() {
    let sandbox = with_source(SOURCE);
    for (target, clang) in full_formats() {
        sandbox.fatcc(&format!("{target} -cl-kernel-arg-info -c k.cl")).on(clang).silent();
        assert_eq!(rows(&sandbox, "every"), ROWS, "{target} on {clang}");
        let kernels = &entries(&sandbox, "k.o")[0]["kernels"];
        let hint = if target == SPIRV { "int4 or uint4" } else { "uint4" };
        let attributes = ["reqd_workgroup_size", "workgroup_size_hint", "vec_type_hint"];
        let expected = json!([[8, 4, 1], [2, 1, 1], hint]);
        assert_eq!(json!(attributes.map(|key| &kernels[0][key])), expected, "{target} on {clang}");
        assert_eq!((&kernels[1]["name"], &kernels[2]), (&json!("none"), &json!(null)));
    }
}

#[test]
fn only_the_names_need_the_flag() {
    let sandbox = with_source(SOURCE);
    let nameless = ROWS.map(|row| format!("{} ?", row.rsplit_once(' ').unwrap().0));
    for (target, clang) in [(AMD, 19), (SPIR, 22), (SPIRV, 15), (SPIRV, 22)] {
        sandbox.fatcc(&format!("{target} -c k.cl")).on(clang).silent();
        let ran = sandbox.fatctl("inspect k.o --kernel every").silent();
        assert_eq!(argument_rows(&ran.stdout), nameless, "{target} on {clang}");
        ran.prints("compile with -cl-kernel-arg-info");
    }
}

#[test]
fn pipes_queues_and_templates() {
    let sandbox = with_source("kernel void f(read_only pipe int feed, queue_t queue) {}");
    let template = "template <class A, class B> struct duo { A a; B b; };
        template struct duo<int, float>;
        kernel void f(global duo<int, float>* p, int n) {}";
    sandbox.write("t.clcpp", template);
    for (target, clang) in [(AMD, 19), (SPIR, 22), (SPIRV, 15)] {
        let flags = format!("{target} -fkernel-arg-info -c -o k.o");
        sandbox.fatcc(&format!("{flags} -cl-std=CL2.0 -g k.cl")).on(clang).silent();
        let expected = ["0 global read_only int pipe feed", "1 private none queue_t none queue"];
        assert_eq!(rows(&sandbox, "f"), expected, "{target}");
        sandbox.fatcc(&format!("{flags} t.clcpp")).on(clang).silent();
        let expected = ["0 global none duo<int, float>* none p", "1 private none int none n"];
        assert_eq!(rows(&sandbox, "f"), expected, "{target}");
    }
}

#[test]
fn clangs_own_spirv_has_lost_types_and_const() {
    let sandbox = with_source(SOURCE);
    sandbox.clang(22, &format!("{SPIRV} -c k.cl")).ok();
    let ran = sandbox.fatctl("inspect k.o --kernel every").silent();
    ran.prints("lost in this SPIR-V: types, const");
    let rows = argument_rows(&ran.stdout);
    assert_eq!(rows[0], "0 global none ? restrict ? ?");
    assert_eq!(rows[2], "2 constant none ? const ?");
    assert_eq!(rows[8], "8 global write_only ? none ?");
}

#[test]
fn ptx_tells_what_it_has_and_guesses_nothing() {
    let sandbox = with_source(SOURCE);
    for clang in CLANGS {
        sandbox.fatcc(&format!("{PTX} -cl-kernel-arg-info -c k.cl")).on(clang).silent();
        let kernel = &entries(&sandbox, "k.o")[0]["kernels"][0];
        let column =
            |key: &str| json!(Vec::from_iter((0..9).map(|index| &kernel["arg_info"][index][key])));
        let spaces = json!([
            "global", "local", "constant", "private", "global", "private", "global", null, "global"
        ]);
        assert_eq!(column("address_space"), spaces, "clang {clang}");
        assert_eq!(
            column("const"),
            json!([null, null, true, false, null, false, null, null, null])
        );
        assert_eq!(column("access")[6], json!(null));
        assert_eq!(kernel["args"][5]["size"], 8);
        sandbox.fatctl("inspect k.o --args").silent().prints("lost in this PTX: names, types");
    }
}

#[test]
fn only_a_kernel_can_be_looked_up() {
    let sandbox = with_source(SOURCE);
    for target in [AMD, SPIR, SPIRV, PTX] {
        sandbox.fatcc(&format!("{target} -c k.cl")).on(15).silent();
        let look_up = |name| sandbox.fatctl("inspect k.o --kernel").arg(name);
        look_up("none").silent().prints("  none\n").omits("every");
        look_up("helper").fails().says("\"helper\" is an ordinary function, not a kernel");
        look_up("ever").fails().says("no kernel is called \"ever\"; did you mean \"every\"?");
    }
}

#[test]
fn a_damaged_file_gets_a_message() {
    let sandbox = with_source(SOURCE);
    for target in [SPIR, SPIRV, PTX] {
        sandbox.fatcc(&format!("{target} -cl-kernel-arg-info -c k.cl")).on(15).silent();
        let sound = sandbox.read("k.o");
        let cut = memchr::memmem::find(&sound, b"every_param_2").unwrap_or(sound.len() / 2);
        sandbox.write("cut", &sound[..cut]).fatctl("inspect cut").fails().says("cut short");

        // Many files go to one process, which a panic on any of them would end with 101.
        let mut inspect = sandbox.fatctl("inspect --json cut");
        for at in (0..sound.len()).step_by(sound.len() / 400) {
            let mut bytes = sound.clone();
            bytes[at] ^= [0xff, 0x01, 0x10][at % 3];
            sandbox.write(at.to_string(), bytes);
            inspect = inspect.arg(at.to_string());
        }
        inspect.fails().prints("\"every\"");
    }
}
