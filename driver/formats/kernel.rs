//! A kernel and its arguments.
//!
//! The fields are read from the AMDGPU metadata note under its keys, and written to
//! `fatctl inspect --json` under their own names. All that a format may lack is optional, so
//! another source of kernels starts from `Default` and fills in what it knows.

use serde::{Deserialize, Serialize};

use crate::demangle;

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
    /// Bytes of machine code, less those of the functions that it calls.
    #[serde(skip_deserializing)]
    pub code_size: Option<u64>,
    /// Its descriptor's `COMPUTE_PGM_RSRC1`.
    #[serde(skip)]
    pub resources: Option<u32>,
    /// The major version of the clang that compiled it.
    #[serde(skip)]
    pub clang_release: Option<u32>,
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
        demangle::signature(&self.symbol)
    }

    /// Whether `-cl-kernel-arg-info` would have given its arguments the names that they lack.
    pub fn lacks_only_the_flag(&self) -> bool {
        self.is_opencl
            && !self.lost.contains(&Fact::Names)
            && !self.args.is_empty()
            && self.args.iter().all(|arg| arg.name.is_none())
    }
}

/// The kind of an argument that could be one of several.
pub const UNKNOWN: &str = "unknown";

impl Argument {
    /// Makes it a pointer to `space`, or a plain value if that is `private`.
    pub(super) fn set_space(&mut self, space: Option<&str>) {
        self.kind = match space {
            None => UNKNOWN,
            Some("private") => "by_value",
            Some("local") => "dynamic_shared_pointer",
            Some(_) => "global_buffer",
        }
        .into();
        self.address_space = space.filter(|&space| space != "private").map(String::from);
        self.is_const |= space == Some("constant");
    }

    /// Takes a list such as `restrict const`.
    pub(super) fn set_qualifiers(&mut self, list: &str) {
        let has = |word| list.split(' ').any(|listed| listed == word);
        (self.is_const, self.is_restrict) = (has("const"), has("restrict"));
        (self.is_volatile, self.is_pipe) = (has("volatile"), has("pipe"));
    }

    /// The list in clang's order.
    pub(super) fn qualifiers(&self) -> String {
        let words = [
            (self.is_restrict, "restrict"),
            (self.is_const, "const"),
            (self.is_volatile, "volatile"),
            (self.is_pipe, "pipe"),
        ];
        Vec::from_iter(words.into_iter().filter(|word| word.0).map(|word| word.1)).join(" ")
    }
}

/// Something of a kernel that its format does not keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    Arguments,
    Names,
    TypeNames,
    Access,
    Const,
    Restrict,
    Volatile,
    Attributes,
}

impl Fact {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Arguments => "the arguments",
            Self::Names => "names",
            Self::TypeNames => "types",
            Self::Access => "access qualifiers",
            Self::Const => "const",
            Self::Restrict => "restrict",
            Self::Volatile => "volatile",
            Self::Attributes => "attributes",
        }
    }
}
