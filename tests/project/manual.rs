//! The man pages and the completions, as `make install` lays them out.

use std::path::Path;

use super::in_project;
use crate::support::{BARE, FATCC, FATCTL, Sandbox};

#[test]
fn the_man_pages_are_current_and_well_formed() {
    let sandbox = Sandbox::new();
    for program in ["fatcc", "fatctl"] {
        let page = in_project(&format!("man/{program}.1"));
        let current = sandbox.fatctl(&format!("manual {program}")).silent().stdout;
        assert!(
            current == sandbox.text(&page),
            "man/{program}.1 is out of date; run `make manual`"
        );
        assert_eq!(sandbox.tool("mandoc", "-T lint -W warning").arg(page).silent().stdout, "");
    }
}

#[test]
fn make_install_gives_working_programs_and_completions() {
    let sandbox = crate::hip::bare();
    let built = Path::new(FATCC).parent().unwrap();
    assert_eq!(Some(built), Path::new(FATCTL).parent());
    let make = sandbox.tool("make", "install CARGO=true PREFIX=/opt/f -C").arg(in_project(""));
    make.arg(format!("release={}", built.display()))
        .arg(format!("DESTDIR={}", sandbox.path("the root").display()))
        .ok();
    std::fs::rename(sandbox.path("the root/opt/f"), sandbox.path("f")).unwrap();
    assert_eq!(sandbox.list("f/share/man/man1"), ["fatcc.1", "fatctl.1"]);
    sandbox
        .tool(sandbox.path("f/bin/fatcc++"), &format!("{BARE} --offload-arch=gfx906 -c a.hip"))
        .silent();
    sandbox.tool(sandbox.path("f/bin/fatctl"), "inspect a.o").silent().prints("gfx906");

    let bash = ". f/share/bash-completion/completions/fatctl; . f/share/bash-completion/completions/fatcc
                COMP_LINE='fatcc --offload-arch=gfx90' COMP_POINT=26; _fatcc fatcc gfx90; echo \" ${COMPREPLY[*]}\"";
    sandbox.tool("bash", "-c").arg(bash).silent().prints(" gfx90a");
    let fish = "for file in f/share/fish/*/*; source $file; end; complete -C 'fatcc -fgpu-r'; complete -C 'fatctl ins'";
    sandbox
        .tool("fish", "--no-config -c")
        .arg(fish)
        .silent()
        .prints("-fgpu-rdc\t")
        .prints("inspect\t");
    let zsh = "zsh -n f/share/zsh/*/_fatctl && _describe() { print -l -- $known } && PREFIX=- && . f/share/zsh/*/_fatcc";
    sandbox.tool("zsh", "-fc").arg(zsh).silent().prints("\n-fgpu-rdc:");
}

/// Each link between the pages, and each heading that one names.
#[test]
fn the_manual_has_no_broken_link() {
    let docs = std::fs::read_dir(in_project("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.chain(["README.md", "ARCHITECTURE.md"].map(in_project));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.replace(|it: char| !it.is_alphanumeric() && it != '-' && it != '_', "")
    };
    for page in pages.filter(|path| path.extension().is_some_and(|it| it == "md")) {
        for rest in std::fs::read_to_string(&page).unwrap().split("](").skip(1) {
            let link = rest.split(')').next().unwrap();
            let (file, place) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let text = std::fs::read(&target).unwrap_or_else(|_| panic!("{page:?}: {link}"));
            let text = String::from_utf8_lossy(&text);
            let mut anchors = text.lines().filter(|line| line.starts_with('#')).map(anchor);
            assert!(place.is_empty() || anchors.any(|it| it == place), "{page:?}: {link}");
        }
    }
}
