"""Writes starting inputs for the fuzz targets, from the shared vectors: seed.py FOLDER."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def _blob(content: bytes) -> bytes:
    return len(content).to_bytes(4, "big") + content


def seeds() -> dict[str, list[bytes]]:
    snapshot = (ROOT / "core/tests/coordinator/snapshot-v1.bin").read_bytes()
    # The snapshot target adds the header and the checksum itself.
    found = {"subscription": [], "user_data": [], "snapshot": [snapshot[6:-4]], "c_api": []}
    samples = (ROOT / "core/tests/member/commit-metadata-v1.tsv").read_text().splitlines()
    found["commit_metadata"] = [
        int(offset).to_bytes(8, "big") + text.encode()
        for text, offset, _ in (line.split("\t") for line in samples)
    ]
    # Readings of t0's partitions 0 and 1, as an assignment's userData and as a subscription's.
    loads = bytes.fromhex("00 00000001 00027430 00000003 00000000 83840000 03880000")
    extension = b"\xf5SRK\1" + _blob(b"\x0a" + _blob(loads))
    found["user_data"] += [extension, bytes(4) + extension]
    members: list[bytes] = []
    for line in (ROOT / "tests/vectors/wire.tsv").read_text(encoding="utf-8").splitlines():
        record, *fields = line.split("\t")
        if record == "member":
            subscription, assignment = map(bytes.fromhex, fields[2:])
            members.append(subscription)
            found["user_data"].append(assignment)
            # Under `sticky` the extension is in hex, and the subscription target has it.
            if (start := subscription.find(b"\xf5SRK")) >= 0:
                end = start + 9 + int.from_bytes(subscription[start + 5 : start + 9], "big")
                found["user_data"].append(subscription[start - 4 : end])
        elif record == "end":
            found["subscription"].append(b"\0" + b"\xaa".join(members[:4]))
            members.clear()
    return found


if __name__ == "__main__":
    for target, inputs in seeds().items():
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        for number, content in enumerate(inputs):
            (folder / f"seed-{number}").write_bytes(content)
