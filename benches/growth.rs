//! A hit at ten times the usual size. The peer is fatcc's own hit at the usual size.

use std::fs;
use std::process::Command;

use crate::harness::{Bench, let_files_age, time};

const KERNEL: &str = "struct dim3 { unsigned x, y, z; };
extern \"C\" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);
__attribute__((global)) void kernel(int* p) { *p = 1; }\n";

/// With xnack on and off, these give forty target ids.
const GPUS: &str = "gfx801 gfx810 gfx900 gfx902 gfx904 gfx909 gfx90c gfx1010 gfx1011 gfx1012 gfx1013 gfx906 gfx908 gfx90a";

pub fn run(bench: &Bench) {
    for count in [350, 3500] {
        (0..count).for_each(|number| {
            bench
                .write(format!("include/{}/{number}.h", number / 35), format!("int v{number}();\n"))
        });
        let includes: String =
            (0..count).map(|number| format!("#include <{}/{number}.h>\n", number / 35)).collect();
        bench.write(format!("{count}.hip"), includes + KERNEL);
    }
    (0..10).for_each(|number| {
        bench.write(format!("copy{number}.hip"), fs::read(bench.path("350.hip")).unwrap())
    });
    let_files_age();
    let mut ids = Vec::new();
    for gpu in GPUS.split(' ') {
        let has_ecc = ["gfx906", "gfx908", "gfx90a"].contains(&gpu);
        for ecc in if has_ecc { &[":sramecc+", ":sramecc-"][..] } else { &[""] } {
            ids.extend(["+", "-"].map(|sign| format!("{gpu}{ecc}:xnack{sign}")));
        }
    }
    ids.extend(
        ["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035"].map(String::from),
    );
    let compile = |gpus: usize, sources: &str, cache: &str| {
        let line = format!(
            "-nogpuinc -nogpulib -O2 -Iinclude --offload-arch={} -c {sources}",
            ids[..gpus].join(",")
        );
        let mut command = bench.fatcc(&line);
        command.env("FATCC_CACHE_DIR", cache);
        time(&mut command);
        command
    };
    let mut usual = compile(4, "350.hip", "cache");
    let mut row = |scenario: &str, target: &str, mut grown: Command| {
        bench.compare(
            scenario,
            target,
            51,
            &mut |_| time(&mut grown),
            &mut [("the usual hit", &mut |_| time(&mut usual))],
        );
    };
    let copies: String = (0..10).map(|number| format!("copy{number}.hip ")).collect();
    row("10 files on one line, not 1", "0.1x", compile(4, &copies, "cache"));
    row("40 GPUs, not 4", "0.1x", compile(ids.len(), "350.hip", "cache"));
    row("3,500 headers, not 350", "0.1x", compile(4, "3500.hip", "cache"));
    let crowded = compile(4, "350.hip", "crowded");
    bench.crowd("crowded", 200_000);
    row("200,000 more cache entries", "1x", crowded);
}
