//! Round trips, and real files with random damage. The seed is fixed; `fuzz/` searches further.

use std::sync::LazyLock;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::scratch::{SOURCE, with_source};
use crate::formats::*;

type Owned = Vec<(String, Vec<u8>)>;

fn any_entries() -> impl Strategy<Value = Owned> {
    btree_map("[ -~]{0,40}", vec(any::<u8>(), 0..200), 1..6).prop_map(Vec::from_iter)
}

fn borrow(entries: &Owned) -> Vec<Entry<'_>> {
    entries.iter().map(|(id, payload)| Entry { id, payload }).collect()
}

fn any_compression() -> impl Strategy<Value = Compression> {
    (select(&[HeaderVersion::V2, HeaderVersion::V3]), select(&[Method::Zlib, Method::Zstd]))
        .prop_map(|(version, method)| Compression { version, method, level: None })
}

/// One small file of each kind.
static REAL_FILES: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let scratch = with_source(SOURCE);
    let flags =
        "-nogpuinc -nogpulib -fhip-new-launch-api --offload-arch=gfx906 --offload-arch=gfx1030";
    let mut files = Vec::from(
        [
            "-c -fgpu-rdc",
            "-c -fgpu-rdc --offload-new-driver",
            "-c --cuda-device-only --offload-compress",
            "-c --cuda-device-only",
            "-E",
            "-c -fPIC",
        ]
        .map(|mode| {
            scratch.run(&format!("clang-19 {flags} {mode} a.hip -o out.o"));
            scratch.read("out.o")
        }),
    );
    scratch.run("clang-19 -shared -nostdlib -Wl,--build-id out.o -o out.so");
    scratch.run("ar rc out.a out.o");
    let code_object = read_plain(&files[3]).unwrap().0[1].payload.to_vec();
    files.extend([scratch.read("out.so"), scratch.read("out.a"), code_object]);
    files
});

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_row_of_bundles_reads_back_and_thins(
        bundles in vec((any_entries(), 0..13, prop::option::of(any_compression()), 0..20_usize), 1..4),
    ) {
        let (mut row, mut expected) = (Vec::new(), Vec::new());
        for (entries, alignment, compression, padding) in bundles {
            let plain = plain_bundle(&borrow(&entries), 1_u64 << alignment);
            row.extend(compression.map_or(plain.clone(), |how| compress(&plain, how).unwrap()));
            row.resize(row.len() + padding, 0);
            expected.extend(entries);
        }
        prop_assert_eq!(exercise::entries(&row).unwrap(), expected);
        exercise::file(&row);
    }

    #[test]
    fn a_text_bundle_reads_back_and_thins(entries in any_entries(), comment in select(&["//", ";", "#"])) {
        let mut text = Vec::new();
        write_text(&mut text, &borrow(&entries), comment).unwrap();
        prop_assert_eq!(exercise::entries(&text).unwrap(), entries);
        exercise::file(&text);
    }

    #[test]
    fn any_cut_in_a_bundle_is_an_error(
        entries in any_entries(),
        compression in prop::option::of(any_compression()),
        cut: Index,
    ) {
        let plain = plain_bundle(&borrow(&entries), 1);
        let refused = match compression.map(|how| compress(&plain, how).unwrap()) {
            Some(packed) => decompress(&packed[..cut.index(packed.len())]).is_err(),
            None => read_plain(&plain[..cut.index(plain.len())]).is_err(),
        };
        prop_assert!(refused);
    }

    #[test]
    fn damage_never_causes_a_panic(damage in vec((any::<Index>(), any::<u8>()), 1..8)) {
        for file in &*REAL_FILES {
            // Most of a file is padding, in which damage would show nothing.
            let places: Vec<_> = (0..file.len()).filter(|&at| file[at] != 0).collect();
            let mut file = file.clone();
            damage.iter().for_each(|(place, byte)| file[*place.get(&places)] = *byte);
            exercise::file(&file);
        }
    }

    #[test]
    fn kernels_are_counted_as_they_are_listed(count in 0..40_u16, printf_first: bool) {
        let kernels = [&b"\xaeamdhsa.kernels\xdc"[..], &count.to_be_bytes(), &b"\x81\xa5.name\xa1k".repeat(count.into())].concat();
        let mut keys = [kernels, b"\xadamdhsa.printf\x90".to_vec()];
        keys.rotate_left(printf_first.into());
        let note = [&[0x82], &keys.concat()[..]].concat();
        prop_assert_eq!(code_object::count_in_metadata(&note).unwrap(), usize::from(count));
        exercise::metadata(&note);
    }
}

#[test]
fn a_symbol_that_stands_for_an_endless_name_stays_mangled() {
    // Each parameter is a template of the one before it, twice over.
    let digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY".chars();
    let parameters: String = digits.map(|digit| format!("S_IS{digit}_S{digit}_E")).collect();
    let name = |parameters| {
        Kernel { symbol: format!("_Z1f1AIiE{parameters}"), ..Kernel::default() }.name()
    };
    assert_eq!(name(&parameters[..10]), "f(A<int>, A<A<int>, A<int> >)");
    assert!(name(&parameters).starts_with("_Z1f"));
}
