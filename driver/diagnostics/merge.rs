//! Merges what the passes printed. What all of them say is shown once; the rest names its passes.

use std::collections::{HashMap, VecDeque};

use bstr::ByteSlice;

use super::heading::{Heading, Level, is_include_stack, is_tally};

/// One diagnostic, with its include stack, its source lines and its notes.
struct Block<'a> {
    text: Vec<u8>,
    /// The text, less what differs between passes that mean the same.
    gist: Vec<u8>,
    /// Text that is no diagnostic counts as a remark.
    level: Level,
    passes: Vec<&'a str>,
}

/// `said` pairs each pass with its output, and `note` formats the note that names some passes.
pub fn merge(said: &[(&str, &[u8])], note: impl Fn(&str) -> String) -> Vec<u8> {
    if let [(_, only)] = said {
        return only.to_vec();
    }
    let mut merged: Vec<Block> = Vec::new();
    let mut is_counted = false;
    for &(pass, text) in said {
        merged = add_pass(merged, pass, split(pass, text, &mut is_counted));
    }
    let mut text = Vec::new();
    for block in &merged {
        text.extend(&block.text);
        if block.passes.len() < said.len() {
            text.extend(note(&block.passes.join(", ")).bytes());
        }
    }
    if is_counted && merged.iter().any(|block| block.level != Level::Remark) {
        text.extend(tally(&merged).bytes());
    }
    text
}

/// Each new block goes after the last that this pass shares, to keep the source's order.
fn add_pass<'a>(
    mut merged: Vec<Block<'a>>,
    pass: &'a str,
    blocks: Vec<Block<'a>>,
) -> Vec<Block<'a>> {
    let mut unmatched = HashMap::<_, VecDeque<_>>::new();
    for (index, block) in merged.iter().enumerate() {
        unmatched.entry(block.gist.clone()).or_default().push_back(index);
    }
    // The new blocks that follow each old one, and last those that follow none.
    let mut added: Vec<Vec<Block>> = (0..=merged.len()).map(|_| Vec::new()).collect();
    let mut cursor = merged.len();
    for block in blocks {
        match unmatched.get_mut(&block.gist).and_then(VecDeque::pop_front) {
            Some(index) => {
                merged[index].passes.push(pass);
                cursor = index;
            }
            None => added[cursor].push(Block { passes: vec![pass], ..block }),
        }
    }
    let old = merged.into_iter().map(Some).chain([None]);
    old.zip(added).flat_map(|(old, new)| old.into_iter().chain(new)).collect()
}

fn split<'a>(pass: &str, text: &[u8], is_counted: &mut bool) -> Vec<Block<'a>> {
    let mut blocks: Vec<Block> = Vec::new();
    // Clang leaves out an include stack that it has just shown, so that is no part of the gist.
    let mut stack = Vec::new();
    for line in text.lines_with_terminator() {
        let plain = anstream::adapter::strip_bytes(line).into_vec();
        if is_tally(&plain) {
            *is_counted = true;
            // It starts with the escape that ends the colour of the line before.
            stack.extend(&line[..line.find(plain.trim_ascii_end()).unwrap_or(0)]);
        } else if is_include_stack(&plain) {
            stack.extend(line);
        } else {
            let level = Heading::parse(&plain).map(|heading| heading.level);
            let level = level.filter(|level| *level != Level::Note);
            if level.is_some() || blocks.is_empty() {
                let (text, gist, passes) = Default::default();
                blocks.push(Block { text, gist, level: level.unwrap_or(Level::Remark), passes });
            }
            let Some(block) = blocks.last_mut() else { continue };
            block.text.extend(stack.drain(..).chain(line.iter().copied()));
            // lld names its input, whose name holds the pass.
            block.gist.extend(plain.replace(format!("-{pass}."), "."));
        }
    }
    if let Some(last) = blocks.last_mut() {
        last.text.extend(stack);
    }
    blocks
}

fn tally(blocks: &[Block]) -> String {
    let count = |level: Level| match blocks.iter().filter(|block| block.level == level).count() {
        0 => None,
        1 => Some(format!("1 {}", level.name())),
        many => Some(format!("{many} {}s", level.name())),
    };
    let counts = [Level::Warning, Level::Error].into_iter().filter_map(count);
    format!("{} generated.\n", counts.collect::<Vec<_>>().join(" and "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(said: &[(&str, &str)]) -> String {
        let said: Vec<_> = said.iter().map(|(pass, text)| (*pass, text.as_bytes())).collect();
        String::from_utf8(merge(&said, |note| format!("(only when compiling for {note})\n")))
            .unwrap()
    }

    #[test]
    fn shared_diagnostics_show_once_and_others_name_their_passes() {
        let (first, last) = (
            "a:1:1: warning: w\n  generated = x: error: y\na:9:1: note: n\n",
            "a:3:1: warning: z\n",
        );
        let device = format!("{first}{last}2 warnings generated when compiling for gfx906.\n");
        let host = format!("{first}a:2:1: error: e\n{last}2 warnings and 1 error generated.\n");
        let expected = format!(
            "{first}a:2:1: error: e\n(only when compiling for host)\n{last}2 warnings and 1 error generated.\n"
        );
        assert_eq!(merged(&[("gfx906", &device), ("host", &host)]), expected);
    }

    #[test]
    fn a_repeat_within_one_pass_stays_and_include_stacks_do_not_count() {
        let twice = "In file included from a:1:\nh:1:1: warning: w\nh:1:1: warning: w\n";
        let said = [("gfx906", twice), ("host", "h:1:1: warning: w\nh:1:1: warning: w\n")];
        assert_eq!(merged(&said), twice);
    }
}
