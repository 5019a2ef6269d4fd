# Shared by the scripts in ci/. Sourcing it moves to the root of the checkout.
# shellcheck shell=bash
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
BUILD=$ROOT/build
VENV=$BUILD/venv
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
