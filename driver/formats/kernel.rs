//! A kernel and its arguments.
//!
//! The fields are read from the AMDGPU metadata note under its keys, and written to
//! `fatctl inspect --json` under their own names. All that a format may lack is optional, so
//! another source of kernels starts from `Default` and fills in what it knows.

mod arg_info;
mod bitcode;
mod module;
mod ptx;
mod spirv;

use std::fmt;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};
use serde::{Deserialize, Serialize};

use self::arg_info::Fact;
use super::cursor::Cursor;
use super::{Error, Result};

#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Kernel {
    #[serde(rename(deserialize = ".name"))]
    pub symbol: String,
    /// The arguments that the source declares.
    #[serde(rename(deserialize = ".args"), default)]
    pub args: Vec<Argument>,
    /// The arguments that the runtime fills in.
    #[serde(skip_deserializing)]
    pub hidden_args: Vec<Argument>,
    #[serde(rename(deserialize = ".kernarg_segment_size"))]
    pub args_size: Option<u64>,
    #[serde(rename(deserialize = ".sgpr_count"))]
    pub sgprs: Option<u32>,
    #[serde(rename(deserialize = ".vgpr_count"))]
    pub vgprs: Option<u32>,
    #[serde(rename(deserialize = ".agpr_count"))]
    pub agprs: Option<u32>,
    #[serde(rename(deserialize = ".sgpr_spill_count"))]
    pub sgpr_spills: Option<u32>,
    #[serde(rename(deserialize = ".vgpr_spill_count"))]
    pub vgpr_spills: Option<u32>,
    /// Bytes of local data share for each workgroup, less what a launch adds.
    #[serde(rename(deserialize = ".group_segment_fixed_size"))]
    pub lds_size: Option<u64>,
    /// Bytes of private memory for each work-item.
    #[serde(rename(deserialize = ".private_segment_fixed_size"))]
    pub scratch_size: Option<u64>,
    #[serde(rename(deserialize = ".uses_dynamic_stack"))]
    pub dynamic_stack: Option<bool>,
    #[serde(rename(deserialize = ".wavefront_size"))]
    pub wavefront_size: Option<u32>,
    #[serde(rename(deserialize = ".max_flat_workgroup_size"))]
    pub max_workgroup_size: Option<u32>,
    #[serde(rename(deserialize = ".reqd_workgroup_size"))]
    pub reqd_workgroup_size: Option<[u32; 3]>,
    #[serde(rename(deserialize = ".workgroup_size_hint"))]
    pub workgroup_size_hint: Option<[u32; 3]>,
    #[serde(rename(deserialize = ".vec_type_hint"))]
    pub vec_type_hint: Option<String>,
    /// What the format cannot tell. Where these are absent or false, the source may have had them.
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<Fact>,
    #[serde(skip)]
    pub(super) is_opencl: bool,
}

#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Argument {
    #[serde(rename(deserialize = ".name"))]
    pub name: Option<String>,
    #[serde(rename(deserialize = ".size"))]
    pub size: Option<u64>,
    #[serde(rename(deserialize = ".offset"))]
    pub offset: Option<u64>,
    /// How it is passed, such as `by_value`, `global_buffer` or `image`.
    #[serde(rename(deserialize = ".value_kind"))]
    pub kind: String,
    #[serde(rename(deserialize = ".type_name"), skip_serializing_if = "Option::is_none")]
    pub type_name: Option<String>,
    /// The type of the elements, which only older compilers record.
    #[serde(rename(deserialize = ".value_type"), skip_serializing_if = "Option::is_none")]
    pub value_type: Option<String>,
    #[serde(rename(deserialize = ".address_space"), skip_serializing_if = "Option::is_none")]
    pub address_space: Option<String>,
    /// The access that the source declares for an image or a pipe.
    #[serde(rename(deserialize = ".access"), skip_serializing_if = "Option::is_none")]
    pub access: Option<String>,
    /// The access that the compiler found the kernel to make.
    #[serde(rename(deserialize = ".actual_access"), skip_serializing_if = "Option::is_none")]
    pub actual_access: Option<String>,
    #[serde(rename(deserialize = ".pointee_align"), skip_serializing_if = "Option::is_none")]
    pub pointee_align: Option<u64>,
    #[serde(rename(deserialize = ".is_const"), default, skip_serializing_if = "is_false")]
    pub is_const: bool,
    #[serde(rename(deserialize = ".is_restrict"), default, skip_serializing_if = "is_false")]
    pub is_restrict: bool,
    #[serde(rename(deserialize = ".is_volatile"), default, skip_serializing_if = "is_false")]
    pub is_volatile: bool,
    #[serde(rename(deserialize = ".is_pipe"), default, skip_serializing_if = "is_false")]
    pub is_pipe: bool,
}

