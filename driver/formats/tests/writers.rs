//! What the driver writes must be what clang and its bundler write.

use std::fs::File;

use super::scratch::{SOURCE, Scratch, typed, with_source};
use crate::formats::bundle::embed::EmbedError;
use crate::formats::*;

const CLANGS: [u32; 3] = [15, 19, 22];
const PLACEHOLDER: &[u8] = b"a placeholder, unlike anything else in the object";
const HOST: &str = "host-x86_64-pc-linux-gnu-";
const DEVICE: &str = "hip-amdgcn-amd-amdhsa--gfx906";
const ENTRIES: [Entry; 2] =
    [Entry { id: HOST, payload: b"" }, Entry { id: DEVICE, payload: b"some device code" }];

fn noise(len: usize) -> Vec<u8> {
    (0..len).map(|index| (index * index % 251) as u8).collect()
}

#[test]
fn bundles_equal_the_bundlers() {
    let scratch = Scratch::new();
    for clang in CLANGS {
        for alignment in [1, 4096] {
            let theirs =
                scratch.bundle(clang, &format!("-type=o -bundle-align={alignment}"), &ENTRIES);
            assert_eq!(plain_bundle(&ENTRIES, alignment), theirs);
        }
        for (kind, comment) in [("ii", "//"), ("ll", ";"), ("s", "#")] {
            let theirs = scratch.bundle(clang, &format!("-type={kind}"), &ENTRIES);
            let mut ours = Vec::new();
            write_text(&mut ours, &ENTRIES, comment).unwrap();
            assert_eq!(ours, theirs);
            assert_eq!(read_text(&theirs, comment).unwrap(), ENTRIES);
        }
    }
    for (clang, version) in [(19, HeaderVersion::V2), (22, HeaderVersion::V3)] {
        let theirs = scratch.bundle(clang, "-type=o -compress", &ENTRIES);
        let compression = Compression { version, ..Compression::default() };
        // The stream itself depends on the release of zstd.
        let ours = compress(&plain_bundle(&ENTRIES, 1), compression).unwrap();
        let [ours, theirs] = [ours, theirs].map(|bytes| decompress(&bytes).unwrap());
        assert_eq!((ours.plain, ours.compression), (theirs.plain, theirs.compression));
    }
}

#[test]
fn embedding_gives_clangs_bytes() {
    let scratch = with_source(SOURCE);
    let bundle = noise(9001);
    for clang in CLANGS {
        for flags in [
            "-O0",
            "-O2 -g -fPIC -ffunction-sections -fdata-sections",
            "-g -gz -gsplit-dwarf",
            "-Xarch_host -fsanitize=address,undefined",
            "-g --target=aarch64-linux-gnu",
            "-g --target=powerpc64le-linux-gnu",
        ] {
            let early = scratch.host_object(clang, flags, PLACEHOLDER);
            let ours = embed(&early, PLACEHOLDER, &bundle).unwrap().unwrap();
            assert!(ours == scratch.host_object(clang, flags, &bundle), "{clang} {flags}");
        }
    }
}

#[test]
fn objects_may_have_more_sections_than_the_header_counts() {
    let sections: String = (0..65_300).map(|n| format!(".section s{n}\\n.byte 1\\n")).collect();
    let scratch = with_source(&format!("{SOURCE}asm(\"{sections}\");"));
    let early = scratch.host_object(19, "", PLACEHOLDER);
    let ours = embed(&early, PLACEHOLDER, &noise(333)).unwrap().unwrap();
    assert_eq!(ours[60..62], [0, 0]);
    assert!(ours == scratch.host_object(19, "", &noise(333)));
    assert_eq!(rdc_entries(&add_rdc_entries(&ours, &ENTRIES).unwrap()).unwrap()[1], ENTRIES[1]);
}

