# Shared by the packaging scripts, which also run on macOS's bash 3 and Git for Windows.
# shellcheck shell=bash disable=SC2034
source "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"

VERSION=$(sed -n 's/^version = "\(.*\)".*/\1/p' Cargo.toml)
DIST=${STICKYRACK_DIST:-$ROOT/dist}
# What the jars and the npm tarball take in: jni/PLATFORM/LIBRARY and node/PLATFORM/stickyrack.node.
NATIVES=$BUILD/natives-for-packages
CROSS_PLATFORMS=(
  linux-x86_64 linux-aarch64 linux-x86_64-musl linux-aarch64-musl macos-x86_64 macos-aarch64
)
PATH=$VENV/bin:$PATH
mkdir -p "$DIST"
