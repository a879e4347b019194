//! The main job with the cache off: what running the passes at once gives, and what fatcc costs.

use crate::harness::{Bench, FATCC, time};
use crate::sources::{FOUR, INCLUDES, small};

pub fn run(bench: &Bench) {
    bench.write("a.hip", small(INCLUDES, 0));
    let line = format!("-O3 {FOUR} -c a.hip");
    bench.compare(
        "A small file, cache off",
        "1.5x, aim 1.9x",
        7,
        &mut |_| time(bench.fatcc(&line).env("FATCC_CACHE", "off")),
        &mut [
            ("clang", &mut |_| time(&mut bench.clang(&line))),
            ("hipcc", &mut |_| time(&mut bench.command("hipcc", &line))),
        ],
    );
    println!("\nfatcc's own share of that compile: {}", own_share(bench, &line));
}

/// The CPU time and the peak memory of the fatcc process, without its children's.
fn own_share(bench: &Bench, line: &str) -> String {
    use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

    let mut child = bench.command(FATCC, line).env("FATCC_CACHE", "off").spawn().unwrap();
    let (process, id) = (format!("/proc/{}", child.id()), WaitId::Pid(Pid::from_child(&child)));
    let mut peak = String::new();
    // A process that is over has no memory to report, and one that is reaped has no times.
    while waitid(id.clone(), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT | WaitIdOptions::NOHANG)
        .unwrap()
        .is_none()
    {
        let status = std::fs::read_to_string(format!("{process}/status")).unwrap_or_default();
        peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:"))
            .unwrap_or(&peak)
            .trim()
            .to_owned();
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    let mut clock = 0;
    // SAFETY: both calls only write to the variables that they are given.
    unsafe {
        libc::clock_getcpuclockid(child.id() as _, &mut clock);
        libc::clock_gettime(clock, &mut time);
    }
    assert!(child.wait().unwrap().success());
    format!(
        "{:.1} ms of CPU time, and {peak} of memory",
        time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6
    )
}
