#!/usr/bin/env bash
# Makes random calls from a JVM on a build of the library with AddressSanitizer. It needs Linux, GCC's libasan, and
# the tests that `./dev gradle :integration-tests:bundle` gathers. An argument repeats the run with that seed.
set -euo pipefail
cd "$(dirname "$0")/.."

# Naming the target keeps the flag away from build scripts. The flag is unstable, hence RUSTC_BOOTSTRAP.
target=$(rustc --print host-tuple)
RUSTC_BOOTSTRAP=1 RUSTFLAGS="-Zsanitizer=address" \
    cargo build --package ironscope-jni --locked --target "$target" --target-dir target/asan

seed=${1:-$RANDOM}
echo "Seed: $seed"
# The JVM handles its own segmentation faults and never frees much. The library's stack check needs real addresses.
ASAN_OPTIONS=handle_segv=0:detect_leaks=0:detect_stack_use_after_return=0 LD_PRELOAD=$(gcc -print-file-name=libasan.so) \
    java -Xmx64m -XX:+UseSerialGC -cp "build/test-bundle/*" \
    "-Dironscope.library=$PWD/target/asan/$target/debug/libironscope_jni.so" \
    dev.ironscope.verification.Caller "$seed" 100000
