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
