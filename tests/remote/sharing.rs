//! The shared cache. Each scenario takes its server, so that BuildGrid can be held to them too.

use std::fs;

use super::server::Server;
use super::team::{Team, jobs};
use crate::cache::verify::HIDDEN_INPUT;
use crate::support::{BARE_SOURCE, CLANGS};

/// Makes a test of each scenario, with these attributes and this server.
macro_rules! scenarios {
    ($attribute:meta, $server:expr) => {
        $crate::remote::sharing::scenarios!($attribute, $server;
            a_second_machine_runs_no_tool,
            read_mode_uploads_nothing,
            mapped_checkouts_share_on_each_clang,
            a_header_that_differs_or_shadows_is_a_miss,
            a_result_that_holds_its_directory_serves_only_that_directory,
            a_link_to_a_header_that_is_read_once_differs_from_a_copy,
            a_result_of_a_preamble_serves_only_those_who_allow_it,
            a_wrong_result_is_withdrawn,
            diagnostics_and_side_outputs_travel,
            a_large_result_travels_whole
        );
    };
    ($attribute:meta, $server:expr; $($name:ident),*) => {
        $(#[test] #[$attribute] fn $name() { $crate::remote::sharing::$name(&$server) })*
    };
}
pub(super) use scenarios;

mod casd {
    scenarios!(cfg(test), crate::remote::team::casd());
}

const CHECKOUTS: [&str; 2] = ["one", "other/place"];

/// Two checkouts of a source with a header, built by absolute paths as CMake does.
fn mapped(server: &Server, header: &str, flags: &str) -> Team {
    let mut team = Team::new(server.url(), "cache");
    for checkout in CHECKOUTS {
        let source = format!("{BARE_SOURCE}#include <h.h>\n");
        team.write(format!("{checkout}/a.hip"), source)
            .write(format!("{checkout}/inc/h.h"), header);
    }
    team.line = format!(
        "-O2 --offload-arch=gfx90a -ffile-prefix-map=@=/src -I@/first -I@/inc {flags} -c @/a.hip"
    );
    team
}

pub fn a_second_machine_runs_no_tool(server: &Server) {
    let mut team = Team::new(server.url(), "cache");
    team.line += " --offload-arch=gfx1030";
    assert_eq!(jobs(&team.builds("ann"), "uploaded"), 5);
    let ran = team.builds("bob");
    assert_eq!((jobs(&ran, "remote hit"), jobs(&ran, "uploaded")), (5, 0), "{ran}");
    assert_eq!([team.count("ann", "remote_uploads"), team.count("bob", "remote_hits")], [5, 5]);
    assert_eq!(team.count("bob", "misses"), 0);
    team.ctl("bob", "cache stats").ok().prints("found on the server");

    // What came from the server is in the local cache now.
    assert_eq!(jobs(team.builds("bob").omits("remote"), "hit"), 5);
    let verified = team.finishes(team.build("cy").env("FATCC_VERIFY", "1"));
    assert_eq!(jobs(&verified, "remote hit; verified"), 5, "{verified}");

    team.clang = 19;
    team.builds("bob").omits("remote hit");
}

pub fn read_mode_uploads_nothing(server: &Server) {
    let mut team = Team::new(server.url(), "read");
    team.builds("ann").omits("uploaded");
    team.mode = "cache";
    team.builds("bob").omits("remote hit");
    team.mode = "read";
    assert_eq!(jobs(&team.builds("cy"), "remote hit"), 3);
}

pub fn mapped_checkouts_share_on_each_clang(server: &Server) {
    let header = "__global__ void name(const char** to) { *to = __FILE__; }\n";
    let mut team = mapped(server, header, "-g -MD -MF a.d");
    for clang in CLANGS {
        (team.clang, team.checkout) = (clang, CHECKOUTS[0]);
        team.builds("ann");
        team.checkout = CHECKOUTS[1];
        let ran = team.build("bob").ok();
        assert_eq!(jobs(&ran, "remote hit"), 3, "{ran}");
        let depfile = team.text("other/place/a.d");
        assert!(depfile.contains("other/place/inc/h.h") && !depfile.contains("/one/"), "{depfile}");
        team.assert_as_local();
        assert_eq!(depfile, team.text("other/place/a.d"));
    }
    // The local manifest is of this checkout's files.
    team.write("other/place/inc/h.h", "__global__ void other() {}\n");
    team.builds("bob").says("h.h' changed").omits("remote hit");
}

pub fn a_header_that_differs_or_shadows_is_a_miss(server: &Server) {
    let header = |value: u32| {
        format!(
            "#if __has_include(<extra.h>)\n__global__ void extra() {{}}\n#endif\n\
             __global__ void set(int* to) {{ *to = {value}; }}\n"
        )
    };
    let mut team = mapped(server, &header(1), "");
    team.builds("ann");
    team.checkout = CHECKOUTS[1];
    let misses = |machine: &str, why: &str| {
        let ran = team.builds(machine);
        assert_eq!(jobs(&ran, why), 2, "{ran}");
    };
    team.write("other/place/inc/h.h", header(2));
    misses("bob", "inc/h.h' differs");
    team.write("other/place/inc/extra.h", "");
    misses("cy", "extra.h' exists only here");
    team.write("other/place/first/h.h", header(3));
    misses("di", "first' exists only here");

    // The first state is still listed, behind the three later ones.
    team.checkout = CHECKOUTS[0];
    assert_eq!(jobs(&team.builds("ed"), "remote hit"), 3);
}

pub fn a_result_that_holds_its_directory_serves_only_that_directory(server: &Server) {
    let lambda = "template <class F> __device__ auto of(F) -> decltype(NAME) { return NAME; }\n";
    let lambda = |name: &str, kind: &str| {
        lambda.replace("decltype(NAME)", kind).replace("NAME", name)
            + &format!("__global__ void name({kind}* to) {{ *to = of([] {{}}); }}\n")
    };
    let cases = [
        (15, lambda("__PRETTY_FUNCTION__", "const char*"), "", "its output names the directory"),
        (15, lambda("sizeof __PRETTY_FUNCTION__", "int"), "", "asks for a function's name"),
        (19, "#warning look\n".into(), "", "a diagnostic names the directory"),
        (19, String::new(), "-g -gz", "it has --compress-debug-sections"),
    ];
    for (number, (clang, header, flags, why)) in cases.into_iter().enumerate() {
        let mut team = mapped(server, &header, &format!("{flags} -DCASE={number}"));
        team.clang = clang;
        team.builds("ann").says(why);
        team.builds("bob").omits("remote miss");
        team.checkout = CHECKOUTS[1];
        team.builds("cy").says("its result is for another directory").omits("work/one");
    }

    let header = "__global__ void root(const char** to) { *to = ROOT; }\n";
    let mut team = mapped(server, header, "'-DROOT=\"@\"'");
    team.builds("ann");
    team.checkout = CHECKOUTS[1];
    team.builds("ann").omits("remote hit");
}

pub fn a_link_to_a_header_that_is_read_once_differs_from_a_copy(server: &Server) {
    let mut team = mapped(server, "int sum = 0\n#include <a.h>\n#include <b.h>\n;\n", "");
    for path in ["one/inc/a.h", "other/place/inc/a.h", "other/place/inc/b.h"] {
        team.write(path, "#pragma once\n+1\n");
    }
    std::os::unix::fs::symlink("a.h", team.path("one/inc/b.h")).unwrap();
    team.builds("ann");
    team.checkout = CHECKOUTS[1];
    assert_eq!(jobs(&team.builds("bob"), "was linked or copied"), 2);
}

pub fn a_result_of_a_preamble_serves_only_those_who_allow_it(server: &Server) {
    let team = Team::new(server.url(), "cache");
    let build = |machine, scope| team.finishes(team.build(machine).env("FATCC_PREAMBLE", scope));
    team.write("one/h.h", "int declared();\n");
    for edit in 0..2 {
        team.write("one/a.hip", format!("#include \"h.h\"\n{BARE_SOURCE}int edit{edit};\n"));
        assert_eq!(jobs(&build("ann", "all"), "used a preamble"), 2 * edit);
    }
    assert_eq!(jobs(&build("bob", "all"), "remote hit"), 3);
    // Neither the copy that has come to this machine serves, nor the server's.
    let ran = build("bob", "system");
    assert_eq!(ran.stderr.matches("that FATCC_PREAMBLE rules out").count(), 4, "{ran}");
    assert_eq!(jobs(&build("cy", "off"), "remote hit"), 3);
}

pub fn a_wrong_result_is_withdrawn(server: &Server) {
    let mut team = Team::new(server.url(), "cache");
    team.write("one/a.hip", format!("{BARE_SOURCE}{HIDDEN_INPUT}")).write("one/data", "first");
    team.builds("ann");
    team.write("one/data", "other");
    // One who may only read cannot withdraw it, but does not take it again.
    for (mode, machine, withdrawn) in [("read", "bob", 0), ("cache", "cy", 1)] {
        team.mode = mode;
        let ran = team.build(machine).env("FATCC_VERIFY", "1").fails();
        assert_eq!(jobs(ran.says("changed a job's output"), "withdrawn"), withdrawn);
        team.builds(if withdrawn == 0 { machine } else { "di" });
        team.assert_as_local();
    }
}

pub fn diagnostics_and_side_outputs_travel(server: &Server) {
    let mut team = Team::new(server.url(), "cache");
    team.write("one/a.hip", format!("{BARE_SOURCE}#warning look\nint host() {{ return 1; }}\n"));
    team.line += " -fstack-usage";
    team.builds("ann");
    let usage = team.text("one/a.su");
    assert!(usage.contains("_Z4hostv"), "{usage}");
    fs::remove_file(team.path("one/a.su")).unwrap();
    team.build("bob").ok().says("a.hip:7:2: warning: look").omits("remote miss");
    assert_eq!(team.text("one/a.su"), usage);
    team.assert_as_local();

    let colored = team.finishes(team.build("cy").arg("-fcolor-diagnostics"));
    colored.says("its diagnostics are in another style").says("\x1b[");
}

pub fn a_large_result_travels_whole(server: &Server) {
    let mut team = Team::new(server.url(), "cache");
    // More than gRPC takes in one message.
    team.add_noise(5 << 20);
    team.builds("ann");
    team.builds("bob").omits("remote miss");
    assert!(team.read("one/a.o").len() > 5 << 20);
}
