//! What an entry holds and which kernels it has, whatever its format.

use anyhow::Result;

use super::device::Device;
use super::figures::Figures;
use super::occupancy::Demand;
use crate::demangle::is_name_of;
use crate::formats::{Format, Kernel, Module, Payload};
use crate::toolchain::gpus::{self, Gpu};

pub struct Code<'d> {
    device: &'d Device<'d>,
    /// Its format, for the column CODE.
    pub kind: String,
    /// Its format, for the JSON.
    pub content: &'static str,
    /// The version, if it is a code object.
    pub version: Option<u32>,
    gpu: Option<&'static Gpu>,
    /// A module is read in one go, but a code object only on demand.
    module: Option<Module>,
}

impl<'d> Code<'d> {
    pub fn of(device: &'d Device<'d>, format: Format) -> Result<Self> {
        let module = device.ask(|_| Payload::module(device.bytes))?;
        let payload = device.ask(Ok)?;
        let (kind, content, version) = match (&payload, format) {
            (Payload::CodeObject(code), _) => ("v", "code-object", Some(code.version())),
            (Payload::Bitcode, _) => ("bitcode", "bitcode", None),
            (Payload::SpirV, _) => ("SPIR-V", "spirv", None),
            _ if module.is_some() => ("PTX", "ptx", None),
            (_, Format::Text { .. }) => ("text", "other", None),
            _ => ("unknown", "other", None),
        };
        let kind = version.map_or(kind.into(), |version| format!("{kind}{version}"));
        let gpu = match payload {
            Payload::CodeObject(code) => gpus::by_machine(code.machine()),
            _ => None,
        };
        Ok(Self { device, kind, content, version, gpu, module })
    }

    pub fn demand(&self, kernel: &Kernel) -> Option<Demand> {
        Demand::of(kernel, self.gpu?)
    }

    pub fn figures(&self, kernel: &Kernel) -> Figures {
        Figures::of(kernel, self.demand(kernel))
    }

    pub fn kernel_count(&self) -> Result<Option<usize>> {
        self.device.ask(|payload| match payload {
            Payload::CodeObject(code) => code.kernel_count().map(Some),
            _ => Ok(self.module.as_ref().map(|module| module.kernels.len())),
        })
    }

    /// `None` if the format has no list of them.
    pub fn take_kernels(&mut self) -> Result<Option<Vec<Kernel>>> {
        self.device.ask(|payload| match payload {
            Payload::CodeObject(code) => code.kernels().map(Some),
            _ => Ok(self.module.as_mut().map(|module| std::mem::take(&mut module.kernels))),
        })
    }

    pub fn has_function(&self, name: &str) -> Result<bool> {
        let is_wanted = |symbol: &str| is_name_of(symbol, name);
        let mut functions = self.module.iter().flat_map(|module| &module.functions);
        self.device.ask(|payload| match payload {
            Payload::CodeObject(code) => code.has_function(is_wanted),
            _ => Ok(functions.any(|symbol| is_wanted(symbol))),
        })
    }
}
