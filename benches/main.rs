//! `make bench`: fatcc beside its peers, interleaved, as medians and ratios.
//!
//! Words on the command line choose the groups to run; with none, all run.

mod cache;
mod ccache;
mod fatbin;
mod growth;
mod harness;
mod hip;
mod kernels;
mod project;
mod rebuild;
mod remote;
mod sources;
mod times;
mod warm;
mod warm_server;

use harness::Bench;

type Group = (&'static str, fn(&Bench));

const GROUPS: &[Group] = &[
    ("hip", hip::run),
    ("cache", cache::run),
    ("rebuild", rebuild::run),
    ("kernels", kernels::run),
    ("warm", warm::run),
    ("new-driver", cache::new_driver),
    ("aside", cache::aside),
    ("growth", growth::run),
    ("fatbin", fatbin::run),
    ("remote", remote::run),
];

fn main() {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    for (name, run) in GROUPS {
        if chosen.is_empty() || chosen.iter().any(|word| word == name) {
            run(&Bench::new(name));
        }
    }
}
