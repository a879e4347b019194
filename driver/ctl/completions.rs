//! `fatctl completions`: shell completions for both programs, from their own definitions.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::ValueEnum;

use crate::options::{Kind, Opt, SPECS};
use crate::toolchain::gpus::GPUS;

/// Print a shell's completions for fatctl or fatcc
#[derive(clap::Args)]
pub struct Command {
    shell: Shell,
    #[arg(default_value = "fatctl")]
    program: ProgramName,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ProgramName {
    Fatcc,
    Fatctl,
}

#[derive(Clone, Copy, ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

impl Command {
    pub fn run(self, mut fatctl: clap::Command) -> Result<ExitCode> {
        let mut script = Vec::new();
        let shell = match self.shell {
            Shell::Bash => clap_complete::Shell::Bash,
            Shell::Zsh => clap_complete::Shell::Zsh,
            Shell::Fish => clap_complete::Shell::Fish,
        };
        match self.program {
            ProgramName::Fatctl => {
                clap_complete::generate(shell, &mut fatctl, "fatctl", &mut script)
            }
            ProgramName::Fatcc => script = for_fatcc(self.shell).into(),
        }
        io::stdout().write_all(&script)?;
        Ok(ExitCode::SUCCESS)
    }
}

/// clap cannot express clang's grammar, so these are plain lists of words.
fn for_fatcc(shell: Shell) -> String {
    let words = words();
    let quoted = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
    let each = |line: &dyn Fn(&str, &str) -> String| {
        words.iter().map(|(word, help)| line(word, help)).collect::<String>()
    };
    match shell {
        Shell::Bash => format!(
            r#"_fatcc() {{
    local typed=${{COMP_LINE:0:COMP_POINT}} word
    typed=${{typed##* }}
    COMPREPLY=()
    [[ $typed == -* ]] || return 0
    for word in{}; do
        [[ $word == "$typed"* ]] && COMPREPLY+=("${{word:${{#typed}}-${{#2}}}}")
    done
    [[ ${{COMPREPLY[*]}} != *[=,] ]] || compopt -o nospace 2>/dev/null || true
}}
complete -o default -F _fatcc fatcc fatcc++
"#,
            each(&|word, _| format!(" \\\n        {}", quoted(word)))
        ),
        Shell::Zsh => format!(
            "#compdef fatcc fatcc++\nlocal -a known=(\n{})\n\
             if [[ $PREFIX == -* ]]; then _describe option known -S ''; else _files; fi\n",
            each(&|word, help| format!(
                "    {}\n",
                quoted(&format!("{}:{help}", word.replace(':', r"\:")))
            ))
        ),
        Shell::Fish => each(&|word, help| {
            let (word, help) = (quoted(&word.replace('#', r"\#")), quoted(help));
            format!(
                "complete -c fatcc -c fatcc++ -n 'string match -q -- \"-*\" (commandline -t)' -a {word} -d {help}\n"
            )
        }),
    }
}

/// Each listed spelling with its help, and `--offload-arch` with each GPU.
fn words() -> Vec<(String, String)> {
    let mut words = Vec::new();
    for spec in SPECS.iter().filter(|spec| !spec.groups.is_empty()) {
        let suffix = if spec.kind == Kind::SeparateOrEq { "=" } else { "" };
        let spellings = spec.spellings.iter().chain(spec.negations);
        words.extend(spellings.map(|word| (format!("{word}{suffix}"), spec.description())));
    }
    let option = Opt::OffloadArch.spec().spellings[0];
    let help = "Build for this GPU";
    words.extend(GPUS.iter().map(|gpu| (format!("{option}{}", gpu.name), help.to_owned())));
    words
}
