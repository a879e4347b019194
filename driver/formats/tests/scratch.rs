//! Runs the real tools in a temporary directory.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::formats::Entry;

pub const SOURCE: &str = r#"
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);
template<class T> __attribute__((global)) void fill(T* data) { *data = 1; }
template __attribute__((global)) void fill(float*);
alignas(64) char table[100] = {1};
"#;

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("fatcc-test-").unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// The output of a command that must succeed.
    pub fn run(&self, line: &str) -> Vec<u8> {
        let words: Vec<_> = line.split_whitespace().collect();
        let command = duct::cmd(words[0], &words[1..]).dir(self.0.path()).stdout_capture();
        command.run().unwrap_or_else(|error| panic!("{line}: {error}")).stdout
    }

    /// The host object for `a.hip`, compiled against `fatbin`.
    pub fn host_object(&self, clang: u32, flags: &str, fatbin: &[u8]) -> Vec<u8> {
        self.write("a.hipfb", fatbin);
        self.run(&format!(
            "clang-{clang} --cuda-host-only -nogpuinc -nogpulib -fhip-new-launch-api {flags} \
             -Xclang -fcuda-include-gpubinary -Xclang a.hipfb -c a.hip -o a.o"
        ));
        self.read("a.o")
    }

    /// What the bundler makes of `entries`.
    pub fn bundle(&self, clang: u32, flags: &str, entries: &[Entry]) -> Vec<u8> {
        let mut line = format!("clang-offload-bundler-{clang} {flags} -output=bundle");
        for Entry { id, payload } in entries {
            self.write(id, payload);
            line += &format!(" -targets={} -input={id}", typed(clang, id));
        }
        self.run(&line);
        self.read("bundle")
    }
}

/// How to ask a bundler for `id`: after 15, they add the host's last dash themselves.
pub fn typed(clang: u32, id: &str) -> &str {
    if clang == 15 { id } else { id.trim_end_matches('-') }
}

pub fn with_source(source: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("a.hip", source);
    scratch
}
