name: build

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-java@v5
        with: { distribution: temurin, java-version: 17, cache: gradle }
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  dist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-java@v5
        with: { distribution: temurin, java-version: 17, cache: gradle }
      - uses: mamba-org/setup-micromamba@v2
      - run: ./dev dist "-PprojectUrl=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: |
            build/dist
            build/test-bundle

  # Tests the jar that ships, and then a build from source, on each real platform.
  platform:
    needs: dist
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-java@v5
        with: { distribution: temurin, java-version: 25, cache: gradle }
      - uses: actions/download-artifact@v5
        with: { name: dist, path: build }
      - run: scripts/test-bundle.sh
      - run: cargo test --package ironscope --locked
      - run: ./gradlew :integration-tests:test :integration-tests:packaging:testJdk25

  musl:
    needs: dist
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with: { name: dist, path: build }
      - run: docker run --rm --volume "$PWD:/ironscope" eclipse-temurin:25-alpine /ironscope/scripts/test-bundle.sh
