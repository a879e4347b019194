//! `fatctl diff`.

use serde_json::{Value, json};

use super::samples::{TWO_GPUS, items, sources};
use crate::support::{BARE_SOURCE, FATCTL, Sandbox};

/// `caller` lies far from what it calls, by a distance that the others change.
const KERNELS: &str = r#"
#define KERNEL(name) __global__ __attribute__((amdgpu_flat_work_group_size(1, 256))) void name(float* p)
__device__ __attribute__((noinline)) float helper(float x) { return x * x; }
KERNEL(hungry) { asm volatile("" ::: REGISTER); }
KERNEL(spiller) { float x = p[1]; asm volatile("" : "+v"(x)); asm volatile("" ::: ALL); *p = x; }
KERNEL(grower) { *p = p[1] * p[2] GROWTH; }
KERNEL(tweaked) { *p *= FACTOR; }
KERNEL(ONLY) { asm volatile(PADDING); }
KERNEL(caller) { *p = helper(*p); }
"#;

/// `old.o` and `new.o`, in which each kernel but `scale` and `caller` differs in one way.
fn builds() -> Sandbox {
    let sandbox = Sandbox::new();
    let all = Vec::from_iter((0..256).map(|number| format!("\"v{number}\""))).join(",");
    for (name, register, all, growth, factor, only, padding) in [
        ("old", "v8", "\"v255\"", "", "1.5f", "leaver", 1),
        ("new", "v200", &all, "+ p[3] * p[9]", "2.5f", "comer", 200),
    ] {
        let macros = format!(
            "#define REGISTER \"{register}\"\n#define ALL {all}\n#define GROWTH {growth}\n\
             #define FACTOR {factor}\n#define ONLY {only}\n#define PADDING \"{}\"\n",
            "s_nop 0\\n".repeat(padding)
        );
        sandbox.write("a.hip", [&macros, BARE_SOURCE, KERNELS].concat());
        sandbox.clang(19, &format!("{TWO_GPUS} -O2 -c a.hip -o {name}.o")).silent();
    }
    sandbox
}

fn status(sandbox: &Sandbox, line: &str) -> Option<i32> {
    sandbox.fatctl(&format!("diff {line}")).run().status.code()
}

#[test]
fn lists_the_worst_change_first_and_fails_on_request() {
    let sandbox = builds();
    let ran = sandbox.fatctl("diff old.o new.o --target gfx906 --json").silent();
    let document: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(document["counts"], json!({"changed": 4, "added": 1, "removed": 1, "same": 2}));
    let kernels = items(&document["kernels"]);
    let row = |it: &Value| format!("{} {} {}", it["name"], it["change"], it["regressions"]);
    insta::assert_snapshot!(Vec::from_iter(kernels.iter().map(row)).join("\n"), @r#"
    "spiller(float*)" "changed" ["spills","size"]
    "hungry(float*)" "changed" ["occupancy"]
    "leaver(float*)" "removed" ["removed"]
    "grower(float*)" "changed" ["size"]
    "comer(float*)" "added" []
    "tweaked(float*)" "changed" []
    "#);
    let hungry = &kernels[1]["new"];
    assert_eq!((&hungry["occupancy"], &hungry["occupancy_limit"]), (&json!(1), &json!("vgprs")));

    let ran = sandbox.fatctl("diff old.o new.o --top 3").silent();
    ran.prints("old.o -> new.o: 8 kernels changed, 2 added, 2 removed, 4 the same\n");
    ran.prints("9 -> 201").prints("and 9 more");
    for kind in ["spills", "occupancy", "size", "removed"] {
        let ran = sandbox.fatctl("diff old.o new.o --fail-on").arg(kind).fails();
        ran.says("got worse in a way that --fail-on names");
        assert_eq!(status(&sandbox, &format!("new.o new.o --fail-on {kind}")), Some(0));
    }
    assert_eq!(status(&sandbox, "new.o old.o --fail-on spills,occupancy,size"), Some(0));
    assert_eq!(status(&sandbox, "old.o new.o --fail-on size --size-tolerance 500"), Some(0));
    sandbox.fatctl("diff old.o new.o --fail-on removed --top 1").fails().prints("leaver");
    let script = "\"$0\" diff old.o new.o --fail-on spills | true; exit ${PIPESTATUS[0]}";
    sandbox.tool("bash", "-c").arg(script).arg(FATCTL).fails();
}

#[test]
fn shows_one_kernel_s_instructions() {
    let sandbox = builds();
    let show =
        |name| sandbox.fatctl("diff old.o new.o --target gfx906 --disassemble").arg(name).on(19);
    let ran = show("tweaked").silent();
    ran.prints("--- old.o, gfx906:xnack-\n+++ new.o, gfx906:xnack-\n");
    let is_change = |line: &&str| line.starts_with(['-', '+']);
    let changed = Vec::from_iter(ran.stdout.lines().skip(2).filter(is_change));
    let [old, new] = changed[..] else { panic!("{ran}") };
    assert!(
        old.starts_with("-v_m") && old.contains("0x3fc00000") && new.contains("0x40200000"),
        "{ran}"
    );
    show("scale(float*, float)").silent().prints("gfx906:xnack-: the instructions are the same");
    show("comer").silent().prints("\n+s_nop 0\n");
    show("absent").run().says("neither file has machine code for a kernel called \"absent\"");
}

#[test]
fn trouble_is_status_2() {
    let sandbox = sources();
    sandbox.clang(19, &format!("{TWO_GPUS} -c a.hip")).ok();
    sandbox.clang(19, &format!("{TWO_GPUS} -fgpu-rdc -c b.hip")).ok();
    for line in
        ["a.o absent", "a.hip a.o", "a.o b.o", "a.o a.o --target gfx90a", "a.o a.o --fail-on x"]
    {
        assert_eq!(status(&sandbox, line), Some(2), "{line}");
    }
    sandbox.fatctl("diff a.o b.o").run().says("lists no kernels; compare linked files");
}

#[test]
fn copies_unit_ids_and_a_newer_clang_s_rules_are_no_change() {
    let sandbox = Sandbox::new();
    let launch = "void* address() { return (void*)scale; }";
    let source = BARE_SOURCE.replace("__global__ void", "static __global__ void") + launch;
    sandbox.write("a.hip", source);
    for id in ["x", "y"] {
        let line = format!("{TWO_GPUS} -O2 -fgpu-rdc -c a.hip -cuid={id} -o a.o");
        sandbox.fatcc(&line).on(19).ok();
        let link = format!("{TWO_GPUS} -fgpu-rdc --hip-link --cuda-device-only a.o -o {id}.hipfb");
        sandbox.fatcc(&link).on(19).ok();
    }
    assert_ne!(sandbox.read("x.hipfb"), sandbox.read("y.hipfb"));
    sandbox.fatctl("diff x.hipfb y.hipfb").silent().prints("0 added, 0 removed, 2 the same");

    sandbox.write("a.hip", BARE_SOURCE);
    for clang in [15, 19] {
        sandbox.clang(clang, &format!("{TWO_GPUS} -O2 -c a.hip -o {clang}.o")).ok();
    }
    sandbox.fatctl("diff 15.o 19.o --fail-on occupancy").silent();
    sandbox.tool("ar", "qc twice.a 19.o 19.o").ok();
    sandbox.fatctl("diff twice.a 19.o").silent().prints("0 kernels changed, 0 added, 0 removed");
    sandbox.fatctl("diff 19.o twice.a").silent().prints("0 kernels changed, 0 added, 0 removed");
}