fn is_false(flag: &bool) -> bool {
    !flag
}

impl Kernel {
    /// The name as the source spells it, or else the symbol.
    pub fn name(&self) -> String {
        demangled(&self.symbol, DemangleOptions::new()).unwrap_or_else(|| self.symbol.clone())
    }

    /// Whether `name` is `symbol`, or how the source spells it, with or without the parameters.
    pub fn is_name_of(symbol: &str, name: &str) -> bool {
        let full = DemangleOptions::new();
        let spells = |options| demangled(symbol, options).as_deref() == Some(name);
        symbol == name || spells(full) || spells(full.no_params().no_return_type())
    }
}

fn demangled(symbol: &str, options: DemangleOptions) -> Option<String> {
    // Without this test, a C kernel called `f` would be taken for the type `float`.
    let mangled = Some(symbol).filter(|symbol| symbol.starts_with("_Z"))?;
    let symbol = Symbol::new_with_options(mangled, &ParseOptions::default()).ok()?;
    let mut name = BoundedName(String::new());
    symbol.structured_demangle(&mut name, &options).ok()?;
    Some(name.0)
}

/// Back references let a short symbol stand for a name of any length.
struct BoundedName(String);

impl fmt::Write for BoundedName {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > 64 << 10 { Err(fmt::Error) } else { Ok(()) }
    }
}

/// The kernels of one metadata note, which is a MessagePack map.
pub fn from_metadata(note: &[u8]) -> Result<Vec<Kernel>> {
    #[derive(Deserialize)]
    struct Metadata {
        #[serde(rename = "amdhsa.kernels", default)]
        kernels: Vec<Kernel>,
    }

    let mut decoder = rmp_serde::Deserializer::from_read_ref(note);
    decoder.set_max_depth(32);
    let Metadata { mut kernels } =
        Metadata::deserialize(&mut decoder).map_err(Error::in_part("the kernel metadata"))?;
    for kernel in &mut kernels {
        kernel.hidden_args =
            kernel.args.extract_if(.., |arg| arg.kind.starts_with("hidden_")).collect();
        // HIP's kernels claim to be in OpenCL C too, but have no type names.
        kernel.is_opencl = kernel.args.iter().all(|arg| arg.type_name.is_some());
    }
    Ok(kernels)
}

/// The number of kernels in one metadata note.
///
/// LLVM sorts the keys, so the length of the list is as a rule among the first bytes.
pub fn count_in_metadata(note: &[u8]) -> Result<usize> {
    let list = match note {
        [0x81..=0x8f, map @ ..] => map.strip_prefix(b"\xaeamdhsa.kernels"),
        _ => None,
    };
    match list {
        Some(&[short @ 0x90..=0x9f, ..]) => Ok(usize::from(short & 0xf)),
        Some(&[0xdc, high, low, ..]) => Ok(u16::from_be_bytes([high, low]).into()),
        _ => Ok(from_metadata(note)?.len()),
    }
}

/// The kernel that an `amd_kernel_code_t` describes, which knows nothing of arguments.
pub fn from_record(symbol: &[u8], mut record: Cursor) -> Result<Kernel> {
    record.take(60)?;
    let (scratch_size, lds_size, _gds_size) = (record.u32()?, record.u32()?, record.u32()?);
    let (args_size, _barriers) = (record.u64()?, record.u32()?);
    Ok(Kernel {
        symbol: String::from_utf8_lossy(symbol).into_owned(),
        args_size: Some(args_size),
        sgprs: Some(record.u16()?.into()),
        vgprs: Some(record.u16()?.into()),
        lds_size: Some(lds_size.into()),
        scratch_size: Some(scratch_size.into()),
        ..Kernel::default()
    })
}
