# Builds every package and keeps them as the run's artifact `dist`. It publishes nothing.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  # Linked by Zig, so that the libraries need only glibc 2.17, or musl.
  linux:
    strategy:
      fail-fast: false
      matrix:
        platform: [linux-x86_64, linux-aarch64, linux-x86_64-musl, linux-aarch64-musl]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - run: ci/packaging/native "$PLATFORM"
        env:
          PLATFORM: ${{ matrix.platform }}
      - uses: actions/upload-artifact@v4
        with:
          name: native-${{ matrix.platform }}
          path: |
            dist
            build/natives-for-packages

  # Built with each system's own linker, and run there.
  host:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install --requirement ci/packaging/requirements.txt
      - run: ci/packaging/native host
      - name: Run the command and the wheel
        run: |
          target/release/stickyrack assign examples/group.json
          pip install dist/*.whl
          python -c 'import json, stickyrack; print(stickyrack.assign(json.load(open("examples/group.json"))))'
      - uses: actions/upload-artifact@v4
        with:
          name: native-${{ matrix.runner }}
          path: |
            dist
            build/natives-for-packages

  bundle:
    needs: [linux, host]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: "17"
      - uses: actions/setup-node@v5
        with:
          node-version: "22"
      - uses: actions/download-artifact@v5
        with:
          pattern: native-*
          merge-multiple: true
      - run: ci/packaging/bundle
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
