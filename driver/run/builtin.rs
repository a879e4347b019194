//! The jobs that fatcc does itself, with no tool.

use anyhow::{Context, Result, bail};

use crate::formats::{self, Entry};
use crate::plan::{Action, Artifact, BundleFormat, Launcher, Outcome, PLACEHOLDER};

pub fn run(action: &Action, inputs: &[Artifact], launcher: &dyn Launcher) -> Result<Outcome> {
    let contents = inputs.iter().map(Artifact::read).collect::<Result<Vec<_>>>()?;
    let parts: Vec<&[u8]> = contents.iter().map(|content| &**content).collect();
    let bytes = match (action, &parts[..]) {
        (Action::Bundle { format, ids }, _) => bundle(format, ids, &parts)?,
        (Action::Depfile(depfile), _) => {
            let text = depfile.render(parts[..depfile.lists].iter().copied());
            let held = inputs[depfile.lists..].iter().cloned();
            return Ok(Outcome::success([launcher.keep(text)?].into_iter().chain(held).collect()));
        }
        (Action::Embed { .. }, _) if matches!(inputs, [Artifact::Unwritten, _]) => {
            return Ok(Outcome::success(vec![Artifact::Unwritten]));
        }
        (Action::Copy, [_]) => return Ok(Outcome::success(inputs.to_vec())),
        (Action::Embed { host }, [object, bundle]) => {
            match formats::embed(object, PLACEHOLDER, bundle) {
                Ok(Some(bytes)) => bytes,
                Ok(None) => return Ok(Outcome::success(inputs[..1].to_vec())),
                Err(why) => {
                    launcher.explain(&format!("compiled the host again: {why}"));
                    let mut outcome = launcher.launch(host, &inputs[1..])?;
                    // The first compile has said it all.
                    if outcome.status.success() {
                        outcome.stderr.clear();
                    }
                    return Ok(outcome);
                }
            }
        }
        _ => bail!("a job of fatcc's own has the wrong inputs; please report this"),
    };
    drop(contents);
    Ok(Outcome::success(vec![launcher.keep(bytes)?]))
}

fn bundle(format: &BundleFormat, ids: &[String], parts: &[&[u8]]) -> Result<Vec<u8>> {
    let entries: Vec<_> =
        ids.iter().zip(parts).map(|(id, payload)| Entry { id, payload }).collect();
    Ok(match format {
        BundleFormat::Binary { alignment, compression } => {
            let plain = formats::plain_bundle(&entries, *alignment);
            match compression {
                Some(compression) => formats::compress(&plain, *compression)?,
                None => plain,
            }
        }
        BundleFormat::Text { comment } => {
            let mut text = Vec::new();
            formats::write_text(&mut text, &entries, comment)?;
            text
        }
        BundleFormat::Sections => {
            let host = entries.iter().find(|entry| entry.is_host());
            // Under -flto the host's part is bitcode, which has no sections.
            match host.filter(|host| formats::is_elf(host.payload)) {
                Some(host) => formats::add_rdc_entries(host.payload, &entries)
                    .context("cannot add the device code to the host's object")?,
                None => formats::plain_bundle(&entries, 1),
            }
        }
    })
}
