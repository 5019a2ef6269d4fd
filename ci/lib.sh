# Shared by the scripts in ci/. Sourcing it moves to the root of the checkout.
# shellcheck shell=bash
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
BUILD=$ROOT/build
VENV=$BUILD/venv
# The commit that live tests and benchmarks compare with.
export LAST_RELEASE=e8e2016
cd "$ROOT"
mkdir -p "$BUILD"

# Fails unless every named program is on the PATH.
need() {
  local program
  for program in "$@"; do
    command -v "$program" >/dev/null || {
      echo "$program is needed, and is not on the PATH" >&2
      exit 1
    }
  done
}

# Runs a cargo build, or what passes its arguments on to one, for every release crate at once. Built
# apart, each would get its own features of the shared dependencies, and compile the core again.
for_release_crates() {
  need cargo
  PYO3_BUILD_EXTENSION_MODULE=1 PYO3_NO_PYTHON=1 "$@" --package=stickyrack-{bench,c,cli,jni,node,python}
}

build_release() {
  for_release_crates cargo build --locked --release
}

# Installs a requirements file into the checkout's virtual environment, once for each content.
pip_install() {
  local stamp
  stamp=$VENV/installed-$(cksum <"$1" | cut -d' ' -f1)
  [ -e "$stamp" ] && return
  need python3
  [ -x "$VENV/bin/python" ] || python3 -m venv "$VENV"
  "$VENV/bin/python" -m pip install --quiet --requirement "$1"
  touch "$stamp"
}

# Installs a conda-forge package into build/tools/NAME, unless it is there: conda_install NAME SPEC...
conda_install() {
  local prefix=$BUILD/tools/$1
  shift
  [ -d "$prefix/conda-meta" ] && return
  need micromamba
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$@" >&2
}

# Chromium and its driver, for the tests of the command's pages.
install_browser() {
  if ! command -v "${CHROMIUM:-chromium}" >/dev/null && [ "$(id -u)" = 0 ]; then
    need apt-get
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium >/dev/null
  fi
  need "${CHROMIUM:-chromium}"
  pip_install cli/tests/browser/requirements.txt
}
