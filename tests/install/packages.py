"""Finds what ci/package built: in $STICKYRACK_DIST, or what ci/steps/package built for the host."""

import json
import os
import subprocess
import tarfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DIST = Path(os.environ.get("STICKYRACK_DIST", ROOT / "build/dist"))
VERSION = json.loads((ROOT / "package.json").read_text())["version"]
HOST = f"linux-{os.uname().machine}"


def package(suffix):
    """The one file named stickyrack-VERSION and this suffix, which may hold wildcards."""
    found = list(DIST.glob(f"stickyrack-{VERSION}{suffix}"))
    assert len(found) == 1, f"expected one stickyrack-{VERSION}{suffix} in {DIST}: {found}"
    return found[0]


def platforms():
    """Those that have an archive."""
    prefix = f"stickyrack-{VERSION}-"
    names = (path.name for path in DIST.glob(f"{prefix}*.tar.gz"))
    return sorted(name.removeprefix(prefix).removesuffix(".tar.gz") for name in names)


def unpack(platform, folder):
    """Unpacks a platform's archive, and returns its top folder."""
    with tarfile.open(package(f"-{platform}.tar.gz")) as archive:
        archive.extractall(folder, filter="data")
    return folder / f"stickyrack-{VERSION}-{platform}"


def output(*command, **options):
    return subprocess.check_output([str(word) for word in command], text=True, **options)
