//! Holds an optimised module to the closed lists.

use std::collections::HashSet;

use super::table::{self, key_of, lists};
use crate::formats::llvm_ir::unescaped;
use crate::formats::merge::OWN_PREFIX;
use crate::formats::printed::{Item, ItemId, ItemKind, PrintedModule, Token, TokenKind, tokens};
use crate::reason::{Cause, Reason};

/// The named metadata that only the frame needs.
pub const IDENT: &str = "!llvm.ident";

/// The lists of variables that must be kept.
const USED: [&str; 2] = ["@llvm.used", "@llvm.compiler.used"];

/// The descriptors of kernels lie ahead of the constants, and move them by multiples of this.
const LARGEST_CONSTANT_ALIGNMENT: u64 = 64;

pub fn screen(module: &PrintedModule) -> Result<(), Reason> {
    let words: HashSet<_> = table::WORDS.iter().copied().collect();
    let check = || {
        for id in module.ids() {
            check_tokens(&module[id], &words)?;
            check_links(module, id)?;
            check_head(module, id)?;
            check_phis(module, id)?;
        }
        let math = |kernel| {
            let attributes = module.attributes_of(kernel);
            Vec::from_iter(attributes.filter(|it| lists(table::MATH_ATTRIBUTES, key_of(it))))
        };
        match module.all(ItemKind::Kernel).map(math).collect::<HashSet<_>>().len() {
            0 => Err("no kernel".to_owned()),
            1 => Ok(()),
            _ => Err("kernels with different options for fast math".to_owned()),
        }
    };
    check().map_err(|what| Cause::UnlistedCode.because(format!("it has {what}")))
}

/// The error says what the item has.
fn check_tokens(item: &Item, words: &HashSet<&str>) -> Result<(), String> {
    let bytes = item.text.as_bytes();
    let (mut before, mut awaits_callee) = ("", false);
    for token @ Token { kind, text, start } in tokens(item.text) {
        let is_label = bytes[..start].ends_with(b"\n") && bytes.get(token.end()) == Some(&b':');
        let is_listed = match (kind, text.as_bytes()[0]) {
            (TokenKind::Word, _) => is_label || token.is_integer_type() || words.contains(text),
            (TokenKind::Name, b'!') if item.kind == ItemKind::NamedMetadata && start == 0 => {
                text == IDENT || lists(table::MODULE_METADATA, &text[1..])
            }
            (TokenKind::Name, b'!') => {
                is_number(&text[1..]) || lists(table::ATTACHMENTS, &text[1..])
            }
            (TokenKind::Name, b'$') => false,
            (TokenKind::String, _) if item.kind == ItemKind::Attributes && before != "=" => {
                let all = [table::ATTRIBUTES, table::LAUNCH_BOUNDS, table::MATH_ATTRIBUTES];
                all.iter().any(|list| lists(list, key_of(text)))
            }
            (TokenKind::String, _) if matches!(before, "asm" | "sideeffect") => {
                check_assembly(&unescaped(text.trim_matches('"'))).map(|()| true)?
            }
            (TokenKind::Sign, _) => "\n=,:+()[]{}<>!".contains(text),
            _ => true,
        };
        if !is_listed {
            return Err(format!("`{text:.60}`"));
        }
        let is_callee =
            text == "asm" || text.starts_with('@') && bytes.get(token.end()) == Some(&b'(');
        awaits_callee = text == "call" || awaits_callee && !is_callee;
        if awaits_callee && text == "\n" {
            return Err("an indirect call".into());
        }
        before = text;
    }
    Ok(())
}

/// A label would be numbered by its place in the module, and a directive may do anything.
fn check_assembly(text: &str) -> Result<(), String> {
    // The assembler also ends a comment at a carriage return.
    for line in text.split(['\n', '\r']) {
        let code = line.split(';').next().unwrap_or_default().trim();
        let (mnemonic, operands) = code.split_once([' ', '\t']).unwrap_or((code, ""));
        let is_instruction = lists(table::MNEMONICS, mnemonic)
            && mnemonic.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && !operands.trim_start().starts_with([':', '='])
            && !operands.contains("${:")
            && operands
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || " \t_,:.$&|+-()[]{}".contains(c))
            && operands
                .split('.')
                .skip(1)
                .all(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        if !code.is_empty() && !is_instruction {
            return Err(format!("the assembly `{code:.60}`"));
        }
    }
    Ok(())
}

