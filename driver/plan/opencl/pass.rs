//! What an OpenCL input is built for, and which options and features each of its passes has.

use std::sync::Arc;

use anyhow::{Result, bail};

use crate::invocation::{Invocation, Language};
use crate::opencl::{Features, Target};
use crate::options::{self, Arg, Args, Opt, Side};
use crate::toolchain::{TargetId, chosen_gpus};

pub const AMD_TRIPLE: &str = "amdgcn-amd-amdhsa";

/// The format of each triple's output, by how the triple starts.
const FORMATS: &[(&str, Format)] = &[
    (AMD_TRIPLE, Format::CodeObject),
    ("amdgcn--amdhsa", Format::CodeObject),
    ("spirv", Format::SpirV),
    ("spir", Format::Spir),
    ("nvptx", Format::Ptx),
];

/// The options that are the host's if there is an `--offload-arch`, by how they start.
const HOST_MACHINE: &[&str] = &["-march=", "-mtune=", "-mcpu=", "-flto", "-ffat-lto-objects"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    CodeObject,
    Spir,
    SpirV,
    Ptx,
    Other,
}

pub struct Pass {
    /// Empty for clang's default.
    pub triple: String,
    pub processor: Option<String>,
    /// The entry of `--offload-arch` that this pass is for.
    pub gpu: Option<TargetId>,
    pub features: Arc<Features>,
    pub options: Args,
}

/// The passes that an input in `language` gets. There is at least one.
pub fn all(invocation: &Invocation, language: Language) -> Result<Vec<Pass>> {
    let options = invocation.options_for(language);
    let text = |option| options.value(option).map(|value| value.to_string_lossy().into_owned());
    let (triple, gpus) = (text(Opt::Target).unwrap_or_default(), chosen_gpus(&options)?);
    if gpus.is_empty() {
        let processor = text(Opt::Cpu);
        return Ok(vec![Pass::new(language, triple, processor, None, options)?]);
    }
    if matches!(format_of(&triple), Format::Spir | Format::SpirV | Format::Ptx) {
        bail!("--offload-arch names AMD GPUs, and --target names {triple}; keep one of them");
    }
    let pass = |gpu: TargetId| {
        let own = options.iter().filter_map(|arg| for_gpu(arg, &gpu)).collect();
        Pass::new(language, AMD_TRIPLE.into(), Some(gpu.to_string()), Some(gpu), own)
    };
    gpus.into_iter().map(pass).collect()
}

impl Pass {
    fn new(
        language: Language,
        triple: String,
        processor: Option<String>,
        gpu: Option<TargetId>,
        options: Args,
    ) -> Result<Self> {
        let lists: Vec<_> = options.iter().flat_map(extension_lists).collect();
        let target = Target { triple: &triple, processor: processor.as_deref() };
        let features = Features::resolve(
            language.opencl_standard(&options)?,
            target,
            lists.iter().map(String::as_str),
        )?;
        Ok(Self { triple, processor, gpu, features: features.into(), options })
    }

    pub fn target(&self) -> Target<'_> {
        Target { triple: &self.triple, processor: self.processor.as_deref() }
    }

    pub fn format(&self) -> Format {
        format_of(&self.triple)
    }
}

fn format_of(triple: &str) -> Format {
    FORMATS.iter().find(|(start, _)| triple.starts_with(start)).map_or(Format::Other, |row| row.1)
}

pub fn names_extensions(arg: &Arg) -> bool {
    !extension_lists(arg).is_empty()
}

/// The items that `arg` gives to `-cl-ext`. With clang, people have to send them through `-Xclang`.
fn extension_lists(arg: &Arg) -> Vec<String> {
    let values = arg.values.iter().map(|value| value.to_string_lossy());
    match arg.id() {
        Opt::ClExt => values.map(String::from).collect(),
        Opt::Xclang => {
            values.filter_map(|own| Some(own.strip_prefix("-cl-ext=")?.into())).collect()
        }
        _ => Vec::new(),
    }
}

/// What the pass for `gpu` takes of `arg`. Clang sees no offloading here, so it cannot choose.
fn for_gpu(arg: &Arg, gpu: &TargetId) -> Option<Arg> {
    if arg.id() == Opt::ForPass {
        let is_ours = arg.value() == "device" || arg.value() == &*gpu.to_string();
        let inner = arg.values.get(1..).filter(|_| is_ours)?;
        // Clang explains what is wrong with one that does not parse.
        return options::parse(inner).map_or(Some(arg.clone()), |inner| inner.into_vec().pop());
    }
    let typed = arg.display();
    let is_for_host = arg.spec.side == Side::Host
        || arg.id() == Opt::Target
        || HOST_MACHINE.iter().any(|start| typed.starts_with(start));
    (!is_for_host).then(|| arg.clone())
}
