//! A case: a header, a source, and a run of builds that share one cache. It gives their text.

use super::stock::{PRELUDE, Piece};

/// Stands for the working directory in a command, so that a report is a script that runs anywhere.
pub const HERE: &str = "$PWD";

/// The name of a user's own precompiled header.
pub const PRECOMPILED: &str = "lib.pch";

#[derive(Clone)]
pub struct Case {
    pub clang: u32,
    pub has_new_driver: bool,
    /// Whether a `fatctl warm` serves its builds.
    pub is_warm: bool,
    pub jobs: u32,
    pub layout: Layout,
    pub pieces: Vec<Piece>,
    pub builds: Vec<Build>,
}

/// Where the header lies, and how a compile finds it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Placement {
    System {
        is_relative: bool,
    },
    Project {
        is_relative: bool,
    },
    BesideTheSource,
    /// In a user's own precompiled header.
    Precompiled,
    /// Under the name and in the place of one of the C library's headers.
    Toolchain,
}

#[derive(Clone)]
pub struct Layout {
    pub placement: Placement,
    /// What opens and closes the header.
    pub guard: (&'static str, &'static str),
    /// The source reaches the header through one of the project's.
    pub is_wrapped: bool,
    /// The source includes one of clang's own headers first.
    pub starts_with_stddef: bool,
}

/// One compile, and the state of the files at that time.
#[derive(Clone)]
pub struct Build {
    /// Compiles another source, which shares only the leading lines.
    pub is_neighbour: bool,
    /// The value of `FATCC_PREAMBLE`.
    pub scope: Option<&'static str>,
    pub gpus: Vec<&'static str>,
    pub sides: Sides,
    pub standard: &'static str,
    pub code_flags: String,
    pub warning_flags: &'static str,
    /// Digits in the header, in its prelude and in host code. An edit of one keeps the file's size.
    pub header_edit: u32,
    pub prelude_edit: u32,
    pub host_edit: u32,
    /// A piece that is not in the files yet.
    pub withheld: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sides {
    Both,
    Host,
    Device,
}

impl Placement {
    /// The paths of the header and of the prelude that it includes.
    fn paths(self) -> (&'static str, &'static str) {
        match self {
            Self::System { .. } => ("sys/lib.h", "sys/prelude.h"),
            Self::Project { .. } => ("inc/lib.h", "inc/prelude.h"),
            Self::BesideTheSource | Self::Precompiled => ("lib.h", "prelude.h"),
            Self::Toolchain => ("root/usr/include/stdio.h", "root/usr/include/string.h"),
        }
    }

    fn include(self, path: &str) -> String {
        let name = path.rsplit('/').next().unwrap();
        match self {
            Self::BesideTheSource | Self::Precompiled => format!("#include \"{name}\"\n"),
            _ => format!("#include <{name}>\n"),
        }
    }

    fn flags(self) -> String {
        match self {
            Self::System { is_relative: true } => "-isystem sys".into(),
            Self::System { is_relative: false } => format!("-isystem {HERE}/sys"),
            Self::Project { is_relative: true } => "-Iinc".into(),
            Self::Project { is_relative: false } => format!("-I{HERE}/inc"),
            Self::BesideTheSource | Self::Precompiled => String::new(),
            Self::Toolchain => format!("--sysroot={HERE}/root"),
        }
    }
}

impl Build {
    fn source_name(&self) -> &'static str {
        if self.is_neighbour { "other.hip" } else { "a.hip" }
    }

    /// A build for each of this one's passes.
    pub fn passes(&self) -> Vec<Self> {
        let mut passes = Vec::new();
        if self.sides != Sides::Host {
            for &gpu in &self.gpus {
                passes.push(Self { gpus: vec![gpu], sides: Sides::Device, ..self.clone() });
            }
        }
        if self.sides != Sides::Device {
            passes.push(Self { sides: Sides::Host, ..self.clone() });
        }
        passes
    }
}

impl Case {
    /// Each file's path and text.
    pub fn files(&self, build: &Build) -> Vec<(&'static str, String)> {
        let Layout { placement, guard: (open, close), is_wrapped, starts_with_stddef } =
            self.layout;
        let (header_path, prelude_path) = placement.paths();
        let join = |part: fn(&Piece) -> &str| -> String {
            self.pieces
                .iter()
                .filter(|piece| Some(piece.name) != build.withheld)
                .map(part)
                .collect()
        };

        let prelude = format!("{PRELUDE}#define PRELUDE_EDIT {}\n", build.prelude_edit);
        let header = format!(
            "{open}{}#define HEADER_EDIT {}\n{}{close}",
            placement.include(prelude_path),
            build.header_edit,
            join(|piece| &piece.header)
        );
        let mut files = vec![(prelude_path, prelude), (header_path, header)];

        let mut source = join(|piece| &piece.lead);
        if starts_with_stddef {
            source += "#include <stddef.h>\n";
        }
        if is_wrapped {
            let include = placement.include(header_path);
            let wrapper = format!("#ifndef ALL_H\n#define ALL_H\n{include}int own();\n#endif\n");
            files.push(("all.h", wrapper));
            source += "#include \"all.h\"\n";
        } else if placement != Placement::Precompiled {
            source += &placement.include(header_path);
        }
        // fatcc builds a preamble for a second source only if more lie beside it.
        if build.is_neighbour {
            files.extend(["b.hip", "c.hip", "d.hip"].map(|name| (name, source.clone())));
        }
        source += "__global__ void edits(int* p) { *p = HEADER_EDIT * 10 + PRELUDE_EDIT; }\n";
        if !build.is_neighbour {
            source += &join(|piece| &piece.source);
        }
        source += &format!("int host_edit() {{ return {}; }}\n", build.host_edit);
        files.push((build.source_name(), source));
        files
    }

    /// fatcc's arguments for making the user's own precompiled header, if the case has one.
    pub fn precompile_line(&self, build: &Build) -> Option<String> {
        if self.layout.placement != Placement::Precompiled {
            return None;
        }
        // The compile that includes it gives its warnings.
        let flags = self.flags(&Build { sides: Sides::Both, ..build.clone() });
        Some(format!("{flags} -w -x c++-header lib.h -o {PRECOMPILED}"))
    }

    pub fn fatcc_line(&self, build: &Build) -> String {
        self.line(build, &format!("-include-pch {PRECOMPILED}"))
    }

    /// Clang cannot precompile a header for several passes, so it includes the text.
    pub fn clang_line(&self, build: &Build) -> String {
        self.line(build, &format!("-include {HERE}/lib.h"))
    }

    fn line(&self, build: &Build, precompiled: &str) -> String {
        let mut line = self.flags(build);
        if self.layout.placement == Placement::Precompiled {
            line += &format!(" {precompiled}");
        }
        line + &format!(" -cuid=fixed -c {} -o out.o", build.source_name())
    }

    fn flags(&self, build: &Build) -> String {
        let sides = match build.sides {
            Sides::Both => "",
            Sides::Host => "--cuda-host-only",
            Sides::Device => "--cuda-device-only",
        };
        let gpus = format!("--offload-arch={}", build.gpus.join(","));
        let search = self.layout.placement.flags();
        let mut flags = vec![crate::support::BARE, &gpus, sides, &search, build.standard];
        flags.extend(self.has_new_driver.then_some("--offload-new-driver"));
        flags.extend([build.code_flags.as_str(), build.warning_flags]);
        flags.extend(self.pieces.iter().map(|piece| piece.flags.as_str()));
        flags.retain(|flag| !flag.is_empty());
        flags.join(" ")
    }
}
