//! What a tool's CPU time goes to.

use serde::{Deserialize, Serialize};

use super::command::{Command, CommandLine, Tool};
use super::word::FileType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    FrontEnd,
    Optimiser,
    CodeGeneration,
    /// The optimiser and code generation, in one process.
    Llvm,
    /// The front end and LLVM, in one process.
    WholePass,
    Link,
    /// Building preambles, and checking that a speed-up is exact.
    Preparation,
    #[serde(other)]
    Other,
}

impl Activity {
    pub fn of(command: &Command) -> Self {
        let makes = |kind| command.output_types().contains(&kind);
        let skips_llvm = ["-disable-llvm-passes", "-E", "-Eonly", "-fsyntax-only"];
        match &command.line {
            CommandLine::Frontend(cc1) if skips_llvm.iter().any(|it| cc1.has(it)) => Self::FrontEnd,
            CommandLine::Frontend(_) => Self::WholePass,
            CommandLine::Backend(cc1) if cc1.has("-disable-llvm-passes") => Self::CodeGeneration,
            CommandLine::Backend(_) if makes(FileType::Object) => Self::Llvm,
            CommandLine::Backend(cc1) if cc1.has("-S") && !cc1.has("-emit-llvm") => Self::Llvm,
            CommandLine::Backend(_) => Self::Optimiser,
            CommandLine::Tool(Tool::Spirv, _) => Self::CodeGeneration,
            CommandLine::Tool(Tool::Lld | Tool::LinkerWrapper | Tool::HostLink { .. }, _) => {
                Self::Link
            }
            CommandLine::Tool(..) => Self::Other,
        }
    }

    pub fn in_words(self) -> &'static str {
        match self {
            Self::FrontEnd => "front end",
            Self::Optimiser => "optimiser",
            Self::CodeGeneration => "code generation",
            Self::Llvm => "optimiser and code generation together",
            Self::WholePass => "front end and LLVM together",
            Self::Link => "link",
            Self::Preparation => "preambles and self-checks",
            Self::Other => "other",
        }
    }
}
