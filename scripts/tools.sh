# shellcheck shell=bash
# Finds the tools that the build needs, and takes missing ones from conda-forge.

TOOLS=${IRONSCOPE_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/ironscope}

# conda_env <name> <package>...: installs the packages into $TOOLS/<name>, once.
conda_env() {
    local name=$1 prefix=$TOOLS/$1 conda
    shift
    [[ -e $prefix/.complete ]] && return
    if ! conda=$(type -P micromamba || type -P mamba || type -P conda); then
        echo "This command needs $name. Install micromamba, and it will be fetched from conda-forge." >&2
        exit 1
    fi
    echo "Fetching $name from conda-forge into $prefix" >&2
    rm -rf "$prefix"
    "$conda" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
    touch "$prefix/.complete"
}

# Runs the wrapper or, where that cannot download Gradle, the same version from conda-forge.
gradle() {
    local version jdk jdks="" program=./gradlew
    version=$(sed -n 's/.*gradle-\(.*\)-bin.zip/\1/p' gradle/wrapper/gradle-wrapper.properties)
    if [[ -e $TOOLS/gradle-$version/.complete ]] || ! ./gradlew --version >/dev/null 2>&1; then
        conda_env "gradle-$version" "gradle=$version" --no-deps
        program=$TOOLS/gradle-$version/bin/gradle
    fi
    for jdk in "$TOOLS"/jdk-*/lib/jvm; do
        [[ -d $jdk ]] && jdks+=$jdk,
    done
    "$program" ${jdks:+"-Dorg.gradle.java.installations.paths=${jdks%,}"} "$@"
}

# need_jdks <version>...: fetches those that Gradle does not find on this machine.
need_jdks() {
    local found version
    found=$(gradle --quiet :javaToolchains)
    for version; do
        grep -Eq "Language Version: +$version\b" <<<"$found" || conda_env "jdk-$version" "openjdk=$version"
    done
}

# PostgreSQL goes into the build folder: under root it runs as nobody, who may not enter root's home.
need_postgresql() {
    type -P initdb >/dev/null || TOOLS=$PWD/build conda_env postgresql postgresql
}

# Puts zig and cargo-zigbuild on the path, from their makers' packages on PyPI.
need_zig() {
    local zig=0.15.2 zigbuild=0.24.1
    local prefix=$TOOLS/zig-$zig-$zigbuild
    conda_env python python=3.12 pip
    [[ -d $prefix ]] ||
        "$TOOLS/python/bin/python" -m pip install --quiet --target "$prefix" "ziglang==$zig" "cargo-zigbuild==$zigbuild"
    PATH=$prefix/bin:$prefix/ziglang:$PATH
}
