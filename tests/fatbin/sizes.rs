//! `fatctl inspect --sizes`, and the list of kernels with `--sort` and `--top`.

use serde_json::Value;

use super::samples::{TWO_GPUS, bundles, items};
use crate::support::{BARE_SOURCE, Sandbox};

/// The first two instances have the same code.
const TEMPLATE: &str = "template <class T, int n> __global__ void fill(volatile T* p) {
  _Pragma(\"unroll\") for (int i = 0; i < n; i++) p[i] = i;
}
template __global__ void fill<int, 8>(volatile int*);
template __global__ void fill<unsigned, 8>(volatile unsigned*);
template __global__ void fill<int, 64>(volatile int*);
__global__ void tiled(int* p) { volatile __attribute__((shared)) int t[15000]; t[*p] = 1; }
";

fn object(flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.hip", [BARE_SOURCE, TEMPLATE].concat());
    sandbox.clang(19, &format!("{TWO_GPUS} -O2 {flags} -c a.hip")).silent();
    sandbox
}

fn sizes(sandbox: &Sandbox, line: &str) -> Value {
    let json = sandbox.fatctl(&format!("inspect --sizes --json {line}")).silent().stdout;
    serde_json::from_str::<Value>(&json).unwrap()["files"][0].take()
}

fn sum(parts: &Value) -> u64 {
    items(parts).iter().map(|part| part["size"].as_u64().unwrap()).sum()
}

#[test]
fn the_parts_add_up_and_agree_with_the_symbols() {
    let sandbox = object("-g");
    let file = sizes(&sandbox, "a.o --top 99");
    let code_objects = sandbox.code_objects("a.o");
    assert_eq!(file["device_size"], code_objects.values().map(Vec::len).sum::<usize>());
    assert_eq!(file["device_size"], sum(&file["gpus"]));
    assert_eq!(file["device_size"], sum(&file["sections"]));
    let (mut short, mut long, mut debug) = (0, 0, 0);
    for code in code_objects.values() {
        sandbox.write("a.co", code);
        let figure = |tool, line, name, column| -> u64 {
            let text = sandbox.tool(tool, line).ok().stdout;
            let lines = text.lines().filter(|line| line.contains(name) && !line.contains(".kd"));
            lines.map(|it| it.split_whitespace().nth(column).unwrap().parse::<u64>().unwrap()).sum()
        };
        short += figure("llvm-nm-19", "-S -t d a.co", "fillIjLi8", 1);
        long += figure("llvm-nm-19", "-S -t d a.co", "fillIiLi64", 1);
        debug += figure("llvm-size-19", "-A a.co", ".debug_", 1);
    }
    assert_eq!((&file["debug_size"], &file["duplicate_size"]), (&debug.into(), &short.into()));
    assert_eq!(file["kernels"][0]["name"], "void fill<int, 64>(int volatile*)");
    assert_eq!(file["kernels"][0]["size"], long);
    let family = serde_json::json!([{"name": "fill<>", "size": long + 2 * short, "count": 6}]);
    assert_eq!(file["templates"], family);
    let ran = sandbox.fatctl("inspect --sizes a.o").silent();
    ran.prints("\nTemplate families\n").prints("-Xarch_device -g0").prints("fatctl thin --target");
}

#[test]
fn each_remedy_saves_about_what_it_is_said_to() {
    let sandbox = object("-g");
    let file = sizes(&sandbox, "a.o");
    let assert_near = |said: &Value, smaller: &str| {
        let saved = sandbox.read("a.o").len() - sandbox.read(smaller).len();
        let said = said.as_u64().unwrap() as usize;
        assert!(said.abs_diff(saved) <= 8192 && saved > 8192, "{smaller}: {said} for {saved}");
    };
    sandbox.clang(19, &format!("{TWO_GPUS} -O2 -g --offload-compress -c a.hip -o packed.o")).ok();
    assert_near(&file["saved_by_compression"], "packed.o");
    assert_eq!(sizes(&sandbox, "packed.o")["saved_by_compression"], Value::Null);
    let gpu = &file["gpus"][0];
    sandbox.fatctl("thin a.o -o thin.o --target").arg(gpu["target"].as_str().unwrap()).ok();
    assert_near(&gpu["saved_by_thin"], "thin.o");
    sandbox.fatcc(&format!("{TWO_GPUS} -O2 -g -Xarch_device -g0 -c a.hip -o bare.o")).on(19).ok();
    assert_eq!(sizes(&sandbox, "bare.o")["debug_size"], 0);
}

#[test]
fn each_kernel_has_one_line_and_the_worst_come_first() {
    let sandbox = object("");
    let text = |line: &str| sandbox.fatctl(&format!("inspect a.o {line}")).silent().stdout;
    insta::assert_snapshot!(text("--kernels --target gfx906"));
    insta::assert_snapshot!(text("--sort occupancy --top 2"));
    assert!(text("--top 1").ends_with("void fill<int, 64>(int volatile*)\n"));
    assert!(text("--sort name --name fill").starts_with("a.o: 6 of 6 kernels\n"));
    let bundle = &bundles(&sandbox, "a.o --sort lds --top 1")[0];
    let kernels = items(&bundle["entries"][0]["kernels"]);
    assert_eq!((kernels.len(), &kernels[0]["name"]), (1, &"tiled(int*)".into()));
}
