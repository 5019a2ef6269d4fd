"""Brokers that have stickyrack's plugin, and the members that choose it."""

from collections.abc import Mapping
from pathlib import Path

from harness.base import ROOT
from harness.brokers import LIBS, Brokers

JAR = ROOT / "java/broker/target/stickyrack-broker-0.1.0.jar"
SETTINGS = {"group.consumer.assignors": "uniform,range,io.stickyrack.broker.StickyrackAssignor"}
# The arguments of a KIP-848 member.
MEMBER = {"protocol": "consumer", "remote_assignor": "stickyrack"}


def brokers_with_plugin(
    count: int = 3, *, settings: Mapping[str, str] | None = None, libs: Path = LIBS
) -> Brokers:
    if not JAR.is_file():
        raise FileNotFoundError(f"{JAR} is missing: run ci/steps/java build")
    return Brokers(count, settings={**SETTINGS, **(settings or {})}, classpath=[JAR], libs=libs)
