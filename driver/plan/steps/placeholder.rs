//! Lets the host compile beside the GPUs, against a placeholder that the bundle then replaces.

use crate::plan::{Action, Command, File, FileId, Planner, Word};
use crate::toolchain::frontend::{self, Class};

/// The fat binary that the host compiles against, so that it need not wait for the real one.
pub const PLACEHOLDER: &[u8] = b"\x7ffatcc\x01placeholder\x02a41c07e95b3d62f8\xfe";

/// The hosts whose objects depend on the fat binary only in its own section.
const PLACEHOLDER_HOSTS: &[&str] = &["x86_64-", "aarch64-", "powerpc64le-"];

pub fn is_safe(host: &Command) -> bool {
    let triple = host.value("-triple").and_then(|word| word.text().to_str()).unwrap_or_default();
    host.value("-fcuda-include-gpubinary") == Some(&Word::Input(0))
        && host.has("-emit-obj")
        && host.output_of("-o").is_some()
        && triple.contains("-linux")
        && PLACEHOLDER_HOSTS.iter().any(|start| triple.starts_with(start))
        && frontend::first_against(host.options(), Class::Placeholder).is_none()
}

impl Planner<'_> {
    pub(super) fn plan_host_and_embed(
        &mut self,
        host: Command,
        bundle: FileId,
        mut outputs: Vec<FileId>,
        name: &str,
    ) {
        let placeholder = self.add_file(File::Constant("placeholder".into(), PLACEHOLDER.into()));
        let hollow = self.add_file(File::Temporary(format!("{name}.o")));
        let object = std::mem::replace(&mut outputs[0], hollow);
        self.add_command(host.clone(), vec![placeholder], outputs, Some("host".into()));
        self.add_job(Action::Embed { host }, vec![hollow, bundle], vec![object]);
    }
}
