//! The second try of a host link that has too much device code.
//!
//! Linkers put `.hip_fatbin` between code and the data that it reaches by 32-bit offsets, which fail
//! near 2 GiB. Only 64-bit pointers lead to the fat binaries, so they can go last. That changes the
//! output, so it is done only once clang's own link has failed.

use bstr::ByteSlice;

/// The name of the linker script.
pub const SCRIPT_NAME: &str = "hip-fatbin-last.ld";

/// What a user must know whose linker refuses the script.
pub const ADVICE: &str = "if the link has near 2 GiB of device code, use GNU ld or lld without a \
                          linker script, or shrink the code with --offload-compress";

/// How linkers say that something is out of reach. GNU ld translates all but the relocation's name.
const OVERFLOWS: &[&str] =
    &[": R_", " out of range", " overflow in ", " entry overflow", "offset is too large"];

/// How GNU ld and lld say that the user's own script leaves no place for the section.
const REFUSALS: &[&str] = &[".comment not found for insert", "unable to insert .hip_fatbin"];

/// `.comment` is the first section that is not loaded. Code may refer to `_end`, which therefore
/// stays ahead of the fat binaries, and the two linkers differ in how that is said.
const GNU_SCRIPT: &str = "\
SECTIONS {
  .hip_fatbin ALIGN(_end, CONSTANT(MAXPAGESIZE)) + CONSTANT(MAXPAGESIZE) : { *(.hip_fatbin) }
} INSERT BEFORE .comment;
";
const LLD_SCRIPT: &str = "\
SECTIONS {
  .hip_fatbin : ALIGN(CONSTANT(MAXPAGESIZE)) { _end = .; *(.hip_fatbin) }
} INSERT BEFORE .comment;
";

/// The linker script that may mend a link which failed with `stderr`.
pub fn script_for(stderr: &[u8]) -> Option<&'static str> {
    let overflow =
        stderr.lines().find(|line| OVERFLOWS.iter().any(|text| line.contains_str(text)))?;
    let linker = overflow.split_once_str(": error: ").map_or(&[][..], |(name, _)| name);
    Some(if linker.contains_str("lld") { LLD_SCRIPT } else { GNU_SCRIPT })
}

/// Whether the second try, which failed with `stderr`, failed over the script.
pub fn is_script_refused(stderr: &[u8]) -> bool {
    REFUSALS.iter().any(|text| stderr.contains_str(text))
        || stderr.lines().any(|line| line.contains_str(SCRIPT_NAME) && line.contains_str("error"))
}
