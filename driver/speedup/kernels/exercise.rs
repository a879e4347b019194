//! Drives the cut over arbitrary text, for the fuzzer. It may refuse the text, and may not panic.

use super::framing::Framing;
use super::parts::{self, Parts};
use super::screen::screen;
use crate::formats::printed::{ItemKind, PrintedModule};
use crate::toolchain::TargetId;

pub fn printed_module(text: &[u8]) {
    let Ok(module) = PrintedModule::parse(text) else { return };
    if screen(&module).is_err() {
        return;
    }
    let gpu = TargetId { processor: "gfx90a".into(), features: Default::default() };
    let _ = [19, 22].map(|release| super::carryover::find(&module, &gpu, release));
    for has_function_sections in [false, true] {
        let framing = Framing::least(&module, has_function_sections);
        let parts = Parts::new(&module, &framing);
        let absent = Vec::from_iter(parts.kernels.keys().copied());
        assert_eq!(absent.len() + framing.kept.len(), module.all(ItemKind::Kernel).count());
        let batches = super::batches::deal(&module, &absent, 2);
        assert_eq!(batches.concat().len(), absent.len());
        batches.iter().for_each(|kernels| drop(parts::batch(&module, kernels)));
    }
}
