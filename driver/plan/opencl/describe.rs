//! Adds to SPIR-V what the source's bitcode says of the kernels' arguments.

use anyhow::Result;

use crate::formats::{Payload, describe_in_spirv};
use crate::graph::{Artifact, Builtin, Content, Launcher, of_type};
use crate::tools::FileType;

pub struct DescribeKernels;

impl Builtin for DescribeKernels {
    fn verb(&self) -> &'static str {
        "describe kernels"
    }

    fn run(&self, inputs: &[Artifact], launcher: &dyn Launcher) -> Result<Vec<Content>> {
        let (spirv, bitcode) =
            (of_type(inputs, FileType::Object)?, of_type(inputs, FileType::Bitcode)?);
        let (code, bitcode) = (spirv.read()?, bitcode.read()?);
        // Under an option such as `-Xclang -ast-dump`, neither is what its name says.
        Ok(vec![match (Payload::identify(&code)?, Payload::module(&bitcode)?) {
            (Payload::SpirV, Some(module)) => {
                launcher.keep(describe_in_spirv(&code, &module.kernels)?)?
            }
            _ => spirv.clone(),
        }])
    }
}
