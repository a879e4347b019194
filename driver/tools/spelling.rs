//! The user's option behind one of cc1's, for explanations. Most have the same name on both sides.

/// How cc1's option starts, and the driver's.
const TYPED_AS: &[(&str, &str)] = &[
    ("--compress-debug-sections", "-gz"),
    ("-Eonly", "-M"),
    ("-add-plugin", "-fplugin"),
    ("-coverage-", "--coverage"),
    ("-cuid=random-", "-fuse-cuid=random"),
    ("-debug-info-kind=line-", "-gline-tables-only"),
    ("-debug-info-kind=", "-g"),
    ("-debug-info-macro", "-fdebug-macro"),
    ("-emit-llvm-", "-emit-llvm, -flto or -fgpu-rdc"),
    ("-fprofile-instrument=", "-fprofile-generate or -fprofile-instr-generate"),
    ("-fprofile-instrument-use", "-fprofile-use"),
    ("-load", "-fplugin"),
    ("-menable-no-infs", "-ffinite-math-only or -ffast-math"),
    ("-menable-no-nans", "-ffinite-math-only or -ffast-math"),
    ("-mreassociate", "-fassociative-math or -ffast-math"),
    ("-opt-record-", "-fsave-optimization-record"),
    ("-split-dwarf-", "-gsplit-dwarf"),
    ("-stack-usage-file", "-fstack-usage"),
];

pub fn typed_as(option: &str) -> &str {
    TYPED_AS.iter().find(|(start, _)| option.starts_with(start)).map_or(option, |(_, typed)| typed)
}