/// LLVM treats the whole module otherwise once it cannot see all calls, or once a function that is no
/// kernel needs shared memory.
fn check_links(module: &PrintedModule, id: ItemId) -> Result<(), String> {
    let item = &module[id];
    for (place, target) in item.links.iter().filter(|(_, target)| *target != id) {
        let (target, is_call) = (&module[*target], item.text[place.end..].starts_with('('));
        let fault = match target.kind {
            ItemKind::Function | ItemKind::Declaration if is_call && item.has_body() => continue,
            ItemKind::Function | ItemKind::Declaration | ItemKind::Kernel => "the address of",
            ItemKind::Variable if is_call => "a call of the variable",
            ItemKind::Variable if item.kind == ItemKind::Metadata => "metadata that names",
            _ if target.is_shared() && item.kind != ItemKind::Kernel => {
                "a use outside a kernel of the shared"
            }
            _ => continue,
        };
        return Err(format!("{fault} {}", shown(target)));
    }
    let names_itself = || item.links.iter().filter(|(_, target)| *target == id).count() > 1;
    let is_in_a_circle =
        || item.kind == ItemKind::Function && module.reached_from(id).contains(&id);
    if item.has_body() && (names_itself() || is_in_a_circle()) {
        return Err(format!("the recursive function {}", shown(item)));
    }
    Ok(())
}

/// LLVM turns each expression on a shared variable into instructions, in the order of the constants'
/// uses, which a part lacks. For phis those land side by side, so the order shows.
fn check_phis(module: &PrintedModule, id: ItemId) -> Result<(), String> {
    let item = &module[id];
    let shared = item.links.iter().filter(|(_, target)| module[*target].is_shared());
    let lines = shared.map(|(place, _)| item.line_before(place.start));
    let in_expressions = lines.filter(|line| line.contains(" = phi ") && !line.ends_with("[ "));
    match in_expressions.count() {
        0 | 1 => Ok(()),
        _ => Err(format!("several choices among addresses in shared memory, in {}", shown(item))),
    }
}

fn check_head(module: &PrintedModule, id: ItemId) -> Result<(), String> {
    let item = &module[id];
    let is_unfit_constant = || {
        let alignment = tokens(item.text).skip_while(|token| token.text != "align").nth(1);
        item.is("constant")
            && alignment.and_then(|it| it.text.parse().ok()) > Some(LARGEST_CONSTANT_ALIGNMENT)
    };
    let fault = match item.kind {
        ItemKind::Declaration => match item.name.strip_prefix("@llvm.") {
            Some(name) if lists(table::INTRINSICS, name) => return Ok(()),
            Some(_) => "the intrinsic",
            None => "the undefined function",
        },
        ItemKind::Variable if USED.contains(&item.name) => return Ok(()),
        ItemKind::Variable | ItemKind::Kernel | ItemKind::Function => match item.symbol() {
            name if name.contains('\\')
                || [OWN_PREFIX, "llvm.", ".L"].iter().any(|it| name.starts_with(it)) =>
            {
                "the name"
            }
            _ if item.kind == ItemKind::Variable => match item.address_space() {
                "3" if item.is_unnamed() => "the unnamed shared variable",
                "3" => return Ok(()),
                "1" | "4" if item.is("external") => "the undefined variable",
                "1" | "4" if item.is("section") => "a section for",
                "1" | "4" if is_unfit_constant() => "a large alignment for",
                "1" | "4" => return Ok(()),
                _ => "another address space for",
            },
            _ if item.is("section") => "a section for",
            _ if item.is("internal") != (item.kind == ItemKind::Function) || item.is("private") => {
                "another linkage for"
            }
            _ => return Ok(()),
        },
        _ => return Ok(()),
    };
    Err(format!("{fault} {}", shown(item)))
}

fn shown(item: &Item) -> String {
    format!("{:.100}", crate::demangle::source_name(item.symbol()))
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
