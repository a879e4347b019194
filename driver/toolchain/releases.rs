//! The compiled form of `toolchains/releases.toml`: what each release of clang can do.

include!(concat!(env!("OUT_DIR"), "/releases.rs"));

impl Capability {
    /// Whether the clang with the major version `release` has it.
    pub fn is_in(self, release: u32) -> bool {
        release >= self.first_release()
    }
}
