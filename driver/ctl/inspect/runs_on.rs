//! The report of `--runs-on`: would the HIP runtime find code for a GPU in every bundle?

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::{Result, bail};
use serde::Serialize;

use super::report::Report;
use crate::ctl::fatbin::device::{Device, Fit, built_for, is_built_for};
use crate::ctl::fatbin::input::{Found, Input};
use crate::ctl::terminal::{count, list, printable};
use crate::formats::{Format, Payload};
use crate::toolchain::{TargetId, gpus};

pub struct Question<'a> {
    gpu: &'a TargetId,
    /// Each different answer, with the bundles that gave it.
    answers: BTreeMap<Answer, Bundles>,
    /// Whether the code lies in kpack archives, of which more may be installed.
    is_in_kpack: bool,
}

/// The answer for one bundle.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Answer {
    runs: bool,
    /// The target id of the entry that the runtime would take.
    target: Option<String>,
    reason: String,
    /// What to build with instead.
    flag: Option<String>,
    /// Whether the answer hangs on a feature that the question did not state.
    #[serde(skip)]
    is_open: bool,
}

struct Bundles {
    first: String,
    count: usize,
}

impl<'a> Question<'a> {
    pub fn new(gpu: &'a TargetId) -> Result<Self> {
        // Accept a GPU that is too new for the table, but not a typo.
        let is_new = |name: &str| {
            let number = name.strip_prefix("gfx").unwrap_or_default();
            number.len() >= 3 && number.bytes().all(|digit| digit.is_ascii_hexdigit())
        };
        if gpu.gpu().is_none()
            && !is_new(&gpu.processor)
            && let Some(meant) = gpus::nearest(&gpu.processor)
        {
            bail!("no GPU is called {}; did you mean {meant}?", gpu.processor);
        }
        Ok(Self { gpu, answers: BTreeMap::new(), is_in_kpack: false })
    }

    pub fn all_run(&self) -> bool {
        self.answers.keys().all(|answer| answer.runs)
    }

    /// Answers for one bundle, and remembers the answer.
    pub fn ask(&mut self, found: &Found) -> Result<Answer> {
        let gpu = self.gpu;
        self.is_in_kpack |= matches!(found.bundle.format, Format::Kpack { .. });
        let mut fitting: Vec<_> =
            found.devices.iter().filter_map(|device| Some((device.fit(gpu)?, device))).collect();
        fitting.sort_by_key(|&(fit, device)| (!device.has_loadable_id(), fit));
        let answer = match fitting.iter().find(|(_, own)| own.unmet_features(gpu).next().is_none())
        {
            Some(&(fit, device)) => self.judge(device, fit, found.bundle.format)?,
            None => Answer {
                is_open: fitting.iter().any(|(_, device)| !device.conflicts_with(gpu)),
                ..self.refuse(self.why_none(&fitting, &found.devices))
            },
        };
        let new = || Bundles { first: found.place(), count: 0 };
        self.answers.entry(answer.clone()).or_insert_with(new).count += 1;
        Ok(answer)
    }

    fn refuse(&self, reason: String) -> Answer {
        let flag = Some(format!("--offload-arch={}", self.gpu));
        Answer { runs: false, target: None, reason, flag, is_open: false }
    }

    /// Checks the contents of `device`, which the runtime would choose by its id alone.
    fn judge(&self, device: &Device, fit: Fit, format: Format) -> Result<Answer> {
        let name = printable(&device.name);
        let is_loaded = matches!(format, Format::Plain | Format::Compressed(_));
        let reason = match (device.ask(Ok)?, &device.target) {
            (Payload::CodeObject(code), Some(target)) if !is_built_for(&code, target) => {
                let built = built_for(&code);
                return Ok(self.refuse(format!("its entry for {name} holds code for {built}")));
            }
            (Payload::CodeObject(_), _) if is_loaded && !device.has_loadable_id() => {
                return Ok(self.refuse(format!("the runtime does not know the id {:?}", device.id)));
            }
            (Payload::CodeObject(code), _) if code.is_linked() => {
                let generic = ", on a runtime that knows generic targets";
                let newer = if fit == Fit::Generic { generic } else { "" };
                format!("it has a v{} code object for {name}{newer}", code.version())
            }
            (Payload::SpirV, _) => "it has SPIR-V, for a runtime that can compile that".to_owned(),
            (Payload::Other, _) if !matches!(format, Format::Text { .. }) => {
                return Ok(self.refuse(format!("its entry for {name} holds no AMD GPU code")));
            }
            _ => format!("it has code for {name}, which is yet to be linked"),
        };
        let target = Some(device.name.clone());
        Ok(Answer { runs: true, target, reason, flag: None, is_open: false })
    }

    fn why_none(&self, fitting: &[(Fit, &Device)], all: &[Device]) -> String {
        let gpu = self.gpu;
        let near = fitting.iter().map(|&(_, device)| device);
        let Some(device) = near.min_by_key(|device| device.conflicts_with(gpu)) else {
            return format!("it has code only for {}", list(all.iter().map(|device| &device.name)));
        };
        let name = printable(&device.name);
        if device.conflicts_with(gpu) {
            let needs =
                device.unmet_features(gpu).filter(|(name, _)| gpu.features.contains_key(*name));
            let needs = needs.map(|(name, on)| format!("{name} {}", if on { "on" } else { "off" }));
            return format!("its code for {name} needs {}", Vec::from_iter(needs).join(" and "));
        }
        let mut fuller = gpu.clone();
        fuller.features.extend(device.unmet_features(gpu).map(|(name, on)| (name.to_owned(), on)));
        format!(
            "its code for {name} needs a setting that {gpu} leaves open \
             (ask about the id that rocminfo prints, such as {fuller})"
        )
    }
}

impl Report for Question<'_> {
    fn bundle(&mut self, _out: &mut dyn Write, found: &Found) -> Result<()> {
        self.ask(found).map(drop)
    }

    fn verdict(&mut self, out: &mut dyn Write, input: &Input) -> Result<bool> {
        let runs = self.all_run();
        let is_certain = self.answers.keys().any(|answer| !answer.runs && !answer.is_open);
        let verb = match (runs, is_certain) {
            (true, _) => "runs",
            (false, true) => "does not run",
            (false, false) => "may or may not run",
        };
        writeln!(out, "{}: {verb} on {}", input.name(), self.gpu)?;
        for (answer, bundles) in self.answers.iter().filter(|(answer, _)| answer.runs == runs) {
            let which = match bundles.count {
                1 => bundles.first.clone(),
                all if all == input.bundles => format!("each of {}", count(all, "bundle")),
                some => format!("{} and {} more of {}", bundles.first, some - 1, input.bundles),
            };
            writeln!(out, "  {which}: {}", answer.reason)?;
        }
        if let Some(flag) = self.answers.keys().find_map(|answer| answer.flag.as_ref()) {
            let install =
                if self.is_in_kpack { "install that GPU's kpack archive, or " } else { "" };
            writeln!(out, "  to run there, {install}build it with {flag}")?;
        }
        Ok(runs)
    }
}
