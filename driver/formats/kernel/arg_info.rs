//! An argument as `clGetKernelArgInfo` describes it, whatever the format.

use serde::Serialize;

use super::{Argument, Kernel};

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

/// `None` is what the file does not tell.
#[derive(Serialize)]
pub struct ArgInfo<'a> {
    pub name: Option<&'a str>,
    pub address_space: Option<&'a str>,
    pub access: Option<&'a str>,
    pub type_name: Option<&'a str>,
    #[serde(rename = "const")]
    pub is_const: Option<bool>,
    #[serde(rename = "restrict")]
    pub is_restrict: Option<bool>,
    #[serde(rename = "volatile")]
    pub is_volatile: Option<bool>,
    #[serde(rename = "pipe")]
    pub is_pipe: Option<bool>,
}

impl Kernel {
    /// `None` unless it is an OpenCL kernel whose arguments are on record.
    pub fn arg_info(&self) -> Option<Vec<ArgInfo<'_>>> {
        let is_known = self.is_opencl && !self.lost.contains(&Fact::Arguments);
        is_known.then(|| self.args.iter().map(|arg| self.info_of(arg)).collect())
    }

    /// Whether `-cl-kernel-arg-info` would have given its arguments the names that they lack.
    pub fn lacks_only_the_flag(&self) -> bool {
        self.is_opencl
            && !self.lost.contains(&Fact::Names)
            && !self.args.is_empty()
            && self.args.iter().all(|arg| arg.name.is_none())
    }

    fn info_of<'a>(&self, arg: &'a Argument) -> ArgInfo<'a> {
        let is_plain = matches!(&*arg.kind, "by_value" | "sampler" | "queue");
        let is_opaque = matches!(&*arg.kind, "image" | "pipe");
        // Only a pointer has qualifiers, so the rest have none to lose.
        let qualifier = |is_set: bool, fact| {
            (is_set || is_plain || is_opaque || !self.lost.contains(&fact)).then_some(is_set)
        };
        // Where access is lost, an image or a pipe looks like any other global pointer.
        let may_be_opaque = self.lost.contains(&Fact::Access) && (is_opaque || arg.kind == UNKNOWN);
        ArgInfo {
            name: arg.name.as_deref(),
            address_space: match (is_plain, is_opaque) {
                (true, _) => Some("private"),
                (_, true) => Some("global"),
                _ => arg.address_space.as_deref(),
            },
            // Clang 15 also records for a pointer what the optimiser found.
            access: arg
                .access
                .as_deref()
                .filter(|_| is_opaque)
                .or((!may_be_opaque).then_some("none")),
            type_name: arg.type_name.as_deref(),
            is_const: qualifier(arg.is_const, Fact::Const),
            is_restrict: qualifier(arg.is_restrict, Fact::Restrict),
            is_volatile: qualifier(arg.is_volatile, Fact::Volatile),
            is_pipe: (!may_be_opaque).then_some(arg.is_pipe),
        }
    }
}

/// The kind of an argument that could be one of several.
const UNKNOWN: &str = "unknown";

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
        let has = |word| list.split(' ').any(|it| it == word);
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
