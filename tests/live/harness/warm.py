"""Records the classes that a broker and a Java member load: ci/steps/live warm.

A JVM that finds such an archive starts in half the processor time. One whose jars have changed
since ignores it.
"""

import tempfile
from pathlib import Path

from harness.base import BUILD, ROOT
from harness.brokers import CLASS_ARCHIVE, Brokers
from harness.cluster import Cluster
from harness.group import Group

MEMBER_ARCHIVE = BUILD / "java-member.jsa"


def main() -> None:
    for archive in (CLASS_ARCHIVE, MEMBER_ARCHIVE):
        archive.unlink(missing_ok=True)
    recording = [
        "env",
        f"JAVA_TOOL_OPTIONS=-Xlog:disable -XX:ArchiveClassesAtExit={MEMBER_ARCHIVE}",
        str(ROOT / "tests/live/members/java/run"),
    ]
    with Brokers(1, jvm_flags=[f"-XX:ArchiveClassesAtExit={CLASS_ARCHIVE}"]) as brokers:
        with (
            tempfile.TemporaryDirectory() as folder,
            Group(Cluster(brokers.bootstrap), Path(folder)) as group,
        ):
            group.create_topic(1)
            group.produce()
            member = group.join("java", program=recording)
            group.wait_flowing()
            member.stop()
        brokers.stop(1)


if __name__ == "__main__":
    main()
