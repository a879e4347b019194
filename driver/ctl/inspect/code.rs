//! What an entry holds and which kernels it has, whatever its format.

use anyhow::Result;

use super::device::Device;
use crate::formats::{Format, Kernel, Payload};

pub struct Code<'d> {
    device: &'d Device<'d>,
    /// What the column CODE says of it.
    pub kind: String,
    /// What the JSON says.
    pub content: &'static str,
    /// Of a code object.
    pub version: Option<u32>,
    /// Of a format that is read whole. A code object is read only as far as each question needs.
    kernels: Option<Vec<Kernel>>,
    functions: Vec<String>,
}

impl<'d> Code<'d> {
    pub fn of(device: &'d Device<'d>, format: Format) -> Result<Self> {
        let payload = device.ask(Ok)?;
        let module = device.ask(|_| Payload::module(device.bytes))?;
        let version =
            if let Payload::CodeObject(code) = &payload { Some(code.version()) } else { None };
        let (kind, content) = match (&module, payload, format) {
            (Some(module), ..) => module.kind.names(),
            (_, Payload::CodeObject(_), _) => ("v", "code-object"),
            (_, Payload::Bitcode, _) => ("bitcode", "bitcode"),
            (_, _, Format::Text { .. }) => ("text", "other"),
            _ => ("unknown", "other"),
        };
        let kind = version.map_or(kind.into(), |version| format!("{kind}{version}"));
        let (kernels, functions) = module.map(|it| (it.kernels, it.functions)).unzip();
        Ok(Self {
            device,
            kind,
            content,
            version,
            kernels,
            functions: functions.unwrap_or_default(),
        })
    }

    pub fn kernel_count(&self) -> Result<Option<usize>> {
        match &self.kernels {
            Some(kernels) => Ok(Some(kernels.len())),
            None => self.device.ask(|payload| payload.kernel_count()),
        }
    }

    /// `None` if the format has no list of them.
    pub fn take_kernels(&mut self) -> Result<Option<Vec<Kernel>>> {
        match self.kernels.take() {
            Some(kernels) => Ok(Some(kernels)),
            None => self.device.ask(|payload| payload.kernels()),
        }
    }

    pub fn has_function(&self, name: &str) -> Result<bool> {
        let is_it = |symbol: &str| Kernel::is_name_of(symbol, name);
        self.device.ask(|payload| match payload {
            Payload::CodeObject(code) => code.has_function(is_it),
            _ => Ok(self.functions.iter().any(|symbol| is_it(symbol))),
        })
    }
}
