#!/usr/bin/env bash
# Runs the test bundle on an arm64 JVM under qemu, or on a Windows JVM under Wine.
# It needs Debian 12 on x86-64, with the packages qemu-user-static, or wine and wine64.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/tools.sh

# Unpacks Debian's arm64 JRE and its libraries into a folder, without touching the system's packages.
fetch_arm64() {
    local root=$1 home=$2 package link
    local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
        -o Dir::State="$root/apt" -o Dir::State::status="$root/apt/status" -o Dir::Cache="$root/apt")
    mkdir -p "$root"/apt/{lists,archives}/partial
    touch "$root/apt/status"
    "${apt[@]}" update
    "${apt[@]}" install --yes --download-only --no-install-recommends openjdk-17-jre-headless
    for package in "$root"/apt/archives/*.deb; do dpkg-deb --extract "$package" "$root"; done
    find "$root" -type l -lname '/*' | while read -r link; do ln -sfn "$root$(readlink "$link")" "$link"; done

    # Tests start child JVMs from java.home, so the emulator must stand in the launcher's place.
    mv "$home/bin/java" "$home/bin/java-arm64"
    printf '#!/bin/sh\nexec qemu-aarch64-static -cpu cortex-a72 -L "%s" "%s" %s "$@"\n' \
        "$root" "$home/bin/java-arm64" -Djdk.lang.Process.launchMechanism=FORK >"$home/bin/java"
    chmod +x "$home/bin/java"
}

# Rust takes random bytes from a library of Windows 10 that Wine 8 lacks. An older one offers the same call.
add_process_prng() {
    need_zig
    zig cc -target x86_64-windows-gnu -shared -ladvapi32 -o "$1" -x c - <<'END'
unsigned char SystemFunction036(void *, unsigned);
__declspec(dllexport) int ProcessPrng(void *bytes, unsigned long long count) { return SystemFunction036(bytes, count); }
END
}

case ${1:-} in
arm64)
    home=$TOOLS/arm64/usr/lib/jvm/java-17-openjdk-arm64
    [[ -e $home/bin/java-arm64 ]] || fetch_arm64 "$TOOLS/arm64" "$home"
    export JAVA=$home/bin/java
    ;;
windows)
    CONDA_SUBDIR=win-64 conda_env windows-jdk openjdk=17 --no-deps
    bin=$TOOLS/windows-jdk/Library/lib/jvm/bin
    [[ -e $bin/bcryptprimitives.dll ]] || add_process_prng "$bin/bcryptprimitives.dll"
    export WINEPREFIX=$TOOLS/wine WINEDEBUG=-all JAVA=$TOOLS/windows-jdk/java
    printf '#!/bin/sh\nexec wine "%s" "$@"\n' "$bin/java.exe" >"$JAVA"
    chmod +x "$JAVA"
    ;;
*)
    echo "Usage: ./dev emulate <arm64|windows> [arguments for JUnit's console launcher]" >&2
    exit 2
    ;;
esac
exec scripts/test-bundle.sh "${@:2}"
