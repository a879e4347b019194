#!/bin/sh
# Fuzzes the readers: by default each of them, with a million inputs.
#
#   fuzz/run.sh [RUNS [TARGET...]]
#
# Needs cargo-fuzz. To add a target, export its function from driver/fuzzing/,
# run `cargo fuzz add NAME` and call the function there. seeds.sh can give it files to start from.
set -eu
cd "$(dirname "$0")"
runs=${1:-1000000}
[ $# -eq 0 ] || shift
targets=${*:-$(cargo fuzz list)}

./seeds.sh
for target in $targets; do
    echo "fuzzing $target"
    # The readers are safe Rust, so overflow checks find more than a sanitizer would.
    # Without one, a stable compiler will do.
    cargo fuzz run --sanitizer none --debug-assertions --codegen-units 16 "$target" -- \
        -runs="$runs" -timeout=10 -rss_limit_mb=2048 -print_final_stats=1
done
