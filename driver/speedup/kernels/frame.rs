//! The text of the frame: a module's variables and functions, with stubs for its absent kernels.

use std::collections::BTreeSet;

use super::framing::{Call, Framing};
use super::order::{self, pointers};
use crate::formats::merge::{ANCHORS, OWN_PREFIX};
use crate::formats::printed::{
    Excerpt, ItemId, ItemKind, Names, PrintedModule, TYPE_PREFIX, tokens,
};

/// The words that a type may start with, beside an integer's and a struct's.
const TYPES: &[&str] = &["void", "half", "bfloat", "float", "double", "ptr", "<", "[", "{"];

/// A stub with AGPRs would change the code of a later function without any.
const NO_AGPRS: &str = r#""amdgpu-no-agpr" "amdgpu-agpr-alloc"="0""#;

pub struct Frame {
    pub text: String,
    pub gaps: Vec<Stubs>,
    /// The symbols of the variables that the absent kernels name.
    pub anchored: Vec<String>,
}

/// What stands for a run of absent kernels.
pub struct Stubs {
    pub kernels: Vec<ItemId>,
    pub stub: String,
    pub text_stub: Option<String>,
    /// The symbol of the function that the stub calls for the first kernel.
    pub callee: Option<String>,
}

impl Frame {
    pub fn new(module: &PrintedModule, framing: &Framing) -> Self {
        let is_absent =
            |id: &ItemId| module[*id].kind == ItemKind::Kernel && !framing.kept.contains(id);
        let bodies: Vec<_> = module.ids().filter(|&id| module[id].has_body()).collect();
        let anchored = bodies
            .iter()
            .filter(|id| is_absent(id))
            .flat_map(|&id| module.named_by(id, ItemKind::Variable));
        let anchored =
            Vec::from_iter(anchored.filter(|&id| !module[id].is_shared()).collect::<BTreeSet<_>>());
        let needed: BTreeSet<_> =
            framing.kept.iter().flat_map(|&id| module.reached_from(id)).collect();
        let mut variables: Vec<_> = module.all(ItemKind::Variable).collect();
        variables.retain(|id| !module[*id].is_shared() || needed.contains(id));

        let mut excerpt = Excerpt::new(module, Names::new());
        variables.iter().for_each(|&id| excerpt.add(id));
        excerpt.add_text(&anchors(&pointers(module, &anchored, &Names::new())));
        let (mut order, mut gaps) = (pointers(module, &variables, &Names::new()), Vec::new());
        let are_one_gap = |one: &ItemId, next: &ItemId| {
            is_absent(one) && is_absent(next) && !framing.first_calls.contains_key(next)
        };
        for run in bodies.chunk_by(are_one_gap) {
            if is_absent(&run[0]) {
                let stubs = add_stubs(&mut excerpt, module, framing, run, gaps.len());
                let names = [&stubs.stub].into_iter().chain(&stubs.text_stub);
                order.extend(names.map(|stub| format!("ptr @{stub}")));
                gaps.push(stubs);
            } else {
                excerpt.add(run[0]);
                order.extend(pointers(module, run, &Names::new()));
            }
        }
        module.all(ItemKind::NamedMetadata).for_each(|id| excerpt.add(id));
        let anchored = anchored.into_iter().map(|id| module[id].symbol().to_owned()).collect();
        Self { text: excerpt.finish(&order::keeper(&order)), gaps, anchored }
    }
}

fn add_stubs(
    excerpt: &mut Excerpt,
    module: &PrintedModule,
    framing: &Framing,
    kernels: &[ItemId],
    number: usize,
) -> Stubs {
    let (stub, first_call) =
        (format!("{OWN_PREFIX}gap{number}"), framing.first_calls.get(&kernels[0]));
    let (attributes, call) = first_call.map_or((NO_AGPRS.into(), String::new()), |&call| {
        let head = excerpt.head(kernels[0]);
        let groups = tokens(&head).map(|token| token.text).filter(|text| text.starts_with('#'));
        (groups.collect::<String>(), call_of(&excerpt.head(call.callee), call))
    });
    excerpt.add_text(&format!(
        "${stub} = comdat any\ndefine amdgpu_kernel void @{stub}() {attributes} comdat {{\n  \
         call void asm sideeffect \"{stub}.label:\", \"\"()\n{call}  ret void\n}}\n"
    ));
    let has_text = kernels.iter().any(|kernel| framing.in_text.contains(kernel));
    let text_stub = has_text.then(|| format!("{OWN_PREFIX}text{number}"));
    if let Some(stub) = &text_stub {
        excerpt.add_text(&format!(
            "define amdgpu_kernel void @{stub}() {NO_AGPRS} {{\n  ret void\n}}\n"
        ));
    }
    let callee = first_call.map(|call| module[call.callee].symbol().to_owned());
    Stubs { kernels: kernels.into(), stub, text_stub, callee }
}

/// The lines that call the function with this `head`, and keep its result so that the call stays.
fn call_of(head: &str, Call { is_tail, .. }: Call) -> String {
    let words: Vec<_> = tokens(head).collect();
    let name = words.iter().position(|word| word.text.starts_with('@')).unwrap_or_default();
    let (mut depth, mut result_type, mut call) = (0, None, String::new());
    for (index, word) in
        words.iter().enumerate().filter(|(_, it)| !matches!(it.text, "define" | "internal"))
    {
        let is_type = TYPES.contains(&word.text)
            || word.is_integer_type()
            || word.text.starts_with(TYPE_PREFIX);
        if is_type && depth == 0 && index < name {
            result_type.get_or_insert(&head[word.start..words[name].start]);
        }
        call += if word.text.starts_with('%') && !is_type { "poison" } else { word.text };
        call += if head[word.end()..].starts_with(' ') { " " } else { "" };
        depth += i32::from(word.text == "(") - i32::from(word.text == ")");
        if depth == 0 && index > name {
            break;
        }
    }
    let call = format!("{}call {call}", if is_tail { "tail " } else { "" });
    match result_type.unwrap_or_default().trim_end() {
        "void" => format!("  {call}\n"),
        result_type => {
            format!("  %1 = {call}\n  store volatile {result_type} %1, ptr addrspace(1) null\n")
        }
    }
}

fn anchors(pointers: &[String]) -> String {
    if pointers.is_empty() {
        return String::new();
    }
    let type_of = |pointer: &String| pointer.split(" @").next().unwrap_or_default().to_owned();
    let inside = |pointer| format!("{} getelementptr (i8, {pointer}, i64 1)", type_of(pointer));
    let types: Vec<_> = pointers.iter().map(type_of).collect();
    let values: Vec<_> = pointers.iter().map(inside).collect();
    let (types, values) = (types.join(", "), values.join(", "));
    format!(
        "@{ANCHORS} = addrspace(1) global {{ {types} }} {{ {values} }}, section \".{ANCHORS}\"\n"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_has_the_signature_of_its_callee() {
        let module = PrintedModule::parse(b"@a = global i8 0").unwrap();
        let callee = module.ids().next().unwrap();
        assert_eq!(
            call_of(
                "define internal fastcc range(i64 0, 4) <2 x i64> @f(ptr addrspace(5) sret(%type.1) %0, { %type.0, i8 } %1) #1 {",
                Call { callee, is_tail: true }
            ),
            "  %1 = tail call fastcc range(i64 0, 4) <2 x i64> @f(ptr addrspace(5) sret(%type.1) poison, { %type.0, i8 } poison) \n  store volatile <2 x i64> %1, ptr addrspace(1) null\n"
        );
    }
}
