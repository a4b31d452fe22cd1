#!/usr/bin/env bash
# Builds the native library for the given targets, or for all, into build/libraries/<target>/.
#
# Zig links for every platform without its SDK. The standard library is compiled from source, since conda-forge has
# no build of it for musl or MinGW; that needs an unstable Cargo flag, so the compiler's version is pinned.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

RUST=1.96.0 GLIBC=2.17 MAX_BYTES=1500000
(($#)) || set -- {x86_64,aarch64}-{unknown-linux-gnu,unknown-linux-musl,apple-darwin} x86_64-pc-windows-gnu

conda_env "rust-$RUST" "rust=$RUST" "rust-src=$RUST"
need_zig

export PATH=$TOOLS/rust-$RUST/bin:$PATH RUSTC_BOOTSTRAP=1 MACOSX_DEPLOYMENT_TARGET=11.0
# Panic messages name source files, which should not tell where the library was built.
flags=("--remap-path-prefix=$TOOLS/rust-$RUST/lib/rustlib/src=" "--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=cargo")
flags+=(-Ctarget-feature=-crt-static)
CARGO_ENCODED_RUSTFLAGS=$(IFS=$'\x1f' && echo "${flags[*]}")
export CARGO_ENCODED_RUSTFLAGS

for target; do
    cargo zigbuild --locked --release --package ironscope-jni -Zbuild-std=std,panic_unwind \
        --target-dir target/cross --target "${target/%linux-gnu/linux-gnu.$GLIBC}"
    library=$(find "target/cross/$target/release" -maxdepth 1 \( -name '*.so' -o -name '*.dylib' -o -name '*.dll' \))
    bytes=$(($(wc -c <"$library")))
    echo "$target: $bytes bytes"
    ((bytes < MAX_BYTES)) || { echo "That is over the limit of $MAX_BYTES." >&2 && exit 1; }
    mkdir -p "build/libraries/$target"
    cp "$library" "build/libraries/$target/"
done

# The licences of the crates that are linked in ask to be passed on.
cargo tree --locked --package ironscope-jni "${@/#/--target=}" --edges normal,no-proc-macro --prefix none --no-dedupe |
    awk 'NF == 2 { print $1 "-" substr($2, 2) }' | sort -u | while read -r crate; do
    printf '\n======== %s\n\n' "$crate"
    find "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$crate" -maxdepth 1 -iname 'license*' -exec cat {} +
done >build/THIRD-PARTY-LICENSES
