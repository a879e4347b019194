//! What all tests share: a scratch directory to run programs in, and the real clangs.

mod known_tools;
mod peer;
mod sandbox;
mod warm_server;

pub use known_tools::seed_cache;
pub use sandbox::{Cmd, Ran, Sandbox};
pub use warm_server::WarmServer;

pub const FATCC: &str = env!("CARGO_BIN_EXE_fatcc");
pub const FATCTL: &str = env!("CARGO_BIN_EXE_fatctl");

/// The releases of clang that every promise is tested on.
pub const CLANGS: [u32; 3] = [15, 19, 22];

/// A HIP source that needs no header, so that a pass takes milliseconds. Use with [`BARE`].
pub const BARE_SOURCE: &str = r#"
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);
__global__ void scale(float* data, float by) { data[__builtin_amdgcn_workitem_id_x()] *= by; }
"#;

/// The flags that leave out the HIP headers and the device libraries.
pub const BARE: &str = "-nogpuinc -nogpulib";

/// The symbol of the kernel in [`BARE_SOURCE`].
pub const BARE_KERNEL: &str = "_Z5scalePff";

/// Whether `bytes` holds `text` anywhere.
pub fn holds(bytes: &[u8], text: &str) -> bool {
    memchr::memmem::find(bytes, text.as_bytes()).is_some()
}

/// Waits until `condition` holds. The limit is far above any real wait, and only stops a hang.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = std::time::Instant::now();
    while !condition() {
        assert!(start.elapsed().as_secs() < 120, "gave up waiting until {what}");
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}