#[test]
fn embedding_refuses_what_it_cannot_make_exact() {
    let scratch = with_source(SOURCE);
    let attempt = |flags, fatbin| embed(&scratch.host_object(19, flags, fatbin), PLACEHOLDER, b"x");
    assert!(matches!(attempt("", b"another"), Err(EmbedError::NotThePlaceholder)));
    assert!(matches!(attempt("-flto", PLACEHOLDER), Err(EmbedError::Unreadable(_))));
    let riscv = attempt("--target=riscv64-linux-gnu", PLACEHOLDER);
    assert!(matches!(riscv, Err(EmbedError::SizedSymbol)));

    let text = str::from_utf8(PLACEHOLDER).unwrap();
    scratch.write("a.hip", format!("{SOURCE}char copy[] = \"{text}\";"));
    assert!(matches!(attempt("", PLACEHOLDER), Err(EmbedError::StrayPlaceholder)));
    scratch.write("a.hip", "int no_kernel;");
    assert!(matches!(attempt("", PLACEHOLDER), Ok(None)));
}

#[test]
fn the_bundlers_read_rdc_objects() {
    let scratch = with_source(SOURCE);
    for clang in CLANGS {
        let host = scratch.host_object(clang, "-fgpu-rdc -cuid=abc", PLACEHOLDER);
        let ours = add_rdc_entries(&host, &[ENTRIES[1], ENTRIES[0]]).unwrap();
        scratch.write("rdc.o", &ours);
        scratch.run(&format!(
            "clang-offload-bundler-{clang} -unbundle -type=o -input=rdc.o \
             -targets={},{DEVICE} -output=host.o -output=device",
            typed(clang, HOST)
        ));
        assert_eq!(scratch.read("device"), ENTRIES[1].payload);

        let theirs =
            scratch.bundle(clang, "-type=o", &[ENTRIES[1], Entry { id: HOST, payload: &host }]);
        assert_eq!(rdc_entries(&ours).unwrap(), rdc_entries(&theirs).unwrap());
    }
}

#[test]
fn the_stub_resolves_an_archive_members_symbols() {
    let scratch = with_source(
        "extern char __hip_fatbin_a[], __hip_fatbin_b[], __hip_gpubin_handle_a, __hip_gpubin_handle_b;
         long gap(char* volatile a, char* volatile b) { return a - b; }
         int main() {
           return gap(__hip_fatbin_a, __hip_fatbin_b) || gap(__hip_fatbin_a, 0) % 4096
               || __hip_fatbin_b[1] != 'y' || gap(&__hip_gpubin_handle_a, &__hip_gpubin_handle_b)
               || __hip_gpubin_handle_a++;
         }",
    );
    let host = scratch.run("clang-19 -x c -c a.hip -o -");
    let bundles = ["__hip_fatbin_a", "__hip_fatbin_b"];
    let handles = ["__hip_gpubin_handle_a", "__hip_gpubin_handle_b"];
    let stub = stub_object(&host, b"xyz", &bundles, &handles).unwrap();

    let members = [("main.o", &host), ("a rather long name.o", &stub)]
        .map(|(name, bytes)| Member { name: name.as_ref(), bytes: Contents::Borrowed(bytes) });
    write_archive(File::create(scratch.path("all.a")).unwrap(), &members).unwrap();
    scratch.run("clang-19 all.a -Wl,--fatal-warnings -o program");
    scratch.run(scratch.path("program").to_str().unwrap());
}

#[test]
fn the_stub_takes_the_hosts_machine_and_flags() {
    let scratch = with_source("int x;");
    for machine in ["x86_64", "aarch64", "powerpc64le", "riscv64"] {
        let host =
            scratch.run(&format!("clang-19 --target={machine}-linux-gnu -x c -c a.hip -o -"));
        let stub = stub_object(&host, b"xyz", &["__hip_fatbin"], &[""; 0]).unwrap();
        assert_eq!((&stub[18..20], &stub[48..52]), (&host[18..20], &host[48..52]), "{machine}");
    }
}
