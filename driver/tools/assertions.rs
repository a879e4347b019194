//! The second try of a GPU's front end that cannot compile libstdc++'s assertions.
//!
//! Under `_GLIBCXX_ASSERTIONS`, `std::array` and the like call a host function, and older clangs have
//! none for the GPU. The macro changes no type's layout, so the host can keep it alone. Its absence
//! may change code that clang does build, so it is dropped only once clang's own pass has failed.

use bstr::ByteSlice;

use super::{Cc1, Class, Command, CommandLine};

const MACRO: &str = "_GLIBCXX_ASSERTIONS";

/// What a user must know whose build fails on the assertions where there is no second try.
pub const ADVICE: &str = "if _GLIBCXX_ASSERTIONS is the cause, keep it from the GPUs with \
                          -Xarch_device -Wp,-U_GLIBCXX_ASSERTIONS";

/// How lld says that a newer clang's handler for the GPU calls what an older HIP does not emit.
const NO_ABORT: &str = "symbol: abort\n";

/// The host function, which any error about it names.
const HANDLER: &str = "__glibcxx_assert_fail";

/// The command that may succeed where `command` failed with `stderr`.
pub fn without_assertions(command: &Command, stderr: &[u8]) -> Option<Command> {
    let cc1 = command.frontend().filter(|cc1| cc1.is_for_device() && stderr.contains_str(HANDLER));
    let mut cc1 = cc1?.clone();
    cc1.add(["-U", MACRO]);
    Some(command.with_line(CommandLine::Frontend(cc1)))
}

/// Whether the macro may be why a job failed with `stderr`. `passes` are its unit's front ends.
pub fn may_be_cause<'a>(stderr: &[u8], mut passes: impl Iterator<Item = &'a Cc1>) -> bool {
    let has_macro = |cc1: &Cc1| {
        cc1.values(Class::Macro).any(|value| value.as_encoded_bytes().starts_with(MACRO.as_bytes()))
    };
    (stderr.contains_str(HANDLER) || stderr.contains_str(NO_ABORT))
        && passes.any(|cc1| cc1.is_for_device() && has_macro(cc1))
}
