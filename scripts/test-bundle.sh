#!/bin/sh
# Runs the tests that `./dev dist` leaves in build/test-bundle, with the JVM that JAVA names.
# Arguments go to JUnit's console launcher. Without any, the quick tests run.
set -eu
cd "$(dirname "$0")/../build/test-bundle"

[ $# -gt 0 ] || set -- --exclude-tag slow --exclude-tag stress
exec "${JAVA:-java}" -ea -Xmx1g --enable-native-access=ALL-UNNAMED -cp "./*" org.junit.platform.console.ConsoleLauncher \
    execute --scan-classpath tests.jar --fail-if-no-tests --disable-banner --details summary \
    --config junit.jupiter.execution.timeout.default=30m "$@"
