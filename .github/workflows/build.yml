# Runs the tests, and builds the archives of `make dist` into one artifact. It publishes nothing.
name: Build

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  test-linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component rustfmt,clippy
      # The tests of podman and Slurm need root.
      - run: sudo env PATH="$PATH" HOME="$HOME" RUSTUP_TOOLCHAIN="$RUSTUP_TOOLCHAIN" .ci/run

  test-macos:
    runs-on: macos-15
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: brew install fish groff
      # These groups need Linux's kernel, or programs that only it has.
      - run: make test ARGS='--skip confinement --skip engines --skip plain_sh --skip endurance --skip wave_faults'

  archive:
    strategy:
      fail-fast: false
      matrix:
        # A binary needs a glibc as new as its builder's, so the Linux runners are old ones.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: >-
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
          --target x86_64-unknown-linux-musl,aarch64-unknown-linux-musl
      - run: make dist
      - name: Install it, and run the demo with it
        run: |
          sh target/dist/install.sh --prefix "$RUNNER_TEMP/prefix" target/dist
          fixtures/demo/run "$RUNNER_TEMP/prefix/bin/myco"
      - uses: actions/upload-artifact@v4
        with:
          name: archive-${{ matrix.runner }}
          path: target/dist/*.tar.gz
          if-no-files-found: error

  release-folder:
    needs: [test-linux, archive]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: archive-*
          merge-multiple: true
          path: release
      - working-directory: release
        run: |
          sha256sum myco-*.tar.gz >SHA256SUMS
          cp ../packaging/install.sh .
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: release
