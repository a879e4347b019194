//! The second try of a GPU's front end that cannot compile libstdc++'s assertions.
//!
//! Under `_GLIBCXX_ASSERTIONS`, `std::array` and the like call a host function, and older clangs have
//! none for the GPU. The macro changes no type's layout, so the host can keep it alone. Its absence
//! may change code that clang does build, so it is dropped only once clang's own pass has failed.

use bstr::ByteSlice;

use super::{Command, CommandLine};

/// The host function, which any error about it names.
const HANDLER: &str = "__glibcxx_assert_fail";

/// The command that may succeed where `command` failed with `stderr`.
pub fn without_assertions(command: &Command, stderr: &[u8]) -> Option<Command> {
    let cc1 = command.frontend().filter(|cc1| cc1.is_for_device() && stderr.contains_str(HANDLER));
    let mut cc1 = cc1?.clone();
    cc1.add(["-U", "_GLIBCXX_ASSERTIONS"]);
    Some(command.with_line(CommandLine::Frontend(cc1)))
}
